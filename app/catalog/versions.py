"""Processing versions: a worker's recipe, which stands for its code and settings, and a hash of the job's input."""

from datetime import datetime

from app.models.ids import digest
from app.models.messages import Fetched, Media, Record, SpeechFound, Work


def version_of(recipe: str, message: Record) -> str:
    match message:
        case Fetched(media=media):
            return f"{recipe}-{digest(media.work.version, media.sha256, length=12)}"
        case SpeechFound(media=media):
            return f"{method_of(recipe, message)}-{media.sha256[:12]}"
    return recipe


def method_of(recipe: str, found: SpeechFound) -> str:
    """All that decides a transcript but the sound itself."""
    video = found.video
    return f"{recipe}-{digest(found.media.work.version, video.forced_language, video.force_transcription, length=4)}"


def has_same_input(one: str, other: str) -> bool:
    """Whether two transcripts' versions differ at most in their recipes."""
    return one.split("-")[-2:] == other.split("-")[-2:]


def is_same_sound(one: Media, other: Media) -> bool:
    """An earlier release may have read less of the same bytes."""
    return all(getattr(one, name) == getattr(other, name) for name in ("sha256", "audio_track", "voices", "duration_s"))


def is_reusable(work: Work, version: str, forced_at: datetime | None) -> bool:
    """`replay --force` rules out whatever was made before it."""
    return work.version == version and (forced_at is None or work.finished_at >= forced_at)
