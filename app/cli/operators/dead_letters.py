"""Dead letters."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import App, Parameter

from app.cli.client import call, segment
from app.cli.operators.operate import split_ids
from app.cli.operators.operations import run_operation
from app.cli.output import ago, console, counted, print_json, print_table
from app.errors import UserError

commands = App(name="dlq", help="List, show, redrive and discard dead letters.")
_SHOWN = 20


@Parameter(name="*")
@dataclass(frozen=True)
class Which:
    stage: str | None = None
    "Only this stage's."
    cause: str | None = None
    "Only this cause, as `dlq list` names it."
    since: str | None = None
    "2h, or a time with a zone."
    until: str | None = None
    "The same."


def _selection(ids: tuple[str, ...], which: Which | None) -> dict[str, Any]:
    return {"ids": split_ids(list(ids) or None), **asdict(which or Which())}


def _print_groups(groups: list[Any]) -> None:
    rows = ((group["count"], group["stage"], group["cause"], group["example"]) for group in groups)
    print_table(("COUNT", "STAGE", "CAUSE", "FOR EXAMPLE"), rows)


@commands.command(name="list")
def list_(*ids: str, which: Which | None = None, limit: int | None = None, json: bool = False) -> None:
    """Show the open dead letters, grouped by cause, and the newest of them."""
    limit = limit or (100_000 if json else _SHOWN)
    answer = call("GET", "/v1/dead-letters", params=_selection(ids, which) | {"limit": limit})
    if json:
        print_json(answer)
    elif not answer["total"]:
        console.print("There are no dead letters.")
    else:
        _print_groups(answer["groups"])
        console.print()
        rows = (
            (one["id"], one["video_id"], one["stage"], one["cause"], ago(one["failed_at"]), one["redrives"])
            for one in answer["letters"]
        )
        print_table(("ID", "VIDEO ID", "STAGE", "CAUSE", "FAILED", "REDRIVES"), rows)


@commands.command
def show(letter_id: str, /, *, json: bool = False) -> None:
    """Show one dead letter, by its own ID or its video's, with the message that failed."""
    letter = call("GET", f"/v1/dead-letters/{segment(letter_id)}")
    if json:
        print_json(letter)
        return
    rows = ((name, value) for name, value in letter.items() if name not in ("headers", "message", "value_base64"))
    print_table(("", ""), rows)
    print_json(letter["message"] or {"value_base64": letter["value_base64"]})


@commands.command
def redrive(
    *ids: str,
    which: Which | None = None,
    limit: int | None = None,
    rate: float = 50,
    force: bool = False,
    wait: Annotated[bool, Parameter(negative="--no-wait")] = True,
    dry_run: bool = False,
    json: bool = False,
) -> None:
    """Send dead letters back to their stage: those named or filtered, or else all.

    Args:
        rate: Letters a second.
        force: Include those that have already come back three times.
        wait: Until their videos are searchable or have failed again.
    """
    request = _selection(ids, which) | {"limit": limit, "per_s": rate, "force": force, "dry_run": dry_run}
    outcome = run_operation("/v1/dead-letters/redrive", request | {"wait": wait}, "Redriving")
    _report(outcome, "redrive" if dry_run else "Redrove", json=json)


@commands.command
def discard(
    *ids: str,
    which: Which | None = None,
    all: bool = False,
    limit: int | None = None,
    dry_run: bool = False,
    json: bool = False,
) -> None:
    """Close dead letters without running them. Their videos stay failed."""
    if not (ids or all or any(asdict(which or Which()).values())):
        raise UserError("Say which: IDs, a filter such as --cause, or --all.")
    request = _selection(ids, which) | {"limit": limit, "dry_run": dry_run}
    outcome = run_operation("/v1/dead-letters/discard", request, "Discarding")
    _report(outcome, "discard" if dry_run else "Discarded", json=json)


def _report(outcome: Any, verb: str, *, json: bool) -> None:
    if json:
        print_json(outcome)
        return
    count, dropped = outcome["count"], outcome["dropped"]
    console.print(f"{'Would ' if outcome['dry_run'] else ''}{verb} {counted(count - dropped, 'dead letter')}.")
    if finished := outcome["finished"]:
        failed = outcome["failed"]
        console.print(f"Searchable now: {counted(finished - failed, 'video')}. Failed again: {failed:,}.")
    if dropped:
        console.print(f"Closed {dropped} unsent, since the video, the address or the message has gone.", style="yellow")
    if outcome["groups"]:
        _print_groups(outcome["groups"])
    if held_back := outcome["held_back"]:
        console.print(f"Held back {held_back} that keep coming back. Fix the cause, then add --force.", style="yellow")
