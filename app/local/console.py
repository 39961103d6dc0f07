"""Progress for the long steps of starting up."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rich.console import Console
from rich.text import Text

console = Console(highlight=False, markup=False, soft_wrap=True)
_LOG_EVERY_S = 10


@contextmanager
def step(title: str, watch: Path | None = None) -> Iterator[None]:
    """Shows that `title` is going on, for how long, and by how much the folder `watch` has grown."""
    started = time.monotonic()
    size_before = _size(watch)
    finished = threading.Event()

    def report() -> None:
        while not finished.wait(1 if console.is_terminal else _LOG_EVERY_S):
            grown = f", {max(0, _size(watch) - size_before) / 1e6:.0f} MB" if watch else ""
            line = f"{title} ({time.monotonic() - started:.0f} s{grown})"
            if console.is_terminal:
                status.update(Text(line))
            else:
                console.print(f"  {line}")

    if not console.is_terminal:
        console.print(f"  {title}")
    with console.status(Text(title)) as status:
        threading.Thread(target=report, daemon=True).start()
        try:
            yield
        finally:
            finished.set()
    took_s = time.monotonic() - started
    console.print(Text.assemble(("✓ ", "green"), title, (f"  {took_s:.0f} s", "dim")))


def _size(folder: Path | None) -> int:
    if folder is None:
        return 0
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Downloads rename their files as they go.
                stat = Path(parent, name).lstat()
                sizes[stat.st_ino] = stat.st_size
    return sum(sizes.values())
