"""The text that a video shows, and when.

Reading is dear, so each half second's edges are compared first. A line stays up for as long as its edges do, and a
frame is searched only when it has a patch of new edges that hold still, as text does and footage seldom does.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from app.media.container import open_media
from app.media.pictures.ocr import Corners, Ocr
from app.media.pictures.picture import frames_from, main_picture, upright
from app.models.messages import Cue

Mask = NDArray[np.bool_]
STEP_MS = 500
MOST_READS_A_MINUTE = 120  # Of a frame for where its lines are, or of one line. Each costs about the same.
_MOST_READS_AT_ONCE = 40
_SEARCH_SIDE = 640
_READ_SIDE = 1280
_EDGE = 40  # The step in brightness across two pixels.
_FAINT_EDGE = 24
_PATCH = (12, 32)  # About a short word.
_PATCH_EDGES = 20  # In each direction.
_MOVING_TEXT_MS = 5000  # A ticker, or a sign in a moving shot, never holds still, so it is looked for this often.
_LONGEST_GAP_MS = 1000


class Reading(NamedTuple):
    lines: list[Cue]
    has_more: bool  # The picture goes on after this stretch.


class ScreenReader:
    def __init__(self) -> None:
        self._ocr = Ocr()

    def read(self, path: Path, start_ms: int, end_ms: int) -> Reading:
        """Each line of text in that stretch. `spans_of` joins the lines of one stretch or of many."""
        watcher = _Watcher(self._ocr, start_ms)
        with open_media(path) as container:
            stream = main_picture(container)
            if stream is None:
                return Reading([], has_more=False)
            for at_ms, frame in _samples(container, stream, start_ms):
                if at_ms >= end_ms:
                    return Reading(watcher.lines(end_ms), has_more=True)
                if frame is not None:
                    watcher.see(at_ms, frame, stream)
        return Reading(watcher.lines(end_ms), has_more=False)


def spans_of(lines: Iterable[Cue]) -> list[Cue]:
    """A line that was read again is one line, and lines that were up together are one span, with newlines."""
    whole: list[Cue] = []
    latest: dict[str, int] = {}
    for line in sorted(lines, key=lambda line: line.start_ms):
        at = latest.get(line.text)
        if at is not None and line.start_ms <= whole[at].end_ms + _LONGEST_GAP_MS:
            whole[at] = whole[at].model_copy(update={"end_ms": max(whole[at].end_ms, line.end_ms)})
        else:
            latest[line.text] = len(whole)
            whole.append(line)
    together: dict[tuple[int, int], list[str]] = {}
    for line in whole:
        together.setdefault((line.start_ms, line.end_ms), []).append(line.text)
    return [Cue(start_ms=start, end_ms=end, text="\n".join(texts)) for (start, end), texts in together.items()]


def _samples(container: InputContainer, stream: VideoStream, at_ms: int) -> Iterator[tuple[int, av.VideoFrame | None]]:
    """What a player shows at each step. A screen recording may hold one frame for minutes."""
    shown, last_ms = None, 0
    for at_s, frame in frames_from(container, stream, at_ms / 1000):
        last_ms = round(at_s * 1000)
        while at_ms < last_ms:
            yield at_ms, shown
            at_ms += STEP_MS
        shown = frame
    while shown is not None and at_ms < max(last_ms + 1, (container.duration or 0) * 1000 / av.time_base):
        yield at_ms, shown
        at_ms += STEP_MS


class _Edges(NamedTuple):
    sharp: Mask
    faint: Mask  # Compression moves an edge's strength a little, so it has gone only when this has.


@dataclass(eq=False)
class _Line:
    text: str  # Empty if it could not be read, which is remembered so that it is not tried again.
    start_ms: int
    end_ms: int
    rows: slice
    columns: slice
    edges: Mask

    def is_in(self, edges: _Edges) -> bool:
        """Each character's width is checked alone, since a score or a year changes by one digit."""
        gone = (self.edges & ~edges.faint[:, self.rows, self.columns]).sum(axis=(0, 1))
        width = np.ones(max(4, self.edges.shape[1] // 2))
        had = np.convolve(self.edges.sum(axis=(0, 1)), width)
        can_be_followed = self.edges.sum() - gone.sum() >= _PATCH_EDGES  # Or a pale line would stay up for ever.
        return bool(can_be_followed and np.all(np.convolve(gone, width) <= 0.25 * had + 5))

    def covers(self, other: "_Line") -> bool:
        slack = min(self.edges.shape[1], other.edges.shape[1]) / 2
        sides = ((self.rows, other.rows), (self.columns, other.columns))
        return all(own.start - slack <= its.start and its.stop <= own.stop + slack for own, its in sides)


class _Watcher:
    def __init__(self, ocr: Ocr, start_ms: int) -> None:
        self._ocr = ocr
        self._found: list[_Line] = []
        self._up: list[_Line] = []
        self._before: _Edges | None = None
        self._searched: Mask = np.zeros(0, bool)  # The edges of the frame last searched, while they remain.
        self._took_moving_ms = start_ms
        self._reads_left: float = _MOST_READS_AT_ONCE

    def lines(self, end_ms: int) -> list[Cue]:
        read = [line for line in self._found if line.text and line.start_ms < line.end_ms]
        return [Cue(start_ms=line.start_ms, end_ms=min(line.end_ms, end_ms), text=line.text) for line in read]

    def see(self, at_ms: int, frame: av.VideoFrame, stream: VideoStream) -> None:
        edges = _edges_of(upright(frame, stream, _SEARCH_SIDE, "gray"))
        before, self._before = self._before, edges
        if before is None or before.sharp.shape != edges.sharp.shape:
            self._up, self._searched = [], np.zeros_like(edges.sharp)
            return
        gone = self._forget_what_has_gone(edges)
        self._reads_left = min(_MOST_READS_AT_ONCE, self._reads_left + MOST_READS_A_MINUTE * STEP_MS / 60_000)
        new, moving = edges.sharp & ~self._searched, edges.sharp & ~before.faint
        takes_moving = at_ms - self._took_moving_ms >= _MOVING_TEXT_MS and _has_patch(new, np.zeros_like(new))
        if self._reads_left > 0 and (takes_moving or _has_patch(new & before.sharp, moving)):
            self._searched = edges.faint & before.faint
            self._took_moving_ms = at_ms if takes_moving else self._took_moving_ms
            self._reads_left -= 1
            small, large = (upright(frame, stream, side, "bgr24") for side in (_SEARCH_SIDE, _READ_SIDE))
            for corners in self._ocr.find(small)[:_MOST_READS_AT_ONCE]:
                line = _line_at(corners, at_ms, edges, before)
                if any(old.covers(line) and (old.text or line.covers(old)) for old in self._up):
                    continue
                if line.start_ms < at_ms or takes_moving:
                    self._reads_left -= 1
                    line.text = self._ocr.read(large, corners * (len(large) / len(small)))
                    self._add(line, at_ms, gone)
                else:  # It is read once it holds still.
                    self._searched[:, line.rows, line.columns] = False
        for line in self._up:
            line.end_ms = at_ms + STEP_MS

    def _forget_what_has_gone(self, edges: _Edges) -> list[_Line]:
        self._searched &= edges.faint
        gone = [line for line in self._up if not line.is_in(edges)]
        for line in gone:
            self._up.remove(line)
            if line.text:  # What is left of it may be a new line.
                self._searched[:, line.rows, line.columns] = False
        return gone

    def _add(self, line: _Line, at_ms: int, gone: list[_Line]) -> None:
        if not line.text and line.start_ms == at_ms:  # It may still be fading in.
            return
        if any(old.covers(line) or line.covers(old) for old in gone):  # Most of its edges were the old line's.
            line.start_ms = at_ms
        for old in [old for old in self._up if line.text and line.covers(old)]:  # It has grown.
            old.end_ms = line.start_ms
            self._up.remove(old)
        self._up.append(line)
        self._found.append(line)


def _line_at(corners: Corners, at_ms: int, edges: _Edges, before: _Edges) -> _Line:
    (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
    rows, columns = slice(int(top), math.ceil(bottom) + 1), slice(int(left), math.ceil(right) + 1)
    sharp = edges.sharp[:, rows, columns]
    steady = sharp & before.faint[:, rows, columns]  # Without the footage behind it.
    was_up = steady.sum() > 0.7 * sharp.sum()
    return _Line("", at_ms - STEP_MS * int(was_up), at_ms + STEP_MS, rows, columns, steady if was_up else sharp.copy())


def _edges_of(grey: NDArray[np.uint8]) -> _Edges:
    """In four planes: where it grows lighter and darker, to the right and downwards."""
    padded = np.pad(grey, 1, "edge").astype(np.int16)
    across, down = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    steps = np.stack([across, -across, down, -down])
    return _Edges(steps > _EDGE, steps > _FAINT_EDGE)


def _has_patch(edges: Mask, moving: Mask) -> bool:
    """Letters have edges that face all four ways, which a door frame or a horizon has not.

    Some of a ticker's edges fall by chance where others were, so those that move count against a patch.
    """
    import cv2

    scores = edges.astype(np.int16) - 2 * moving.astype(np.int16)
    sums = [cv2.boxFilter(plane, -1, _PATCH[::-1], normalize=False) for plane in scores]
    return bool(np.minimum.reduce(sums).max() >= _PATCH_EDGES)
