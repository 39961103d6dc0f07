"""Is anyone speaking, and in what language? A cheap model listens briefly, and a better one only when it is unsure."""

from dataclasses import dataclass, field

import numpy as np

from app.media import pcm
from app.media.pcm import RATE, Samples
from app.speech import voice
from app.speech.models import Model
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
    def __init__(self, quick: Model, careful: Model) -> None:
        self._quick = Whisper(quick)
        self._careful = Whisper(careful)
        voice.listen(np.zeros(RATE, np.float32))

    def speech_in(self, audio: bytes) -> Samples:
        """Only the speech, joined, so that a musical introduction has no say."""
        heard = voice.listen(pcm.to_samples(audio))
        parts = [heard.cut(*passage).samples for passage in voice.passages(heard)]
        return np.concatenate([np.zeros(0, np.float32), *parts])[: CAREFUL_S * RATE]

    def guess(self, speech: Samples, earlier: Guess | None = None) -> Guess:
        """A quick guess, or after one a careful guess. The two models mistake an accent for different languages."""
        if earlier is None:
            weights = chances = _chances(self._quick, speech[: QUICK_S * RATE], SHORTEST_INPUT_S)
        else:
            input_s = min(CAREFUL_S, max(SHORTEST_INPUT_S, len(speech) / RATE + 1))
            chances = _chances(self._careful, speech[: CAREFUL_S * RATE], input_s)
            weights = {code: chance**2 * (earlier.chances.get(code, 0) + _LEAST) for code, chance in chances.items()}
        language = max(weights, key=weights.__getitem__)
        return Guess(language, round(chances[language], 4), chances)


def _chances(whisper: Whisper, speech: Samples, input_s: float) -> dict[str, float]:
    return whisper.languages(whisper.encode([speech], [input_s]))[0]
