"""Every change that a video's record can undergo, each a pure function. One that does not apply changes nothing."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta

from app.catalog import state
from app.errors import RefusedError
from app.models.clock import to_ms
from app.models.messages import Correction, Finish, Interval, JobEvent, Listing, Note, Step, Video, VideoRecord
from app.models.text import MAX_METADATA

Fields = Mapping[str, object]
MAX_SOURCES, MAX_STEPS = 20, 30
_ASK_FOR_WORK = ("forced_language", "force_transcription", "transcribe_anyway")
_ADDRESSES = ("media_url", "picture_url", "captions")
# No later listing changes these.
_OUR_OWN = ("accepted_at", "updated_at", "submission", "generation", "backfill", "back_catalogue", "live", "stream_id")


def absent(video_id: str, accepted_at: datetime) -> VideoRecord:
    return VideoRecord(id=video_id, accepted_at=accepted_at, presence="absent")


def add_listing(record: VideoRecord, listing: Listing, now: datetime) -> VideoRecord:
    """A source or a user brings the video. One that has brought it before only renews its address."""
    if record.presence == "removed":
        return record
    if record.video is None:
        ours = {"accepted_at": record.accepted_at, "generation": record.generation}
        video = listing.video.model_copy(update=ours)
        return record.model_copy(update={"presence": "present", "listings": [listing], "video": video})
    if state.is_listed_by(record, listing.source_id):
        renewed = {name: getattr(listing, name) for name in _ADDRESSES} | {"withdrawn": False}
        record = _change_listing(record, listing.source_id, renewed, now)
    elif listing.source_id is None or len(record.listings) < MAX_SOURCES:
        record = with_listings(record, [*record.listings, listing], now)
    was_dropped = state.outcome(record) == "failed" and record.failure and record.failure.cause == state.SOURCE_REMOVED
    return resubmit(record, now) if was_dropped else record


def submit(record: VideoRecord, listing: Listing, fields: Fields, now: datetime) -> VideoRecord:
    """A user sends it."""
    is_new = record.video is None
    record = add_listing(record, listing, now)
    return _requested(edit(record, fields, now)) if is_new else ask_again(record, fields, now)


def ask_again(record: VideoRecord, fields: Fields, now: datetime) -> VideoRecord:
    """That is new work only if it failed, or is to be heard another way."""
    before, record = record.video, edit(record, fields, now)
    asks_for_work = any(getattr(before, name, None) != getattr(record.video, name, None) for name in _ASK_FOR_WORK)
    if asks_for_work or state.outcome(record) == "failed":
        return resubmit(record, now, requested=True)
    return _requested(record)


def transcribe_anyway(
    record: VideoRecord, change: Callable[[list[Interval]], list[Interval]], now: datetime
) -> VideoRecord:
    if record.video is None:
        return record
    return ask_again(record, {"transcribe_anyway": change(record.video.transcribe_anyway)}, now)


def _requested(record: VideoRecord) -> VideoRecord:
    return record.model_copy(update={"requested": True}) if record.video else record


def resubmit(record: VideoRecord, now: datetime, *, requested: bool = False) -> VideoRecord:
    if record.video is None:
        return record
    requested = requested or (record.requested and state.outcome(record) == "pending")
    changes = {
        "submission": record.video.submission + 1,
        "updated_at": _later(record.video, now),
        "backfill": record.video.backfill and not requested,
    }
    return record.model_copy(update={"video": record.video.model_copy(update=changes), "requested": requested})


def release(record: VideoRecord, now: datetime) -> VideoRecord:
    """Its source is no longer paused. The new submission voids a hold that is still being made."""
    return resubmit(record, now) if state.outcome(record) == "pending" else record


def edit(record: VideoRecord, fields: Fields, now: datetime) -> VideoRecord:
    """What a user sets outlives anything that a source says later. Metadata is added to what there is."""
    if record.video is None:
        return record
    if isinstance(given := fields.get("metadata"), dict):
        metadata = {key: value for key, value in (record.video.metadata | given).items() if value}
        if len(metadata) > MAX_METADATA:
            raise RefusedError("conflict", f"A video may have {MAX_METADATA} keys of metadata. Take one away first.")
        fields = {**fields, "metadata": metadata}
    video = record.video.model_copy(update=fields)
    if video != record.video:
        video = video.model_copy(update={"updated_at": _later(video, now)})
    return record.model_copy(update={"video": video, "edited": sorted({*record.edited, *fields})})


def correct(record: VideoRecord, corrections: list[Correction], now: datetime) -> VideoRecord:
    if record.video is None or corrections == record.corrections:
        return record
    record = edit(record, {"corrected_at": _later(record.video, now)}, now)
    return record.model_copy(update={"corrections": corrections})


def annotate(record: VideoRecord, change: Callable[[list[Note]], list[Note]], now: datetime) -> VideoRecord:
    if record.video is None:
        return record
    notes = sorted(change(record.notes), key=lambda note: (note.start_ms, note.at))
    if notes == record.notes:
        return record
    noted_at = max(now, record.noted_at + timedelta(milliseconds=1)) if record.noted_at else now
    return record.model_copy(update={"notes": notes, "noted_at": noted_at})


def supply(record: VideoRecord, name: str | None, now: datetime) -> VideoRecord:
    """A user gives it a transcript. If they take that away, the model must listen after all."""
    if record.video is None or (name is None and record.video.supplied_transcript is None):
        return record
    record = edit(record, {"supplied_transcript": name}, now)
    return resubmit(record, now, requested=True) if name is None or state.outcome(record) != "done" else record


def attach_recording(record: VideoRecord, now: datetime) -> VideoRecord:
    if record.video is None or record.video.has_recording:
        return record
    return resubmit(edit(record, {"has_recording": True}, now), now, requested=True)


def describe(record: VideoRecord, source_id: str | None, fields: Fields, now: datetime) -> VideoRecord:
    """A source changes its own account of the video."""
    for listing in record.listings:
        if listing.source_id == source_id:
            return _change_listing(record, source_id, {"video": listing.video.model_copy(update=fields)}, now)
    return record


def set_live(record: VideoRecord, stream_id: str, live: bool, now: datetime) -> VideoRecord:
    """Whatever is broadcast now is no backfill, however old its entry."""
    if record.video is None or (record.video.stream_id, record.video.live) == (stream_id, live):
        return record
    changes = {"stream_id": stream_id, "live": live, "backfill": False, "back_catalogue": False}
    video = record.video.model_copy(update=changes | {"updated_at": _later(record.video, now)})
    return record.model_copy(update={"video": video})


def set_withdrawn(record: VideoRecord, source_id: str, withdrawn: bool, now: datetime) -> VideoRecord:
    """The video is withdrawn only while all who list it have withdrawn it."""
    if not state.is_listed_by(record, source_id):
        return record
    return _change_listing(record, source_id, {"withdrawn": withdrawn}, now)


def unlist(record: VideoRecord, source_id: str, now: datetime) -> VideoRecord:
    """A source deletes it. That removes it only if nobody else lists it, and no user has a stake in it."""
    if not state.is_listed_by(record, source_id):
        return record
    others = [listing for listing in record.listings if listing.source_id != source_id]
    if others:
        return with_listings(record, others, now)
    return set_withdrawn(record, source_id, True, now) if state.is_a_users_too(record) else remove(record)


def expire(record: VideoRecord, withdrawn_before: datetime) -> VideoRecord:
    if record.withdrawn_at is None or record.withdrawn_at >= withdrawn_before:
        return record
    return with_listings(record, record.listings, withdrawn_before) if state.is_a_users_too(record) else remove(record)


def bring(record: VideoRecord, video_id: str) -> VideoRecord:
    """Another video comes of its entry."""
    if record.presence == "absent" or video_id in record.brought:
        return record
    return record.model_copy(update={"brought": [*record.brought, video_id]})


def change_user_tracks(record: VideoRecord, change: Callable[[dict[str, bool]], dict[str, bool]]) -> VideoRecord:
    return record.model_copy(update={"user_tracks": change(record.user_tracks)}) if record.video else record


def remove(record: VideoRecord) -> VideoRecord:
    if record.presence == "removed":
        return record
    removed = {"presence": "removed", "generation": record.generation + 1}
    kept = {"dead_letters": record.dead_letters, "brought": record.brought}
    return absent(record.id, record.accepted_at).model_copy(update=removed | kept)


def mark_erased(record: VideoRecord) -> VideoRecord:
    return record.model_copy(update={"erased": True}) if record.presence == "removed" else record


def lift_ban(record: VideoRecord) -> VideoRecord:
    """Only after the erasure, which would otherwise take the video that is sent next."""
    if not record.erased:
        return record
    return absent(record.id, record.accepted_at).model_copy(update={"generation": record.generation + 1})


def add_dead_letter(record: VideoRecord, letter_id: str, stage: str) -> VideoRecord:
    if record.presence == "absent":
        return record
    return record.model_copy(update={"dead_letters": record.dead_letters | {letter_id: stage}})


def with_steps(record: VideoRecord, steps: Sequence[Step]) -> VideoRecord:
    """A job that is delivered twice brings the same steps twice."""
    if record.video is None:
        return record
    new = [step for step in steps if step not in record.history]
    return record.model_copy(update={"history": [*record.history, *new][-MAX_STEPS:]}) if new else record


def fail(record: VideoRecord, failure: JobEvent) -> VideoRecord:
    if record.video is None or state.outcome(record) != "pending":
        return record
    is_latest = (failure.generation, failure.submission) == (record.generation, record.video.submission)
    return record.model_copy(update={"failure": failure}) if is_latest else record


def finish(record: VideoRecord, of: Video, results_version: int, heard_at: datetime) -> VideoRecord:
    """The submission that carried `of` has its results. They never replace later ones of the same submission."""
    last = record.finish
    if not state.is_current(record, of):
        return record
    if last and last.submission == of.submission:
        results_version = max(results_version, last.results_version)
    return _revised(record, of.submission, results_version, last.first_finished_at if last else heard_at)


def revise(record: VideoRecord, results_version: int) -> VideoRecord:
    """The stored results are to be published again, under the description as it is now."""
    last = record.finish
    if last is None or record.presence != "present":
        return record
    return _revised(record, last.submission, results_version, last.first_finished_at)


def _revised(record: VideoRecord, submission: int, results_version: int, first_finished_at: datetime) -> VideoRecord:
    assert record.video is not None
    last, updated_at = record.finish, record.video.updated_at
    has_same_results = last and (last.submission, last.results_version) == (submission, results_version)
    if last and has_same_results and last.video_updated_at == updated_at:
        return record
    # From times as well as by counting, so that it is higher than any from before a removal, or after a backup.
    revision = max(last.revision + 1 if last else 0, to_ms(updated_at) + results_version)
    key = state.words_key(record, results_version)
    finish = Finish(
        revision=revision,
        video_updated_at=updated_at,
        first_finished_at=first_finished_at,
        submission=submission,
        results_version=results_version,
        words_key=key,
        words_revision=state.words_revision(last) if last and has_same_results and last.words_key == key else revision,
    )
    return record.model_copy(update={"finish": finish})


def _change_listing(record: VideoRecord, source_id: str | None, changes: Fields, now: datetime) -> VideoRecord:
    listings = [one.model_copy(update=changes) if one.source_id == source_id else one for one in record.listings]
    return with_listings(record, listings, now)


def with_listings(record: VideoRecord, listings: list[Listing], now: datetime) -> VideoRecord:
    """The record's description and presence follow from its listings."""
    assert record.video is not None
    first = min(listings, key=lambda listing: listing.withdrawn)
    is_deleted_at_source = first.withdrawn and state.is_a_users_too(record)
    own = {name: getattr(record.video, name) for name in (*_OUR_OWN, *record.edited)}
    video = first.video.model_copy(update=own | {"deleted_at_source": is_deleted_at_source})
    presence = "withdrawn" if first.withdrawn and not is_deleted_at_source else "present"
    if video != record.video or presence != record.presence:
        video = video.model_copy(update={"updated_at": _later(video, now)})
    withdrawn_at = (record.withdrawn_at or now) if presence == "withdrawn" else None
    changed = record.model_copy(
        update={"listings": listings, "video": video, "presence": presence, "withdrawn_at": withdrawn_at}
    )
    is_back = record.presence == "withdrawn" and presence == "present"
    return release(changed, now) if is_back else changed  # Stages passed over it while it was withdrawn.


def _later(video: Video, now: datetime) -> datetime:
    """Later than the last change, even if another machine's clock dated that."""
    return max(now, video.updated_at + timedelta(milliseconds=1))
