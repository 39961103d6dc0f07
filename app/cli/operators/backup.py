"""Backing up to a folder through the API, and restoring from one."""

import asyncio
from pathlib import Path

from app.cli.output import console, counted, errors
from app.errors import UserError
from app.settings import load_settings


def backup(folder: Path, /) -> None:
    """Copy all that a restore needs into a folder, while saidwhen runs. A later run copies only what changed."""
    from app.cli.operators.mirror import Mirror

    try:
        with errors.status("Listing") as spinner:
            mirror = Mirror(folder.expanduser(), spinner.update)
            videos = mirror.update()
    except OSError as error:
        advice = "Put that right and run it again, and it will go on."
        raise UserError(f"Cannot write the backup: {error}. {advice}") from error
    copied = f"{counted(mirror.copied_files, 'file')} ({mirror.copied_bytes / 1e6:,.1f} MB)"
    console.print(f"{folder} holds the records of {counted(videos, 'video')}. Copied {copied}.")


def restore(folder: Path, /, *, data_dir: Path | None = None) -> None:
    """Bring a backup into an empty installation: a data folder, or the object store that the settings name.

    Args:
        data_dir: The folder that `saidwhen up --data-dir` will be given.
    """
    from app.operations.backup import copy_into_store

    settings = load_settings(**({"data_dir": data_dir} if data_dir else {}))
    with errors.status("Copying") as spinner:
        videos = asyncio.run(
            copy_into_store(folder.expanduser(), settings, lambda count: spinner.update(f"Copied {count:,} files"))
        )
    console.print(f"Restored the records of {counted(videos, 'video')}, with their files.")
    start = "the operate stage" if settings.kafka.bootstrap_servers else f"`saidwhen up --data-dir {settings.data_dir}`"
    console.print(f"Search, sources and alerts come back once {start} is running. `saidwhen operations` shows how far.")
