"""Words into text and into subtitle lines."""

from collections.abc import Iterator, Sequence

from pydantic import TypeAdapter

from app.models.messages import Cue, Word

CUES = TypeAdapter(list[Cue])
_MAX_CHARACTERS = 84
_MAX_MS = 7000
_PAUSE_MS = 1000
_SENTENCE_ENDS = tuple(".?!。？！")


def text_of(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words).strip()


def cues_of(words: Sequence[Word]) -> Iterator[Cue]:
    """Lines that end with a sentence, at a pause, or before they grow too long to read."""
    start = characters = 0
    for index, word in enumerate(words):
        characters += len(word.text)
        following = words[index + 1] if index + 1 < len(words) else None
        if (
            following is None
            or word.text.endswith(_SENTENCE_ENDS)
            or following.start_ms - word.end_ms > _PAUSE_MS
            or following.end_ms - words[start].start_ms > _MAX_MS
            or characters + len(following.text) > _MAX_CHARACTERS
        ):
            yield Cue(start_ms=words[start].start_ms, end_ms=word.end_ms, text=text_of(words[start : index + 1]))
            start, characters = index + 1, 0
