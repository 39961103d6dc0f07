"""The search document, declared once. The index's mapping, each message's part and the API's answers follow from it.

A field that has the name of a field of the record behind its part is copied from there, with no further code.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from app.models import clock
from app.models.dates import Dated, Precision, dated
from app.models.messages import Interval, Note

State = Literal["queued", "processing", "retrying", "done", "failed", "withdrawn", "removing", "removed"]
Time = Annotated[datetime, BeforeValidator(lambda value: clock.from_ms(value) if isinstance(value, int) else value)]

_KEYWORD = {"type": "keyword"}
_TAGS = {"type": "keyword", "normalizer": "lowercase"}
_ALPHABETICAL = {"type": "keyword", "index": False, "normalizer": "folded"}
_ADDRESS = {"type": "keyword", "doc_values": False}
_TERMS = {"type": "text", "analyzer": "stacked", "search_analyzer": "whitespace"}
_DATE = {"type": "date", "format": "epoch_millis"}
_FLAG = {"type": "boolean"}
_NUMBER = {"type": "double"}
# What a track gives to the facets. It stays in the video's own document, and only aggregations read it.
TRACK_FACETS = ("labels", "entities", "entity_forms", "entity_mentions")
_TRACKS = {"properties": {"name": _KEYWORD, "at": _DATE, "terms": _TERMS} | dict.fromkeys(TRACK_FACETS, _KEYWORD)}
_PARAGRAPH = {
    "keywords": {"type": "text", "analyzer": "whitespace"},
    "unstored": {"type": "text", "index": False, "copy_to": "paragraphs.keywords"},  # A child's keywords.
    "speakers": {"type": "text", "analyzer": "whitespace", "index_options": "docs", "norms": False},
    "at_s": {"type": "integer", "index": False},
    "checksum": {"type": "long", "index": False},
}
SPEECH_PART = "speech"
PARENT, CHILD = "video", "part"  # In the join field.
# It reads what tokens.as_text writes.
ANALYSIS = {
    "normalizer": {"folded": {"filter": ["lowercase", "asciifolding"]}},
    "analyzer": {"stacked": {"tokenizer": "positions", "filter": ["tokens"]}},
    "tokenizer": {"positions": {"type": "char_group", "tokenize_on_chars": ["\\u0020"], "max_token_length": 4096}},
    "filter": {"tokens": {"type": "pattern_capture", "patterns": ["([^\\t]+)"], "preserve_original": False}},
}


@dataclass(frozen=True, eq=False)
class Field:
    """The part that writes a field, and how it is indexed. With no mapping it is only stored."""

    part: Literal["video", "notes", "job", "media", "speech", "vectors"] | None
    mapping: dict[str, Any] | None = None


class VideoStatus(BaseModel):
    """What the API shows of a video."""

    id: Annotated[str, Field(None, _KEYWORD)]
    state: Annotated[State, Field("job", _KEYWORD)] = "queued"
    stage: Annotated[str | None, Field("job", _KEYWORD)] = None
    reason: Annotated[str | None, Field("job")] = None
    cause: Annotated[str | None, Field("job", _KEYWORD)] = None
    attempt: Annotated[int, Field("job")] = 0
    next_attempt_at: Annotated[Time | None, Field("job")] = None
    title: Annotated[str | None, Field("video", _ALPHABETICAL)] = None
    description: Annotated[str | None, Field("video")] = None
    channel: Annotated[str | None, Field("video", _KEYWORD)] = None
    source: Annotated[str | None, Field("video", _KEYWORD)] = None
    source_kind: Annotated[str | None, Field("video", _KEYWORD)] = None
    page_url: Annotated[str | None, Field("video", _ADDRESS)] = None
    media_url: Annotated[str | None, Field("video", _ADDRESS)] = None
    published_at: Annotated[Time | None, Field("video")] = None
    published_precision: Annotated[Precision, Field("video")] = "time"
    accepted_at: Annotated[Time | None, Field("video", _DATE)] = None
    tags: Annotated[list[str], Field("video", _TAGS)] = []
    metadata: Annotated[dict[str, str], Field("video")] = {}
    has_recording: Annotated[bool, Field("video")] = True
    keep: Annotated[bool, Field("video")] = False
    deleted_at_source: Annotated[bool, Field("video")] = False  # It stays because a user kept it or worked on it.
    live: Annotated[bool, Field("video")] = False
    stream_id: Annotated[str | None, Field("video")] = None
    follows: Annotated[str | None, Field("video")] = None
    followed_by: Annotated[str | None, Field("media")] = None
    language: Annotated[str | None, Field("speech", _KEYWORD)] = None
    languages: Annotated[list[str], Field("speech", _KEYWORD)] = []
    duration_s: Annotated[float | None, Field("media", _NUMBER)] = None
    partial: Annotated[bool, Field("media", _FLAG)] = False
    skipped_s: Annotated[float, Field("media")] = 0
    gaps: Annotated[list[Interval], Field("media")] = []
    has_thumbnail: Annotated[bool, Field("media", _FLAG)] = False
    copy_of: Annotated[str | None, Field("speech", _KEYWORD)] = None
    untranscribed: Annotated[list[Interval], Field("speech")] = []  # What may be speech, and has no words.
    untranscribed_s: Annotated[float, Field("speech", _NUMBER)] = 0
    transcribed_anyway: Annotated[list[Interval], Field("speech")] = []
    confidence: Annotated[float | None, Field("speech", _NUMBER)] = None  # The mean of a model's words.
    doubtful: Annotated[bool, Field("speech")] = False
    estimated_times: Annotated[bool, Field("speech")] = False
    sound_check: Annotated[Literal["pending", "done", "skipped"] | None, Field("speech", _KEYWORD)] = None
    model: Annotated[str | None, Field("speech", _KEYWORD)] = None
    processing_version: Annotated[str | None, Field("speech", _KEYWORD)] = None
    key_phrases: Annotated[list[str], Field("speech")] = []

    def published(self) -> Dated | None:
        return dated(self.published_at, self.published_precision) if self.published_at else None


class StoredTrack(BaseModel):
    name: str
    at: Time
    spans: list[tuple[int, int, str]] = []
    scores: list[float | None] = []  # Of each span, if any has one.
    terms: str = ""


class Document(VideoStatus):
    generation: Annotated[int, Field(None)] = 0
    versions: Annotated[dict[str, str], Field(None)] = {}  # Of each part.
    apart: Annotated[list[str], Field(None, _KEYWORD)] = []  # The parts whose bulk is in a child document.
    submission: Annotated[int, Field("job")] = 0
    withdrawn_at: Annotated[Time | None, Field("video", _DATE)] = None
    date: Annotated[Time | None, Field("video", _DATE)] = None
    updated_at: Annotated[Time | None, Field("video")] = None
    private_address: Annotated[bool, Field("video")] = False
    back_catalogue: Annotated[bool, Field("video", _FLAG)] = False
    notes: Annotated[list[Note], Field("notes")] = []
    noted_at: Annotated[Time | None, Field("notes", _DATE)] = None
    note_tags: Annotated[list[str], Field("notes", _TAGS)] = []
    notes_terms: Annotated[str, Field("notes", _TERMS)] = ""
    title_terms: Annotated[str, Field("video", _TERMS)] = ""
    description_terms: Annotated[str, Field("video", _TERMS)] = ""
    channel_terms: Annotated[str, Field("video", _TERMS)] = ""
    metadata_keys: Annotated[list[str], Field("video", _KEYWORD)] = []
    metadata_pairs: Annotated[list[str], Field("video", _KEYWORD)] = []  # As they were written, for the facet.
    metadata_terms: Annotated[list[str], Field("video", _ADDRESS)] = []  # In lower case, for queries.
    media_sha256: Annotated[str | None, Field("media")] = None
    direct: Annotated[bool, Field("media")] = False
    said_terms: Annotated[str, Field("speech", _TERMS)] = ""
    lead_in: Annotated[list[str], Field("speech")] = []
    cut_terms: Annotated[str, Field("speech", _TERMS)] = ""
    words: Annotated[str, Field("speech")] = ""
    times: Annotated[str, Field("speech")] = ""
    places: Annotated[str, Field("speech")] = ""
    turns: Annotated[list[tuple[int, str]], Field("speech")] = []  # Each one's first word, and its speaker.
    terms: Annotated[str, Field(None)] = ""  # These two stand in for said_terms, when that is in a child.
    postings: Annotated[str, Field(None)] = ""
    heard: Annotated[list[tuple[int, str]], Field("speech")] = []
    corrected: Annotated[list[tuple[int, str]], Field("speech")] = []
    corrected_at: Annotated[Time | None, Field("speech")] = None
    outcome: Annotated[str | None, Field("speech", _KEYWORD)] = None
    supplied_transcript: Annotated[str | None, Field("speech")] = None
    method: Annotated[str | None, Field("speech", _KEYWORD)] = None
    recipe: Annotated[str | None, Field("speech", _KEYWORD)] = None  # The start of its processing version.
    transcribed_at: Annotated[Time | None, Field("speech", _DATE)] = None
    word_count: Annotated[int, Field("speech", _NUMBER)] = 0
    speech_s: Annotated[float, Field("speech", _NUMBER)] = 0
    said_digest: Annotated[str | None, Field("speech", _KEYWORD)] = None  # The same for videos with the same words.
    paragraphs: Annotated[list[dict[str, Any]], Field("speech", {"type": "nested", "properties": _PARAGRAPH})] = []
    paragraph_starts: Annotated[list[int], Field("speech")] = []  # Each one's first word.
    finished_at: Annotated[Time | None, Field("speech", _DATE)] = None
    tracks: Annotated[list[StoredTrack], Field(None, _TRACKS)] = []  # Each is a part of its own.
    speaker_terms: Annotated[str, Field("speech", _TERMS)] = ""
    passages: Annotated[list[dict[str, Any]], Field("vectors")] = []  # mapping.py maps it, if the server can.
    passages_by: Annotated[str | None, Field("vectors", _KEYWORD)] = None

    def track(self, name: str) -> StoredTrack | None:
        return next((track for track in self.tracks if track.name == name), None)

    def with_child(self, source: dict[str, Any], postings: str) -> "Document":
        fields: dict[str, object] = {"postings": postings} if postings else {}
        if source:
            child = Document.model_validate(source)
            fields |= {name: getattr(child, name) for name in child.model_fields_set}
            fields["tracks"] = [child.track(track.name) or track for track in self.tracks]
        return self.model_copy(update=fields)

    def part(self, name: str) -> dict[str, Any]:
        """What the API shows of it."""
        return {field: getattr(self, field) for field in VideoStatus.model_fields if FIELDS[field].part == name}

    def status(self) -> VideoStatus:
        return VideoStatus.model_construct(**{name: getattr(self, name) for name in VideoStatus.model_fields})


def track_part(name: str) -> str:
    return f"track {name}"


FIELDS = {
    name: next(note for note in info.metadata if isinstance(note, Field))
    for name, info in Document.model_fields.items()
}
PROPERTIES = {name: field.mapping for name, field in FIELDS.items() if field.mapping}


def recipe_in(version: str) -> str:
    """Its stage, its number and the hash of its settings, without the hashes of its input."""
    return "-".join(version.split("-")[:3])
