"""The places that are watched."""

import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from app.cli.client import ApiError, call, patiently, read_at_most, segment
from app.cli.output import ago, console, counted, errors, print_json, print_table
from app.cli.search import older_count
from app.errors import UserError
from app.models.addresses import without_secrets
from app.models.text import one_line
from app.text.source_lists import MAX_LIST_BYTES, read_source_list

commands = App(name="sources", help="Watch feeds, channels, timelines and firehoses.")
_AT_ONCE = 8
_HEADINGS = ("ID", "KIND", "SOURCE", "STATE", "LAST SUCCESS", "VIDEOS", "GAPS", "OLDER LEFT", "ADDRESS", "LAST ERROR")
All = Annotated[bool, Parameter(help="Take its whole back catalogue, behind new videos and with no alerts.")]
Backfill = Annotated[int | None, Parameter(help="Take that many of the entries that it has already, in the same way.")]
Picture = Annotated[bool, Parameter(help="Fetch a small picture too, so that the text on screen is read.")]


def _add(options: dict[str, object], url: str) -> Any:
    try:
        return patiently(call, "POST", "/v1/sources", json=options | {"url": url})
    except ApiError as error:
        if error.status not in (400, 422):
            raise
        return {"url": without_secrets(url), "skipped": str(error)}


def _add_all(urls: list[str], *, json: bool, **options: object) -> list[Any]:
    outcomes = []
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for outcome in pool.map(partial(_add, options), urls):
            outcomes.append(outcome)
            if "skipped" in outcome:
                errors.print(one_line(f"Skipped {outcome['url']}: {outcome['skipped']}", 2000))
            elif not json:
                verb = "Watching" if outcome["is_new"] else "Already watching"
                console.print(f"{outcome['id']}  {verb} {outcome['title'] or outcome['url']} ({outcome['kind']})")
    if json:
        print_json(outcomes)
    return outcomes


@commands.command
def add(
    url: str, /, *more: str, all: All = False, backfill: Backfill = None, picture: Picture = False, json: bool = False
) -> None:
    """Watch a feed, a page that links to one, a YouTube, PeerTube or Mastodon address, or a Jetstream server."""
    outcomes = _add_all([url, *more], json=json, backfill="all" if all else backfill, picture=picture or None)
    if any("skipped" in outcome for outcome in outcomes):
        sys.exit(1)


@commands.command(name="import")
def import_(
    file: Path, /, *, all: All = False, backfill: Backfill = None, dry_run: bool = False, json: bool = False
) -> None:
    """Add every source in an OPML file, a YouTube Takeout CSV or a list of addresses.

    Args:
        dry_run: Only print the addresses that the file holds.
    """
    found = read_source_list(read_at_most(file, MAX_LIST_BYTES), str(file))
    for number, line in found.passed_over:
        errors.print(f"Line {number} has no address: {one_line(line, 80)}")
    if dry_run:
        if json:
            print_json(found.addresses)
        else:
            print("\n".join(one_line(url, 5000) for url in found.addresses))
        return
    outcomes = _add_all(found.addresses, json=json, backfill="all" if all else backfill, even_if_down=True)
    added, skipped = sum(bool(one.get("is_new")) for one in outcomes), sum("skipped" in one for one in outcomes)
    known = len(outcomes) - added - skipped
    if not json:
        console.print(f"Added {counted(added, 'source')}; {known} already watched; {skipped} skipped.")
    if skipped == len(outcomes):
        sys.exit(1)


@commands.command(name="list")
def list_(*, json: bool = False) -> None:
    """Show each source's last success, last error, videos found and gaps."""
    answer = call("GET", "/v1/sources")
    if json:
        print_json(answer)
    elif not answer["sources"]:
        console.print("Nothing is watched yet. Add something with `saidwhen sources add URL`.")
    else:
        print_table(_HEADINGS, map(_row, answer["sources"]))


def _row(source: Any) -> tuple[object, ...]:
    error = source["last_error"] and f"{ago(source['last_error_at'])}: {source['last_error']}"
    problem = error if source["failures"] else source["problem"] or error
    about = source["id"], source["kind"], source["title"] or source["url"], source["state"].replace("_", " ")
    counts = source["videos_found"], len(source["gaps"]), older_count(source)
    return *about, ago(source["last_success_at"]), *counts, source["url"], problem


@commands.command
def pause(source_id: str, /) -> None:
    """Stop polling a source for now, and hold what it has queued."""
    console.print(f"Paused {call('PATCH', f'/v1/sources/{segment(source_id)}', json={'paused': True})['url']}")


@commands.command
def resume(source_id: str, /) -> None:
    """Go on from where a source was paused."""
    console.print(f"Resumed {call('PATCH', f'/v1/sources/{segment(source_id)}', json={'paused': False})['url']}")


@commands.command(name="backfill")
def take_older(source_id: str, count: int | None = None, /) -> None:
    """Take that many of the entries that a source had when it was added, or else all. 0 stops it."""
    source = call("PATCH", f"/v1/sources/{segment(source_id)}", json={"backfill": "all" if count is None else count})
    console.print(f"Older entries left: {older_count(source)}. `saidwhen sources list` shows how far it has got.")


@commands.command
def vocabulary(source_id: str, /, *names: str, clear: bool = False) -> None:
    """Show or set the names that are to be spelt this way in the videos that a source finds from now on."""
    wanted = list(names) if names or clear else None
    source = call("PATCH", f"/v1/sources/{segment(source_id)}", json={"vocabulary": wanted})
    console.print("\n".join(source["vocabulary"]) or "It has no vocabulary.")


@commands.command
def remove(source_id: str, /) -> None:
    """Stop watching a source, and drop what it has queued. Its other videos stay."""
    call("DELETE", f"/v1/sources/{segment(source_id)}")
    console.print("It is no longer watched. What it had queued is dropped, and its other videos stay.")


def coverage(value: str | None = None, /) -> None:
    """Show or set the share of discovered videos that are taken, from 0 to 1."""
    if value is None:
        share = call("GET", "/v1/coverage")["value"]
    else:
        try:
            share = float(value.strip().rstrip("%").replace(",", ".")) / (100 if value.strip().endswith("%") else 1)
        except ValueError:
            share = -1
        if not 0 <= share <= 1:
            raise UserError("Coverage is a number from 0 to 1, such as 0.25, or a percentage, such as 25%.")
        share = call("PUT", "/v1/coverage", json={"value": share})["value"]
    console.print(f"{share:g}")
