"""What a decoder process does with untrusted media."""

from pathlib import Path

from app.media.clip import Stretch, keeps_its_timeline, make_clip
from app.media.decode import Decoded, Part, decode_audio, decode_voice
from app.media.duration import measure_s
from app.media.opus import encode_opus
from app.media.own_tags import OwnTags, own_tags
from app.media.pieces import decode_piece
from app.media.remux import remux_for_playback
from app.media.thumbnail import frame_at, thumbnail
from app.media.voices import Voice
from app.models.messages import Media


class Decoder:
    def measure_s(self, parts: list[Part], max_duration_s: float) -> float:
        return measure_s(parts, max_duration_s)

    def decode(self, parts: list[Part], pcm: Path, max_duration_s: float) -> tuple[Decoded, bytes | None]:
        return decode_audio(parts, pcm, max_duration_s), thumbnail(parts[0].path)

    def decode_voice(self, decoded: Decoded, voice: Voice, pcm: Path) -> None:
        decode_voice(decoded, voice, pcm)

    def piece(self, before: bytes, data: bytes, folder: Path) -> tuple[str, bytes]:
        return decode_piece(before, data, folder)

    def thumbnail(self, original: Path) -> bytes | None:
        return thumbnail(original)

    def frame(self, picture: Path, at_ms: int) -> bytes | None:
        return frame_at(picture, at_ms)

    def encode_opus(self, pcm: Path, opus: Path) -> None:
        encode_opus(pcm, opus)

    def own_tags(self, original: Path) -> OwnTags:
        return own_tags(original)

    def remux(self, original: Path, opus: Path | None, media: Media, copy: Path) -> bool:
        return remux_for_playback(original, copy, opus, remixed=media.remixed)

    def clip(self, original: Path | None, opus: Path | None, media: Media, stretch: Stretch, output: Path) -> bool:
        """From the original if that will do, and otherwise from the kept sound."""
        if original and (opus is None or keeps_its_timeline(original, media)):
            return make_clip(original, media.audio_track, stretch, output, opus if media.remixed else None)
        return opus is not None and self.clip_of_sound(opus, stretch, output)

    def clip_of_sound(self, sound: Path, stretch: Stretch, output: Path) -> bool:
        return make_clip(sound, 0, stretch, output)
