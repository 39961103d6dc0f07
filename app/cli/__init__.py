"""The `saidwhen` command. Each command imports what it needs as it runs, so that the client commands start quickly."""

import io
import os
import sys
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from cyclopts import App, Parameter

from app.cli import add, alerts, answers, assistants, notes, quotes, search, sources, tracks, videos
from app.cli.operators import backup, dead_letters, operate, operations, serve
from app.cli.output import errors
from app.errors import JobError, UserError

cli = App(
    name="saidwhen",
    help="Finds public video as it is published, and makes every spoken word searchable to the second.",
    version=lambda: version("saidwhen"),
    default_parameter=Parameter(negative=()),
)
_COMMANDS: list[Any] = [
    *(add.add, videos.edit, videos.retry, videos.stop, videos.transcript, videos.attach, videos.remove, videos.unban),
    *(search.search, search.export, search.timeline, alerts.commands),
    *(answers.passages, answers.entities, answers.report, assistants.mcp),
    *(quotes.cite, quotes.clip, quotes.transcribe, quotes.corrections),
    *(notes.commands, tracks.commands, tracks.speakers),
    *(sources.commands, sources.coverage, serve.up, serve.run, serve.setup, serve.models),
    *(operate.status, operate.doctor, operate.replay, operate.reindex, dead_letters.commands, operations.commands),
    *(operate.quality, operate.history),
    *(backup.backup, backup.restore),
]
for _command in _COMMANDS:
    cli.command(_command)
cli.command(videos.list_videos, name="list")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A title may hold what the terminal cannot show.
    status = _run()
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    os._exit(status)  # obstore's threads abort an interpreter that shuts down just after a call.


def _run() -> int:
    try:
        cli()
    except SystemExit as exit:
        return int(exit.code or 0)
    except (UserError, JobError) as error:
        errors.print(str(error))
        return 1
    except BrokenPipeError:  # As when piped into `head`.
        pass
    return 0
