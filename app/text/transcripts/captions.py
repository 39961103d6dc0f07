"""Subtitles as they are really published, to the words that are spoken, each once."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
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
TIME = r"(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,9}))?"
_WORD_TIME = re.compile(rf"<{TIME}>")
# A ruby's reading, whose end tag may be left out, goes with its tags.
_MARKUP = re.compile(r"<r[tp]\b.{0,300}?(?=</r[tp]>|</ruby>|<r[tpb]\b|$)|</?[a-zA-Z][^<>]{0,300}>|\{\\[^{}]{0,300}\}")
_MARKS = r"(?:\s*(?:>>+|[-–—](?!\d)))?\s*"  # Of a change of speaker.
_LABEL = re.compile(
    rf"{_MARKS}([^\W\d](?:[\w.'’ ,&@#-]{{0,40}})(?:\([^()]{{1,30}}\))?|\[[^\[\]]{{1,40}}\])(?::\s|:$|：)"
)
# Sounds are in square brackets, or in round ones that start a line or are in capitals.
_NOT_SPOKEN = re.compile(
    rf"\[[^\[\]]{{0,200}}\]|^{_MARKS}(?:\([^()]{{0,200}}\):?)?|(?<!\w)\([A-Z ]{{3,200}}\)|>>+|[♪♫]"
)
_IDEOGRAPH = r"\p{Han}\p{Hiragana}\p{Katakana}"
_WORD = regex.compile(rf"\s*(?:[{_IDEOGRAPH}][\p{{M}}ﾞﾟ]*\p{{P}}*|[^\s{_IDEOGRAPH}]{{1,200}})")
_UNSPACED = regex.compile(rf"[{_IDEOGRAPH}\u3001-\u303fーｰﾞﾟ！？，：；（）]{{2}}")
_VOICE = re.compile(r"\s*<v(?:\.[^\s<>]*)?\s+([^<>]{1,400})>")
_CHANGE_OF_SPEAKER = re.compile(r"\s*(?:>>|[-–—](?!\d))")
# Who speaks is carried in the text, joined to their first word, so that it is dropped with a line that is repeated.
_SPEAKER = re.compile("\0([^\0]*)\0")
LONGEST_LINE = 10_000
_PARTICLES = lexicon.words("name_particles")


def unusable(line: int | None, problem: str) -> PermanentError:
    return PermanentError("bad_transcript", f"Line {line}: {problem}" if line else problem)


@dataclass
class Block:
    """One subtitle, in WebVTT's markup whatever its file's format."""

    start_ms: int
    end_ms: int
    lines: list[str] = field(default_factory=list)


def timed_block(start_ms: int, end_ms: int, line: int | None, markup: str = "") -> Block:
    if end_ms < start_ms:
        raise unusable(line, "the cue ends before it starts.")
    if start_ms < 0 or end_ms > LATEST_MS:
        raise unusable(line, "the time is outside any video.")
    if len(markup) > LONGEST_LINE:
        raise unusable(line, f"a cue may have at most {LONGEST_LINE:,} characters.")
    return Block(start_ms, end_ms, markup.splitlines())


def marked_up(pieces: Iterable[tuple[int, str]]) -> str:
    """Plain text whose pieces each have a start. One that starts within a word only goes on with it."""
    markup, last_ms = "", None
    for start_ms, piece in pieces:
        before, whole = markup.rstrip(), markup + html.escape(piece, quote=False)
        rest = whole[len(before) :]
        if before and piece.strip() and start_ms != last_ms and (rest[0].isspace() or runs_on(before, rest)):
            seconds, ms = divmod(start_ms, 1000)
            whole = f"{before}<{seconds // 3600}:{seconds // 60 % 60}:{seconds % 60}.{ms:03}>{rest}"
        markup, last_ms = whole, start_ms if piece.strip() else last_ms
        if len(markup) > LONGEST_LINE:
            break  # `timed_block` refuses it.
    return markup


def with_speakers(blocks: Sequence[tuple[Block, str]]) -> list[Block]:
    """For formats in which each cue names its own speaker, so that one with no name is not the last one's."""
    has_names = any(name for _, name in blocks)
    for block, name in blocks:
        if has_names and block.lines:
            block.lines[0] = (f"<v {html.escape(one_line(name, 60))}>" if name else ">> ") + block.lines[0]
    return [block for block, _ in blocks]


def runs_on(before: str, after: str) -> bool:
    """Chinese and Japanese have no space where a line or a cue ends."""
    return bool(_UNSPACED.match(before[-1:] + after[:1]))


def spoken_cues(blocks: list[Block]) -> list[Cue]:
    """In order of time. Where the file times its words, each is a cue."""
    blocks = sorted(blocks, key=lambda block: block.start_ms)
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
    blocks = _without_repeats(blocks)
    _end_rolling_lines(blocks)
    return _by_speaker([cue for block in blocks for cue in _cues(block)])


def _end_rolling_lines(blocks: list[Block]) -> None:
    """YouTube's lines stay on the screen while the next is said. Lines of people who talk at once do overlap."""
    overlaps = [(one, later) for one, later in pairwise(blocks) if one.start_ms < later.start_ms < one.end_ms]
    has_names = any(
        name != UNKNOWN_SPEAKER for block in blocks for line in block.lines for name in _SPEAKER.findall(line)
    )
    if len(overlaps) > max(1, len(blocks) / 2) and not has_names:
        for block, later in overlaps:
            block.end_ms = later.start_ms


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


def ms_of(hours: str | None, minutes: str, seconds: str, fraction: str | None) -> int:
    return (int(hours or 0) * 3600 + int(minutes) * 60 + int(seconds)) * 1000 + int((fraction or "").ljust(3, "0")[:3])


def _plain(line: str) -> str:
    return " ".join(html.unescape(_MARKUP.sub("", line)).split())


def _speaker_labels(blocks: list[Block]) -> set[str]:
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
    return one_line(_NOT_SPOKEN.sub(" ", line), LONGEST_LINE), speaker and one_line(speaker, 100)


def _words(line: str) -> list[str]:
    return _SPEAKER.sub("", _WORD_TIME.sub("", line)).split()


def _without_repeats(blocks: list[Block]) -> list[Block]:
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
    parts = re.sub(rf"(?=<{TIME}>)", " ", line).split()
    spoken_at = [at for at, part in enumerate(parts) if _words(part)]
    return [" ".join(parts[spoken_at[count - 1] + 1 :])] if count else [line]


def _cues(block: Block) -> list[Cue]:
    text = ""
    for line in block.lines:
        text += line if runs_on(text, line) else f" {line}"
    marks = list(_WORD_TIME.finditer(text))
    edges = [block.start_ms]
    for mark in marks:
        edges.append(min(max(ms_of(*mark.groups()), edges[-1]), block.end_ms))
    pieces = _WORD_TIME.split(text)[::5]
    timed = zip(edges, [*edges[1:], block.end_ms], pieces, strict=True)
    return [
        Cue(start_ms=start, end_ms=end, text=" ".join(piece.split())) for start, end, piece in timed if piece.strip()
    ]
