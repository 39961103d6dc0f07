"""Long operations: following one, listing them and cancelling them."""

import time
from typing import Any

from cyclopts import App
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from app.cli.client import call, poll, segment
from app.cli.output import ago, console, errors, print_json, print_table
from app.errors import UserError

commands = App(name="operations", help="List, follow and cancel reindexes, replays and redrives.")
_LINE_EVERY_S = 2  # Where there is no terminal for a bar.


def run_operation(path: str, request: dict[str, Any], title: str) -> Any:
    """Asks for one, shows its progress, and returns its result."""
    return _follow(call("POST", path, json=request, headers={"Prefer": "respond-async"})["id"], title)


def _follow(operation_id: str, title: str) -> Any:
    columns = (TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    said_at = time.monotonic()
    try:
        with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
            task = bar.add_task(title, total=None)
            for operation in poll(f"/v1/operations/{segment(operation_id)}"):
                if operation["finished_at"]:
                    break
                doing = "Waiting for its turn at the operate stage" if operation["state"] == "queued" else title
                bar.update(task, description=doing, completed=operation["done"], total=operation["total"])
                if not errors.is_terminal and time.monotonic() - said_at > _LINE_EVERY_S:
                    errors.print(f"{operation_id}  {doing}: {_progress(operation)}")
                    said_at = time.monotonic()
    except KeyboardInterrupt:
        raise UserError(f"It goes on. To stop it: saidwhen operations cancel {operation_id}") from None
    if operation["state"] == "cancelled":
        raise UserError(f"The {operation['kind']} was cancelled.")
    if operation["state"] == "failed":
        raise UserError(f"The {operation['kind']} failed. {operation['error']}")
    return operation["result"]


def _progress(operation: Any) -> str:
    return f"{operation['done']:,} of {operation['total']:,}" if operation["total"] else f"{operation['done']:,}"


@commands.default
def list_(*, json: bool = False) -> None:
    """Show the latest operations."""
    answer = call("GET", "/v1/operations")
    if json:
        print_json(answer)
    elif not answer["operations"]:
        console.print("There have been no operations.")
    else:
        rows = (
            (one["id"], one["kind"], one["state"], _progress(one), ago(one["requested_at"]), one["error"])
            for one in answer["operations"]
        )
        print_table(("ID", "KIND", "STATE", "PROGRESS", "ASKED FOR", "ERROR"), rows)


commands.command(list_, name="list")


@commands.command
def follow(operation_id: str, /) -> None:
    """Show an operation's progress until it ends, and then its result."""
    print_json(_follow(operation_id, "Running"))


@commands.command
def cancel(operation_id: str, /) -> None:
    """Stop an operation. What it has done stays done."""
    console.print(f"The {call('DELETE', f'/v1/operations/{segment(operation_id)}')['kind']} is cancelled.")
