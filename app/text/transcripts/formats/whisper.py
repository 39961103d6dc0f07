"""The segments of Whisper, WhisperX and whisper.cpp. pysubs2 reads Whisper's, but not their words or speakers."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Any
from unicodedata import normalize

import regex
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, model_validator

from app.models.tracks import UNKNOWN_SPEAKER
from app.text.transcripts.captions import LONGEST_LINE
from app.text.transcripts.formats.pieces import Milliseconds, Piece, Seconds, cue_of, without_formatting

_SLACK_S = 1
_CONTROL_TOKEN = regex.compile(r"\[_\w+\]|<\|[^|]*\|>")
_NOT_SPOKEN = regex.compile(r"\[[^\[\]]{0,200}\]|>>+|[♪♫]")
_ONLY_A_SOUND = regex.compile(r"\s*(?:\([^()]*\)|\*[^*]*\*)\s*")
_GOES_ON_WITH_A_WORD = regex.compile(r"[^\s\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\S*")
_NAN_AS_NONE = BeforeValidator(lambda value: None if isinstance(value, float) and math.isnan(value) else value)


class _Offsets(BaseModel):
    start_ms: Milliseconds = Field(alias="from")
    end_ms: Milliseconds = Field(alias="to")


class _Spoken(BaseModel):
    text: str = Field(validation_alias=AliasChoices("text", "word"), max_length=LONGEST_LINE)
    speaker: str | int | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_seconds(cls, given: Any) -> Any:
        """whisper.cpp gives milliseconds."""
        if not isinstance(given, dict) or "offsets" not in given:
            return given
        offsets = _Offsets.model_validate(given["offsets"])
        return given | {"start": offsets.start_ms / 1000, "end": offsets.end_ms / 1000}


class _Token(_Spoken):
    """A word, or part of one. WhisperX cannot time a number."""

    start: Annotated[Seconds | None, _NAN_AS_NONE] = None
    end: Annotated[Seconds | None, _NAN_AS_NONE] = None
    confidence: Annotated[Annotated[float, Field(ge=0)] | None, _NAN_AS_NONE] = Field(
        None, validation_alias=AliasChoices("probability", "score", "p", "confidence")
    )


class Segment(_Spoken):
    start: Seconds
    end: Seconds
    words: list[_Token] | None = None
    tokens: list[_Token | int] | None = None  # Whisper's own are only numbers.


@dataclass
class _Part:
    text: str  # With any space before it.
    start_s: float
    end_s: float
    speaker: str | int | None
    confidences: list[float]
    estimated: bool = False
    opens_segment: bool = False


def pieces_of(segments: list[Segment]) -> list[Piece]:
    # With --max-len, whisper.cpp ends a segment within a word, and only a leading space shows where words start.
    has_spaces = any(segment.text.startswith(" ") for segment in segments)
    parts: list[_Part] = []
    for segment in sorted(segments, key=lambda segment: segment.start):
        own = [] if _ONLY_A_SOUND.fullmatch(segment.text) else _parts_of(segment)
        if own and not (has_spaces and len(own) == 1 and _GOES_ON_WITH_A_WORD.fullmatch(own[0].text)):
            own[0].opens_segment = True
        parts += own
    words = _whole_words(_without_sounds(parts))
    nobody = UNKNOWN_SPEAKER if any(word.speaker is not None for word in words) else None
    return [
        Piece(
            cue_of(
                one.start_s,
                max(one.start_s, one.end_s),
                one.text,
                nobody if one.speaker in (None, "?") else one.speaker,
            ),
            fmean(one.confidences) if one.confidences else None,
            None if one.opens_segment else not one.text[0].isspace(),
            one.estimated,
        )
        for one in words
    ]


def _parts_of(segment: Segment) -> list[_Part]:
    """Its words, or else all of its text: that may have been corrected, and tokens may split a character."""
    tokens = segment.words or [token for token in segment.tokens or () if isinstance(token, _Token)]
    tokens = [token for token in tokens if token.text and not _CONTROL_TOKEN.fullmatch(token.text)]
    starts = [token.start for token in tokens if token.start is not None]
    joined = "".join(token.text for token in tokens)
    # With --vad, whisper.cpp may time its tokens in the sound that was left.
    are_astray = not segment.words and any(
        not segment.start - _SLACK_S <= at <= segment.end + _SLACK_S for at in starts
    )
    if not starts or are_astray or _letters(segment.text) not in ("", _letters(joined)):
        return [_Part(without_formatting(segment.text), segment.start, segment.end, segment.speaker, [])]
    has_own_spaces = any(token.text.startswith(" ") for token in tokens)
    space = "" if has_own_spaces or joined == segment.text.strip() else " "  # WhisperX leaves them out.
    parts: list[_Part] = []
    for token in tokens:
        speaker = segment.speaker if token.speaker is None else token.speaker
        known = [] if token.confidence is None else [token.confidence]
        untimed = parts[-1] if parts and parts[-1].estimated else None
        if token.start is not None and token.end is not None:
            if untimed:
                untimed.start_s, untimed.end_s = min(untimed.start_s, token.start), token.start
            parts.append(_Part(space + token.text, token.start, token.end, speaker, known))
        elif untimed:
            untimed.text += space + token.text
        else:
            start_s = parts[-1].end_s if parts else segment.start
            parts.append(_Part(space + token.text, start_s, segment.end, speaker, known, estimated=True))
    return parts


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, normalize("NFC", _NOT_SPOKEN.sub("", text)))).casefold()


def _without_sounds(parts: list[_Part]) -> list[_Part]:
    """[BLANK_AUDIO] comes in several parts."""
    text, at = _NOT_SPOKEN.sub(lambda found: " " * len(found[0]), "".join(part.text for part in parts)), 0
    for part in parts:
        part.text, at = text[at : at + len(part.text)], at + len(part.text)
    return parts


def _whole_words(parts: list[_Part]) -> list[_Part]:
    words: list[_Part] = []
    space = ""
    for part in parts:
        part.text = space + part.text
        space = " " if part.text[-1:].isspace() else ""
        if words and not part.opens_segment and _GOES_ON_WITH_A_WORD.fullmatch(part.text):
            words[-1].text += part.text
            if any(map(str.isalnum, part.text)):  # Punctuation takes no time.
                words[-1].end_s = max(words[-1].end_s, part.end_s)
                words[-1].confidences += part.confidences
        elif part.text.strip():
            words.append(part)
    return words
