"""Questions, names and reports."""

from typing import Any, Literal

from app.cli.client import call, print_download
from app.cli.output import console, print_json, print_table
from app.cli.search import Narrow, Words, print_caveats, print_passages, query_params


def passages(*question: Words, narrow: Narrow | None = None, limit: int = 5, json: bool = False) -> None:
    """Find the passages that best answer a question, each with its citation."""
    answer = call("GET", "/v1/passages", params=query_params(question, narrow) | {"limit": limit})
    if json:
        print_json(answer)
        return
    print_passages(answer["passages"])
    if not answer["passages"]:
        console.print("No passage has those words.")
    print_caveats(answer["covers"])


def entities(
    *query: Words,
    narrow: Narrow | None = None,
    sort: Literal["videos", "mentions", "rising"] = "videos",
    kind: Literal["person", "organisation", "place"] | None = None,
    limit: int = 20,
    json: bool = False,
) -> None:
    """List the people, organisations and places that are named most, or that are rising."""
    params = query_params(query, narrow) | {"sort": sort, "kind": kind, "limit": limit}
    answer = call("GET", "/v1/entities", params=params)
    if json:
        print_json(answer)
        return
    if answer["entities"]:
        headings = ("NAME", "KIND", "VIDEOS", "MENTIONS", *(("LATELY", "BEFORE", "SINCE") if sort == "rising" else ()))
        print_table(headings, map(_row, answer["entities"]))
    else:
        console.print("No name is rising." if sort == "rising" else "No names have been found.")
    print_caveats(answer["covers"])


def _row(entity: Any) -> list[object]:
    rise = entity["rise"]
    counts = [entity[field] for field in ("name", "kind", "videos", "mentions")]
    return [*counts, rise["videos"], rise["videos_before"], rise["since"][:10]] if rise else counts


def report(*query: Words, narrow: Narrow | None = None, limit: int = 20) -> None:
    """Write an HTML page to standard output: a query's best passages, or with only --tag that tag's saved moments."""
    print_download("/v1/report", query_params(query, narrow) | {"limit": limit})
