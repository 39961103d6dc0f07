"""What a video's record, words, tracks and progress each contribute to its document."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from app.meaning.embedder import numbers_of
from app.models.addresses import public_video
from app.models.clock import to_ms
from app.models.dates import dated
from app.models.messages import (
    Discovered,
    Fetched,
    JobEvent,
    LiveAudio,
    Media,
    Note,
    Track,
    TrackSpan,
    Transcript,
    Video,
    VideoRecord,
    Word,
)
from app.models.tracks import kind_of
from app.search.index import speech, tracks
from app.search.index.children import take_bulk
from app.search.index.document import FIELDS, SPEECH_PART, Document, recipe_in, track_part
from app.search.index.speech import quality_of
from app.search.query import tokens
from app.search.query.syntax import unquoted
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.topology import VIDEO_PATH, VideoJob, next_stage

_TEXTS = ("title", "description", "channel")
_UNDER_WAY, _FAILED, _DONE = range(3)
_UNCLEAR = "No words could be made out, though some of its sound may be speech."
_NO_WORDS = {
    "no_speech": "Nobody speaks in it.",
    "no_audio": "It has no sound.",
    "unsupported_audio": "Its sound is in a format that cannot be decoded.",
    "language_not_allowed": "Its language is not among those that are transcribed.",
}


@dataclass(frozen=True)
class Part:
    version: str
    fields: dict[str, Any]
    bulk: dict[str, Any] | None = None  # For its child document.
    bulk_version: int = 0


@dataclass
class Update:
    video_id: str
    accepted_at: datetime
    generation: int
    parts: dict[str, Part]

    def merge(self, new: "Update") -> None:
        """The merge script's rule, so that one request can carry several messages."""
        if new.generation > self.generation:
            self.generation, self.parts = new.generation, {}
        if new.generation == self.generation:
            for name, part in new.parts.items():
                if name not in self.parts or part.version > self.parts[name].version:
                    self.parts[name] = part

    def document(self) -> Document:
        """What the index would give back of these parts alone."""
        wholes = [part.fields | (part.bulk or {}) for part in self.parts.values()]
        given = {name: value for fields in wholes for name, value in fields.items() if value is not None}
        given["tracks"] = [track for fields in wholes for track in fields.get("tracks", ())]
        return Document.model_validate(given | {"id": self.video_id, "generation": self.generation})


def _update(of: Video | VideoRecord, parts: dict[str, Part]) -> Update:
    return Update(of.id, of.accepted_at, of.generation, parts)


def progress_update(message: VideoJob | LiveAudio | JobEvent, written_at_ms: int = 0) -> Update:
    if isinstance(message, JobEvent):
        return Update(message.video_id, message.accepted_at, message.generation, {"job": _event(message)})
    stage = VIDEO_PATH[0] if isinstance(message, LiveAudio) else next_stage(message)
    parts = {"job": _progress(message.video, stage, written_at_ms)}
    if isinstance(message, Discovered):
        parts["video"] = _video(message.video)
    if isinstance(message, Fetched):
        parts["media"] = media_part(message.media)
    return _update(message.video, parts)


def record_update(record: VideoRecord, language: str | None = None, words_revision: int = 0) -> Update:
    """A title is read in the language of the speech, so the account that knows that language wins."""
    video, parts = record.video, {}
    if video is None:
        return _update(record, {"job": _part("job", [], None, state="removed")} if record.presence == "removed" else {})
    parts["video"] = _video(video, language, words_revision, record.withdrawn_at)
    if record.noted_at:
        parts["notes"] = _notes(record.notes, record.noted_at)
    if record.finish is None or record.finish.submission < video.submission:
        has_failed = record.failure and record.failure.submission >= video.submission
        parts["job"] = _event(record.failure) if record.failure and has_failed else _progress(video, VIDEO_PATH[0], 0)
    return _update(record, parts)


def recorded_part(extent: dict[str, Any]) -> Part:
    """A length in milliseconds is below any finished media's version, which is a time."""
    version = [round(1000 * (extent["duration_s"] + extent["skipped_s"]))]
    return _part("media", version, None, **extent | {"gaps": list(map(dict, extent["gaps"]))})


def speech_update(
    record: VideoRecord,
    transcript: Transcript,
    words: Sequence[Word],
    media: Media | None,
    speakers: Track | None,
    revision: int,
    **more: object,
) -> Update:
    """With all that depends on the words. A live video has no `media` yet."""
    assert record.video is not None
    language, turns = next(iter(transcript.languages), None), speakers.spans if speakers else []
    update = record_update(record, language, revision)
    update.parts[SPEECH_PART] = _part(
        SPEECH_PART,
        speech_version(revision, speakers),
        transcript,
        **speech.pack(words, language, transcript.lead_in, transcript.method, turns),
        **quality_of(transcript, words, has_sound=media is None or media.audio == "decoded"),
        language=language,
        supplied_transcript=record.video.supplied_transcript,
        corrected_at=record.video.corrected_at,
        processing_version=transcript.work.version,
        recipe=recipe_in(transcript.work.version),
        transcribed_at=transcript.work.finished_at,
        **more,
    )
    if media and record.finish:
        done = _done(transcript, media, record.finish.submission, revision)
        update.merge(_update(record, {"media": media_part(media), "job": done}))
    return update


def speech_version(words_revision: int, speakers: Track | None) -> list[int]:
    return [words_revision, speakers.revision if speakers else 0]


def has_part(document: Document, name: str, version: Sequence[int]) -> bool:
    return document.versions.get(name, "").startswith(_sortable(version))


def track_update(track: Track) -> Update:
    """A passage's words are in the speech already."""
    has_vectors = kind_of(track.name).holds == "vectors"
    stored = {
        "name": track.name,
        "at": track.revision,
        "spans": [[span.start_ms, span.end_ms, "" if has_vectors else span.text] for span in track.spans],
        "terms": "" if has_vectors else tracks.terms_of(track.name, track.spans),
        **tracks.facets_of(track.name, track.spans),
    }
    if any(span.score is not None for span in track.spans):
        stored["scores"] = [span.score for span in track.spans]
    fields: dict[str, Any] = {"tracks": [stored]}
    if has_vectors:
        fields["passages"] = [_passage(span, span.vector) for span in track.spans if span.vector] or None
        fields["passages_by"] = (track.version or "").rpartition("-")[0] or None
    part = Part(_sortable([track.revision]), fields, take_bulk(fields), track.revision)
    return Update(track.video_id, track.accepted_at, track.generation, {track_part(track.name): part})


def _passage(span: TrackSpan, vector: bytes) -> dict[str, Any]:
    middle_s = (span.start_ms + span.end_ms) // 2000
    return {"vector": numbers_of(vector), "at_s": middle_s, "checksum": zlib.crc32(span.text.encode())}


@cache
def _defaults(part: str) -> dict[str, object]:
    return {name: Document.model_fields[name].default for name, field in FIELDS.items() if field.part == part}


def _part(name: str, version: Sequence[int], record: BaseModel | None, **derived: object) -> Part:
    """Each of the part's fields is derived, or copied from `record`, or else left empty."""
    values = (vars(record) if record else {}) | derived
    fields = {}
    for field, default in _defaults(name).items():
        value = values.get(field)
        is_empty = value == "" or (value == default and field != "state")  # Filters ask for "queued".
        fields[field] = None if is_empty else to_ms(value) if isinstance(value, datetime) else value
    bulk = take_bulk(fields) if name == SPEECH_PART else None
    # The checksum settles a tie between different contents the same way everywhere.
    return Part(f"{_sortable(version)}{zlib.crc32(to_json(fields)):08x}", fields, bulk, sum(version))


def _sortable(version: Sequence[int]) -> str:
    """Versions sort as text, so each number is led by its count of digits."""
    numbers = [f"{max(0, number):x}" for number in version]
    return "".join(f"{len(digits):x}{digits}" for digits in numbers)


def _video(
    video: Video, language: str | None = None, words_revision: int = 0, withdrawn_at: datetime | None = None
) -> Part:
    video = public_video(video)  # Anyone with a producer can write to a topic.
    texts = {f"{name}_terms": _terms(getattr(video, name), language or DEFAULT_LANGUAGE) for name in _TEXTS}
    published = dated(video.published_at, video.published_precision) if video.published_at else None
    # A date in the future would keep a video at the top of every list.
    date = min(published.place(), video.accepted_at) if published else video.accepted_at
    pairs = [f"{key}:{value}" for key, value in sorted(video.metadata.items())]
    derived = {"source": video.source_id, "date": date, "withdrawn_at": withdrawn_at, "metadata_pairs": pairs}
    derived |= {"metadata_keys": sorted(video.metadata), "metadata_terms": [unquoted(pair).lower() for pair in pairs]}
    precision = published and published.published_precision
    version = [to_ms(video.updated_at), words_revision]
    return _part("video", version, video, published_precision=precision, **derived, **texts)


@lru_cache(maxsize=5000)
def _terms(text: str, language: str) -> str:
    return tokens.as_text(tokens.tokens_of(analyse(text.split(), language), language))


def _notes(notes: list[Note], noted_at: datetime) -> Part:
    terms = (_terms(" ".join([note.text, *note.tags]), DEFAULT_LANGUAGE) for note in notes)
    return _part(
        "notes",
        [to_ms(noted_at)],
        None,
        notes=[dict(note) | {"at": to_ms(note.at)} for note in notes],
        noted_at=noted_at if notes else None,
        note_tags=sorted({tag for note in notes for tag in note.tags}),
        notes_terms=" ".join(filter(None, terms)),
    )


def media_part(media: Media) -> Part:
    gaps = list(map(dict, media.gaps))
    return _part("media", [to_ms(media.work.finished_at)], media, media_sha256=media.sha256, gaps=gaps)


# A job's version is its submission, then whether it has ended and how, and only then the time.
def _progress(video: Video, stage: str, written_at_ms: int) -> Part:
    state = "queued" if stage == VIDEO_PATH[0] and not video.stream_id else "processing"
    version = [video.submission, _UNDER_WAY, written_at_ms]
    return _part("job", version, None, state=state, stage=stage, submission=video.submission)


def _event(event: JobEvent) -> Part:
    if event.state == "failed":  # With no time, so that failing again in a replay changes nothing.
        return _part("job", [event.submission, _FAILED], event)
    return _part("job", [event.submission, _UNDER_WAY, to_ms(event.at) + 1], event)


def _done(transcript: Transcript, media: Media, submission: int, revision: int) -> Part:
    is_unclear = transcript.outcome == "no_speech" and transcript.untranscribed
    reason = " ".join(filter(None, (_UNCLEAR if is_unclear else _NO_WORDS.get(transcript.outcome), media.notice)))
    version = [submission, _DONE, revision]
    return _part("job", version, None, state="done", stage=VIDEO_PATH[-1], reason=reason, submission=submission)
