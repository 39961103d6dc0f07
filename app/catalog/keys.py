"""The layout of the object store. docs/reference/storage.md describes it."""

from app.models.ids import digest
from app.models.messages import Piece

FORMAT = "format"
RECORDS = "records"
VIDEOS = "videos"  # What lasts as long as the video.
KEPT = "kept"  # Originals that never expire. They are apart from media/, which a bucket's lifecycle rule may empty.
MEDIA = "media"  # What expires.
SOUND_HASHES = "sound-hashes"
AUTHORS = "authors"
NAMES = "corrected-names"
HELD = "held"
DIGESTS = "digests"
OUTBOX = "outbox"
RESTORING = "restoring"
STREAMS = "streams"
EXPIRED_TO = "expired-to"
RECORDING_NOW = "recording-now.json"
# All that a backup needs besides the records. The rest can be made again, or means nothing to another installation.
BACKED_UP = (VIDEOS, KEPT, MEDIA, SOUND_HASHES, AUTHORS, STREAMS, NAMES, DIGESTS)


def record(video_id: str) -> str:
    return f"{RECORDS}/{video_id}"


def lasting(video_id: str, name: str) -> str:
    return f"{VIDEOS}/{video_id}/{name}"


def original(video_id: str, *, kept: bool) -> str:
    return f"{KEPT if kept else MEDIA}/{video_id}/original"


def pcm(video_id: str, voice: int = 0) -> str:
    """Voices count from 1, and 0 is their mix."""
    return f"{MEDIA}/{video_id}/voice-{voice}.s16le" if voice else f"{MEDIA}/{video_id}/audio.s16le"


def voice_in(key: str) -> int:
    number = key.rpartition("/voice-")[2].partition(".")[0]
    return int(number) if number.isdecimal() else 0


def picture(video_id: str) -> str:
    return f"{MEDIA}/{video_id}/picture"


def playable(video_id: str, sha256: str) -> str:
    return f"{MEDIA}/{video_id}/playable-{sha256[:12]}"


def opus(video_id: str, voice: int = 0) -> str:
    return lasting(video_id, f"voice-{voice}.opus" if voice else "sound.opus")


def captions(video_id: str) -> str:
    return lasting(video_id, "captions.json")


def supplied(video_id: str, name: str) -> str:
    """The file as it was given."""
    return lasting(video_id, f"supplied-{name}")


def supplied_words(video_id: str, name: str) -> str:
    return f"{supplied(video_id, name)}.words.json"


def heard_words(video_id: str) -> str:
    """Before a hash of the words."""
    return lasting(video_id, "words-")


def final(video_id: str) -> str:
    return lasting(video_id, "final.avro")


def final_words(video_id: str) -> str:
    return lasting(video_id, "words.json")


def corrected_names(kind: str, group: str) -> str:
    """`group` is a source's ID or a channel."""
    return f"{NAMES}/{digest(kind, group)}"


def replayed(video_id: str, side: str) -> str:
    return lasting(video_id, f"replayed-{side}.json")


def checkpoints(video_id: str) -> str:
    return lasting(video_id, "checkpoints")


def tracks(video_id: str) -> str:
    return lasting(video_id, "tracks")


def track(video_id: str, name: str) -> str:
    return f"{tracks(video_id)}/{name}"


def recording(video_id: str) -> str:
    return lasting(video_id, "recording.avro")


def pieces(video_id: str) -> str:
    return lasting(video_id, "pieces")


def piece(video_id: str, piece: Piece, *, decoded: bool) -> str:
    """Named by both ends, so that a worker which has lost the stream cannot write over a piece with another."""
    return f"{pieces(video_id)}/{piece.start_sample}-{piece.end_sample}{'.s16le' if decoded else ''}"


def stream(stream_id: str) -> str:
    return f"{STREAMS}/{stream_id}"


def webhook_body(video_id: str, alert_id: str) -> str:
    return lasting(video_id, f"alerts/{alert_id}")


def author(name: str) -> str:
    return f"{AUTHORS}/{digest(name)}"


def delivery(alert_id: str, *, failed: bool) -> str:
    return f"deliveries/{alert_id}/{'failed' if failed else 'posted'}"


def recipe(stage: str) -> str:
    return f"recipes/{stage}"


def expires(key: str) -> bool:
    return key.startswith(f"{MEDIA}/")


def is_playable(key: str) -> bool:
    return expires(key) and "/playable-" in key


def folders_of(video_id: str) -> list[str]:
    """All that a removal erases."""
    return [f"{folder}/{video_id}" for folder in (KEPT, MEDIA, VIDEOS)]


def video_id_in(key: str) -> str:
    return key.split("/")[1]
