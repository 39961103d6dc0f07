"""What a decoder process does with a downloaded file."""

from pathlib import Path

from app.media.decode import Decoded, Part, decode_audio
from app.media.thumbnail import thumbnail


class Examiner:
    def examine(self, parts: list[Part], audio: Path, max_duration_s: float) -> tuple[Decoded, bytes | None]:
        return decode_audio(parts, audio, max_duration_s), thumbnail(parts[0].path)
