"""Files that a command reads whole."""

from pathlib import Path

from app.errors import UserError


def read_at_most(path: Path, most_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > most_bytes:
        raise UserError(f"{path} is larger than the limit of {most_bytes // 1_000_000} MB.")
    return content
