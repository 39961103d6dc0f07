"""What each message contributes to a video's document."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, TypedDict

from pydantic import BaseModel

from app.meaning.embedder import numbers_of
from app.models.addresses import public_video
from app.models.clock import to_ms
from app.models.dates import dated
from app.models.messages import (
    Changed,
    Enriched,
    Fetched,
    JobEvent,
    LiveProgress,
    Media,
    Note,
    SpeechFound,
    Track,
    Transcribed,
    Transcript,
    Video,
    Word,
)
from app.models.tracks import MEANING, SPEAKERS
from app.search import speech, tokens, tracks
from app.search.document import FIELDS, Document
from app.search.quality import quality_of
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.topology import VIDEO_PATH, VideoJob, next_stage

Indexed = VideoJob | Enriched | JobEvent | Changed
ONLY_PROGRESS = (SpeechFound, Transcribed)  # The records before and after them say all the rest.

_UNDER_WAY, _FAILED, _DONE = range(3)
_UNCLEAR = "No words could be made out, though some of its sound may be speech."
_NO_WORDS = {
    "no_speech": "Nobody speaks in it.",
    "no_audio": "It has no sound.",
    "unsupported_audio": "Its sound is in a format that cannot be decoded.",
    "language_not_allowed": "Its language is not among those that are transcribed.",
}


class Part(TypedDict):
    version: str
    fields: dict[str, Any]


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
                if name not in self.parts or part["version"] > self.parts[name]["version"]:
                    self.parts[name] = part

    def source(self) -> dict[str, Any]:
        """What the merge script makes of these parts alone."""
        fields = {name: value for part in self.parts.values() for name, value in part["fields"].items()}
        versions = {name: part["version"] for name, part in self.parts.items()}
        given = {name: value for name, value in fields.items() if value is not None}
        if listed := [part["fields"]["tracks"][0] for part in self.parts.values() if "tracks" in part["fields"]]:
            given["tracks"] = sorted(listed, key=lambda track: track["name"])
        return given | {"id": self.video_id, "generation": self.generation, "versions": versions}

    def document(self) -> Document:
        return Document.model_validate(self.source())


def update_of(message: Indexed, written_at_ms: int = 0, words: Sequence[Word] = ()) -> Update:
    """`words` are the transcript's, wherever they are kept."""
    if isinstance(message, Changed):
        return Update(message.video_id, message.accepted_at, message.generation, _changed(message))
    if isinstance(message, JobEvent):
        return Update(message.video_id, message.accepted_at, message.generation, {"job": _event(message)})
    video = message.video
    parts = {"job": _done(message) if isinstance(message, Enriched) else _progress(message, written_at_ms)}
    if not isinstance(message, ONLY_PROGRESS):
        parts["video"] = _video(video, message if isinstance(message, Enriched) else None)
    if isinstance(message, Fetched | Enriched):
        parts["media"] = _media(message.media)
    if isinstance(message, Enriched):
        heard: dict[str, object] = {"key_phrases": message.key_phrases, "finished_at": message.first_finished_at}
        heard |= quality_of(message.transcript, words, message.media)
        parts["speech"] = _speech(message.revision, video, message.transcript, words, message.language, **heard)
    return Update(video.id, video.accepted_at, video.generation, parts)


def live_update_of(progress: LiveProgress, transcript: Transcript) -> Update:
    """A count of samples is below any finished revision, which is a sum of times."""
    video, language = progress.video, next(iter(transcript.languages), None)
    heard = quality_of(transcript, transcript.words, progress.media) | {"finished_at": progress.work.finished_at}
    spoken = _speech(progress.end_sample, video, transcript, transcript.words, language, **heard)
    parts = {"video": _video(video), "media": _media(progress.media), "speech": spoken}
    return Update(video.id, video.accepted_at, video.generation, parts)


def track_update_of(track: Track, words_revision: int = 0, *, speaker_terms: str = "") -> Update:
    """A passage's words are in the speech already."""
    name, is_text = track.name, track.name != MEANING
    stored = {
        "name": name,
        "at": track.revision,
        "spans": [[span.start_ms, span.end_ms, span.text if is_text else ""] for span in track.spans],
        "terms": tracks.terms_of(name, track.spans) if is_text else "",
    }
    own = {
        "speaker_terms": speaker_terms,
        "passages": [{"vector": numbers_of(span.vector)} for span in track.spans if span.vector],
        "passages_by": (track.version or "").rpartition("-")[0],
    }
    part = _part(name if name in (SPEAKERS, MEANING) else "track", [track.revision, words_revision], None, **own)
    part["fields"]["tracks"] = [stored]
    return Update(track.video_id, track.accepted_at, track.generation, {f"track {name}": part})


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
    # Versions sort as text, so each number is led by its count of digits.
    numbers = [f"{max(0, number):x}" for number in version]
    ordered = "".join(f"{len(digits):x}{digits}" for digits in numbers)
    # The checksum settles a tie between different contents the same way everywhere.
    return {"version": f"{ordered}{zlib.crc32(repr(fields).encode()):08x}", "fields": fields}


def _video(video: Video, finished: Enriched | None = None) -> Part:
    """Its texts are read in the language of the speech, so the account that knows that language wins."""
    video = public_video(video)  # Anyone with a producer can write to a topic.
    language = (finished and finished.language) or DEFAULT_LANGUAGE
    texts = {f"{name}_terms": _terms(getattr(video, name), language) for name in ("title", "description", "channel")}
    published = dated(video.published_at, video.published_precision) if video.published_at else None
    # A date in the future would keep a video at the top of every list.
    date = min(published.place(), video.accepted_at) if published else video.accepted_at
    precision = published and published.published_precision
    version = [to_ms(video.updated_at), finished.revision if finished else 0]
    return _part("video", version, video, source=video.source_id, date=date, published_precision=precision, **texts)


def _terms(text: str, language: str) -> str:
    return tokens.as_text(tokens.tokens_of(analyse(text.split(), language), language))


def _changed(change: Changed) -> dict[str, Part]:
    if change.video is None:
        return {"job": _part("job", [], None, state="removed")} if change.presence == "removed" else {}
    parts = {"video": _video(change.video), "presence": _part("presence", [to_ms(change.video.updated_at)], change)}
    if change.noted_at:
        parts["notes"] = _notes(change.notes, change.noted_at)
    return parts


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


def _media(media: Media) -> Part:
    gaps = list(map(dict, media.gaps))
    return _part("media", [to_ms(media.work.finished_at)], media, media_sha256=media.sha256, gaps=gaps)


def _speech(
    revision: int, video: Video, transcript: Transcript, words: Sequence[Word], language: str | None, **more: object
) -> Part:
    return _part(
        "speech",
        [revision],
        transcript,
        **speech.pack(words, language, transcript.lead_in, transcript.method),
        language=language,
        supplied_transcript=video.supplied_transcript,
        corrected_at=video.corrected_at,
        processing_version=transcript.work.version,
        **more,
    )


# A job's version is its submission, then whether it has ended and how, and only then the time.


def _progress(message: VideoJob, written_at_ms: int) -> Part:
    stage, submission = next_stage(message), message.video.submission
    if message.video.live:
        stage = VIDEO_PATH[0]
    state = "queued" if stage == VIDEO_PATH[0] and not message.video.stream_id else "processing"
    return _part("job", [submission, _UNDER_WAY, written_at_ms], None, state=state, stage=stage, submission=submission)


def _event(event: JobEvent) -> Part:
    if event.state == "failed":  # With no time, so that failing again in a replay changes nothing.
        return _part("job", [event.submission, _FAILED], event)
    return _part("job", [event.submission, _UNDER_WAY, to_ms(event.at) + 1], event)


def _done(record: Enriched) -> Part:
    is_unclear = record.transcript.outcome == "no_speech" and record.transcript.untranscribed
    reasons = (_UNCLEAR if is_unclear else _NO_WORDS.get(record.transcript.outcome), record.media.notice)
    submission, reason = record.video.submission, " ".join(filter(None, reasons))
    version = [submission, _DONE, record.revision]
    return _part("job", version, None, state="done", stage=VIDEO_PATH[-1], reason=reason, submission=submission)
