"""No text under a speaker's name, in any answer or export, has another's words unmarked."""

import csv
import io
import json
import re
from dataclasses import asdict
from datetime import UTC

from hypothesis import given, settings
from hypothesis import strategies as st

from app.commands.alert_feeds import entry_of
from app.models.messages import Alert, Note
from app.operations.webhooks import payload
from app.search.answers.citations import Citations, Ends
from app.search.answers.exports import MATCH_COLUMNS, Export
from app.search.answers.moments import Moments
from app.search.answers.notes import WantedNotes
from app.search.answers.passages import Quoting
from app.search.answers.transcript import formatted
from app.search.query.parser import parse
from app.search.query.question import question_of
from app.search.ranking import Place
from tests.support.messages import START
from tests.support.turns import conversation

# All say the same words, and each one's accent shows whose they are. Search takes no notice of accents.
ACCENTS = {"Ann": "áéó", "Bob": "àèò", "Cy": "âêô", "unknown": "äëö"}
WORDS = ["toll", "road", "never", "the", "twenty", "five", "ah", "health", "care"]
LABEL = rf"(?:({'|'.join(ACCENTS)}): |<v (\w+)>)"

word = st.sampled_from(WORDS)
text = st.lists(st.tuples(word, st.sampled_from(["", "", "", ",", "."])).map("".join), min_size=1, max_size=7)
turns = st.lists(st.tuples(st.sampled_from(list(ACCENTS)), text.map(" ".join)), min_size=2, max_size=6)
sought = st.one_of(
    word,
    *(
        st.tuples(word, word).map(lambda pair, form=form: form % pair)
        for form in ('"%s %s"', "%s OR %s", "%s NEAR/4 %s")
    ),
    word.map("sounds:{}".format),
)
whose = st.sampled_from(["", "speaker:Ann", "-speaker:Ann", "(speaker:Ann OR speaker:Bob)"])
queries = st.tuples(whose, sought).map("{0[0]} ({0[1]})".format) | st.just("speaker:Ann")


def spoken(said):
    accented = [(name, text.translate(str.maketrans("aeo", ACCENTS[name]))) for name, text in said]
    return conversation("talk", accented).document()


def sayers(text):
    return {name for name, letters in ACCENTS.items() if set(letters) & set(text)}


def assert_true(speaker, text):
    """What follows a name is that person's. What follows none is all one person's, and `speaker`'s if there is one."""
    unmarked, *rest = re.split(LABEL, text)
    assert sayers(unmarked) <= {speaker} if speaker else len(sayers(unmarked)) <= 1, (speaker, text)
    for name, voice, words in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        assert sayers(words) <= {name or voice}, text


def assert_true_moment(moment):
    assert_true(moment["speaker"], moment["text"])
    if moment["speaker"]:
        assert_true(moment["speaker"], moment.get("before", "") + moment["quote"] + moment.get("after", ""))
    if "citation" in moment:
        assert_true_citation(moment["citation"])


def assert_true_citation(citation):
    quote, name = re.match("“(.*)” — (.*?),", citation).groups()
    assert_true({"an unknown speaker": "unknown", "talk": None}.get(name, name), quote)


@settings(max_examples=300)
@given(turns, queries)
def test_in_hits_exports_and_alerts(said, q):
    document, query = spoken(said), parse(q)
    alert = Alert(id="", name="", query=q, secret="", base_url="", created_at=START, webhook_format="json")
    found = Moments(query, document, "").first()
    rows = csv.DictReader(io.StringIO(Export(query, "csv", "", UTC).of([document]).decode()), MATCH_COLUMNS)
    line = json.loads(Export(query, "jsonl", "", UTC, with_transcripts=True).of([document]))

    for moment in [*map(asdict, found), *line["moments"], *json.loads(payload(alert, document))["moments"]]:
        assert_true_moment(moment)
    for row in rows if found else ():
        assert_true_moment(row)
    for one in line["transcript"]["words"]:
        assert_true(one["speaker"], one["word"])
    assert_true(None, entry_of(alert, document, found, "").findtext("summary"))


@given(turns, word)
def test_everybody_who_says_a_word_is_found_by_it_and_only_for_their_own(said, word):
    document = spoken(said)
    say_it = {name for name, text in said if word in re.findall(r"\w+", text.replace("twenty five", "25"))}

    def speakers(q):
        return {moment.speaker for moment in Moments(parse(q), document, "").first()}

    assert say_it <= speakers(word) <= set(ACCENTS)
    assert speakers(f"speaker:Ann {word}") == speakers(word) & {"Ann"}
    assert speakers(f"{word} -speaker:Ann") == speakers(word) - {"Ann"}


@given(turns, whose)
def test_by_meaning(said, who):
    document = spoken(said)
    allowed = {"": set(ACCENTS), "speaker:Ann": {"Ann"}, "-speaker:Ann": set(ACCENTS) - {"Ann"}}.get(
        who, {"Ann", "Bob"}
    )

    places = [Place(document.id, *paragraph["at_s"], 0) for paragraph in document.paragraphs]
    quoted = [one for own in Quoting(question_of(f"{who} traffic"), "", UTC).of([document], places) for one in own]
    moments = [one.moment for one in quoted]

    for moment in moments:
        assert_true_moment(asdict(moment))
    for passage, _ in quoted:
        assert passage.speaker is None or sayers(passage.text) <= {passage.speaker}
    found, possible = sayers(" ".join(moment.text for moment in moments)), allowed & sayers(document.words)
    assert found == possible if who else found <= possible  # A few words before another's answer may be left out.


@given(turns, st.integers(0, 20), st.integers(0, 8), st.builds(Ends, st.booleans(), *[st.integers(-3, 3)] * 2))
def test_in_citations_notes_and_transcripts(said, first, count, ends):
    said = [("Ann", "never."), *said, ("Bob", "never")]
    first = min(first, len(said) - 1)
    note = Note(id="n", start_ms=500 * first, end_ms=500 * (first + count) + 400, text="", tags=[], at=START)
    document = spoken(said).model_copy(update={"notes": [note]})

    assert_true_citation(Citations(document, "", UTC).of_time(note.start_ms, note.end_ms, ends).text)
    (saved,) = WantedNotes("", "", "", UTC).saved_in([document])
    assert_true_citation(saved.citation)
    assert_true(None, saved.quote)
    for form in ("txt", "srt", "vtt"):
        assert_true("nobody", formatted(document, form))
