"""Searching and exporting."""

import shlex
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from rich.text import Text

from app.cli.client import call, print_download
from app.cli.output import console, counted, doubts_about, print_json, print_table, span
from app.errors import UserError
from app.models.clock import timestamp
from app.models.dates import dated
from app.models.text import one_line

_MOMENTS_SHOWN = 3
Words = Annotated[str, Parameter(allow_leading_hyphen=True)]


@Parameter(name="*")
@dataclass(frozen=True)
class Narrow:
    since: str | None = None
    "24h, 7d, 2026-01-31 or 2026-01-31T09:30+01:00."
    until: str | None = None
    "The same. A day is included."
    language: str | None = None
    "A code, such as en."
    source: str | None = None
    "A source's ID, or a kind such as upload or youtube."
    channel: str | None = None
    "A channel's exact name."
    tag: str | None = None
    state: str | None = None
    "Such as done or failed."
    min_duration_s: float | None = None
    max_duration_s: float | None = None
    video: str | None = None
    "One video's ID."
    added_since: str | None = None
    added_until: str | None = None
    transcribed_since: str | None = None
    transcribed_until: str | None = None
    model: str | None = None
    "The one that transcribed it."
    processing_version: str | None = None
    max_confidence: float | None = None
    "From 0 to 1."
    time_zone: str | None = None
    "Such as Europe/Berlin. Default: UTC."


def joined_query(words: tuple[str, ...]) -> str:
    if unknown := [word for word in words if word.startswith("--")]:
        raise UserError(f"There is no option {unknown[0]}.")
    return " ".join(words)


def query_params(words: tuple[str, ...], narrow: Narrow | None) -> dict[str, Any]:
    return {"q": joined_query(words), **asdict(narrow or Narrow())}


def search(
    *query: Words,
    narrow: Narrow | None = None,
    limit: int = 10,
    sort: Literal["relevance", "recency"] = "relevance",
    cursor: str | None = None,
    meaning: bool = False,
    context_words: int | None = None,
    json: bool = False,
) -> None:
    """Find the videos in which something is said, and the second.

    Args:
        query: Words, '"a phrase"', OR, NOT, -word, (groups), prefix*, NEAR/5, name~, sounds:name, title:, said:,
            speaker:, shown:, track.NAME:, channel:, source:, lang:, tag:, entity:, label:, meta.KEY:, DURING.
            A question gets passages.
        meaning: Rank videos by their best passages, in any language, whether or not they have the words.
        cursor: From the end of an earlier page.
    """
    params = {"limit": limit, "sort": sort, "cursor": cursor, "mode": "meaning" if meaning else None}
    params |= {"context_words": context_words, "moments": None if json else "best"}
    results = call("GET", "/v1/search", params=query_params(query, narrow) | params)
    if json:
        print_json(results)
        return
    if results["passages"]:
        print_passages(results["passages"])
        print_caveats(results["covers"])
        return
    for hit in results["hits"]:
        _print_hit(hit)
    if results["nothing_found"]:
        console.print(results["nothing_found"]["summary"])
        for other in results["nothing_found"]["try_instead"]:
            console.print(f"Try: saidwhen search {shlex.quote(other)}")
    else:
        more = f" For more, add --cursor {results['next_cursor']}" if results["next_cursor"] else ""
        console.print(f"{counted(results['total'], 'video')}.{more}", style="dim")
    _print_also_heard(results["also_heard_as"])
    if shown := results["on_screen"]:
        command = f"saidwhen search {shlex.quote(shown['query'])}"
        console.print(f"On screen in {counted(shown['videos'], 'video')}: {command}")
    print_caveats(results["covers"])


def date_of(video: Any) -> str:
    if not video["published_at"]:
        return f"added {video['accepted_at'][:10]}"
    return dated(datetime.fromisoformat(video["published_at"]), video["published_precision"]).iso(UTC)


def print_passages(passages: Any) -> None:
    for passage in passages:
        repeats = passage["repeats"] and f"nearly the same in {passage['repeats']:,} more"
        facts = [passage["speaker"], passage["channel"], passage["video_id"], repeats]
        console.print(Text.assemble((passage["title"], "bold"), (f"  {' · '.join(filter(None, facts))}", "dim")))
        text = Text(passage["text"])
        text.highlight_words(passage["matched"], "bold yellow")
        console.print(Text.assemble((f"  {timestamp(passage['start_s'])}  ", "cyan"), text))
        console.print(f"  {passage['url']}\n", style="dim")


def _print_hit(hit: Any) -> None:
    facts = [hit["channel"], date_of(hit), hit["id"], *doubts_about(hit)]
    console.print(Text.assemble((hit["title"] or "", "bold"), (f"  {' · '.join(filter(None, facts))}", "dim")))
    for moment in hit["moments"][:_MOMENTS_SHOWN]:
        time = f"  {timestamp(moment['start_s'])}  "
        marked = moment["before"], (moment["quote"], "bold yellow"), moment["after"]
        quote = [moment["text"]] if moment["crosses_turn"] or moment["kind"] == "turn" else marked
        console.print(Text.assemble((time, "cyan"), *quote, (_marks(moment), "dim")))
        console.print(" " * len(time) + moment["url"], style="dim")
    if hit["moment_count"] > _MOMENTS_SHOWN:
        console.print(f"  and {hit['moment_count'] - _MOMENTS_SHOWN} more", style="dim")
    if hit["copy_count"]:
        console.print(f"  {counted(hit['copy_count'], 're-upload')}", style="dim")
    if hit["state"] != "done":
        console.print(f"  {hit['state']} at {hit['stage']}. {one_line(hit['reason'] or '')}", style="dim")
    console.print()


_KINDS = {"sounds_like": "sounds like it", "shown": "on screen", "meaning": "closest passage"}


def _marks(moment: Any) -> str:
    marks: list[Any] = [
        moment["speaker"] not in (None, "Speaker 1") and moment["speaker"],
        _KINDS.get(moment["kind"]) or moment["track"],
        moment["crosses_sentence"] and "across a sentence's end",
        moment["corrected"] and "corrected",
        moment["heard"] and f"heard as “{moment['heard']}”",
    ]
    return f"  [{'; '.join(filter(None, marks))}]" if any(marks) else ""


def _print_also_heard(variants: Any) -> None:
    if variants:
        console.print("Also heard as:")
    for variant in variants:
        command = f"  saidwhen search {shlex.quote(variant['query'])}"
        console.print(Text.assemble((f"  {variant['text']}", "bold"), f" ({variant['videos']:,})", (command, "dim")))


def older_count(of: Any) -> str:
    if of["older_uncounted"]:
        return f"more than {of['older_left']:,}" if of["older_left"] else "an unknown number"
    return f"{of['older_left']:,}"


def print_caveats(covers: Any) -> None:
    warn = partial(console.print, style="yellow")
    if covers["rebuilding"]:
        warn("The index is being rebuilt. Until then, some forms of a word are missed.")
    if covers["in_pipeline"]:
        oldest = span(covers["oldest_in_pipeline_s"] or 0)
        warn(f"Not searchable yet: {counted(covers['in_pipeline'], 'video')}, the oldest waiting {oldest}.")
    if behind := [f"{name} {count:,}" for name, count in covers["tracks"].items() if count]:
        warn(f"Videos that a track has yet to reach: {', '.join(behind)}.")
    if covers["partly_untranscribed"]:
        warn(f"Partly untranscribed: {counted(covers['partly_untranscribed'], 'video')}.")
    if covers["unchecked"]:
        warn(f"Not checked against their sound: {counted(covers['unchecked'], 'video')}.")
    if covers["held"]:
        warn(f"Held while their source is paused: {counted(covers['held'], 'video')}.")
    if covers["coverage"] < 1:
        warn(f"Only {covers['coverage']:.0%} of discovered videos are being taken.")
    if covers["older_left"] or covers["older_uncounted"]:
        warn(f"Sources have older entries that were not taken: {older_count(covers)}.")
    if covers["gaps"]:
        warn(f"Sources have {counted(len(covers['gaps']), 'gap')} in this period.")


def export(
    *query: Words, narrow: Narrow | None = None, format: Literal["csv", "jsonl"] = "csv", transcripts: bool = False
) -> None:
    """Write every match to standard output: CSV with a row a moment, or JSON Lines with a line a video.

    Args:
        transcripts: Each video's whole transcript too. Only with --format jsonl.
    """
    print_download("/v1/export", query_params(query, narrow) | {"format": format, "transcripts": transcripts})


def timeline(
    *queries: str,
    narrow: Narrow | None = None,
    by: Literal["videos", "mentions"] = "videos",
    interval: str | None = None,
    json: bool = False,
) -> None:
    """Count matches in each period, for up to five queries side by side. Each argument is one query.

    Args:
        interval: minute, hour, day, week, month, quarter or year.
    """
    params = {"q": list(queries), "by": by, "interval": interval, **asdict(narrow or Narrow())}
    answer = call("GET", "/v1/timeline", params=params)
    if json:
        print_json(answer)
        return
    length = len("2026-01-31T09:30" if answer["interval"] in ("minute", "hour") else "2026-01-31")
    rows = (
        ("earlier" if period.get("gathered") else period["start"][:length], *period["counts"], period["total"])
        for period in answer["periods"]
    )
    print_table((answer["interval"].upper(), *answer["queries"], "ALL VIDEOS"), rows)
    print_caveats(answer["covers"])
