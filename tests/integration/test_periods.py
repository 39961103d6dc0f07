"""Data over time: one index a period, a video in just one of them however late its updates come, and topics that expire."""

import asyncio
from datetime import timedelta

import pytest
from confluent_kafka.admin import ConfigResource

from app.catalog.records import listing_of
from app.models.messages import Discovered
from app.topology import CHANGES, ENRICHED, FETCHED
from tests.support import messages
from tests.support.messages import START
from tests.support.pipeline import Pipeline


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, apart=["operate"]) as pipeline:
        yield pipeline.start("index", "operate", "api")


def homes(pipeline):
    """Each document's ID, with the first day of its period."""
    hits = pipeline.get(f"{pipeline.servers.opensearch}/{pipeline.names.index}/_search")["hits"]["hits"]
    return sorted((hit["_id"], hit["_index"][-10:]) for hit in hits)


def test_late_updates_and_removals_find_their_documents_before_and_after_the_period_is_changed(own):
    old, newer, gone = (messages.video(n, at=START + timedelta(days=days)) for n, days in enumerate((0, 7, 14)))
    own.store_finished(*(messages.transcribed(video, "tidal power") for video in (old, newer, gone)))
    own.eventually(lambda: len(own.found("tidal")) == 3)

    def retitle(title):
        own.edit(old.id, title=title)
        assert own.eventually(lambda: own.found(f"{title} tidal")) == [old.id]

    retitle("amended")
    own.http.delete(f"/v1/videos/{gone.id}").raise_for_status()
    own.eventually(lambda: len(own.found("tidal")) == 2)
    assert homes(own) == sorted([(old.id, "2026-05-25"), (newer.id, "2026-06-01"), (gone.id, "2026-06-08")])

    own.restart("operate", opensearch={"period_days": 1})  # The index stage still has the old setting.
    assert own.post("/v1/reindex")["videos"] == 2
    retitle("corrected")

    assert homes(own) == sorted([(old.id, "2026-05-28"), (newer.id, "2026-06-04"), (gone.id, "2026-06-11")])
    assert len(own.get(f"{own.servers.opensearch}/{own.names.index}-2*")) == 3 + 1  # Today's is made at the start.
    assert own.dead_letters() == []


def test_search_keeps_answering_while_periods_begin(own):
    videos = [messages.video(f"day {n}", "Almanac", START - timedelta(days=7 * n + 30)) for n in range(4)]

    own.publish(*(Discovered(video=video) for video in videos))

    for _ in range(20_000):  # With no pause, and each answer must be a success.
        if len(found := own.found("almanac")) == len(videos):
            break
    assert sorted(found) == sorted(video.id for video in videos)


def test_only_the_topics_between_stages_expire(servers):
    with Pipeline(servers, kafka={"stage_retention_days": 3}) as own:
        topics = [ConfigResource("topic", own.names.topic(topic)) for topic in (FETCHED, ENRICHED, CHANGES)]
        found = [answer.result() for answer in own.cluster.admin.describe_configs(topics).values()]

    assert [one["cleanup.policy"].value for one in found] == ["compact,delete", "compact", "compact"]
    assert found[0]["retention.ms"].value == str(3 * 86_400_000)


def test_all_who_accept_one_video_agree_on_when_that_was(own):
    async def race(services):
        times = (START + timedelta(days=days) for days in range(20))
        listings = (listing_of(messages.video("raced", at=time, source_id=f"{time:%j}")) for time in times)
        return await asyncio.gather(*map(services.catalog.records.add, listings))

    assert len({record.accepted_at for record in own.with_services(race)}) == 1
