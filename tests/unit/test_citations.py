import csv
import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from app.api.downloads import named
from app.models.messages import Word
from app.search.answers.citations import Citations, Ends
from app.search.answers.exports import MATCH_COLUMNS, Export
from app.search.query.parser import parse
from tests.support import messages

NEW_YORK = ZoneInfo("America/New_York")


def document(text, **fields):
    return messages.indexed(messages.transcribed(messages.video("Talk", **fields), text)).document()


@pytest.mark.parametrize(
    ("text", "word", "quote"),
    [
        (
            "It rained. Mr. Roe paid $2.5 million in the U.S. today! Then he left.",
            "paid",
            "Mr. Roe paid $2.5 million in the U.S. today!",
        ),
        ("It rained. He said “no.” Then he left.", "said", "He said “no.”"),
        ("It rained. He was found not. guilty at all. So he left.", "found", "He was found not. guilty at all."),
        ("It rained. Nobody said that. uh prices rose. So he left.", "prices", "Nobody said that. uh prices rose."),
        ("it rained. then John left. we stayed.", "John", "then John left."),
        ("It rained. Then he broke", "he", "Then he broke …"),
        (f"{'and so ' * 30}he left. More.", "he", f"… {'and so ' * 20}he left."),
        (f"Then he went {'and so ' * 30}on.", "he", f"Then he went {'and so ' * 19}and …"),
        ("下|雨|了。|他|走|了。|好。", "走", "他走了。"),
    ],
)
def test_a_citation_has_whole_sentences_or_an_ellipsis(text, word, quote):
    found = next(one for one in messages.words(text) if one.text.strip() == word)

    assert Citations(document(text), "", UTC).of_time(found.start_ms, found.end_ms).quote == quote


def unpunctuated(text):
    """A slash is a pause of 0.3 s."""
    words, late_ms = [], 0
    for piece in text.split():
        late_ms += 300 * piece.count("/")
        if "/" not in piece:
            start_ms = 300 * len(words) + late_ms
            words.append(Word(text=f" {piece}", start_ms=start_ms, end_ms=start_ms + 300, confidence=1))
    return messages.indexed(messages.transcribed(messages.video("Talk"), "x"), words).document(), words


TALK = "la " * 50


@pytest.mark.parametrize(
    ("text", "quote"),
    [
        (
            "/// the disruption that we saw for so many weeks there and in fact in china is largely behind us ///",
            "the disruption that we saw for so many weeks there and in fact in china is largely behind us",
        ),
        ("/// the disruption in china //// is largely behind us //", "the disruption in china is largely behind us"),
        ("// we saw no //// disruption / this year ///", "we saw no disruption this year"),
        ("/// we expect disruption /// unless they sign /// so ////", "we expect disruption unless they sign"),
    ],
)
def test_with_no_full_stops_a_citation_ends_at_a_pause_that_is_no_hesitation(text, quote):
    video, words = unpunctuated(f"{TALK} {text} {TALK}")
    found = next(one for one in words if one.text == " disruption")

    assert Citations(video, "", UTC).of_time(found.start_ms, found.end_ms).quote == f"… {quote} …"


@pytest.mark.parametrize(
    ("ends", "expected"),
    [
        (Ends(), ("It rained.", "Then he left early.", "We stayed.", 1, 2.9)),
        (Ends(exact=True), ("It rained. Then", "… he left …", "early. We stayed.", 1.5, 2.4)),
        (Ends(move_start=-2, move_end=1), ("", "It rained. Then he left early. We …", "stayed.", 0, 3.4)),
        (Ends(move_start=-99, move_end=99), ("", "It rained. Then he left early. We stayed.", "", 0, 3.9)),
        (Ends(move_start=1, move_end=-99), ("It rained. Then", "… he …", "left early. We stayed.", 1.5, 1.9)),
    ],
)
def test_either_end_of_a_citation_can_be_moved_and_a_cut_is_marked(ends, expected):
    cited = Citations(document("It rained. Then he left early. We stayed."), "", UTC).of_time(1500, 2400, ends)

    assert (cited.before, cited.quote, cited.after, cited.start_s, cited.end_s) == expected


@pytest.mark.parametrize(
    ("fields", "in_words", "cells"),
    [
        ({}, "undated", ["2026-05-28", "added"]),
        ({"published_at": datetime(2014, 12, 1, tzinfo=UTC)}, "1 December 2014", ["2014-12-01", "published"]),
        ({"published_at": datetime(2014, 12, 1, 2, tzinfo=UTC)}, "30 November 2014", ["2014-11-30", "published"]),
        (
            {"published_at": datetime(2014, 1, 1, tzinfo=UTC), "published_precision": "year"},
            "2014",
            ["2014", "published"],
        ),
    ],
)
def test_a_row_always_has_a_date_and_a_citation_never_that_of_the_upload(fields, in_words, cells):
    video = document("It rained. He left.", channel="News", **fields)

    (row,) = csv.DictReader(
        io.StringIO(Export(parse("left"), "csv", "http://s", NEW_YORK).of([video]).decode()), MATCH_COLUMNS
    )

    assert row["citation"] == f"“He left.” — Talk, News, {in_words}, at 0:01. http://s/?video={video.id}&t=1.00"
    assert [row["date"], row["date_kind"]] == cells


@pytest.mark.parametrize(
    ("title", "names"),
    [
        ('../a"b\r\nSet-Cookie: c', 'filename="a b Set-Cookie c.srt"'),
        ("Café", "filename=\"Cafe.srt\"; filename*=UTF-8''Caf%C3%A9.srt"),
        ("“?”", "filename=\"saidwhen.srt\"; filename*=UTF-8''%E2%80%9C%20%E2%80%9D.srt"),
        ("x" * 500, f'filename="{"x" * 160}.srt"'),
    ],
)
def test_a_title_becomes_a_file_name_and_nothing_more(title, names):
    assert named(title, ".srt") == {"Content-Disposition": f"attachment; {names}"}
