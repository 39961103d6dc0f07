"""What runs Whisper's arithmetic."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

STEPS_PER_S = 50
Steps = NDArray[Any]  # The encoder's output for one window.


class Job(NamedTuple):
    """One window to decode. All of a batch's prompts differ only in their language."""

    steps: Steps
    speech_steps: int  # Those before its padding.
    context: list[int]
    start: list[int]  # The tokens that name the language and the task.


class Decoded(NamedTuple):
    tokens: list[int]
    probabilities: Sequence[float]
    edges: Sequence[int]  # The step at which each token starts, and then the one at which the last ends.
    score: float  # The mean log probability of a token.
    no_speech_probability: float


class Engine(Protocol):
    mel_bands: int
    is_multilingual: bool

    def encode(self, spectrograms: Sequence[NDArray[Any]]) -> list[Steps]: ...

    def languages(self, windows: Sequence[Steps]) -> list[dict[str, float]]:
        """For each window, the probability of each language's token."""

    def decode(self, jobs: Sequence[Job], beam_size: int, most_tokens: int, suppressed: list[int]) -> list[Decoded]: ...
