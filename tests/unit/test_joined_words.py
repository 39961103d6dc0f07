"""Words that are found although they are written with more, or in pieces."""

import pytest

from app.models.messages import Cue
from app.search.answers.moments import Moments
from app.search.index.document import Document
from app.search.index.speech import pack
from app.search.query.parser import parse
from app.text.transcripts.captions import spread

NEWS = "הממשלה אישרה היום את התקציב בירושלים. ההצעה תגיע לכנסת, וכשהשרים ידונו בוועדה על הגז לא יהיה כלום ולא לחם."


def quotes(q, text, language):
    words = list(spread(Cue(start_ms=0, end_ms=9000, text=text), 1))
    document = Document.model_construct(id="a", language=language, **pack(words, language))
    return [moment.quote for moment in Moments(parse(q), document, "").first()]


@pytest.mark.parametrize("written", ["ｶﾞｲﾄﾞ", "ガイド", "カ\u3099イト\u3099", "カ゛イト゛"])
@pytest.mark.parametrize("q", ["ｶﾞｲﾄﾞ", "ガイド"])
def test_a_kana_is_found_however_its_voicing_mark_is_written(q, written):
    assert quotes(q, f"駅の{written}は前にいます。", "ja") == [written]
    assert quotes("カイト", f"駅の{written}は前にいます。", "ja") == []


def test_what_follows_a_voicing_mark_is_still_read():
    assert quotes("スーパー", "そのｽｰﾊﾟｰ。", "ja") == ["ｽｰﾊﾟｰ。"]


@pytest.mark.parametrize(
    ("q", "found"),
    [
        ("ירושלים", ["בירושלים."]),
        ("ממשלה", ["הממשלה"]),
        ("תקציב", ["התקציב"]),
        ("כנסת", ["לכנסת,"]),
        ("הכנסת", ["לכנסת,"]),
        ("הצעה", ["ההצעה"]),
        ("שרים", ["וכשהשרים"]),
        ("ועדה", ["בוועדה"]),
        ("גז", ["הגז"]),
        ('"ירושלים"', []),
        ("שלום", []),
        ("חם", []),
    ],
)
def test_a_hebrew_word_is_found_behind_its_prefixes_unless_it_is_quoted(q, found):
    assert quotes(q, NEWS, "he") == found


@pytest.mark.parametrize("written", ["الجامعة", "والجامعة", "بالجامعة", "للجامعة"])
def test_so_is_an_arabic_word(written):
    assert quotes("جامعة", f"هذا {written} اليوم", "ar") == [written]


def test_each_filler_is_a_moment_of_its_own():
    assert quotes("um", "It is um a long road and um a steep one", "en") == ["um", "um"]
