"""Captions and transcripts as they are really published."""

import json

import pytest

from app.errors import PermanentError
from app.models.subtitles import text_of
from app.text.transcripts.reading import language_of, read_words


def srt(*cues, gap="\n"):
    return gap.join(f"{n + 1}\n00:00:{n:02},000 --> 00:00:{n + 1:02},000\n{text}\n" for n, text in enumerate(cues))


def vtt(*cues):
    return "WEBVTT\nKind: captions\n\n" + srt(*cues).replace(",000", ".000")


def spoken(text):
    return text_of(read_words(text.encode()))


@pytest.mark.parametrize("form", [srt, vtt])
@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (
            (" \nrain fell", "rain fell\n ", "rain fell\nall night", "all night\n ", "all night\nlong"),
            "rain fell all night long",
        ),
        (("a\nb", "a\nb\nc", "b\nc\nd", "c\nd\ne"), "a b c d e"),
        (("rain", "rain fell", "rain fell all night"), "rain fell all night"),
        (("go", "go\ngo", "go\nhome", "home\nnow"), "go go home now"),
        (("No.", "No.", "No.", "I said no."), "No. No. No. I said no."),
        (("Speaker One: The vote", "Speaker One: is today."), "The vote is today."),
        (("Ann\u00a0Lee:\u00a0A cafe\u0301.", "Ann Lee: Yes."), "A café. Yes."),
        (("Ann: Ready?", "Bo: Yes."), "Ready? Yes."),
        (("user7: hello", "user7: again", "guest: hi"), "hello again hi"),
        (("Speaker 2 (she/her): Hello.", "[SPEAKER_00]: Hi.", ">> HOST: Welcome."), "Hello. Hi. Welcome."),
        (("<v Host>Hello.</v>", "- Yes.\n- No."), "Hello. Yes. No."),
        (
            ("Remember: bring water.", "The answer is: no.", "It starts at 10:30.", "Good."),
            "Remember: bring water. The answer is: no. It starts at 10:30. Good.",
        ),
        (("[Music]", "♪ la ♪", "(laughs) My 401(k) fell (by a lot)."), "la My 401(k) fell (by a lot)."),
        (
            ("{\\an8}<i>Salt</i> &amp; <font color=red>pepper</font>", "3 < 5 and 5 > 4", "-5 degrees"),
            "Salt & pepper 3 < 5 and 5 > 4 -5 degrees",
        ),
        (("It was", "1984", "then."), "It was 1984 then."),
    ],
)
def test_only_what_is_spoken_is_read_and_each_line_once(form, cues, expected):
    assert spoken(form(*cues)) == expected


def test_words_have_the_times_that_their_cue_gives_them():
    text = vtt(
        "so<00:00:00.400><c> it</c><00:00:00.700><c> is</c>", "so it is\n ", "so it is\nand<00:00:02.900><c> was</c>"
    )

    assert [(word.text, word.start_ms) for word in read_words(text.encode())] == [
        (" so", 0), (" it", 400), (" is", 700), (" and", 2000), (" was", 2900),
    ]  # fmt: skip


CLEAN = srt("First line\nof two.", "Second.")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "  \n"),
        "\n\n" + CLEAN.rstrip(),
        CLEAN.replace(",000", ".000").replace(" --> ", "-->"),
        CLEAN.replace("00:00:", "0:00:"),
        srt("First line\nof two.", "Second.", gap=""),
        "WEBVTT - title\n\nSTYLE\n::cue { color: red }\n\nintro\n00:00.000 --> 00:01.000 line:0\nFirst line\nof two.\n\nNOTE mind\nthis\n\n00:01.000 --> 00:02.000\nSecond.\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(text):
    assert read_words(text.encode()) == read_words(CLEAN.encode())


WORDS = [{"word": "Hi", "start_s": 0, "end_s": 1}, {"word": "you", "start_s": 1, "end_s": 2}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("01,000 -->", "01,000 ->"), "Line 7: .*pair of times"),
        (CLEAN.replace("00:00:02,000", "00:00:xx,000"), "Line 7: .*pair of times"),
        (CLEAN.replace("00:00:02,000", "00:00:00,500"), "Line 7: .*ends before"),
        (CLEAN.replace("00:00:01,000 --> 00:00:02,000\n", ""), "Line 7: cue 2 has no times"),
        ("Just some prose.", "Line 1: this is not SRT"),
        ("WEBVTT\n", "no spoken words"),
        (srt("Fine.", "Café.").encode("cp1252"), "Line 7: .*UTF-8"),
        ('{"words": [\n{"word": "Hi",}\n]}', "Line 2: .*JSON"),
        (json.dumps({"words": [*WORDS, {"word": "x", "start_s": 3}]}, indent=1), "Line 13: word 3: end_s"),
        (json.dumps({"words": [{"word": "x", "start_s": -1, "end_s": 1}]}), "Line 1: word 1: start_s"),
        ('{"words": [{"word": "x", "start_s": NaN, "end_s": 1}]}', "word 1: start_s"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(srt(("a " * 4000 + "\n") * 70), "at most 250,000 words", id="long"),
        ('{"text": "Hi"}', "must be like"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_the_cause(content, message):
    with pytest.raises(PermanentError, match=message):
        read_words(content if isinstance(content, bytes) else content.encode())


def test_json_words_keep_their_times_and_their_spacing():
    words = read_words(
        json.dumps({"words": [*WORDS, {"word": "!", "start_s": 2, "end_s": 2, "joined": True}]}).encode()
    )

    assert (text_of(words), words[1].start_ms, words[1].end_ms) == ("Hi you!", 1000, 2000)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The vote is on the bridge", "en"),
        ("Das ist nicht mein Haus", "de"),
        ("Il est dans la maison avec elle", "fr"),
        ("Pero ella es muy buena con los niños", "es"),
        ("Die Inflation lag bei drei Komma fünf Prozent", "de"),
        ("La inflación fue del tres coma cinco por ciento", "es"),
        ("Det är inte så att vi har en plan för i dag", None),
        ("Новые книги", None),
        ("Quokka", None),
    ],
)
def test_the_language_is_named_only_if_it_is_clear(text, language):
    assert language_of(read_words(srt(text).encode())) == language
