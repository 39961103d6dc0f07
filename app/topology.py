"""The table of topics and stages. A message's type decides its topic and its key."""

from dataclasses import dataclass
from typing import Literal

from app.models.ids import digest
from app.models.messages import (
    Alert,
    Changed,
    Coverage,
    Cursor,
    DeadLetter,
    Discovered,
    Enriched,
    Fetched,
    JobEvent,
    LiveAudio,
    LiveSpeech,
    LiveWords,
    Match,
    OperationRequest,
    Push,
    Record,
    Seen,
    Source,
    SpeechFound,
    StoredMedia,
    Track,
    Transcribed,
)
from app.models.tracks import TRACK_KINDS
from app.settings import Settings

VideoJob = Discovered | Fetched | SpeechFound | Transcribed  # Work that one submission of a video is waiting for.
LiveStep = LiveAudio | LiveSpeech | LiveWords  # It goes ahead of any backlog, and the next one makes up for it.


@dataclass(frozen=True)
class Topic:
    """On a compacted topic, each record is the whole value for its key."""

    name: str
    carries: type[Record]
    purpose: str
    single_partition: bool = False
    compacted: bool = True
    replayable: bool = False
    public: bool = False


SOURCES = Topic("sources", Source, "The places to watch, by source ID.", replayable=True)
PUSHES = Topic("sources.pushes", Push, "What hubs have pushed, by source ID.", compacted=False)
COVERAGE = Topic("sources.coverage", Coverage, "The one live coverage value.", single_partition=True)
CURSORS = Topic("sources.cursors", Cursor, "The changelog of discover's cursor table.")
SEEN = Topic("sources.seen", Seen, "The changelog of discover's seen table.")
DISCOVERED = Topic("videos.discovered", Discovered, "Videos to fetch.", replayable=True)
FETCHED = Topic("videos.fetched", Fetched, "Videos whose audio is stored.", replayable=True)
SPEECH = Topic("videos.speech", SpeechFound, "Videos to transcribe.", replayable=True)
TRANSCRIBED = Topic("videos.transcribed", Transcribed, "Videos with their words.", replayable=True)
LIVE_AUDIO = Topic("live.audio", LiveAudio, "Live videos of which more is recorded.")
LIVE_SPEECH = Topic("live.speech", LiveSpeech, "Live videos with more to transcribe.")
LIVE_WORDS = Topic("live.words", LiveWords, "Live videos with more words.")
ENRICHED = Topic("videos.enriched", Enriched, "The finished record of each video.", replayable=True, public=True)
TRACKS = Topic("videos.tracks", Track, "Each track of each video, by ID/name.", replayable=True, public=True)
EVENTS = Topic("videos.events", JobEvent, "Retries, holds and failures.")
CHANGES = Topic("videos.changes", Changed, "Videos of which something has changed in the store.")
MEDIA = Topic("media.stored", StoredMedia, "Media files, in the order that they expire.", single_partition=True)
ALERTS = Topic("alerts", Alert, "Saved searches, by alert ID.", single_partition=True)
MATCHES = Topic("alerts.matches", Match, "Matches to post to webhooks, or to mail.", compacted=False)
LETTERS = Topic("dead-letters.states", DeadLetter, "Which dead letters are open.", single_partition=True)
OPERATIONS = Topic("operations", OperationRequest, "Long operations to run.", single_partition=True, compacted=False)

PROGRESS = (DISCOVERED, FETCHED, SPEECH, TRANSCRIBED)
VIDEO_TOPICS = (*PROGRESS, LIVE_AUDIO, LIVE_SPEECH, LIVE_WORDS, EVENTS)  # Internal ones, which a removal tombstones.
_INDEXED = (*PROGRESS, LIVE_AUDIO, LIVE_WORDS, EVENTS, ENRICHED, CHANGES, LETTERS)


@dataclass(frozen=True)
class StageSpec:
    """Its code is `stage()` in app/agents/<name>/stage.py."""

    name: str
    reads: tuple[Topic, ...]
    writes: tuple[Topic, ...] = ()
    stores: Literal["media", "verdict", "transcript"] | None = None  # The result that a replay can reuse.
    awaited: bool = False  # A video is done only once it has passed this stage.
    skims: tuple[Topic, ...] = ()  # Of these it needs only the video, so the rest is not decoded.

    @property
    def works_on_videos(self) -> bool:
        """Such a stage passes over removed videos and earlier submissions. The index must hear of every one."""
        return self.awaited and bool(self.writes)


STAGES = {
    stage.name: stage
    for stage in (
        StageSpec("discover", (SOURCES, PUSHES), (DISCOVERED, CHANGES, CURSORS, SEEN)),
        StageSpec("fetch", (DISCOVERED,), (FETCHED, LIVE_AUDIO), stores="media", awaited=True),
        StageSpec(
            "detect-language", (FETCHED, LIVE_AUDIO), (SPEECH, TRANSCRIBED, LIVE_SPEECH), stores="verdict", awaited=True
        ),
        StageSpec("transcribe", (SPEECH, LIVE_SPEECH), (TRANSCRIBED, LIVE_WORDS), stores="transcript", awaited=True),
        StageSpec("enrich", (TRANSCRIBED, CHANGES), (ENRICHED, TRACKS), awaited=True, skims=(TRANSCRIBED,)),
        StageSpec("index", _INDEXED, awaited=True, skims=(SPEECH, TRANSCRIBED, ENRICHED)),
        StageSpec("alert", (ENRICHED, LIVE_WORDS, CHANGES, MATCHES), (MATCHES,), skims=(ENRICHED,)),
        *(StageSpec(name, (ENRICHED,), (CHANGES,)) for name, kind in TRACK_KINDS.items() if kind.annotates),
        StageSpec("operate", (OPERATIONS,)),
    )
}
VIDEO_PATH = tuple(name for name, stage in STAGES.items() if stage.awaited)

_OF_STAGES = (topic for stage in STAGES.values() for topic in (*stage.reads, *stage.writes))
TOPICS = (*dict.fromkeys(_OF_STAGES), COVERAGE, ALERTS, MEDIA)
TOPIC_OF = {topic.carries: topic for topic in TOPICS}


def stages_on(settings: Settings) -> list[str]:
    """All but the annotators that are turned off."""
    return [name for name in STAGES if name not in settings.stages_off]


def next_stage(message: VideoJob) -> str:
    return next(name for name in VIDEO_PATH if TOPIC_OF[type(message)] in STAGES[name].reads)


def is_obsolete(message: Record) -> bool:
    """Format 2 sent a live video's steps on these topics."""
    return isinstance(message, Fetched | SpeechFound) and message.video.live


def track_key(video_id: str, name: str) -> str:
    return f"{video_id}/{name}"


def key_of(message: Record) -> str:
    match message:
        case JobEvent() | Changed(scope="all"):
            return message.video_id
        case Changed():  # Apart, so that compaction cannot let one change hide another.
            return track_key(message.video_id, message.track)
        case Track():
            return track_key(message.video_id, message.name)
        case Push():
            return message.source_id
        case Match():  # A key of its own, so that one failing webhook holds up no other.
            return digest(message.alert_id, message.video_id, *(["email"] if message.by_email else []))
        case DeadLetter():  # Apart, so that compaction cannot let a late closing hide a newer failure.
            return digest(message.id, message.closed_as is None)
        case StoredMedia():
            return digest(message.key)
        case Source() | Alert() | OperationRequest():
            return message.id
    if isinstance(message, VideoJob | LiveStep | Enriched):
        return message.video.id
    raise TypeError(f"{type(message).__name__} has no key of its own")


@dataclass(frozen=True)
class Names:
    """What things are called on the servers."""

    prefix: str

    def topic(self, topic: Topic) -> str:
        return self.prefix + topic.name

    def inputs(self, stage: str) -> list[str]:
        return list(self.input_kinds(stage))

    def input_kinds(self, stage: str) -> dict[str, type[Record]]:
        return {self.topic(topic): topic.carries for topic in STAGES[stage].reads}

    def dead_letters(self, stage: str) -> str:
        return f"{self.prefix}dead-letters.{stage}"

    def group(self, stage: str) -> str:
        return f"{self.prefix}saidwhen-{stage}"

    @property
    def index(self) -> str:
        return f"{self.prefix}saidwhen-videos"

    @property
    def letters_index(self) -> str:
        return f"{self.prefix}saidwhen-dead-letters"
