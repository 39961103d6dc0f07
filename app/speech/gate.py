"""Is anyone speaking, and in what language? A cheap model listens briefly, and a better one only when it is unsure."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from app.media import pcm
from app.media.pcm import RATE, Samples
from app.speech import voice
from app.speech.alike import alike, likeliest, with_one_of_each
from app.speech.detector import VoiceDetector
from app.speech.models import Model
from app.speech.voice import Window
from app.speech.whisper import Whisper

QUICK_S = 3
SHORTEST_INPUT_S = 5
CAREFUL_S = 10
SURE = 0.9
# Transcription asks again about anything under SURE, and more cheaply, since it has to encode the audio anyway.
LIKELY = 0.8
_LEAST = 0.01  # So that the quick model can rule no language out.


@dataclass(frozen=True)
class Guess:
    language: str
    confidence: float
    chances: dict[str, float] = field(default_factory=dict)


class Gate:
    def __init__(self, quick: Model, careful: Model, segmentation_model: Path) -> None:
        self._quick = Whisper(quick)
        self._careful = Whisper(careful)
        self._detector = VoiceDetector(segmentation_model)

    def speech_in(self, audio: bytes) -> tuple[Samples, Samples]:
        """What is surely speech, joined, so that a musical introduction has no say; and then all that may be."""
        detected = self._detector.listen(pcm.to_samples(audio))
        likely = (detected.cut(*passage) for passage in voice.passages(detected, voice.LIKELY))
        possible = sorted(voice.windows(detected, CAREFUL_S), key=lambda window: -window.voice.mean())
        return _joined(one for one in likely if one.has_sure_speech), _joined(possible)

    def which_of(self, languages: tuple[str, ...], samples: list[bytes]) -> str:
        """Of languages that sound alike. Any one sample is often wrong, so both models hear several."""
        speech = [sure if len(sure) else possible for sure, possible in map(self.speech_in, samples)]
        models = (self._quick, self._careful)
        guesses = [_chances(model, one, CAREFUL_S) for one in speech if len(one) for model in models]
        return likeliest({language: sum(chances[language] for chances in guesses) for language in languages})

    def guess(self, speech: Samples, earlier: Guess | None = None) -> Guess:
        """A quick guess, or after one a careful guess. The two models mistake an accent for different languages."""
        if earlier is None:
            weights = chances = _chances(self._quick, speech[: QUICK_S * RATE], SHORTEST_INPUT_S)
        else:
            input_s = min(CAREFUL_S, max(SHORTEST_INPUT_S, len(speech) / RATE + 1))
            chances = _chances(self._careful, speech[: CAREFUL_S * RATE], input_s)
            weights = {code: chance**2 * (earlier.chances.get(code, 0) + _LEAST) for code, chance in chances.items()}
        weights = with_one_of_each(weights)
        language = max(weights, key=weights.__getitem__)
        return Guess(language, round(sum(chances.get(one, 0) for one in alike(language)), 4), chances)


def _joined(windows: Iterable[Window]) -> Samples:
    return np.concatenate([np.zeros(0, np.float32), *(window.samples for window in windows)])[: CAREFUL_S * RATE]


def _chances(whisper: Whisper, speech: Samples, input_s: float) -> dict[str, float]:
    return whisper.languages(whisper.encode([speech], [input_s]))[0]
