"""The index, the moments and the alerts agree on what matches."""

import asyncio
import random
import secrets

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.adapters.opensearch import connect
from app.agents.alert.percolator import Percolator
from app.models.messages import Alert
from app.search.filters import Filters
from app.search.moments import Moments
from app.search.parts import update_of
from app.search.query import parse
from app.search.reader import IndexReader
from tests.support import messages
from tests.support.indexed import index
from tests.support.pipeline import Pipeline

# Plurals of several languages, near spellings, shared prefixes, and words of several terms.
WORDS = "bank banks banken banker bnak city cities ciudad ciudades child children covid-19 covid 19 C++ c 中央 中 é e".split()  # noqa: SIM905
chance = random.Random(5)
SAID = [
    messages.transcribed(
        messages.video(f"#{n}", "-"), " ".join(chance.choices(WORDS, k=7)), chance.choice(["en", "de", "es", "zh"])
    )
    for n in range(16)
]
UPDATES = [update_of(messages.enriched(one), words=one.transcript.words) for one in SAID]

word = st.sampled_from(WORDS)
long_word = st.sampled_from([one for one in WORDS if len(one) > 3])
leaf = st.one_of(
    word,
    st.lists(word, min_size=1, max_size=2).map(lambda words: f'"{" ".join(words)}"'),
    st.tuples(word, word).map("-".join),
    long_word.map(lambda one: f"{one[:3]}*"),
    st.tuples(word, long_word).map(lambda pair: f"{pair[0]}-{pair[1][:3]}*"),
    st.tuples(long_word, st.sampled_from(["~", "~1", "~2"])).map("".join),
)
near = st.tuples(leaf, st.integers(0, 3), leaf).map(lambda parts: "{} NEAR/{} {}".format(*parts))
query = st.lists(st.one_of(leaf, near), min_size=1, max_size=2).map(lambda parts: " OR ".join(f"({p})" for p in parts))


@pytest.fixture(scope="module")
def searching(servers):
    with Pipeline(servers) as own, asyncio.Runner() as runner:
        index(own, SAID)
        client = connect(own.settings.opensearch)
        yield runner, IndexReader(client, own.names.index), Percolator(client, own.settings.prefix)
        runner.run(client.close())


@settings(max_examples=120)
@given(query)
def test_a_video_is_found_and_alerted_on_exactly_when_it_has_a_moment(searching, text):
    runner, reader, percolator = searching
    alerts = {
        (name := secrets.token_hex(10)): Alert(
            id=name, name="", query=text, secret="", base_url="", created_at=messages.START
        )
    }

    async def ask():
        page = await reader.search(parse(text), Filters(), "recency", 100, None, facets=False, collapse=False)
        await percolator.forget_all_but(alerts)
        matched = await asyncio.gather(*(percolator.matching(alerts, update.source()) for update in UPDATES))
        return {one.id for one in page.documents}, {
            update.video_id for update, one in zip(UPDATES, matched, strict=True) if one
        }

    found, alerted = runner.run(ask())

    assert found == alerted == {one.video_id for one in UPDATES if len(Moments(parse(text), one.document(), ""))}
