"""After any mix of edits, tracks, removals, replays and redrives, the topics' last records and the index equal the store."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from app.adapters.cluster import Partition
from app.errors import TransientError
from app.models import clock
from app.models.messages import Enriched, Track
from app.runtime import dead_letters
from app.topology import ENRICHED
from tests.support import messages
from tests.support.pipeline import Pipeline

TEXTS = ["one two three", "word " * 3000]  # The second is in a child document.
NAMES = ["a", "b"]


@pytest.fixture(scope="module")
def own(servers):
    """Two publishers, so that one video's messages meet in different processes."""
    with Pipeline(servers, transcribe={"model": "tiny"}) as own:
        yield own.start().start("enrich")


def redrive_its_first_record(pipeline, video_id, _):
    first = next(one for one in pipeline.records(pipeline.names.topic(ENRICHED)) if one.key == video_id.encode())
    headers = dead_letters.headers_for(first, "alert", TransientError("timeout", "It took too long."), 3)

    async def dead_letter(services):
        topic = services.names.dead_letters("alert")
        sent = await services.publisher.send(topic, first.key, first.value, headers)
        placed = {"partition": Partition(topic, 0), "offset": sent.offset(), "timestamp_ms": clock.to_ms(clock.now())}
        await services.topics.publish(dead_letters.described(replace(first, headers=headers, **placed), "alert"))

    pipeline.with_services(dead_letter)
    pipeline.eventually(
        lambda: pipeline.dead_letters(ids=video_id) or pipeline.video(video_id)["state"] == "removed", 5
    )
    pipeline.http.post("/v1/dead-letters/redrive", json={"ids": [video_id], "force": True})


def replay(stage):
    return lambda own, video_id, _: own.post("/v1/replays", stage=stage, ids=[video_id], execute=True, wait=False)


def set_withdrawn(own, video_id, number):
    own.with_services(lambda services: services.catalog.records.set_withdrawn(video_id, "feed", number % 2 == 0))


def span(text):
    return {"start_s": 0, "end_s": 0.4, "text": text}


ACTIONS = {
    "tag": lambda own, video_id, n: own.http.patch(f"/v1/videos/{video_id}", json={"add_tags": [f"t{n}"]}),
    "retitle": lambda own, video_id, n: own.http.patch(f"/v1/videos/{video_id}", json={"title": f"Title {n}"}),
    "correct": lambda own, video_id, n: own.http.post(f"/v1/videos/{video_id}/corrections", json=span(f"fix{n}")),
    "note": lambda own, video_id, n: own.http.post(f"/v1/videos/{video_id}/tracks/notes", json=span(f"note{n}")),
    "track": lambda own, video_id, n: own.http.put(f"/v1/videos/{video_id}/tracks/{NAMES[n % 2]}", json={"spans": [span(f"v{n}")]}),
    "untrack": lambda own, video_id, n: own.http.delete(f"/v1/videos/{video_id}/tracks/{NAMES[n % 2]}"),
    "remove": lambda own, video_id, n: n == 0 and own.http.delete(f"/v1/videos/{video_id}"),
    "withdraw": set_withdrawn,
    "redrive": redrive_its_first_record,
    **{f"replay {stage}": replay(stage) for stage in ("enrich", "index", "alert")},
}  # fmt: skip


def in_the_store(pipeline, video_id):
    async def read(services):
        catalog = services.catalog
        record = await catalog.records.get(video_id)
        if record.presence != "present":
            return None
        tracks = {name: await catalog.tracks.get(record, name) for name in NAMES}
        return record, await catalog.views.words(record), tracks

    return pipeline.with_services(read)


@settings(max_examples=12, phases=[Phase.generate])
@given(st.lists(st.tuples(st.sampled_from(list(ACTIONS)), st.integers(0, 1), st.integers(0, 3)), min_size=12, max_size=24))  # fmt: skip
def test_the_topics_and_the_index_end_as_the_store_does(own, steps):
    videos = [messages.video(secrets.token_hex(8), source_id="feed") for _ in TEXTS]
    own.publish(*map(messages.transcribed, videos, TEXTS))
    own.idle()

    with ThreadPoolExecutor(4) as clients:
        answers = list(clients.map(lambda step: ACTIONS[step[0]](own, videos[step[1]].id, step[2]), steps))
    own.idle()
    documents = own.documents()

    assert all(getattr(answer, "status_code", 200) < 500 for answer in answers)
    for video in videos:
        published = own.messages(Enriched, video.id)[-1]
        last_tracks = {name: (own.messages(Track, f"{video.id}/{name}") or [None])[-1] for name in NAMES}
        if (stored := in_the_store(own, video.id)) is None:
            assert (published, *last_tracks.values()) == (None, None, None)
            assert video.id not in own.found(sort="recency")
            continue
        record, words, tracks = stored
        assert (published.video, published.transcript.words, last_tracks) == (record.video, words, tracks)
        document = documents[video.id]
        assert (document["title"], document.get("tags", [])) == (record.video.title, record.video.tags)
        assert [note["text"] for note in document.get("notes", [])] == [note.text for note in record.notes]
        assert own.transcript(video.id)["text"] == published.text
        indexed = {track["name"]: track["spans"] for track in document.get("tracks", []) if track["name"] in NAMES}
        assert {name: spans[0][2] for name, spans in indexed.items() if spans} == {
            name: track.spans[0].text for name, track in tracks.items() if track
        }
