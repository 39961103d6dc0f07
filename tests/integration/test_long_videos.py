"""Long speech is found as short speech is, and an edit, a search or a reindex does not pay for its length."""

import json
import random
import time
from itertools import product
from string import ascii_lowercase

import pytest

from app.models import clock
from app.models.messages import Enriched
from tests.support import messages
from tests.support.pipeline import Pipeline

WORDS = ["".join(letters) for letters in product(["co", "re", "de", "st"], ascii_lowercase, ascii_lowercase, "ao")]
NEEDLE = "The harbour bridge reopens on Monday. Then Ramoswani spoke, 中央 too."
QUERIES = [
    "harbours",
    '"bridge reopens"',
    '"monday then"',
    "harb* -tunnel",
    "brige~",
    "harbour NEAR/4 monday",
    "sounds:Ramaswamy",
    "中央",
    "speaker:ada bridge",
    "track.topics:shipping bridge",
]


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers) as own:
        yield own.start()


def filler(count):
    return " ".join(random.Random(count).choices(WORDS, k=count)) + "."


def put(pipeline, video_id, name, *spans):
    body = {"spans": [{"start_s": start, "end_s": end, "text": text} for start, end, text in spans]}
    pipeline.http.put(f"/v1/videos/{video_id}/tracks/{name}", json=body).raise_for_status()


def indexing(pipeline):
    """The version of each document."""
    pipeline.idle()
    index = f"{pipeline.servers.opensearch}/{pipeline.names.index}"
    pipeline.http.post(f"{index}/_refresh")
    hits = pipeline.get(f"{index}/_search", size=1000, seq_no_primary_term=True)["hits"]["hits"]
    return {hit["_id"]: (hit["_seq_no"], len(json.dumps(hit["_source"]))) for hit in hits}


def test_every_kind_of_query_finds_the_same_moments_in_long_speech_as_in_short(own):
    short, long = (own.spoken(f"{NEEDLE} {filler(count)}", tags="pair") for count in (20, 6000))
    for video_id, labels in ((short, 1), (long, 2000)):
        put(own, video_id, "speakers", (0, 2.9, "Ada"), (3, 9000, "Bob"))
        put(own, video_id, "topics", (0, 1, "shipping"), *((n, n + 1, filler(3)) for n in range(1, labels)))
    own.eventually(lambda: len(own.found("speaker:ada track.topics:shipping", tag="pair")) == 2)

    for q in QUERIES:
        found = {
            hit["id"]: [(one["quote"], one["start_s"], one["kind"], one["speaker"], one["crosses_sentence"]) for one in hit["moments"]]
            for hit in own.hits(q, tag="pair")
        }  # fmt: skip
        assert found[short] == found[long] != [], q
        mentions = own.get("/v1/timeline", q=q, by="mentions", tag="pair")["periods"]
        assert sum(period["count"] for period in mentions) == 2 * len(found[long]), q
        assert len(own.http.get("/v1/export", params={"q": q, "tag": "pair"}).text.splitlines()) == 1 + 2 * len(
            found[long]
        )
    assert own.found("bridge -monday", tag="pair") == own.found("speaker:bob bridge", tag="pair") == []
    assert (
        own.get(f"/v1/videos/{long}/citation", start_s=1, end_s=2)["quote"] == "The harbour bridge reopens on Monday."
    )

    own.http.put(f"/v1/videos/{long}/transcript", content="WEBVTT\n\n00:00.000 --> 00:01.000\nbrief\n")
    own.http.delete(f"/v1/videos/{long}/tracks/topics").raise_for_status()
    own.eventually(lambda: own.found("bridge OR track.topics:shipping", tag="pair") == [short])
    own.http.delete(f"/v1/videos/{long}").raise_for_status()
    own.idle()
    assert [name for name in own.documents() if name.startswith(long)] == [long]


def test_a_tag_a_note_and_a_track_write_nothing_large_to_the_index_and_still_fire_alerts(own, site):
    own.post("/v1/alerts", query="quasar", tag="later", webhook_url=site.put("/hook", 200))
    video_id = own.spoken(f"{filler(6000)} quasar")
    before = indexing(own)

    own.edit(video_id, tags=["later"])
    own.post(f"/v1/videos/{video_id}/tracks/notes", start_s=0, end_s=1, text="Check")
    put(own, video_id, "topics", (0, 1, "shipping"))

    written = [size for name, (number, size) in indexing(own).items() if before.get(name, [None])[0] != number]
    assert len(written) == 1 and written[0] < 5000
    assert own.found("quasar tag:later track.notes:check track.topics:shipping") == [video_id]
    (posted,) = site.asked_for("/hook")
    assert json.loads(posted.body)["moments"][0]["start_s"] == 3000


def test_corrections_leave_no_copies_of_a_long_transcript(own):
    video_id = own.spoken(f"wrong {filler(25_000)}")

    def stored_bytes(text):
        own.post(f"/v1/videos/{video_id}/corrections", start_s=0, end_s=0.4, text=text)
        assert own.finished(video_id)["state"] == "done"
        return sum(path.stat().st_size for path in (own.objects / "videos" / video_id).rglob("*"))

    assert stored_bytes("first") + 10_000 > max(stored_bytes("second"), stored_bytes("third"))
    words_object = own.messages(Enriched, video_id)[-1].transcript.words_object
    assert json.loads((own.objects / words_object).read_bytes())[0]["text"].strip() == "third"


def test_a_broad_alert_stops_no_other_and_a_broad_search_is_refused_in_plain_words(own, site):
    query = "(co* OR re* OR pr* OR in*) NEAR/5 (de* OR st* OR ex* OR se*)"
    with Pipeline(own.servers) as empty:  # Where the words are known already, the alert is refused.
        empty.start("enrich", "index", "alert", "api")
        broad = empty.post("/v1/alerts", query=query, webhook_url=site.put("/broad", 200))
        empty.post("/v1/alerts", query="pulsar", webhook_url=site.put("/narrow", 200))
        empty.publish(messages.transcribed(messages.video("broad"), f"{filler(9000)} pulsar", at=clock.now()))

        empty.eventually(lambda: site.asked_for("/narrow") and site.asked_for("/broad"), 60)
        empty.eventually(lambda: empty.found("pulsar"))
        refused = empty.http.get("/v1/search", params={"q": "co* NEAR/5 re*"})
        assert (refused.status_code, refused.json()["detail"][:36]) == (400, "The query stands for too many words.")
        assert empty.http.get(broad["feed_url"]).status_code == 400
        failures = {alert["query"]: alert["last_failure"] for alert in empty.get("/v1/alerts")["alerts"]}
        assert ("too many words" in failures[query]["error"], failures["pulsar"]) == (True, None)


def test_a_reindex_of_long_videos_reports_its_progress_as_it_goes(own):
    own.publish(*(messages.transcribed(messages.video(f"hour {n}"), filler(9000 + n)) for n in range(48)))
    own.idle(600)
    operation_id = own.http.post("/v1/reindex", headers={"Prefer": "respond-async"}).json()["id"]

    progress = set()
    while not (operation := own.get(f"/v1/operations/{operation_id}"))["finished_at"]:
        progress.add(operation["done"])
        time.sleep(0.1)

    assert (operation["state"], operation["result"]["skipped"], len(progress) > 3) == ("done", 0, True)
