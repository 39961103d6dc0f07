"""What follows from a video's record."""

from collections.abc import Mapping
from typing import Literal

from app.models import clock
from app.models.clock import to_ms
from app.models.ids import digest
from app.models.messages import Correction, Finish, Listing, Media, Transcript, Verdict, Video, VideoRecord
from app.text.transcripts.names import known_names

Outcome = Literal["pending", "done", "failed"]
SOURCE_PAUSED, SOURCE_REMOVED = "source_paused", "source_removed"
ENRICHMENT = 2  # Raise it when enrich makes something else of the same results, so that a replay is a new revision.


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


def is_shown_by(record: VideoRecord, source_id: str) -> bool:
    return any(listing.source_id == source_id and not listing.withdrawn for listing in record.listings)


def is_a_users_too(record: VideoRecord) -> bool:
    """Then no publisher's deletion takes it. Once that has been tried, only an admin can."""
    video = record.video
    is_held = video is not None and (video.keep or video.supplied_transcript or video.deleted_at_source)
    return bool(is_held or record.notes or record.corrections or any(record.user_tracks.values()))


def keeps_original(record: VideoRecord) -> bool:
    """A saved moment must still play. An upload, or what its publisher has deleted, cannot be fetched again."""
    video = record.video
    return video is not None and (video.keep or bool(record.notes) or not video.media_url or video.deleted_at_source)


def listing_to_fetch(record: VideoRecord) -> Listing:
    """A user's address comes first, since sending it again is how a password is corrected."""
    return min(record.listings, key=lambda listing: (listing.withdrawn, listing.source_id is not None))


def like(video: Video, video_id: str, own: Mapping[str, object]) -> Video:
    """A new video with the same description and options, and none of its history."""
    now = clock.now()
    afresh = {"accepted_at": now, "updated_at": now, "submission": 0, "generation": 0, "deleted_at_source": False}
    unwritten: dict[str, object] = {"supplied_transcript": None, "corrected_at": None, "transcribe_anyway": []}
    return video.model_copy(update={"id": video_id, **afresh, **unwritten, **own})


def results_version(media: Media, verdict: Verdict, transcript: Transcript, enrichment: int = ENRICHMENT) -> int:
    """A sum of stored times, so that it rises when any one result is replaced, and a replay gives the same."""
    return enrichment + sum(to_ms(result.work.finished_at) for result in (media, verdict, transcript))


def words_key(record: VideoRecord, results_version: int) -> str:
    """It changes with whatever decides the published words, and so not with a tag or a date."""
    video = record.video
    assert video is not None
    chosen = (video.supplied_transcript, video.forced_language, video.declared_language, video.follows)
    return digest(results_version, chosen, video.corrected_at and to_ms(video.corrected_at), known_names(video))


def words_revision(finish: Finish) -> int:
    return finish.words_revision or finish.revision


def has_supplied_transcript(record: VideoRecord | None) -> bool:
    return record is not None and record.video is not None and record.video.supplied_transcript is not None


def corrections_in_force(record: VideoRecord) -> list[Correction]:
    """Those of the transcript that is in use. The others wait, in case theirs comes back."""
    supplied = record.video and record.video.supplied_transcript
    return [correction for correction in record.corrections if correction.supplied_transcript == supplied]
