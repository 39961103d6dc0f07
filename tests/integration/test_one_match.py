"""The index, the moments and the alerts agree on what matches."""

import asyncio
import random
from collections import defaultdict
from itertools import compress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.adapters.opensearch import connect
from app.models import clock
from app.models.messages import Alert
from app.search.alerts import Matcher
from app.search.answers.moments import Moments
from app.search.cursors import Cursor
from app.search.pages import page_of
from app.search.query.filters import Filters
from app.search.query.parser import parse
from app.search.reader import IndexReader
from tests.support import forms, hearings, messages
from tests.support.indexed import index
from tests.support.pipeline import Pipeline

# Inflections, near spellings, shared prefixes, words of several terms, and things that are written in several ways.
WORDS = """bank banks banken banker bnak city cities ciudad ciudades child children covid-19 covid 19 C++ c 中央 中 é e
five 5 5% percent $5 twenty once drei million health care healthcare US us U.S. F B FBI um the it's is Chad Way Chadwick
Kyiv Kiev bank. Müller mueller""".split()  # noqa: SIM905
chance = random.Random(5)
SAID = [
    messages.transcribed(
        messages.video(f"#{n}", "-"), " ".join(chance.choices(WORDS, k=14)), chance.choice(["en", "de", "es", "zh"])
    )
    for n in range(24)
]
SAID[::2] = [hearings.by_a_model(one, chance.choices([0.3, 0.7, 1], k=14)) for one in SAID[::2]]
UPDATES = [messages.indexed(one) for one in SAID]

word = st.sampled_from(WORDS)
long_word = st.sampled_from([one for one in WORDS if len(one) > 3 and one.isalpha()])
stretch = st.tuples(st.sampled_from(SAID), st.integers(0, 13), st.integers(1, 5)).map(
    lambda at: [word.text.strip() for word in at[0].transcript.words[at[1] : at[1] + at[2]]]
)
phrase = st.one_of(st.lists(word, min_size=1, max_size=2), stretch).map(lambda words: f'"{" ".join(words)}"')
leaf = st.one_of(
    word,
    phrase,
    phrase.map("{}~".format),
    st.one_of(word, phrase).map("sounds:{}".format),
    st.tuples(word, word).map("-".join),
    long_word.map(lambda one: f"{one[:3]}*"),
    st.tuples(word, long_word).map(lambda pair: f"{pair[0]}-{pair[1][:3]}*"),
    st.tuples(long_word, st.sampled_from(["~", "~1", "~2"])).map("".join),
)
near = st.tuples(leaf, st.integers(0, 3), leaf).map(lambda parts: "{} NEAR/{} {}".format(*parts))
query = st.lists(st.one_of(leaf, near), min_size=1, max_size=2).map(lambda parts: " OR ".join(f"({p})" for p in parts))


CASES = list(forms.cases())
WRITTEN = {
    (language, said): messages.transcribed(messages.video((language, said), "-", channel="forms"), said, language)
    for language, _, said, _ in CASES
}
HEARD = {
    (said, how): hearings.transcribed(said, how)
    for said in dict.fromkeys(said for _, said, _ in hearings.CASES)
    for how in hearings.WAYS
}


@pytest.fixture(scope="module")
def ask(servers):
    """Of some videos, those that a query finds, and those that it alerts on."""
    with Pipeline(servers) as own, asyncio.Runner() as runner:
        index(own, [*SAID, *WRITTEN.values(), *HEARD.values()])
        client = connect(own.settings.opensearch)
        reader = IndexReader(client, own.names.index)

        async def both(text, updates):
            alert = Alert(id="", name="", query=text, secret="", base_url="", created_at=messages.START)
            cursor = Cursor(sort="relevance", began_ms=clock.to_ms(clock.now()))
            page = await page_of(reader, parse(text), Filters(), cursor, 1000, collapse=False)
            matched = [Matcher(update.document()).is_about(alert) for update in updates]
            ids = [update.video_id for update in updates]
            return {one.id for one in page.documents} & set(ids), set(compress(ids, matched))

        yield lambda text, updates: runner.run(both(text, updates))
        runner.run(client.close())


@settings(max_examples=150)
@given(query)
def test_a_video_is_found_and_alerted_on_exactly_when_it_has_a_moment(ask, text):
    found, alerted = ask(text, UPDATES)

    assert found == alerted == {one.video_id for one in UPDATES if len(Moments(parse(text), one.document(), ""))}


def test_each_way_to_write_a_thing_finds_the_others_and_no_look_alike(ask):
    by_query = defaultdict(list)
    for language, text, said, expected in CASES:
        one = WRITTEN[language, said]
        by_query[text].append((messages.indexed(one), said, expected))
    wrong = []
    for text, cases in by_query.items():
        found, alerted = ask(text, [update for update, *_ in cases])
        for update, said, expected in cases:
            quotes = [moment.quote for moment in Moments(parse(text), update.document(), "").first()]
            is_quoted_whole = not isinstance(expected, str) or quotes == [expected]
            if not ((update.video_id in found) == (update.video_id in alerted) == bool(expected) and is_quoted_whole):
                wrong.append((text, said, update.video_id in found, update.video_id in alerted, quotes))

    assert wrong == []


@pytest.mark.parametrize(("text", "said", "ways"), hearings.CASES)
def test_the_index_and_the_alerts_weigh_confidence_as_the_moments_do(ask, text, said, ways):
    heard = {how: HEARD[said, how] for how in hearings.WAYS}

    found, alerted = ask(text, [messages.indexed(one) for one in heard.values()])

    assert found == alerted == {heard[how].video.id for how in ways}
