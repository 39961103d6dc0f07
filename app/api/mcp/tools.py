"""What an assistant may ask. Each tool calls the command that the REST API does, and keeps what is needed to cite."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

from pydantic import BaseModel, ConfigDict, Field

from app.commands.backend import Backend
from app.commands.fields import BaseUrl, Confidence, Second, Time, Words, checked
from app.commands.search import entities as names
from app.commands.search import hits, library
from app.commands.search import timeline as periods
from app.commands.search.passages import Asked, list_passages
from app.commands.videos.transcripts import get_paragraphs
from app.models.clock import timestamp
from app.models.text import one_line
from app.search.answers.quoting import Moment
from app.search.answers.transcript import Excerpt
from app.search.entities import Kind
from app.search.index.document import VideoStatus
from app.search.query.filters import Filters, FilterValues
from app.search.timeline import Interval

Limit = Annotated[int, Field(ge=1, le=50)]
_MOMENTS_A_HIT, _MOST_STRETCHES = 3, 10


class Narrowing(BaseModel):
    """Only the videos that pass all of these."""

    model_config = ConfigDict(extra="forbid")

    since: Time = None
    until: Time = None
    added_since: Time = None
    video: Annotated[str | None, Field(description="One video's ID.")] = None
    channel: str | None = None
    tag: str | None = None
    language: str | None = None
    source: str | None = None
    model: str | None = None
    processing_version: str | None = None
    max_confidence: Confidence | None = None
    time_zone: str | None = None


@dataclass(frozen=True)
class Caller:
    backend: Backend
    base_url: BaseUrl


@dataclass(frozen=True)
class Answer:
    name: str
    items: list[dict[str, Any]]  # The last are left out if there is no room.
    not_covered: list[str]
    about: dict[str, Any] = field(default_factory=dict)
    starts_s: list[float] = field(default_factory=list)  # Of each item and of what follows, to say where to go on.


def _filters(narrowing: Narrowing | None) -> Filters:
    return checked(FilterValues.model_validate(narrowing.model_dump() if narrowing else {}))


def _filled(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _about(video: VideoStatus, filters: Filters) -> dict[str, Any]:
    published = video.published()
    title, channel = (one_line(text or "", 150) for text in (video.title, video.channel))
    return _filled(video_id=video.id, title=title, channel=channel, date=published and published.iso(filters.zone))


def _cited(moment: Moment, about: dict[str, Any]) -> dict[str, Any]:
    where = [moment.speaker, about.get("title"), about.get("date", "undated"), f"at {timestamp(moment.start_s)}"]
    kind = None if moment.kind == "said" else moment.kind
    citation = f"{', '.join(filter(None, where))}. {moment.url}"
    return _filled(start_s=moment.start_s, text=moment.text, kind=kind, citation=citation)


async def search(
    caller: Caller,
    q: Words,
    filters: Narrowing | None = None,
    sort: Literal["relevance", "recency"] = "relevance",
    limit: Limit = 5,
    context_words: Annotated[int, Field(ge=0, le=100)] = 12,
) -> Answer:
    """Finds the videos in which exact words or phrases are said, counts them, and quotes each one's best moments."""
    narrowed = _filters(filters)
    options: dict[str, Any] = {"sort": sort, "mode": "words", "context_words": context_words, "moments": "best"}
    found = await hits.search(caller.backend, caller.base_url, narrowed, q, limit, **options)
    items = []
    for hit in found.hits:
        about = _about(hit, narrowed)
        moments = [_cited(moment, about) for moment in hit.moments[:_MOMENTS_A_HIT]]
        items.append(about | {"moment_count": hit.moment_count, "moments": moments})
    why = [found.nothing_found.summary] if found.nothing_found else []
    about = _filled(total=found.total, also_try=[one.query for one in found.also_heard_as])
    return Answer("videos", items, [*why, *found.covers.in_words()], about)


async def passages(caller: Caller, q: Asked, filters: Narrowing | None = None, limit: Limit = 6) -> Answer:
    """Finds the passages that best answer a question, in any language. Some are always found, so judge each."""
    found = await list_passages(caller.backend, caller.base_url, _filters(filters), q, limit)
    items = [{"video_id": one.video_id, "start_s": one.start_s, "citation": one.citation} for one in found.passages]
    only_words = [] if found.by_meaning else ["Only the question's own words were looked for, and not its meaning."]
    return Answer("passages", items, [*only_words, *found.covers.in_words()])


async def transcript(
    caller: Caller,
    video_id: str,
    start_s: Second = 0,
    end_s: Second | None = None,
    speaker: str | None = None,
    limit: Limit = 10,
) -> Answer:
    """Reads one video's paragraphs from a time on, or only one speaker's. Go on from `next_start_s`."""
    filters, excerpt = Filters(), Excerpt(start_s, end_s, speaker)
    video, quoted = await get_paragraphs(video_id, caller.backend, excerpt, caller.base_url, filters.zone, limit + 1)
    items = [_filled(start_s=one.start_s, speaker=one.speaker, text=one.quote, url=one.url) for one in quoted[:limit]]
    last_s = quoted[-1].end_s if len(quoted) > limit else end_s or float("inf")
    missed = [one for one in (*video.untranscribed, *video.gaps) if one.end_s > start_s and one.start_s < last_s]
    stretches = ", ".join(f"{one.start_s:g}-{one.end_s:g} s" for one in missed[:_MOST_STRETCHES])
    not_covered = [f"These may be speech, and have no words: {stretches}."] if missed else []
    not_covered += ["Its transcript is doubtful."] if video.doubtful else []
    return Answer("paragraphs", items, not_covered, _about(video, filters), [one.start_s for one in quoted])


async def entities(
    caller: Caller,
    q: Words = "",
    filters: Narrowing | None = None,
    sort: names.Sort = "videos",
    kind: Kind | None = None,
    limit: Limit = 15,
) -> Answer:
    """Lists the people, organisations and places that the matching videos name most, or that are rising."""
    found = await names.list_entities(caller.backend, caller.base_url, _filters(filters), q, sort, kind, limit)
    items = [
        one.model_dump(include={"name", "kind", "videos", "mentions", "query"})
        | _filled(
            rise=one.rise and one.rise.model_dump(exclude={"timeline"}),
            citation=one.passage and one.passage.citation,
            url=_link(caller, f"{q} {one.query}" if " OR " not in q else f"({q}) {one.query}", filters),
        )
        for one in found.entities
    ]
    languages = [f"Names are found only in these languages: {', '.join(found.languages)}."] if found.languages else []
    return Answer("entities", items, [*languages, *found.covers.in_words()])


async def timeline(
    caller: Caller,
    q: Annotated[list[str], Field(description="Up to five queries, to compare.")],
    filters: Narrowing | None = None,
    by: periods.Unit = "videos",
    interval: Interval | None = None,
) -> Answer:
    """Counts the videos or mentions that match each query in each period that has any, the latest first."""
    found = await periods.timeline(caller.backend, _filters(filters), q, by, interval)
    items = [
        {"since": one.since, "counts": one.counts, "of": one.total} for one in found.periods[::-1] if any(one.counts)
    ]
    about = {"queries": found.queries, "interval": found.interval, "url": _link(caller, found.queries[0], filters)}
    return Answer("periods", items, found.covers.in_words(), about)


async def videos(caller: Caller, q: Words = "", filters: Narrowing | None = None, limit: Limit = 15) -> Answer:
    """Lists the archive's videos, the latest first, with their tags, metadata and state."""
    narrowed = _filters(filters)
    found = await library.list_videos(
        caller.backend, narrowed, q, None, "recency", None, limit, None, with_withdrawn=False
    )
    items = [
        _about(one, narrowed)
        | _filled(
            state=one.state, duration_s=one.duration_s, language=one.language, tags=one.tags, metadata=one.metadata
        )
        | {"url": f"{caller.base_url}/?video={one.id}"}
        for one in found.videos
    ]
    rest = [f"{found.total - len(items):,} more videos match."] if found.total > len(items) else []
    return Answer("videos", items, rest, {"total": found.total})


def _link(caller: Caller, q: str, filters: Narrowing | None) -> str:
    """To the same search on the page."""
    shown = filters.model_dump(exclude_none=True, exclude={"video"}) if filters else {}
    return f"{caller.base_url}/?{urlencode({'q': q.strip(), **shown})}"
