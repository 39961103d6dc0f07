"""Searching and exporting."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from rich.text import Text

from app.cli.client import ApiError, call, stream
from app.cli.output import console, counted, print_json, span, timestamp
from app.errors import UserError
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
    state: str | None = None
    "Such as done or failed."
    min_duration_s: float | None = None
    max_duration_s: float | None = None


@contextmanager
def pointing_at(query: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if "position" not in error.problem:
            raise
        raise UserError(f"{error}\n  {query}\n  {' ' * error.problem['position']}^") from error


def joined_query(words: tuple[str, ...]) -> str:
    if unknown := [word for word in words if word.startswith("--")]:
        raise UserError(f"There is no option {unknown[0]}.")
    return " ".join(words)


def search(
    *query: Words,
    narrow: Narrow | None = None,
    limit: int = 10,
    sort: Literal["relevance", "recency"] = "relevance",
    cursor: str | None = None,
    json: bool = False,
) -> None:
    """Find the videos in which something is said, and the second.

    Parameters
    ----------
    query
        Words, '"a phrase"', OR, NOT, -word, (groups), prefix*, NEAR/5, name~, sounds:name, title:, said:,
        channel:, source:, lang:
    cursor
        From the end of an earlier page.
    """
    params = {"q": joined_query(query), "limit": limit, "sort": sort, "cursor": cursor, **asdict(narrow or Narrow())}
    with pointing_at(joined_query(query)):
        results = call("GET", "/v1/search", params=params)
    if json:
        print_json(results)
        return
    for hit in results["hits"]:
        _print_hit(hit)
    if results["nothing_found"]:
        console.print(results["nothing_found"]["summary"])
    else:
        more = f" For more, add --cursor {results['next_cursor']}" if results["next_cursor"] else ""
        console.print(f"{counted(results['total'], 'video')}.{more}", style="dim")
    _print_also_heard(results["also_heard_as"])
    _print_caveats(results["covers"])


def _print_hit(hit: Any) -> None:
    facts = [hit["channel"], (hit["published_at"] or hit["accepted_at"])[:10], hit["id"]]
    console.print(Text.assemble((hit["title"] or "", "bold"), (f"  {' · '.join(filter(None, facts))}", "dim")))
    for moment in hit["moments"][:_MOMENTS_SHOWN]:
        time = (f"  {timestamp(moment['start_s'])}  ", "cyan")
        console.print(
            Text.assemble(
                time, moment["before"], (moment["quote"], "bold yellow"), moment["after"], (_marks(moment), "dim")
            )
        )
        console.print(f"  {' ' * len(timestamp(moment['start_s']))}  {moment['url']}", style="dim")
    if hit["moment_count"] > _MOMENTS_SHOWN:
        console.print(f"  and {hit['moment_count'] - _MOMENTS_SHOWN} more", style="dim")
    if hit["copy_count"]:
        console.print(f"  {counted(hit['copy_count'], 're-upload')}", style="dim")
    if hit["state"] != "done":
        console.print(f"  {hit['state']} at {hit['stage']}. {one_line(hit['reason'] or '')}", style="dim")
    console.print()


def _marks(moment: Any) -> str:
    marks = [
        moment["kind"] == "sounds_like" and "sounds like it",
        moment["crosses_sentence"] and "across a sentence's end",
        moment["heard"] and f"heard as “{moment['heard']}”",
    ]
    return f"  [{'; '.join(filter(None, marks))}]" if any(marks) else ""


def _print_also_heard(variants: Any) -> None:
    if variants:
        console.print("Also heard as:")
    for variant in variants:
        command = f"  saidwhen search {shlex.quote(variant['query'])}"
        console.print(Text.assemble((f"  {variant['text']}", "bold"), f" ({variant['videos']:,})", (command, "dim")))


def _print_caveats(covers: Any) -> None:
    if covers["rebuilding"]:
        console.print("The index is being rebuilt. Until then, some forms of a word are missed.", style="yellow")
    if covers["in_pipeline"]:
        oldest = span(covers["oldest_in_pipeline_s"] or 0)
        console.print(
            f"Not searchable yet: {counted(covers['in_pipeline'], 'video')}, the oldest waiting {oldest}.",
            style="yellow",
        )
    if covers["held"]:
        console.print(f"Held while their source is paused: {counted(covers['held'], 'video')}.", style="yellow")
    if covers["coverage"] < 1:
        console.print(f"Only {covers['coverage']:.0%} of discovered videos are being taken.", style="yellow")
    if covers["gaps"]:
        console.print(f"Sources have {counted(len(covers['gaps']), 'gap')} in this period.", style="yellow")


def export(*query: Words, narrow: Narrow | None = None, format: Literal["csv", "jsonl"] = "csv") -> None:
    """Write every match to standard output: CSV with a row a moment, or JSON Lines with a line a video."""
    params = {"q": joined_query(query), "format": format, **asdict(narrow or Narrow())}
    with pointing_at(joined_query(query)), stream("GET", "/v1/export", params=params) as response:
        for chunk in response.iter_bytes():
            sys.stdout.buffer.write(chunk)
