"""Which of two results for one video is the later. Both come from stored times, so a replay gives the same numbers."""

from app.models.clock import to_ms
from app.models.messages import Media, Transcript, Verdict, Video


def heard_at_ms(verdict: Verdict, transcript: Transcript) -> int:
    """A new verdict can bring an older stored transcript back into force."""
    return to_ms(max(verdict.work.finished_at, transcript.work.finished_at))


def revision_of(video: Video, media: Media, verdict: Verdict, transcript: Transcript) -> int:
    """A sum, so that it rises when any one part is replaced."""
    return to_ms(video.updated_at) + to_ms(media.work.finished_at) + heard_at_ms(verdict, transcript)
