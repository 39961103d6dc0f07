"""What each message contributes to a video's document."""

import zlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any, TypedDict

from app.models.clock import to_ms
from app.models.messages import (
    Discovered,
    Enriched,
    Fetched,
    JobEvent,
    Media,
    Removal,
    SpeechFound,
    Transcribed,
    Video,
    Word,
)
from app.models.revisions import heard_at_ms
from app.models.text import without_credentials
from app.search import speech
from app.text.terms import terms
from app.topology import VIDEO_PATH, VideoMessage

Indexed = VideoMessage | JobEvent | Removal
ONLY_PROGRESS = (SpeechFound, Transcribed)  # The records before and after them say all the rest.


class Part(TypedDict):
    version: str
    fields: dict[str, Any]


Parts = dict[str, Part]

_NEXT_STAGE = {Discovered: "fetch", Fetched: "detect-language", SpeechFound: "transcribe", Transcribed: "enrich"}
_STATES_IN_ORDER = ("queued", "retrying", "failed")
_NO_WORDS = {
    "no_speech": "Nobody speaks in it.",
    "no_audio": "It has no sound.",
    "unsupported_audio": "Its sound is in a format that cannot be decoded.",
    "language_not_allowed": "Its language is not among those that are transcribed.",
}


def parts_of(message: Indexed, words: Sequence[Word] = ()) -> Parts:
    """`words` are the transcript's, wherever they are kept."""
    match message:
        case Removal():
            return {"removal": _part((), {"id": message.video_id, "state": "removed"})}
        case JobEvent():
            return {"job": _event(message)}
    parts = {"job": _progress(message)}
    if isinstance(message, ONLY_PROGRESS):
        return parts
    parts["video"] = _video(message.video)
    if not isinstance(message, Discovered):
        parts["media"] = _media(message.media)
    if isinstance(message, Enriched):
        finish = {"key_phrases": message.key_phrases, "finished_at": to_ms(message.first_finished_at)}
        parts |= {"speech": _speech(message, words), "enrichment": _part((message.revision,), finish)}
    return parts


def accepted_at(message: Indexed) -> datetime:
    return message.accepted_at if isinstance(message, Removal | JobEvent) else message.video.accepted_at


def document_of(parts: Parts) -> dict[str, Any]:
    """What the merge script makes of `parts` alone."""
    fields = {name: value for part in parts.values() for name, value in part["fields"].items() if value is not None}
    return fields | {"versions": {name: part["version"] for name, part in parts.items()}}


def combine(known: Parts, new: Parts) -> None:
    """The merge script's rule, so that one update can carry several messages."""
    known.update(
        {name: part for name, part in new.items() if name not in known or part["version"] > known[name]["version"]}
    )


def _part(numbers: Sequence[int], fields: dict[str, Any]) -> Part:
    """Versions sort as text. The checksum settles a tie between different contents the same way everywhere."""
    # Each number is led by its count of digits, so that a longer one sorts later.
    ordered = "".join(f"{len(digits := f'{max(0, number):x}'):x}{digits}" for number in numbers)
    return {"version": f"{ordered}{zlib.crc32(repr(fields).encode()):08x}", "fields": fields}


def _video(video: Video) -> Part:
    texts = {"title": video.title, "description": video.description, "channel": video.channel}
    fields = {
        "id": video.id,
        **{name: text or None for name, text in texts.items()},
        **{f"{name}_terms": " ".join(terms(text)) or None for name, text in texts.items()},
        "source": video.source_id,
        "source_kind": video.source_kind,
        "page_url": video.page_url and without_credentials(video.page_url),
        "media_url": video.media_url and without_credentials(video.media_url),
        "published_at": video.published_at and to_ms(video.published_at),
        "accepted_at": to_ms(video.accepted_at),
        # A date in the future would keep a video at the top of every list.
        "date": max(0, to_ms(min(video.published_at or video.accepted_at, video.accepted_at))),
    }
    return _part((to_ms(video.updated_at),), fields)


def _media(media: Media) -> Part:
    fields = {
        "duration_s": media.duration_s,
        "media_sha256": media.sha256,
        "partial": media.partial or None,
        "skipped_s": media.skipped_s or None,
        "has_thumbnail": media.has_thumbnail or None,
        "direct": media.direct or None,
    }
    return _part((to_ms(media.work.finished_at),), fields)


def _speech(message: Enriched, words: Sequence[Word]) -> Part:
    transcript = message.transcript
    fields = {
        **speech.pack(words),
        "outcome": transcript.outcome,
        "language": transcript.languages[0] if transcript.languages else None,
        "languages": transcript.languages or None,
        "method": transcript.method,
        "model": transcript.model,
        "processing_version": transcript.work.version,
        "copy_of": transcript.copy_of,
    }
    return _part((heard_at_ms(message.verdict, transcript),), fields)


def _job(order: Sequence[int], video_id: str, updated_ms: int, state: str, stage: str, **more: object) -> Part:
    """Done stays done. Otherwise the latest submission counts, and then how far it has got."""
    fields = {"id": video_id, "state": state, "stage": stage, "job_for": updated_ms}
    details = dict.fromkeys(("reason", "cause", "attempt", "next_attempt_at")) | more
    return _part((state == "done", updated_ms, *order), fields | details)


def _progress(message: VideoMessage) -> Part:
    video, updated_ms = message.video, to_ms(message.video.updated_at)
    if isinstance(message, Enriched):
        reason = _NO_WORDS.get(message.transcript.outcome)
        return _job((message.revision,), video.id, updated_ms, "done", "index", reason=reason)
    stage = _NEXT_STAGE[type(message)]
    return _job(
        (VIDEO_PATH.index(stage), 0), video.id, updated_ms, "queued" if stage == "fetch" else "processing", stage
    )


def _event(event: JobEvent) -> Part:
    position = VIDEO_PATH.index(event.stage) if event.stage in VIDEO_PATH else 0
    # A failure has no time in its version, so that failing again in a replay changes nothing.
    when = 0 if event.state == "failed" else to_ms(event.at)
    return _job(
        (position, 1 + event.redrives, _STATES_IN_ORDER.index(event.state), when),
        event.video_id,
        to_ms(event.video_updated_at),
        event.state,
        event.stage,
        reason=event.reason,
        cause=event.cause,
        attempt=event.attempt,
        next_attempt_at=event.next_attempt_at and to_ms(event.next_attempt_at),
    )
