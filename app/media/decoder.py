"""What a decoder process does with untrusted media."""

from pathlib import Path

from app.media.decode import Decoded, Part, decode_audio
from app.media.duration import measure_s
from app.media.opus import encode_opus
from app.media.remux import remux_for_playback
from app.media.thumbnail import thumbnail


class Decoder:
    def measure_s(self, parts: list[Part], max_duration_s: float) -> float:
        return measure_s(parts, max_duration_s)

    def decode(self, parts: list[Part], pcm: Path, max_duration_s: float) -> tuple[Decoded, bytes | None]:
        return decode_audio(parts, pcm, max_duration_s), thumbnail(parts[0].path)

    def encode_opus(self, pcm: Path, opus: Path) -> None:
        encode_opus(pcm, opus)

    def remux(self, original: Path, copy: Path) -> bool:
        return remux_for_playback(original, copy)
