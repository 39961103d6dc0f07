"""Frames of any rate and layout to blocks at 16 kHz, each at its place, and those blocks into a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import av
import numpy as np

from app.errors import PermanentError
from app.media import pcm
from app.media.pcm import BYTES_PER_SAMPLE, RATE, Samples

_SURROUND_WEIGHTS = {"FC": 2.0, "LFE": 0.0}  # Dialogue is mixed to the centre.


def check_length(duration_s: float, max_duration_s: float) -> None:
    if duration_s > max_duration_s:
        raise PermanentError("too_long", f"The audio is longer than the limit of {max_duration_s:g} s.")


@dataclass(frozen=True)
class Block:
    start: int  # In samples.
    channels: Samples  # A column each.
    weights: Samples

    def separable(self) -> Samples:
        """The channels that may each be a person. Those of surround sound are not, and count as one."""
        return self.channels if self.weights.all() else (self.channels @ self.weights)[:, None]

    def mix(self) -> Samples:
        """The mean of the channels that carry sound, after turning over any that would cancel the loudest."""
        channels, weights = self.channels, self.weights
        if len(weights) == 1:
            return channels[:, 0]
        products = channels.T @ channels
        energy = products.diagonal() * (weights > 0)
        loudest = int(energy.argmax())
        inverted = products[loudest] < -0.5 * np.sqrt(energy * energy[loudest])
        used = weights * (energy >= energy[loudest] / 1000)
        mixed: Samples = channels @ (np.where(inverted, -used, used) / (used.sum() or 1))
        return mixed

    def sum_of(self, wanted: Sequence[int | None]) -> Samples:
        """Of some channels, where None is the mix."""
        if None in wanted:
            return self.mix()
        summed: Samples = self.channels[:, [one for one in range(len(self.weights)) if one in wanted]].sum(axis=1)
        return summed


class Timeline:
    """Hands on about a second at a time."""

    def __init__(self, take: Callable[[Block], None], max_duration_s: float) -> None:
        self._take = take
        self._max_duration_s = max_duration_s
        self._format: tuple[int, str, str] | None = None
        self._resampler: av.AudioResampler | None = None
        self._weights = np.ones(1, np.float32)
        self._pending: list[Samples] = []
        self._taken_at_s = 0.0
        self.samples = 0
        self.position_s = 0.0

    def add(self, frame: av.AudioFrame, *, trusts_layout: bool) -> None:
        form = (frame.sample_rate, frame.layout.name, frame.format.name)
        if form != self._format:
            self.flush()
            self._format = form
            self._resampler = av.AudioResampler("flt", frame.layout, RATE)
            names = [channel.name for channel in frame.layout.channels]
            weights = _SURROUND_WEIGHTS if trusts_layout and "LFE" in names else {}
            self._weights = np.array([weights.get(name, 1.0) for name in names], np.float32)
        self._advance_to(self.position_s + frame.samples / frame.sample_rate)
        frame.pts = None
        self._resample(frame)
        if self.position_s - self._taken_at_s >= 1:
            self._hand_on()

    def pad_to(self, position_s: float) -> None:
        if position_s > self.position_s:
            self.flush()
            self._advance_to(position_s)
            self.samples = max(self.samples, round(position_s * RATE))

    def flush(self) -> None:
        self._resample(None)
        self._hand_on()
        self._format = self._resampler = None

    def _advance_to(self, position_s: float) -> None:
        check_length(position_s, self._max_duration_s)
        self.position_s = position_s

    def _resample(self, frame: av.AudioFrame | None) -> None:
        if self._resampler is None:
            return
        for resampled in self._resampler.resample(frame):
            interleaved = np.frombuffer(bytes(resampled.planes[0]), np.float32, resampled.samples * len(self._weights))
            self._pending.append(interleaved)

    def _hand_on(self) -> None:
        if self._pending:
            channels = np.concatenate(self._pending).reshape(-1, len(self._weights))
            self._take(Block(self.samples, channels, self._weights))
            self.samples += len(channels)
            self._pending.clear()
        self._taken_at_s = self.position_s


def write_at(file: BinaryIO, start: int, samples: Samples) -> None:
    if file.tell() != start * BYTES_PER_SAMPLE:
        file.seek(start * BYTES_PER_SAMPLE)
    file.write(pcm.to_bytes(samples))


def add_at(file: BinaryIO, start: int, samples: Samples) -> None:
    """To what is there already. A block that would then clip is turned down."""
    file.seek(start * BYTES_PER_SAMPLE)
    earlier = pcm.to_samples(file.read(len(samples) * BYTES_PER_SAMPLE))
    together = np.nan_to_num(samples) + np.pad(earlier, (0, len(samples) - len(earlier)))
    write_at(file, start, together / np.abs(together).max(initial=1))
