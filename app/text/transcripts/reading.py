"""A transcript file, in any of its formats, to words with times."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Self

from pydantic import AliasChoices, BaseModel, Field, ValidationError, model_validator

from app.models.messages import Cue, Word
from app.models.subtitles import WORDS
from app.models.text import one_line
from app.text import lexicon
from app.text.numerals import is_number_word
from app.text.scripts import pieces_of
from app.text.transcripts import captions
from app.text.transcripts.captions import LATEST_MS, unusable

MAX_WORDS, MAX_CHARACTERS = 250_000, 1_500_000
_TOO_LONG = f"A transcript may have at most {MAX_WORDS:,} words and {MAX_CHARACTERS:,} characters."
_LONGEST_TEXT = 10_000
_WORDS_FOR_LANGUAGE = 2000
_COMMON_WORDS = {name: lexicon.FUNCTION_WORDS[name] | set(more) for name, more in lexicon.table("common_words").items()}
Seconds = Annotated[float, Field(ge=0, le=LATEST_MS // 1000, allow_inf_nan=False)]


class _Entry(BaseModel):
    """One of our own words, or a segment of the podcast namespace's JSON."""

    word: str = Field(validation_alias=AliasChoices("word", "body"), max_length=_LONGEST_TEXT)
    start_s: Seconds = Field(validation_alias=AliasChoices("start_s", "startTime"))
    end_s: Seconds = Field(validation_alias=AliasChoices("end_s", "endTime"))
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    joined: bool = False
    speaker: str | int | None = None

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_s < self.start_s:
            raise ValueError("it ends before it starts")
        return self

    def cue(self) -> Cue:
        text = one_line(unicodedata.normalize("NFC", self.word), _LONGEST_TEXT)
        speaker = None if self.speaker is None else one_line(str(self.speaker), 100) or None
        return Cue(start_ms=round(self.start_s * 1000), end_ms=round(self.end_s * 1000), text=text, speaker=speaker)

    def words(self) -> list[Word]:
        words = list(captions.spread(self.cue(), 1 if self.confidence is None else self.confidence))
        if words and self.joined:
            words[0] = words[0].model_copy(update={"text": words[0].text.lstrip()})
        return words


def read_cues(data: bytes) -> list[Cue]:
    text = decoded(data)
    return [entry.cue() for entry in _entries(text)] if _is_json(text) else captions.read_cues(text)


def read_words(data: bytes) -> list[Word]:
    """Raises PermanentError, naming the line where it can."""
    text = decoded(data)
    if _is_json(text):
        found = (word for entry in _entries(text) for word in entry.words())
    else:
        found = (word for cue in captions.read_cues(text) for word in captions.spread(cue, 1))
    words = list(islice(found, MAX_WORDS + 1))
    if len(words) > MAX_WORDS or sum(len(word.text) for word in words) > MAX_CHARACTERS:
        raise unusable(None, _TOO_LONG)
    if not words:
        raise unusable(None, "There are no spoken words in it.")
    return words


def decoded(data: bytes) -> str:
    """Unicode as editors save it. Any other encoding would be a guess."""
    not_utf8 = "this is not UTF-8 text. Save the file in UTF-8."
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise unusable(data.count(b"\n", 0, error.start) + 1, not_utf8) from None
    if "\0" in text.rstrip("\0"):
        raise unusable(text.count("\n", 0, text.index("\0")) + 1, not_utf8)
    return unicodedata.normalize("NFC", text).replace("\ufeff", "").rstrip("\0\x1a")


def _is_json(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise unusable(error.lineno, f"this is not valid JSON. {error.msg}, at column {error.colno}.") from None
    except (RecursionError, ValueError):
        raise unusable(1, "the JSON is nested too deeply, or has a number that is too long.") from None


def _entries(text: str) -> list[_Entry]:
    parsed = parse_json(text)
    name = "segments" if isinstance(parsed, dict) and "words" not in parsed else "words"
    listed = parsed.get(name) if isinstance(parsed, dict) else None
    if not isinstance(listed, list):
        raise unusable(1, 'JSON must be like {"words": [{"word": "Hello", "start_s": 0.5, "end_s": 0.9}]}.')
    if len(listed) > MAX_WORDS:
        raise unusable(None, _TOO_LONG)
    entries = []
    for number, entry in enumerate(listed):
        try:
            entries.append(_Entry.model_validate(entry))
        except ValidationError as error:
            first = error.errors()[0]
            problem = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
            raise unusable(_line_of_entry(text, name, number), f"word {number + 1}: {problem}.") from None
    return sorted(entries, key=lambda entry: entry.start_s)


def _line_of_entry(text: str, name: str, number: int) -> int:
    opening = re.search(rf'"{name}"\s*:\s*\[\s*', text)
    at = opening.end() if opening else 0
    decoder, separator = json.JSONDecoder(), re.compile(r"[\s,]*")
    try:
        for _ in range(number):
            between = separator.match(text, decoder.raw_decode(text, at)[1])
            at = between.end() if between else at
    except ValueError:  # That was some other list of the same name.
        at = 0
    return text.count("\n", 0, at) + 1


def language_of(words: Sequence[Word]) -> str | None:
    """By its commonest words and its number words, if they are clearly those of one language that is known."""
    pieces = [piece for word in words[:_WORDS_FOR_LANGUAGE] for piece in pieces_of(word.text)]
    votes = Counter[str]()
    for language, common in _COMMON_WORDS.items():
        votes[language] = sum(piece.spellings[0] in common or is_number_word(piece.lower, language) for piece in pieces)
    (language, most), (_, second) = votes.most_common(2)
    return language if most >= max(2, len(pieces) / 5) and most >= 1.1 * second else None


def words_as_json(file: bytes) -> bytes:
    return WORDS.dump_json(read_words(file), exclude_defaults=True)
