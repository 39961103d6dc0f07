"""Whisper on onnxruntime, for a CPU. Word times come from the pass that chooses the words."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from faster_whisper.tokenizer import Tokenizer

from app.speech.graph import Array, greatest_weight_here
from app.speech.models import Model
from app.speech.whisper import graphs
from app.speech.whisper.alignment import starts_of
from app.speech.whisper.beams import Search
from app.speech.whisper.engine import Decoded, Job, Steps
from app.speech.whisper.stored import StoredWeights

_FEWEST_TOKENS_IF_MULTILINGUAL = 51865
_NEVER = np.float32(-1e9)  # Added to a score.
_SLOTS_AT_ONCE = 8


class _Memory:
    """What a batch's tokens attend to: each window's sound, and the tokens before them.

    A window's beams share one set of slots, and each sees its own ancestors'. So nothing is copied when they fork.
    """

    def __init__(self, inputs: dict[str, Array], layers: int) -> None:
        self.inputs = inputs
        count, heads, _, width = inputs["keys0"].shape
        self._past = [f"{name}{layer}" for layer in range(layers) for name in graphs.PAST]
        inputs |= {name: np.zeros((count, heads, 0, width), np.float32) for name in self._past}
        self.sees = np.zeros((count, 1, 0), bool)  # By window, beam and slot.

    def add(self, new: list[Array], sees_new: Array) -> None:
        """Into slots that no beam sees any more."""
        count = sees_new.shape[1]
        if (~self.sees.any(axis=1)).sum(axis=1).min() < count:
            more = (0, count + _SLOTS_AT_ONCE)
            self.sees = np.pad(self.sees, ((0, 0), (0, 0), more))
            self.inputs |= {name: np.pad(self.inputs[name], ((0, 0), (0, 0), more, (0, 0))) for name in self._past}
        slots = self.sees.any(axis=1).argsort(axis=1, kind="stable")[:, :count]
        windows = np.arange(len(slots))[:, None]
        for name, by_head in zip(self._past, new, strict=True):
            self.inputs[name][windows, :, slots] = by_head.swapaxes(1, 2)
        self.sees[windows, :, slots] = sees_new.T

    def fork(self, parents: Array) -> None:
        self.sees = np.take_along_axis(self.sees, parents[:, :, None], axis=1)

    def drop(self, row: int) -> None:
        """The last window takes its place."""
        for array in (*self.inputs.values(), self.sees):
            array[row] = array[-1]
        self.inputs = {name: array[:-1] for name, array in self.inputs.items()}
        self.sees = self.sees[:-1]


class _Next(NamedTuple):
    """By window, and then by token that was asked about."""

    logits: Array
    log_probabilities: Array
    tokens: Array
    attention: Array  # By window, head and token.


class OnnxEngine:
    def __init__(self, model: Model, tokenizer: Tokenizer) -> None:
        greatest_weight = model.greatest_weight or greatest_weight_here()
        self._config = json.loads((model.folder / "config.json").read_bytes())
        self._weights = weights = StoredWeights(model.folder / "model.bin")
        self._tokenizer = tokenizer
        self._step = graphs.step(weights, greatest_weight, self._config["alignment_heads"])
        self._sound = graphs.sound(weights, greatest_weight)
        self._encoder = graphs.encoder(weights, greatest_weight)
        self._layers = graphs.layer_count(weights, "decoder")
        self._token_count = weights.shape("decoder/embeddings/weight")[0]
        self.mel_bands = weights.shape("encoder/conv1/weight")[1]
        self.is_multilingual = self._token_count >= _FEWEST_TOKENS_IF_MULTILINGUAL

    def encode(self, spectrograms: Sequence[Array]) -> list[Steps]:
        """One window's attention fits the processor's cache, and a batch's does not."""
        encoded = []
        for one in spectrograms:
            positions = self._weights.get("encoder/position_encodings/encodings", slice(one.shape[1] // 2))
            encoded.append(self._encoder.run(None, {"spectrogram": one[None], "positions": positions})[0][0])
        return encoded

    def languages(self, windows: Sequence[Steps]) -> list[dict[str, float]]:
        starts, ids = np.full((len(windows), 1), self._tokenizer.sot), self._config["lang_ids"]
        logits = self._prompt(self._memory_of(windows), starts, [0], self._suppressing([]), 1).logits
        names = list(map(self._tokenizer.tokenizer.id_to_token, ids))
        return [dict(zip(names, _softmax(row[0, ids]).tolist(), strict=True)) for row in logits]

    def decode(self, jobs: Sequence[Job], beam_size: int, most_tokens: int, suppressed: list[int]) -> list[Decoded]:
        memory = self._memory_of([job.steps for job in jobs])
        prompts = np.array([[*job.context, *job.start, self._tokenizer.no_timestamps] for job in jobs])
        asked, position = [len(jobs[0].context), prompts.shape[1] - 1], prompts.shape[1]
        at_first = self._suppressing([*suppressed, *self._config["suppress_ids_begin"]])
        first = self._prompt(memory, prompts, asked, at_first, beam_size + 1)
        no_speech = [float(_softmax(row[0])[self._tokenizer.no_speech]) for row in first.logits]
        latest = _Next(first.logits, first.log_probabilities[:, 1:], first.tokens[:, 1:], first.attention[:, :, 1:])

        searches = [Search(beam_size, most_tokens, self._tokenizer.eot) for _ in jobs]
        going, later = searches.copy(), self._suppressing(suppressed)
        apart = np.eye(beam_size, dtype=bool)
        while True:
            _, *by_window = latest
            memory.fork(np.array([search.advance(*own) for search, *own in zip(going, *by_window, strict=True)]))
            for row in reversed(range(len(going))):
                if going[row].is_over:
                    memory.drop(row)
                    going[row] = going[-1]
                    going.pop()
            if not going:
                return [_decoded(*own) for own in zip(jobs, searches, no_speech, strict=True)]
            tokens = np.array([[beam.tokens[-1] for beam in search.beams] for search in going])
            latest, new = self._run(memory, tokens, [position], apart, range(beam_size), later, beam_size + 1)
            memory.add(new, apart)
            position += 1

    def _suppressing(self, tokens: list[int]) -> Array:
        scores = np.zeros(self._token_count, np.float32)
        scores[tokens] = scores[self._tokenizer.eot + 1 :] = _NEVER
        return scores

    def _memory_of(self, windows: Sequence[Steps]) -> _Memory:
        lengths = np.array(list(map(len, windows)))
        is_padding = np.arange(lengths.max()) >= lengths[:, None, None, None]
        inputs = {"padding": is_padding * _NEVER}
        names = [f"{name}{layer}" for layer in range(self._layers) for name in graphs.SOUND]
        for row, steps in enumerate(windows):
            mean = steps.mean(axis=0, keepdims=True)
            given = {"steps": np.concatenate([mean, steps - mean])[None], "sizes": np.array([1, len(steps)])}
            for name, (part,) in zip(names, self._sound.run(None, given), strict=True):
                heads, length, width = part.shape
                if name not in inputs:
                    longest = 1 if name.startswith("mean") else lengths.max()
                    inputs[name] = np.zeros((len(windows), heads, longest, width), part.dtype)
                inputs[name][row, :, :length] = part
        return _Memory(inputs, self._layers)

    def _prompt(self, memory: _Memory, tokens: Array, asked: list[int], suppressed: Array, count: int) -> _Next:
        length = tokens.shape[1]
        in_order = np.tri(length, dtype=bool)
        following, new = self._run(memory, tokens, range(length), in_order, asked, suppressed, count)
        memory.add(new, in_order[-1:])
        return following

    def _run(
        self,
        memory: _Memory,
        tokens: Array,
        positions: Sequence[int],
        sees_new: Array,
        asked: Sequence[int],
        suppressed: Array,
        count: int,
    ) -> tuple[_Next, list[Array]]:
        embedded = self._weights.get("decoder/embeddings/weight", tokens)
        embedded += self._weights.get("decoder/position_encodings/encodings", list(positions))
        each = (np.broadcast_to(sees, (*tokens.shape, sees.shape[-1])) for sees in (memory.sees, sees_new))
        unseen = ~np.concatenate(list(each), axis=2)[:, None] * _NEVER
        given = {"tokens": embedded, "unseen": unseen, "suppressed": suppressed}
        outputs = self._step.run(None, memory.inputs | given | {"asked": np.array(asked), "count": np.array([count])})
        return _Next(*outputs[:4]), outputs[4:]


def _softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max())
    return np.asarray(weights / weights.sum())


def _decoded(job: Job, search: Search, no_speech_probability: float) -> Decoded:
    best = search.best()
    starts = starts_of(np.stack(best.attention)[:, :, : job.speech_steps])
    edges = [*starts, job.speech_steps][: len(best.tokens) + 1]
    probabilities = np.exp(best.log_probabilities).tolist()
    return Decoded(list(best.tokens), probabilities, edges, best.score, no_speech_probability)
