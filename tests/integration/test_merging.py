"""On real OpenSearch, any order and repetition of a video's messages gives one document."""

import asyncio
import secrets
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.adapters.opensearch import connect
from app.catalog import transitions
from app.models.messages import Discovered, Fetched, JobEvent, SpeechFound
from app.search.index.parts import progress_update, record_update
from app.search.index.periods import Periods
from app.search.index.writer import IndexWriter
from tests.support import messages
from tests.support.messages import START
from tests.support.pipeline import Pipeline


@pytest.fixture(scope="module")
def index(servers):
    with Pipeline(servers) as pipeline, asyncio.Runner() as runner:
        client = connect(pipeline.settings.opensearch)
        yield runner, client, pipeline
        runner.run(client.close())


@st.composite
def message(draw):
    """Times come from a few values, so that different contents also tie."""
    moment = st.integers(0, 3).map(lambda seconds: START + timedelta(seconds=seconds))
    fields = {"description": draw(st.sampled_from(["", "About"])), "updated_at": draw(moment)}
    fields["submission"] = draw(st.integers(0, 1))
    video = messages.video("one", draw(st.sampled_from(["First", "Edited"])), **fields)
    heard = messages.transcribed(video, draw(st.sampled_from(["", "old words", "better words here"])), at=draw(moment))
    event = JobEvent(
        video_id=video.id,
        accepted_at=START,
        video_updated_at=video.updated_at,
        state=draw(st.sampled_from(["queued", "retrying", "failed"])),
        stage=draw(st.sampled_from(["fetch", "transcribe", "index"])),
        submission=video.submission,
        reason=draw(st.sampled_from([None, "Why"])),
        at=draw(moment),
    )
    fetched = Fetched(video=video, media=messages.media(draw(st.sampled_from([None, 5.5])), draw(moment)))
    found = SpeechFound(video=video, media=fetched.media, verdict=heard.verdict)
    record = messages.finished_record(heard)
    withdrawn = record.model_copy(update={"presence": "withdrawn", "withdrawn_at": START})
    progress = [Discovered(video=video), fetched, found, heard, event]
    updates = [progress_update(one, len(type(one).__name__)) for one in progress]
    return draw(st.sampled_from([*updates, messages.indexed(heard), record_update(record), record_update(withdrawn)]))


REMOVAL = record_update(transitions.remove(transitions.absent(messages.video("one").id, START)))


def document_from(index, batches):
    runner, client, pipeline = index
    name = secrets.token_hex(10)

    async def write():
        writer = IndexWriter(client, pipeline.names.index, pipeline.settings.opensearch)
        for batch in batches:
            await asyncio.gather(*(writer.write(replace(one, video_id=name, parts=dict(one.parts))) for one in batch))
        home = await Periods(client, pipeline.names.index, pipeline.settings.opensearch).home(START)
        return (await client.get(index=home, id=name))["_source"] | {"id": "any"}

    return runner.run(write())


@settings(max_examples=60)
@given(st.lists(message(), min_size=1, max_size=6), st.sampled_from([False, False, False, True]), st.data())
def test_any_order_repetition_and_batching_gives_the_same_document(index, sent, is_removed, data):
    sent = sent + [REMOVAL] * is_removed
    shuffled = data.draw(st.permutations(sent + data.draw(st.lists(st.sampled_from(sent), max_size=4))))
    size = data.draw(st.integers(1, 3))

    in_order = document_from(index, [[one] for one in sent])

    assert document_from(index, [shuffled[at : at + size] for at in range(0, len(shuffled), size)]) == in_order
    assert (
        in_order.keys() == {"id", "state", "generation", "versions"} and in_order["state"] == "removed"
    ) == is_removed
    assert None not in in_order.values()


def test_the_later_title_and_transcript_win_whichever_arrives_last(index):
    later = START + timedelta(days=400)
    draft = messages.video("one", "Draft", description="Gone")
    old = messages.indexed(messages.transcribed(draft, "old words"))
    edit = progress_update(Discovered(video=messages.video("one", "Final", updated_at=later)))
    better = messages.indexed(messages.transcribed(draft, "better words", at=later))

    document = document_from(index, [[edit], [better], [old]])

    assert (document["title"], document["words"], document["state"]) == ("Final", " better\t words", "done")
    assert "description" not in document


def test_a_video_that_is_added_again_has_nothing_from_before_its_removal(index):
    old = messages.indexed(messages.transcribed(messages.video("one", "Before"), "old words"))
    again = progress_update(Discovered(video=messages.video("one", "After", generation=2)))

    document = document_from(index, [[old], [again], [REMOVAL], [old]])

    assert (document["title"], document["state"], "said_terms" in document) == ("After", "queued", False)
