import pytest

from app.models.messages import Word
from app.text.transcripts.reading import read_words
from app.text.transcripts.turns import speakers_by_word, turns_of


def spoken(text):
    return [(word.speaker, word.text.strip()) for word in read_words(text.encode())]


def srt(*cues):
    return "\n".join(f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{text}\n" for n, text in enumerate(cues))


@pytest.mark.parametrize(
    "text",
    [
        srt("Jane Roe: one", "two", "John Doe: three"),
        srt("Jane Roe:\none two\nJohn Doe: three"),
        srt("[Jane Roe]: one two", ">> [John Doe]: three"),
        "WEBVTT\n\n" + srt("<v.loud Jane Roe>one two</v>", "<v John Doe>three").replace(",", "."),
        '{"segments": [{"speaker": "Jane Roe", "startTime": 0, "endTime": 1, "body": "one two"},'
        '{"speaker": "John Doe", "startTime": 1, "endTime": 2, "body": "three"}]}',
    ],
)
def test_a_label_holds_until_the_next(text):
    assert spoken(text) == [("Jane Roe", "one"), ("Jane Roe", "two"), ("John Doe", "three")]


def test_a_change_of_speaker_with_no_name_is_unknown_and_alone_says_nothing():
    assert spoken(srt("JANE: one", ">> two")) == [("JANE", "one"), ("unknown", "two")]
    assert spoken(srt("- one\n- two")) == [(None, "one"), (None, "two")]


def test_words_that_are_said_at_once_keep_their_speakers():
    times = [(0, 900), (1000, 1900), (2000, 3000), (1500, 2100), (2200, 2800), (2900, 3500), (9000, 9500)]
    speakers = ["A", "A", "A", "B", "B", "A", "B"]
    words = [Word(text=" a", start_ms=start, end_ms=end, confidence=1) for start, end in times]
    turns = [(turn.start_ms, turn.end_ms, turn.text) for turn in turns_of(words, speakers)]

    assert speakers_by_word(times, turns) == speakers
    assert speakers_by_word([(3600, 3900), (6000, 6100)], turns) == ["A", "unknown"]
