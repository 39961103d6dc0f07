from benchmarks.chaos import chaos


def test_nothing_is_lost_stuck_or_wrongly_dead_lettered_under_kills_and_outages(servers):
    """The short form of the benchmark, which makes the assertions."""
    chaos(servers, videos=30, kills=4, outage_s=1, seed=3, pause_s=1.5, workers=2)
