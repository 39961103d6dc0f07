"""What commands print. Text from videos and feeds is never taken for markup."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from app.models.text import one_line

console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
errors = Console(highlight=False, markup=False, emoji=False, soft_wrap=True, stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        table.add_column(Text(heading), overflow="fold", no_wrap=heading.endswith("ID"))
    for row in rows:
        cells = ["-" if cell is None else one_line(str(cell)) for cell in row]
        table.add_row(*map(Text, cells))
    Console(width=None if console.is_terminal else 1000).print(table)


def span(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    for unit, size_s in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size_s:
            return f"{seconds / size_s:.0f} {unit}"
    return f"{max(0, seconds):.0f} s"


def ago(moment: str | None) -> str | None:
    if not moment:
        return moment
    elapsed = datetime.now(UTC) - datetime.fromisoformat(moment)
    return f"{span(elapsed.total_seconds())} ago"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def doubts_about(video: Any) -> list[str]:
    doubts = [
        video["doubtful"] and "doubtful transcript",
        video["untranscribed"] and f"{max(1, round(video['untranscribed_s']))} s untranscribed",
        video["estimated_times"] and "estimated times",
    ]
    return list(filter(None, doubts))
