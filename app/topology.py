"""Every topic, consumer group and message type. A message's type decides its topic and its key."""

from dataclasses import dataclass

from app.models.ids import digest
from app.models.messages import (
    Alert,
    Coverage,
    Cursor,
    Discovered,
    Enriched,
    Fetched,
    JobEvent,
    Match,
    Push,
    Record,
    Removal,
    Resolution,
    Seen,
    Source,
    SpeechFound,
    Transcribed,
)

VideoMessage = Discovered | Fetched | SpeechFound | Transcribed | Enriched


@dataclass(frozen=True)
class Topic:
    """On a compacted topic, each record is the whole value for its key."""

    name: str
    carries: type[Record]
    purpose: str
    single_partition: bool = False
    compacted: bool = True


SOURCES = Topic("sources", Source, "The places to watch, by source ID.")
PUSHES = Topic("sources.pushes", Push, "What hubs have pushed, by source ID.", compacted=False)
COVERAGE = Topic("sources.coverage", Coverage, "The one live coverage value.", single_partition=True)
CURSORS = Topic("sources.cursors", Cursor, "The changelog of discover's cursor table.")
SEEN = Topic("sources.seen", Seen, "The changelog of discover's seen table.")
DISCOVERED = Topic("videos.discovered", Discovered, "Videos to fetch.")
FETCHED = Topic("videos.fetched", Fetched, "Videos whose audio is stored.")
SPEECH = Topic("videos.speech", SpeechFound, "Videos to transcribe.")
TRANSCRIBED = Topic("videos.transcribed", Transcribed, "Videos with their words.")
ENRICHED = Topic("videos.enriched", Enriched, "The finished record of each video.")
EVENTS = Topic("videos.events", JobEvent, "Retries, failures and redrives.")
REMOVED = Topic("videos.removed", Removal, "Videos erased for good.")
ALERTS = Topic("alerts", Alert, "Saved searches, by alert ID.", single_partition=True)
MATCHES = Topic("alerts.matches", Match, "Matches to post to webhooks.", compacted=False)
RESOLUTIONS = Topic("dead-letters.closed", Resolution, "Which dead letters are dealt with.", single_partition=True)

VIDEO_TOPICS = (DISCOVERED, FETCHED, SPEECH, TRANSCRIBED, ENRICHED, EVENTS)
TOPICS = (SOURCES, PUSHES, COVERAGE, CURSORS, SEEN, *VIDEO_TOPICS, REMOVED, ALERTS, MATCHES, RESOLUTIONS)
TOPIC_OF = {topic.carries: topic for topic in TOPICS}

STAGE_INPUTS: dict[str, tuple[Topic, ...]] = {
    "discover": (SOURCES, PUSHES),
    "fetch": (DISCOVERED,),
    "detect-language": (FETCHED,),
    "transcribe": (SPEECH,),
    "enrich": (TRANSCRIBED,),
    "index": (*VIDEO_TOPICS, REMOVED),
    "alert": (ENRICHED, MATCHES),
}
STAGES = tuple(STAGE_INPUTS)
# The stages that a video passes through, in order, before it is done.
VIDEO_PATH = ("fetch", "detect-language", "transcribe", "enrich", "index")


def key_of(message: Record) -> str:
    match message:
        case JobEvent() | Removal():
            return message.video_id
        case Push():
            return message.source_id
        case Match():  # A key of its own, so that one failing webhook holds up no other.
            return digest(message.alert_id, message.video_id)
        case Source() | Alert():
            return message.id
        case Discovered() | Fetched() | SpeechFound() | Transcribed() | Enriched():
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
        return {self.topic(topic): topic.carries for topic in STAGE_INPUTS[stage]}

    def dead_letters(self, stage: str) -> str:
        return f"{self.prefix}dead-letters.{stage}"

    def group(self, stage: str) -> str:
        return f"{self.prefix}saidwhen-{stage}"

    @property
    def index(self) -> str:
        return f"{self.prefix}saidwhen-videos"
