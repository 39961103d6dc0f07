"""What follows from a video's record."""

from collections.abc import Mapping
from typing import Literal

from app.models import clock
from app.models.clock import to_ms
from app.models.messages import Changed, Correction, Listing, Media, Transcript, Verdict, Video, VideoRecord

Outcome = Literal["pending", "done", "failed"]
SOURCE_PAUSED, SOURCE_REMOVED = "source_paused", "source_removed"
ENRICHMENT = 1  # Raise it when enrich makes something else of the same results, so that a replay is a new revision.


def outcome(record: VideoRecord) -> Outcome | None:
    """Of the latest submission. None if there is no video."""
    if record.video is None:
        return None
    if record.finish and record.finish.submission >= record.video.submission:
        return "done"
    if record.failure and record.failure.submission >= record.video.submission:
        return "failed"
    return "pending"


def is_current(record: VideoRecord, video: Video) -> bool:
    """Whether a message that carries `video` is for the latest submission of a video that is present."""
    if record.video is None or record.presence != "present":
        return False
    return video.generation == record.generation and video.submission >= record.video.submission


def is_listed_by(record: VideoRecord, source_id: str | None) -> bool:
    return any(listing.source_id == source_id for listing in record.listings)


def keeps_original(record: VideoRecord) -> bool:
    """An upload cannot be fetched again."""
    return record.video is not None and (record.video.keep or record.video.media_url is None)


def listing_to_fetch(record: VideoRecord) -> Listing:
    """A user's address comes first, since sending it again is how a password is corrected."""
    return min(record.listings, key=lambda listing: (listing.withdrawn, listing.source_id is not None))


def like(video: Video, video_id: str, own: Mapping[str, object]) -> Video:
    """A new video with the same description and options, and none of its history."""
    now = clock.now()
    afresh = {"accepted_at": now, "updated_at": now, "submission": 0, "generation": 0}
    unwritten: dict[str, object] = {"supplied_transcript": None, "corrected_at": None, "transcribe_anyway": []}
    return video.model_copy(update={"id": video_id, **afresh, **unwritten, **own})


def changed(record: VideoRecord) -> Changed:
    return Changed(
        video_id=record.id,
        accepted_at=record.accepted_at,
        generation=record.generation,
        presence=record.presence,
        withdrawn_at=record.withdrawn_at,
        video=record.video,
        notes=record.notes,
        noted_at=record.noted_at,
    )


def results_version(media: Media, verdict: Verdict, transcript: Transcript, enrichment: int = ENRICHMENT) -> int:
    """A sum of stored times, so that it rises when any one result is replaced, and a replay gives the same."""
    return enrichment + sum(to_ms(result.work.finished_at) for result in (media, verdict, transcript))


def has_supplied_transcript(record: VideoRecord | None) -> bool:
    return record is not None and record.video is not None and record.video.supplied_transcript is not None


def corrections_in_force(record: VideoRecord) -> list[Correction]:
    """Those of the transcript that is in use. The others wait, in case theirs comes back."""
    supplied = record.video and record.video.supplied_transcript
    return [correction for correction in record.corrections if correction.supplied_transcript == supplied]
