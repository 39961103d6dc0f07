"""Which language each window is in, or that it changes within one. It reuses the encoder's work.

Told the wrong language, Whisper translates. But it also hears a foreign language in a few seconds of any strong accent.
So a change is believed only on strong evidence, and on weaker evidence both languages are tried.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from app.models.messages import Word
from app.speech.alike import settled, with_one_of_each
from app.speech.voice import Window
from app.speech.whisper import Encoded, Whisper, halves
from app.text.transcripts.names import Name

Chances = dict[str, float]
# How well a language is known. The model is not asked about a fixed one.
LanguageCertainty = Literal["fixed", "sure", "unsure"]

_SHORTEST_HALF_S = 2.5
_ENOUGH_S = 4
_CERTAIN, _CLEAR, _POSSIBLE, _PLAUSIBLE, _HOPELESS = 0.9, 0.8, 0.4, 0.15, 0.02
_TIMES_LIKELIER = 10
MOST_ALTERNATIVES = 2


@dataclass(frozen=True)
class Request:
    window: Window
    language: str
    certainty: LanguageCertainty
    alternatives: tuple[str, ...] = ()  # Other languages that the video has, or is said to have.
    earlier: tuple[str, ...] = ()  # Those that it has had so far, which settle any that sound like them.
    names: tuple[Name, ...] = ()  # Those that may be said.
    insists: bool = False  # A user wants whatever the model makes of it, however doubtful.

    @property
    def languages(self) -> tuple[str, ...]:
        return *self.earlier, self.language, *self.alternatives


class Run(NamedTuple):
    """Words in one language."""

    language: str
    words: list[Word]
    model: str
    is_clear: bool = True  # That this is their language.
    tried: tuple[str, ...] = ()  # The languages that it was compared in.


Heard = list[Run]  # What one window holds. No run is empty.


def words_in(runs: Heard) -> list[Word]:
    return [word for run in runs for word in run.words]


@dataclass(frozen=True)
class Choice:
    languages: tuple[str, ...]  # To try. Any but the first must fit clearly better than it.
    is_clear: bool = False


def languages_of(whisper: Whisper, encoded: Encoded, requests: Sequence[Request]) -> list[Choice | None]:
    """None for a window that starts in one language and ends in another. Asking about halves costs no more."""
    if not whisper.is_multilingual:
        return [Choice(("en",), is_clear=True)] * len(requests)
    choices: list[Choice | None] = [Choice((request.language,), is_clear=True) for request in requests]
    unsettled = [row for row, request in enumerate(requests) if request.certainty != "fixed"]
    long = [row for row in unsettled if requests[row].window.seconds >= 2 * _SHORTEST_HALF_S]
    if long:
        by_half = whisper.languages(halves(encoded, {row: requests[row].window.seconds for row in long}))
        for row, first, second in zip(long, by_half[::2], by_half[1::2], strict=True):
            expected = requests[row].language
            first, second = (with_one_of_each(half, requests[row].languages) for half in (first, second))
            if _likeliest(first) == _likeliest(second) == expected:
                unsettled.remove(row)
                less_sure = min(first, second, key=lambda half: max(half.values()))
                choices[row] = _choose(requests[row], less_sure)
            elif _is_apart(first, second, requests[row]) or _is_apart(second, first, requests[row]):
                unsettled.remove(row)
                choices[row] = None
    if unsettled:
        for row, chances in zip(unsettled, whisper.languages([encoded[row] for row in unsettled]), strict=True):
            choices[row] = _choose(requests[row], with_one_of_each(chances, requests[row].languages))
    return choices


def second_hearings(requests: Sequence[Request], results: Sequence[Heard]) -> dict[int, Request]:
    """Once a video has shown several languages, each window that was not clearly in one of them is tried in each."""
    speech_s = seconds_by("language", results)
    if len(speech_s) < 2:
        return {}
    main, *others = kept = settled(sorted(speech_s, key=lambda language: -speech_s[language]))
    return {
        place: replace(request, language=main, certainty="sure", alternatives=tuple(others[:MOST_ALTERNATIVES]))
        for place, (request, runs) in enumerate(zip(requests, results, strict=True))
        if not all(run.language in kept and (run.is_clear or set(kept) <= set(run.tried)) for run in runs)
    }


def seconds_by(what: Literal["language", "model"], results: Sequence[Heard]) -> dict[str, float]:
    speech_s: dict[str, float] = defaultdict(float)
    for run in (run for runs in results for run in runs):
        speech_s[getattr(run, what)] += (run.words[-1].end_ms - run.words[0].start_ms) / 1000
    return speech_s


def _likeliest(chances: Chances) -> str:
    return max(chances, key=chances.__getitem__)


def _is_apart(half: Chances, other: Chances, request: Request) -> bool:
    """Whether one half is clearly in a language other than the expected one, and the other half is not in that."""
    own = _likeliest(half)
    threshold = _POSSIBLE if own in request.alternatives else _CLEAR
    least = max(threshold, _TIMES_LIKELIER * half.get(request.language, 0))
    return own != _likeliest(other) and half[own] >= least


def _choose(request: Request, chances: Chances) -> Choice:
    best = _likeliest(chances)
    has_enough = request.window.seconds >= _ENOUGH_S
    if chances[best] >= _CERTAIN and (has_enough or best == request.language):
        return Choice((best,), is_clear=True)
    is_unsure = request.certainty == "unsure"
    if not (is_unsure or request.window.has_sure_speech):  # Music is a little like every language.
        return Choice((request.language,))
    threshold = _POSSIBLE if has_enough else _CLEAR
    is_worth_trying = is_unsure or chances[best] >= threshold
    challengers = [best] if is_worth_trying else []
    is_hopeless = chances.get(request.language, 0) < _HOPELESS
    if is_hopeless:  # An accent spreads the rest over several.
        challengers += [language for language, chance in chances.items() if chance >= _PLAUSIBLE]
    favourite = request.language
    if best in request.alternatives or (is_hopeless and is_unsure):
        favourite = best
    return Choice(tuple(dict.fromkeys([favourite, request.language, *request.alternatives, *challengers])))
