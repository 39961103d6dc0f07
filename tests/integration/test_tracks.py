import csv
import io
import json
import re
import subprocess
import sys
import time

import psutil
import pytest

from app.models.messages import Enriched, Track
from app.topology import ENRICHED, TRACKS
from tests.support import media
from tests.support.pipeline import ANNOTATORS, ROOT, Pipeline
from tests.support.screen import showing
from tests.support.site import item, rss

HEARING = """WEBVTT

00:00.000 --> 00:03.000
<v Jane Roe>I never took a bribe, and I passed the budget

00:03.000 --> 00:06.000
<v John Doe>vote after vote. The budget is a scandal, uh, said the auditor.

00:06.000 --> 00:08.000
<v Jane Roe>Twenty five people agreed.
"""


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, apart=["speakers"], annotators=ANNOTATORS) as own:
        yield own.start()


def annotated(pipeline, video_id):
    assert pipeline.finished(video_id)["state"] == "done"
    pipeline.annotated()
    return video_id


def hearing(pipeline, **fields):
    return annotated(
        pipeline, pipeline.upload(media.unique(media.encode(media.silence(8))), transcript=HEARING, **fields)
    )


def put(pipeline, video_id, name, *spans):
    body = {"spans": [{"start_s": start, "end_s": end, "text": text} for start, end, text in spans]}
    return pipeline.http.put(f"/v1/videos/{video_id}/tracks/{name}", json=body)


def moments(pipeline, q, video_id, *fields, **params):
    hits = [hit for hit in pipeline.hits(q, **params) if hit["id"] == video_id]
    return [tuple(moment[name] for name in fields) for moment in hits[0]["moments"]] if hits else None


def on_the_topic(pipeline, video_id, name):
    return pipeline.messages(Track, f"{video_id}/{name}")


def test_a_teams_track_is_searchable_published_and_alerted_on_once(own, site):
    video_id = annotated(own, own.spoken("the harbour was closed on monday"))
    alert = own.post("/v1/alerts", query="track.topics:shipping harbour", webhook_url=site.put("/hook", 204))
    assert own.get("/v1/search", q="track.topics:shipping")["covers"]["tracks"]["topics"] >= 1

    spans = [(2, 3, "=Weather <b>delays</b>"), (0, 1.5, "Shipping and\ntrade")]
    assert put(own, video_id, "topics", *spans).status_code == 200
    put(own, video_id, "mood", (0, 3, "gloomy"))

    found = own.eventually(lambda: moments(own, "track.topics:shipped", video_id, "kind", "track", "start_s", "quote"))
    assert found == [("track", "topics", 0, "Shipping")]
    own.eventually(lambda: own.found("track.mood:gloomy"))
    for q, is_found in {
        'track.topics:"shipping and trade"': True,
        "track.TOPICS:(weath* delays)": True,
        "track.topics:shiping~": True,
        "track.topics:(shipping NEAR/2 trade)": True,
        'track.topics:"trade weather"': False,
        "track.mood:shipping": False,
        "shipping": False,
        "harbour -track.mood:gloomy": False,
    }.items():
        assert bool(moments(own, q, video_id, "text")) == is_found, q
        assert (video_id in own.found(q)) == is_found, q
    assert [span["start_s"] for span in own.get(f"/v1/videos/{video_id}/tracks/topics")["spans"]] == [0, 2]
    assert on_the_topic(own, video_id, "topics")[-1].spans[0].text == "Shipping and\ntrade"
    (row,) = csv.DictReader(io.StringIO(own.http.get("/v1/export", params={"q": "track.topics:delays"}).text))
    assert row["text"] == "'=Weather <b>delays</b>"

    put(own, video_id, "topics", (0, 1, "shipping again"))
    own.eventually(lambda: own.found("track.topics:again"))
    own.idle()
    assert [json.loads(one.body)["moments"][-1]["track"] for one in site.asked_for("/hook")] == ["topics"]
    assert video_id in own.http.get(alert["feed_url"]).text
    put(own, video_id, "topics")
    own.eventually(lambda: not own.found("track.topics:again"))


def test_bad_tracks_are_refused(own):
    video_id = annotated(own, own.spoken("hello there"))

    assert put(own, video_id, "Bad.Name").status_code == 400
    assert put(own, video_id, "a", (2, 1, "backwards")).status_code == 400
    assert put(own, video_id, "meaning").status_code == 409
    assert put(own, video_id, "speakers", (0, 1, "")).status_code == 400
    assert put(own, "0" * 20, "a").status_code == 404
    as_json = {"Content-Type": "application/json"}
    broken = own.http.put(f"/v1/videos/{video_id}/tracks/a", content=b'{\n"spans": [}', headers=as_json)
    assert (broken.status_code, "JSON at line 2" in broken.text) == (400, True)
    assert own.http.get(f"/v1/videos/{video_id}/tracks/nothing").status_code == 404
    assert [put(own, video_id, f"t{number}").status_code for number in range(21)] == [200] * 20 + [409]
    assert own.http.delete(f"/v1/videos/{video_id}/tracks/speakers").status_code == 409
    own.cli("tracks", "remove", video_id, "t0")
    assert own.http.get(f"/v1/videos/{video_id}/tracks/t0").status_code == 404
    assert put(own, video_id, "t20").status_code == 200
    own.eventually(lambda: on_the_topic(own, video_id, "t0")[-1:] == [None])


def test_a_speaker_is_found_only_by_what_she_said(own):
    video_id = hearing(own)

    for q, expected in {
        'speaker:"Jane Roe" budget': [("Jane Roe", "budget")],
        "speaker:doe budget": [("John Doe", "budget")],
        "(speaker:jane OR speaker:john) budget": [("Jane Roe", "budget"), ("John Doe", "budget")],
        'speaker:jane "never took" 25': [("Jane Roe", "never took"), ("Jane Roe", "Twenty five")],
        'speaker:john "scandal said"': [("John Doe", "scandal, uh, said")],
        "speaker:john sounds:oditor": [("John Doe", "auditor.")],
        "speaker:jane bribe -scandal": [("Jane Roe", "bribe,")],
        "speaker:john": [("John Doe", "vote after vote. The budget is a scandal, uh, said the auditor.")],
        "speaker:jane scandal": None,
        "speaker:jan budget": None,
        'speaker:jane "budget vote"': None,
        "speaker:john (bribe NEAR/9 vote)": None,
    }.items():
        assert moments(own, q, video_id, "speaker", "quote") == expected, q
    assert moments(own, '"budget vote"', video_id, "quote") == [("budget vote",)]

    own.correct(video_id, "bribe", "single dollar or favour,")
    own.eventually(lambda: moments(own, "speaker:jane favour budget", video_id, "quote"))
    assert moments(own, "speaker:john passed", video_id) is None


def test_turns_are_shown_in_transcripts_subtitles_citations_and_exports(own):
    video_id = hearing(own, title="The hearing", tags="turns")

    def text(form):
        return own.http.get(f"/v1/videos/{video_id}/transcript", params={"format": form}).text

    assert [word["speaker"] for word in own.transcript(video_id)["words"]][9:11] == ["Jane Roe", "John Doe"]
    assert re.findall("<v (.*?)>", text("vtt")) == ["Jane Roe", "John Doe", "John Doe", "Jane Roe"]
    assert [re.findall(r"(?m)^(J\w+ \w+): ", text(form)) for form in ("srt", "txt")] == [
        ["Jane Roe", "John Doe", "Jane Roe"]
    ] * 2
    cited = own.get(f"/v1/videos/{video_id}/citation", start_s=6.1, end_s=7)["text"]
    assert cited.startswith("“Twenty five people agreed.” — Jane Roe, The hearing")
    assert "budget John Doe: vote" in own.get(f"/v1/videos/{video_id}/citation", start_s=1, end_s=2)["quote"]
    rows = csv.DictReader(io.StringIO(own.http.get("/v1/export", params={"q": "budget", "tag": "turns"}).text))
    assert [row["speaker"] for row in rows] == ["Jane Roe", "John Doe"]


def test_voices_are_told_apart_and_what_a_user_makes_of_them_outlives_a_replay_and_a_reindex(own):
    pause = media.silence(0.5)
    video_id = annotated(own, own.upload(media.encode(media.join("council", pause, "science", pause, "orchard"))))

    def speakers_of(*words):
        return [moments(own, word, video_id, "speaker")[0][0] for word in words]

    assert speakers_of("bridge", "telescope", "cherries") == ["Speaker 1", "Speaker 2", "Speaker 1"]
    assert not any(span.vector for span in on_the_topic(own, video_id, "speakers")[-1].spans)

    own.cli("speakers", "name", video_id, "Speaker 2", "Jane Roe")
    assert own.found('speaker:"Jane Roe" telescope') == [video_id]
    (turn,) = own.get(f"/v1/videos/{video_id}/tracks/speakers")["spans"][2:]
    own.post(f"/v1/videos/{video_id}/turns", start_s=turn["start_s"], end_s=turn["end_s"], speaker="The farmer")
    assert speakers_of("bridge", "telescope", "cherries") == ["Speaker 1", "Jane Roe", "The farmer"]
    own.post(f"/v1/videos/{video_id}/speakers", speaker="Speaker 1", name="The farmer")
    for stage in ("transcribe", "speakers"):
        own.post("/v1/replays", stage=stage, ids=[video_id], force=True, execute=True)
    own.idle()
    own.post("/v1/reindex")

    assert speakers_of("bridge", "telescope", "cherries") == ["The farmer", "Jane Roe", "The farmer"]
    assert own.found("speaker:farmer bridge cherries") == [video_id]
    assert own.http.post(f"/v1/videos/{video_id}/speakers", json={"speaker": "Nobody", "name": "A"}).status_code == 404


def test_meaning_ranks_videos_by_their_passages_crosses_languages_and_is_never_counted(own):
    texts = {
        "bribe": "I never took a bribe, and nobody ever paid me for a favour.",
        "exact": "The corruption index was published today.",
        "french": "Un avion de ligne s'est écrasé ce matin près de la ville, et les secours sont sur place.",
        "cake": "Add the butter and sugar, and bake the cake for forty minutes.",
    }
    ids = {name: annotated(own, own.spoken(text, tags="meant", channel=name)) for name, text in texts.items()}

    def search(q, **params):
        return own.get("/v1/search", q=q, mode="meaning", tag="meant", **params)

    found = search("corruption")
    assert [hit["id"] for hit in found["hits"]][:2] == [ids["exact"], ids["bribe"]]
    assert [hit["moments"][0]["kind"] for hit in found["hits"]] == ["meaning"] * 4
    assert found["hits"][1]["moments"][0]["quote"] == texts["bribe"]
    assert (found["total"], found["facets"]["channel"]) == (1, [{"value": "exact", "label": "exact", "count": 1}])
    assert search("plane crash")["hits"][0]["id"] == ids["french"]
    assert search("what happened (to the aeroplane " + "that fell " * 12)["hits"][0]["id"] == ids["french"]
    assert [hit["id"] for hit in search("plane crash", channel="cake")["hits"]] == [ids["cake"]]
    assert ids["french"] not in [hit["id"] for hit in search("plane crash -channel:french")["hits"]]
    assert own.found("plane crash", tag="meant") == []
    paged, cursor = [], ""
    while cursor is not None:
        page = search("corruption", limit=1, cursor=cursor)
        paged, cursor = [*paged, *page["hits"]], page["next_cursor"]
    assert paged == found["hits"]

    own.correct(ids["cake"], "butter", "jet that crashed into the mountain")
    own.eventually(lambda: "jet" in search("plane crash", channel="cake")["hits"][0]["moments"][0]["quote"])
    own.http.delete(f"/v1/videos/{ids['french']}")
    assert ids["french"] not in [hit["id"] for hit in search("plane crash")["hits"]]


def test_by_meaning_a_speaker_has_only_their_own_words(own):
    video_id = hearing(own, tags="whose")
    janes = ["I never took a bribe, and I passed the budget", "Twenty five people agreed."]
    johns = ["vote after vote. The budget is a scandal, uh, said the auditor."]

    for q, quotes in {
        "speaker:jane corruption": janes,
        "corruption -speaker:jane": johns,
        'speaker:"John Doe" what was (said of corruption': johns,
    }.items():
        assert moments(own, q, video_id, "text", mode="meaning", tag="whose") == [(one,) for one in quotes], q
    assert own.found("corruption -speaker:jane -speaker:john", mode="meaning", tag="whose") == []


def test_withdrawal_and_removal_reach_the_topic(own, site):
    feed = site.put("/feed", rss(item("Orchard", site.put("/a.mp4", media.fresh("orchard")))))
    source = own.watch(feed)
    video_id = annotated(own, own.eventually(lambda: own.found(source=source))[0])

    def are_there(*names):
        return {(on_the_topic(own, video_id, name) or [None])[-1] is not None for name in names}

    for withdrawn in (True, False):  # Before a user works on it, after which it would stay.
        own.eventually(lambda to=withdrawn: are_there("speakers") == {to})
        own.with_services(lambda services, to=withdrawn: services.catalog.records.set_withdrawn(video_id, source, to))
        own.eventually(lambda to=withdrawn: are_there("speakers") == {not to})
    put(own, video_id, "topics", (0, 1, "fruit"))
    own.post(f"/v1/videos/{video_id}/tracks/notes", start_s=0, end_s=1, text="Check this")
    own.eventually(lambda: own.found("track.notes:check") and are_there("speakers", "topics") == {True})
    own.http.delete(f"/v1/videos/{video_id}")
    own.eventually(lambda: are_there("speakers", "topics") == {False})
    own.eventually(lambda: not (own.objects / "videos" / video_id).exists())
    assert on_the_topic(own, video_id, "notes") == []


def test_an_annotator_that_is_down_or_fails_delays_no_video_and_is_counted(own):
    own.stop("speakers")
    video_id = own.finished(own.upload(media.fresh("recipe")))["id"]
    assert own.get("/v1/search")["covers"]["tracks"]["speakers"] == 1
    own.start("speakers", speakers={"timeout_s": 0.001, "concurrency": 1})

    own.eventually(lambda: [letter["stage"] for letter in own.dead_letters()] == ["speakers"])
    assert own.video(video_id)["state"] == "done"
    own.stop("speakers")
    own.correct(video_id, "butter", "margarine")
    own.finished(video_id)
    own.post("/v1/dead-letters/redrive", ids=[video_id])
    own.post("/v1/reindex")
    assert ("margarine" in own.messages(Enriched, video_id)[-1].text, own.found("margarine")) == (True, [video_id])
    own.start("speakers", worker={"unload_after_s": 8}).idle()
    annotated(own, video_id)
    own.eventually(lambda: not psutil.Process(own.workers["speakers"][0].pid).children())


def test_the_manuals_example_labels_videos_and_then_goes_quiet(own, tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/how-to/write-a-track.md").read_text(), re.DOTALL)
    video_id = own.spoken("Is it raining? It is.")
    with subprocess.Popen([sys.executable, "-c", example], env={"SAIDWHEN_URL": own.url}, cwd=tmp_path) as team:
        try:
            own.eventually(lambda: moments(own, "track.questions:raining", video_id, "text") == [("Is it raining?",)])
            sizes = []

            def is_quiet():
                own.idle()
                sizes.append([len(own.records(own.names.topic(topic))) for topic in (ENRICHED, TRACKS)])
                time.sleep(0.5)
                return sizes[-4:] == sizes[-1:] * 4

            own.eventually(is_quiet, 60)
            assert (team.poll(), len(on_the_topic(own, video_id, "questions"))) == (None, 1)
        finally:
            team.kill()
    assert own.get("/v1/status")["kafka"]["tracks_topic"] == own.names.topic(TRACKS)


def test_meaning_is_refused_clearly_where_it_is_off_or_the_index_has_no_vectors(pipeline, own):
    refused = pipeline.http.get("/v1/search", params={"q": "anything", "mode": "meaning"})
    assert (refused.status_code, "meaning.enabled" in refused.text) == (409, True)
    assert pipeline.get("/v1/search")["covers"]["tracks"] == {}

    index = f"{own.settings.opensearch.url}/{own.names.index}"
    layout = next(iter(own.get(f"{index}/_mapping").values()))["mappings"]["_meta"]
    own.http.put(f"{index}/_mapping", json={"_meta": layout | {"has_vectors": False}}).raise_for_status()
    own.eventually(lambda: "k-NN plugin" in own.http.get("/v1/search", params={"q": "a", "mode": "meaning"}).text)
    own.http.put(f"{index}/_mapping", json={"_meta": layout}).raise_for_status()
    assert own.http.get("/v1/search", params={"q": "a", "mode": "meaning"}).is_success  # At once, with no look between.


def test_text_on_screen_is_found_when_it_was_up_and_only_when_asked_for(own):
    texts = [(1, 4, "Jane Roe, Treasurer"), (6, 9, "Budget 2027")]
    video_id = annotated(own, own.upload(showing(texts, 10, sound=media.clip("orchard")), tags="shown"))

    (moment,) = own.hits('shown:"jane roe"')[0]["moments"]
    assert (moment["kind"], moment["quote"]) == ("shown", "Jane Roe,")
    assert (moment["start_s"], moment["end_s"]) == pytest.approx((1, 4), abs=1)
    frames = [own.http.get(url).content for url in (moment["picture_url"], f"/v1/videos/{video_id}/thumbnail?at_s=5")]
    assert frames[0].startswith(b"\xff\xd8")
    assert frames[0] != frames[1]
    assert own.found("apples shown:budget") == [video_id]
    plain = own.get("/v1/search", q="treasurer", tag="shown")
    assert (plain["total"], plain["on_screen"]) == (0, {"videos": 1, "query": "shown:(treasurer)"})
    assert own.get("/v1/search", q="apples", tag="shown")["on_screen"] is None


@pytest.mark.parametrize("picture", [False, True])
def test_a_source_gets_a_picture_only_if_it_asks(own, site, picture):
    sound, film = media.encode(media.silence(4)), showing([(0, 4, "Harbour Report")], 4)
    both = f'<media:content url="{site.put("/a.m4a", sound)}" type="audio/mp4"/>'
    site.put("/sound.m3u8", "#EXTM3U\n#EXTINF:4,\na.m4a\n#EXT-X-ENDLIST")
    site.put("/360.m3u8", "#EXTM3U\n#EXTINF:4,\na.mp4\n#EXT-X-ENDLIST")
    master = '#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="a",URI="sound.m3u8"\n' + "".join(
        f'#EXT-X-STREAM-INF:BANDWIDTH={height},RESOLUTION={height * 2}x{height},AUDIO="a"\n{height}.m3u8\n'
        for height in (144, 1080, 360)
    )
    entries = item("Files", site.put("/a.mp4", film), extra=both), item("Stream", site.put("/master.m3u8", master))
    source = own.watch(site.put("/feed", rss(*entries)), picture=picture)
    own.eventually(lambda: len(own.found(source=source)) == 2)
    for video_id in own.found(source=source):
        annotated(own, video_id)

    assert len(own.found("shown:harbour", source=source)) == len(site.asked_for("/a.mp4")) == 2 * picture


def test_an_alert_that_excludes_a_speaker_waits_for_the_track(own, site):
    hook = site.put("/hook", 200)
    for query in ("auditor -speaker:john", "auditor -speaker:jane"):
        own.post("/v1/alerts", query=query, tag="awaited", webhook_url=hook)
    own.stop("speakers")
    own.finished(own.upload(media.unique(media.encode(media.silence(8))), transcript=HEARING, tags="awaited"))
    own.eventually(lambda: not own.stages()["alert"]["lag"])
    early = list(site.requests)
    own.start("speakers").idle()

    assert early == []
    assert [json.loads(one.body)["alert"]["query"] for one in site.requests] == ["auditor -speaker:jane"]


def test_long_speech_is_found_by_meaning_under_the_videos_filters(own):
    text = "Add the butter and sugar, and bake the cake for forty minutes. " * 150
    crash = "An airliner came down near the town this morning, and the rescuers found the wreck in a field. " * 3
    video_id = annotated(own, own.spoken(text + crash + text, tags="lengthy"))

    (hit,) = own.hits("plane crash", mode="meaning", tag="lengthy")

    assert (hit["id"], "airliner" in hit["moments"][0]["quote"]) == (video_id, True)
    assert video_id not in own.found("plane crash -tag:lengthy", mode="meaning")
