"""Generated from schemas/avro by `make models`. Edit the schemas, which document each field."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Alert(Record):
    """A saved search."""

    id: str
    name: str
    query: str
    webhook_url: str | None = None
    webhook_format: Literal["json", "slack"] = "json"
    secret: str
    base_url: str
    created_at: datetime
    filters: dict[str, str] = {}
    changed_at: datetime | None = None
    email: str | None = None
    email_schedule: Literal["at_once", "daily"] = "at_once"


class BackCatalogue(Record):
    """How far a source's older entries have been taken."""

    taken: int = 0
    left: int = 0
    has_uncounted: bool = False
    page: str = ""
    after: str = ""
    under_way: list[str] = []
    error: str | None = None


class CaptionTrack(Record):
    """A publisher's caption file."""

    url: str
    language: str | None = None


class Changed(Record):
    """Something of a video has changed in the store. Whoever gets this reads it from there."""

    video_id: str
    accepted_at: datetime
    generation: int = 0
    presence: Literal["absent", "present", "withdrawn", "removed"]
    scope: Literal["all", "record", "track"] = "all"
    track: str = ""


class Interval(Record):
    """A stretch of a video's timeline."""

    start_s: float
    end_s: float


class Word(Record):
    """One spoken word."""

    text: str
    start_ms: int
    end_ms: int
    confidence: float
    heard: str | None = None
    correction: str | None = None
    voice: int | None = None
    speaker: str | None = None
    estimated: bool = False


class Cookie(Record):
    """What a host asked to have sent back. Only fetch may see it."""

    name: str
    value: str | None
    domain: str
    path: str
    is_secure: bool
    expires_at_s: int | None


class Correction(Record):
    """What a user says was said. The words around it find its place again in another model's transcript."""

    id: str
    start_ms: int
    end_ms: int
    text: str
    was: str
    before: str
    after: str
    supplied_transcript: str | None = None
    at: datetime


class Coverage(Record):
    """The share of discovered videos that are taken."""

    value: float


class Cue(Record):
    """One subtitle."""

    start_ms: int
    end_ms: int
    text: str
    speaker: str | None = None


class Gap(Record):
    """A period in which a source's videos may have been missed."""

    start: datetime
    end: datetime
    reason: str


class Source(Record):
    """A place to watch for new videos."""

    id: str
    kind: str
    url: str
    title: str = ""
    paused: bool = False
    removed: bool = False
    added_at: datetime
    vocabulary: list[str] = []
    backfill: int | None = None
    moved_to: str | None = None
    picture: bool = False


class DeadLetter(Record):
    """That a dead letter was written, or that it is dealt with."""

    id: str
    at: datetime
    closed_as: str | None = None
    stage: str = ""
    video_id: str = ""
    cause: str = ""
    detail: str = ""
    permanent: bool = False
    attempts: int = 0
    redrives: int = 0
    origin: str = ""
    partition: int = 0
    offset: int = 0


class Delivery(Record):
    """One try at posting to an alert's webhook."""

    at: datetime
    is_test: bool = False
    error: str | None = None


class Finish(Record):
    """What enrich last published for a video."""

    revision: int
    video_updated_at: datetime
    first_finished_at: datetime
    submission: int = 0
    results_version: int = 0
    words_key: str = ""
    words_revision: int = 0


class JobEvent(Record):
    """A change in a job's state that no stage's result shows."""

    video_id: str
    accepted_at: datetime
    video_updated_at: datetime
    state: Literal["queued", "retrying", "failed", "processing"]
    stage: str
    attempt: int = 0
    cause: str | None = None
    reason: str | None = None
    next_attempt_at: datetime | None = None
    at: datetime
    submission: int = 0
    generation: int = 0


class Match(Record):
    """A video that an alert matched, to be posted to its webhook or mailed."""

    alert_id: str
    video_id: str
    by_email: bool = False


class Work(Record):
    """How one stage's stored result was made."""

    version: str
    finished_at: datetime
    wall_s: float
    compute_s: float


class Note(Record):
    """A moment that a user saved."""

    id: str
    start_ms: int
    end_ms: int
    text: str
    tags: list[str] = []
    at: datetime


class Operation(Record):
    """A long operation and how far it has got. It is changed only by compare-and-swap."""

    id: str
    kind: str
    request: str = "{}"
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    requested_at: datetime
    finished_at: datetime | None = None
    owner: str = ""
    done: int = 0
    total: int | None = None
    checkpoint: str = "{}"
    result: str | None = None
    error: str | None = None


class OperationRequest(Record):
    """A long operation to run."""

    id: str
    kind: str


class Piece(Record):
    """A few seconds of a recording, stored both as they came and decoded."""

    start_sample: int
    end_sample: int
    header_bytes: int = 0


class Push(Record):
    """What a WebSub hub sent for one source, after its signature was checked."""

    source_id: str
    body: bytes | None = None
    lease_s: int | None = None


class StreamPosition(Record):
    """How far a live stream has been read."""

    sequence: int
    name: str
    ends_at: datetime | None = None
    recent: list[str] = []


class Sighting(Record):
    """One entry that discover has met."""

    video_id: str
    guid: str
    address: str
    path: str
    content: str
    awaits_coverage: bool = False
    accepted_at: datetime | None = None


class Step(Record):
    """One stage's work on a video."""

    at: datetime
    stage: str
    outcome: str
    version: str | None = None
    wait_s: float = 0.0
    work_s: float = 0.0
    attempts: int = 1
    cause: str | None = None


class StoredMedia(Record):
    """A media file that is being stored. Retention reads these in order, and so need not list the store."""

    key: str
    size_bytes: int
    at: datetime
    expires: bool


class TrackSpan(Record):
    """One stretch of a track."""

    start_ms: int
    end_ms: int
    text: str
    vector: bytes | None = None
    merged_from: list[str] = []
    score: float | None = None
    kind: str | None = None


class Video(Record):
    """What is known of a video before it is downloaded."""

    id: str
    title: str
    description: str = ""
    channel: str = ""
    source_kind: str
    source_id: str | None = None
    page_url: str | None = None
    media_url: str | None = None
    captions: list[CaptionTrack] = []
    declared_language: str | None = None
    forced_language: str | None = None
    force_transcription: bool = False
    backfill: bool = False
    published_at: datetime | None = None
    accepted_at: datetime
    updated_at: datetime
    private_address: bool = False
    keep: bool = False
    submission: int = 0
    generation: int = 0
    vocabulary: list[str] = []
    supplied_transcript: str | None = None
    tags: list[str] = []
    published_precision: Literal["time", "day", "month", "year"] = "time"
    corrected_at: datetime | None = None
    back_catalogue: bool = False
    live: bool = False
    stream_id: str | None = None
    follows: str | None = None
    found_with: str | None = None
    wants_picture: bool = False
    transcribe_anyway: list[Interval] = []
    deleted_at_source: bool = False
    metadata: dict[str, str] = {}
    has_recording: bool = True


class Checkpoint(Record):
    """The words of one stretch of a long video, kept until the whole is transcribed."""

    end_sample: int
    words: list[Word] = []
    speech_s: dict[str, float] = {}
    language: str
    compute_s: float
    untranscribed: list[Interval] = []
    model_s: dict[str, float] = {}


class Stream(Record):
    """Where a live stream is read. Only fetch may see it."""

    url: str
    is_hls: bool
    headers: dict[str, str] = {}
    obeys_robots: bool = True
    cookies: list[Cookie] = []
    variables: dict[str, str] = {}


class Cursor(Record):
    """Where discover has got to with one source."""

    source: Source
    position: dict[str, str] = {}
    last_success_at: datetime | None = None
    last_error: str | None = None
    last_error_at: datetime | None = None
    resubscribe_at: datetime | None = None
    failures: int = 0
    videos_found: int = 0
    gaps: list[Gap] = []
    back_catalogue: BackCatalogue | None = None
    warning: str | None = None


class Media(Record):
    """What fetch found in the file."""

    sha256: str
    size_bytes: int
    content_type: str
    direct: bool = False
    duration_s: float | None = None
    audio: Literal["decoded", "absent", "unsupported"]
    audio_track: int | None = None
    voices: int = 1
    remixed: bool = False
    partial: bool = False
    skipped_s: float = 0.0
    has_thumbnail: bool = False
    caption_language: str | None = None
    work: Work
    gaps: list[Interval] = []
    notice: str | None = None
    followed_by: str | None = None


class Transcript(Record):
    """What was said."""

    outcome: Literal["speech", "no_speech", "no_audio", "unsupported_audio", "language_not_allowed"]
    languages: list[str] = []
    words: list[Word] = []
    words_object: str | None = None
    method: Literal["model", "captions", "supplied"] | None = None
    model: str | None = None
    copy_of: str | None = None
    work: Work
    lead_in: list[str] = []
    untranscribed: list[Interval] = []
    sound_check: Literal["pending", "done", "skipped"] = "pending"
    transcribed_anyway: list[Interval] = []


class Verdict(Record):
    """What the language gate heard."""

    language: str | None = None
    confidence: float
    work: Work


class Seen(Record):
    """The entries that discover has met at one source."""

    sightings: list[Sighting] = []
    videos_found: int = 0


class Track(Record):
    """Something else that is known about a video, over its time. Its key is the video's ID, a slash and its name."""

    video_id: str
    name: str
    revision: int
    spans: list[TrackSpan] = []
    is_too_large: bool = False
    version: str | None = None
    accepted_at: datetime
    generation: int = 0


class Discovered(Record):
    """A video to fetch."""

    video: Video


class Listing(Record):
    """One source's account of a video, or a user's."""

    source_id: str | None = None
    video: Video
    media_url: str | None = None
    captions: list[CaptionTrack] = []
    withdrawn: bool = False
    picture_url: str | None = None


class LiveAudio(Record):
    """More of a live video has been recorded. The audio is in the store."""

    video: Video


class LiveWords(Record):
    """More of a live video has been transcribed. The words are in its checkpoints."""

    video: Video


class Recording(Record):
    """What has been recorded of one video from a live stream. It is changed only by compare-and-swap."""

    stream: Stream | None = None
    position: StreamPosition | None = None
    started_at: datetime
    watched_since: datetime
    received_at: datetime
    pieces: list[Piece] = []
    gaps: list[Interval] = []
    content_type: str = ""
    is_spliced: bool = False
    is_stalled: bool = False
    next_id: str | None = None
    cause: str | None = None
    detail: str = ""


class Download(Record):
    """Fetch's stored result."""

    media: Media
    thumbnail: bytes | None = None


class Fetched(Record):
    """A video whose audio is in the object store."""

    video: Video
    media: Media
    is_check: bool = False


class FinalTranscript(Record):
    """A long video's words as they are published, stored so that an edit need not make them again."""

    words_key: str
    transcript: Transcript
    key_phrases: list[str] = []


class Enriched(Record):
    """The finished, self-contained record of one video."""

    id: str
    revision: int
    first_finished_at: datetime
    video: Video
    media: Media
    verdict: Verdict
    language: str | None = None
    transcript: Transcript
    text: str | None = None
    subtitles: list[Cue] = []
    key_phrases: list[str] = []


class LiveSpeech(Record):
    """More of a live video has passed the language gate."""

    video: Video
    verdict: Verdict


class SpeechFound(Record):
    """A video with speech to transcribe."""

    video: Video
    media: Media
    verdict: Verdict
    is_check: bool = False


class Transcribed(Record):
    """A video with its words, or with the reason that it has none."""

    video: Video
    media: Media
    verdict: Verdict
    transcript: Transcript


class Transcription(Record):
    """The stored result of listening: a transcript, with all that it came from."""

    media: Media
    verdict: Verdict
    transcript: Transcript
    fingerprint: bytes | None = None


class Bookmark(Record):
    """Where discover had got to with a source that was restored from a backup."""

    cursor: Cursor
    seen: Seen | None = None


class VideoRecord(Record):
    """All of one video's state. It is changed only by compare-and-swap."""

    id: str
    accepted_at: datetime
    generation: int = 0
    presence: Literal["absent", "present", "withdrawn", "removed"]
    withdrawn_at: datetime | None = None
    erased: bool = False
    listings: list[Listing] = []
    video: Video | None = None
    edited: list[str] = []
    requested: bool = False
    finish: Finish | None = None
    failure: JobEvent | None = None
    dead_letters: dict[str, str] = {}
    corrections: list[Correction] = []
    notes: list[Note] = []
    noted_at: datetime | None = None
    user_tracks: dict[str, bool] = {}
    brought: list[str] = []
    history: list[Step] = []
