"""SubRip and WebVTT as they are really published, to the words that are spoken, each once."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import quote, unquote

import regex

from app.errors import PermanentError
from app.models.messages import Cue, Word
from app.models.text import one_line
from app.models.tracks import UNKNOWN_SPEAKER
from app.text import lexicon

LATEST_MS = 2**31 - 1
_TIME = r"(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,9}))?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_LOOKS_LIKE_TIMING = re.compile(r"\s*-?\d+:[\w:.,]*\s*[-–—=]*(?:>|→)|[\s\d:.,]*-->")
_WORD_TIME = re.compile(rf"<{_TIME}>")
_NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,300}>|\{\\[^{}]{0,300}\}")
_MARKS = r"(?:\s*(?:>>+|[-–—](?!\d)))?\s*"  # Of a change of speaker.
_LABEL = re.compile(
    rf"{_MARKS}([^\W\d](?:[\w.'’ ,&@#-]{{0,40}})(?:\([^()]{{1,30}}\))?|\[[^\[\]]{{1,40}}\])(?::\s|:$|：)"
)
# Sounds are in square brackets, or in round ones that start a line or are in capitals.
_NOT_SPOKEN = re.compile(
    rf"\[[^\[\]]{{0,200}}\]|^{_MARKS}(?:\([^()]{{0,200}}\):?)?|(?<!\w)\([A-Z ]{{3,200}}\)|>>+|[♪♫]"
)
_WORD = regex.compile(r"\s*(?:[\p{Han}\p{Hiragana}\p{Katakana}]\p{P}*|[^\s\p{Han}\p{Hiragana}\p{Katakana}]{1,200})")
_VOICE = re.compile(r"\s*<v(?:\.[^\s<>]*)?\s+([^<>]{1,100})>")
_CHANGE_OF_SPEAKER = re.compile(r"\s*(?:>>|[-–—](?!\d))")
# Who speaks is carried in the text, joined to their first word, so that it is dropped with a line that is repeated.
_SPEAKER = re.compile("\0([^\0]*)\0")
_LONGEST_LINE = 10_000
_PARTICLES = lexicon.words("name_particles")


def unusable(line: int | None, problem: str) -> PermanentError:
    return PermanentError("bad_transcript", f"Line {line}: {problem}" if line else problem)


@dataclass
class _Block:
    start_ms: int
    end_ms: int
    lines: list[str] = field(default_factory=list)


def read_cues(text: str) -> list[Cue]:
    """In order of time. Where the file times its words, each is a cue."""
    blocks = sorted(_blocks(re.split(r"\r*\n|\r", text)), key=lambda block: block.start_ms)
    labels = _speaker_labels(blocks)
    waiting = ""
    for block in blocks:
        lines, block.lines = block.lines, []
        for line in lines:
            said, speaker = _spoken(line, labels)
            waiting = f"\0{quote(speaker)}\0" if speaker else waiting
            if _words(said):
                block.lines.append(waiting + said)
                waiting = ""
    return _by_speaker([cue for block in _without_repeats(blocks) for cue in _cues(block)])


def _by_speaker(cues: list[Cue]) -> list[Cue]:
    """A label holds until the next. A cue with two speakers is shared between them by their lengths."""
    parted, speaker = [], None
    for cue in cues:
        first, *rest = _SPEAKER.split(cue.text)
        turns = [(speaker, first), *zip(map(unquote, rest[::2]), rest[1::2], strict=True)]
        length, done, duration_ms = sum(len(text) for _, text in turns) or 1, 0, cue.end_ms - cue.start_ms
        for speaker, text in turns:
            start_ms, end_ms = (cue.start_ms + at * duration_ms // length for at in (done, done + len(text)))
            done += len(text)
            if text.strip():
                parted.append(Cue(start_ms=start_ms, end_ms=end_ms, text=text.strip(), speaker=speaker))
    if all(cue.speaker in (None, UNKNOWN_SPEAKER) for cue in parted):
        return [cue.model_copy(update={"text": _SPEAKER.sub("", cue.text)}) for cue in cues]
    return parted


def spread(cue: Cue, confidence: float) -> Iterator[Word]:
    """Captions time lines, not words, so each word gets its share of the line by its length."""
    length, duration_ms = len(cue.text) + 1, cue.end_ms - cue.start_ms
    words = list(_WORD.finditer(f" {cue.text}"))
    for found in words:
        start_ms, end_ms = (cue.start_ms + at * duration_ms // length for at in found.span())
        yield Word(
            text=found[0],
            start_ms=start_ms,
            end_ms=end_ms,
            confidence=confidence,
            speaker=cue.speaker,
            estimated=len(words) > 1,
        )


def _blocks(lines: list[str]) -> list[_Block]:
    """By the lines of times, since empty lines are found inside cues and are missing between them."""
    is_vtt = next((line for line in lines if line.strip()), "").strip().startswith("WEBVTT")
    blocks: list[_Block] = []
    is_note = False
    for at, line in enumerate(lines):
        follows_gap = at == 0 or not lines[at - 1].strip()
        following = next((one for one in lines[at + 1 : at + 3] if one.strip()), "")
        is_number = line.strip().isdigit()
        if len(line) > _LONGEST_LINE:
            raise unusable(at + 1, f"a line may have at most {_LONGEST_LINE:,} characters.")
        if _LOOKS_LIKE_TIMING.match(line):
            blocks.append(_timed_block(line, at + 1))
            is_note = False
        elif (
            (_LOOKS_LIKE_TIMING.match(following) and _is_identifier(lines, at, is_vtt))
            or not line.strip()
            or (is_vtt and not blocks)
        ):
            continue
        elif not blocks:
            raise unusable(
                at + 1, "this is not SRT, WebVTT or JSON. It needs times, as in 00:00:01,000 --> 00:00:02,500."
            )
        elif is_number and follows_gap and blocks[-1].lines:
            raise unusable(at + 2, f"cue {line.strip()[:20]} has no times, as in 00:00:01,000 --> 00:00:02,500.")
        elif is_vtt and (is_note := (is_note and not follows_gap) or (follows_gap and bool(_NOT_A_CUE.match(line)))):
            continue
        else:
            blocks[-1].lines.append(line)
    return blocks


def _is_identifier(lines: list[str], at: int, is_vtt: bool) -> bool:
    """Of a line that comes just before one of times."""
    starts_block = at == 0 or not lines[at - 1].strip()
    is_next_to_times = bool(lines[at + 1].strip())
    is_number = lines[at].strip().isdigit()
    if is_next_to_times:
        return is_number or (is_vtt and starts_block)
    is_only_text = any(_LOOKS_LIKE_TIMING.match(line) for line in lines[max(0, at - 2) : at])
    return is_number and starts_block and not is_only_text  # In a file with an empty line after every line.


def _timed_block(line: str, number: int) -> _Block:
    found = _TIMING.fullmatch(line)
    if found is None or any(int(found[group]) > 59 for group in (3, 7)):
        raise unusable(number, f"{one_line(line, 80)!r} is not a pair of times, as in 00:00:01,000 --> 00:00:02,500.")
    start_ms, end_ms = _ms(*found.groups()[:4]), _ms(*found.groups()[4:])
    if end_ms < start_ms:
        raise unusable(number, "the cue ends before it starts.")
    if end_ms > LATEST_MS:
        raise unusable(number, "the time is past the end of any video.")
    return _Block(start_ms, end_ms)


def _ms(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> int:
    return (int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)) * 1000 + int((fraction or "").ljust(3, "0")[:3])


def _plain(line: str) -> str:
    return " ".join(html.unescape(_MARKUP.sub("", line)).split())


def _speaker_labels(blocks: list[_Block]) -> set[str]:
    """Speech has colons too. A label is in capitals, or is a name among others, or starts most of the cues."""
    found = [[match[1] for line in block.lines if (match := _LABEL.match(_plain(line)))] for block in blocks]
    counts = Counter(label for labels in found for label in labels)
    names = {label for label in counts if _is_name(label)}
    are_usual = 2 * sum(map(bool, found)) > max(2, len(blocks))
    return {
        label
        for label, count in counts.items()
        if label.startswith("[")
        or (label in names and (label.isupper() or count > 1 or len(names) > 1 or " " in label))
        or (are_usual and (count > 1 or len(label.split()) == 1))
    }


def _is_name(label: str) -> bool:
    words = label.partition("(")[0].split()
    return len(words) <= 5 and all(word[0].isupper() or not word[0].isalpha() or word in _PARTICLES for word in words)


def _spoken(line: str, labels: set[str]) -> tuple[str, str | None]:
    """With the times of its words. And its speaker, if it starts a turn."""
    voice, line = _VOICE.match(line), _plain(line)
    label = _LABEL.match(line)
    speaker = UNKNOWN_SPEAKER if _CHANGE_OF_SPEAKER.match(line) else None
    if label and label[1] in labels:
        line, speaker = line[label.end() :], label[1].strip("[] ")
    if voice:
        speaker = html.unescape(voice[1])
    return one_line(_NOT_SPOKEN.sub(" ", line), _LONGEST_LINE), speaker and one_line(speaker)


def _words(line: str) -> list[str]:
    return _SPEAKER.sub("", _WORD_TIME.sub("", line)).split()


def _without_repeats(blocks: list[_Block]) -> list[_Block]:
    """Rolling captions show each line again above the next. In other files, a line shown twice was said twice."""
    distinct = {(block.start_ms, *block.lines): block for block in blocks if block.lines}
    blocks = list(distinct.values())
    shown = [_shown_before(before.lines, block.lines) for before, block in pairwise(blocks)]
    lengths = [len(_words(" ".join(block.lines))) for block in blocks[1:]]
    repeats = [count for count in shown if count]
    grows = any(0 < count < length for count, length in zip(shown, lengths, strict=True))
    if not (grows and 3 * len(repeats) >= len(blocks) - 1 and (len(repeats) > 1 or repeats[0] > 2)):
        return blocks
    for block, count in zip(blocks[1:], shown, strict=True):
        block.lines = _after_words(" ".join(block.lines), count)
    return blocks


def _shown_before(before: list[str], lines: list[str]) -> int:
    """How many of the first words are the last lines of the cue before."""
    words = _words(" ".join(lines))
    ends = (_words(" ".join(before[-count:])) for count in range(min(len(before), 4), 0, -1))
    return next((len(end) for end in ends if words[: len(end)] == end), 0)


def _after_words(line: str, count: int) -> list[str]:
    parts = re.sub(rf"(?=<{_TIME}>)", " ", line).split()
    spoken_at = [at for at, part in enumerate(parts) if _words(part)]
    return [" ".join(parts[spoken_at[count - 1] + 1 :])] if count else [line]


def _cues(block: _Block) -> list[Cue]:
    text = " ".join(block.lines)
    marks = list(_WORD_TIME.finditer(text))
    edges = [block.start_ms]
    for mark in marks:
        edges.append(min(max(_ms(*mark.groups()), edges[-1]), block.end_ms))
    pieces = _WORD_TIME.split(text)[::5]
    timed = zip(edges, [*edges[1:], block.end_ms], pieces, strict=True)
    return [
        Cue(start_ms=start, end_ms=end, text=" ".join(piece.split())) for start, end, piece in timed if piece.strip()
    ]
