"""The cheap listening that goes ahead of the model, in a process of its own so that the model is never kept waiting."""

from pathlib import Path

from app.media import pcm
from app.media.copies import fingerprint
from app.media.copies.fingerprint import Fingerprint
from app.media.pcm import RATE
from app.speech import voice
from app.speech.detector import VoiceDetector
from app.speech.voice import NOISY_WINDOW_S, Window

# A kill repeats at most one stretch.
STRETCH = 118 * RATE
READ_AHEAD = STRETCH + NOISY_WINDOW_S * RATE
_LIVE_PAUSE_REACH_S = 5


class Preprocessor:
    def __init__(self, segmentation_model: Path) -> None:
        self._detector = VoiceDetector(segmentation_model)

    def windows(self, audio: bytes, start: int, everything: bool, is_growing: bool) -> tuple[list[Window], int]:
        """The speech of one stretch, and where the next starts. `audio` is READ_AHEAD long, or all that is left."""
        heard = self._detector.listen(pcm.to_samples(audio), start)
        if is_growing and len(audio) < READ_AHEAD * pcm.BYTES_PER_SAMPLE:
            heard = heard.up_to_its_last_pause(_LIVE_PAUSE_REACH_S)
        found = voice.windows(heard, everything=everything)
        if len(heard.samples) <= STRETCH:
            return found, start + len(heard.samples)
        kept = [window for window in found if window.start + len(window.samples) <= start + STRETCH]
        return kept, min(found[len(kept)].start, start + STRETCH) if len(kept) < len(found) else start + STRETCH

    def fingerprint(self, audio: bytes) -> Fingerprint:
        return fingerprint.fingerprint(pcm.to_samples(audio))
