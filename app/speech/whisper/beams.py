"""Beam search for one window."""

from typing import Any, NamedTuple

from numpy.typing import NDArray


class Beam(NamedTuple):
    total: float = 0.0
    tokens: tuple[int, ...] = ()
    log_probabilities: tuple[float, ...] = ()
    attention: tuple[NDArray[Any], ...] = ()  # For each token, and for the end if it has come to one.

    @property
    def score(self) -> float:
        return self.total / len(self.tokens)


class Search:
    def __init__(self, beam_size: int, most_tokens: int, end_token: int) -> None:
        self._beam_size = beam_size
        self._most_tokens = most_tokens
        self._end_token = end_token
        self._finished: list[Beam] = []
        self.beams = [Beam()]

    @property
    def is_over(self) -> bool:
        return len(self._finished) >= self._beam_size

    def best(self) -> Beam:
        return max(self._finished, key=lambda beam: beam.score)

    def advance(self, log_probabilities: NDArray[Any], tokens: NDArray[Any], attention: NDArray[Any]) -> list[int]:
        """Takes each beam's likeliest next tokens, one more than there are beams. Returns each new beam's parent."""
        candidates = [
            (beam.total + chance, parent, token, chance)
            for parent, beam in enumerate(self.beams)
            for chance, token in zip(log_probabilities[parent].tolist(), tokens[parent].tolist(), strict=True)
        ]
        beams, parents = [], []
        for total, parent, token, chance in sorted(candidates, reverse=True):
            _, said, chances, attended = self.beams[parent]
            attended = (*attended, attention[:, parent].copy())
            if token == self._end_token:
                self._finished.append(Beam(total, said, chances, attended))
                continue
            beams.append(Beam(total, (*said, token), (*chances, chance), attended))
            parents.append(parent)
            if len(beams) == self._beam_size:
                break
        self.beams = beams
        if len(beams[0].tokens) >= self._most_tokens:
            self._finished += beams
        return parents
