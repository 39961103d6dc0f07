"""Which language each window is in, or that it changes within one. It reuses the encoder's work."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.speech.voice import Window
from app.speech.whisper import Encoded, Whisper

_END_S = 3.0
_CLEAR = 0.65
_ONE_LANGUAGE = 0.8


@dataclass(frozen=True)
class Request:
    window: Window
    language: str
    # How many times likelier another language must seem before it is believed. None: do not even ask.
    trust: float | None

    def likeliest(self, chances: dict[str, float]) -> str:
        return max(chances, key=lambda code: chances[code] * ((self.trust or 1) if code == self.language else 1))


def languages_of(whisper: Whisper, encoded: Encoded, requests: Sequence[Request]) -> list[str | None]:
    """None for a window that starts in one language and ends in another, which Whisper would translate or drop.

    Asking about the two ends costs half as much as asking about the whole, and usually settles it.
    """
    if not whisper.is_multilingual:
        return ["en"] * len(requests)
    found: list[str | None] = [request.language for request in requests]
    unsettled = [row for row, request in enumerate(requests) if request.trust is not None]
    uneven = set()
    if long := [row for row in unsettled if requests[row].window.seconds >= 2 * _END_S]:
        spans = [(row, start_s) for row in long for start_s in (0, requests[row].window.seconds - _END_S)]
        ends = whisper.languages(whisper.stretches(encoded, spans, _END_S))
        for row, start, end in zip(long, ends[::2], ends[1::2], strict=True):
            first, last = max(start, key=start.__getitem__), max(end, key=end.__getitem__)
            is_clear = min(start[first], end[last]) >= _CLEAR
            if is_clear and (first != last or first == requests[row].language):
                unsettled.remove(row)
                found[row] = first if first == last else None
            elif first != last:
                uneven.add(row)
    if unsettled:
        for row, chances in zip(unsettled, whisper.languages(whisper.rows(encoded, unsettled)), strict=True):
            is_mixed = row in uneven and max(chances.values()) < _ONE_LANGUAGE
            found[row] = None if is_mixed else requests[row].likeliest(chances)
    return found
