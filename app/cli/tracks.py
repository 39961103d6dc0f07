"""Reading and writing a video's tracks, and naming its speakers."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter
from rich.prompt import Confirm
from rich.text import Text

from app.cli.client import call, read_at_most, video_path
from app.cli.output import console, counted, errors, print_json, print_table
from app.cli.quotes import times
from app.errors import UserError
from app.models.clock import timestamp
from app.models.text import one_line

commands = App(name="tracks", help="Whatever else is known about a video: speakers, text on screen, your own labels.")
speakers = App(name="speakers", help="Name a video's speakers.")
_MAX_BYTES = 900_000


@commands.command
def show(video_id: str, name: str | None = None, /, *, json: bool = False) -> None:
    """A track's spans, or those of all the video's tracks."""
    answer = call("GET", video_path(video_id, "tracks", name) if name else video_path(video_id, "tracks"))
    if json:
        print_json(answer)
        return
    rows = (
        (track, timestamp(span["start_s"]), timestamp(span["end_s"]), span["text"])
        for track, content in ({name: answer} if name else answer["tracks"]).items()
        for span in content["spans"]
    )
    print_table(("TRACK", "FROM", "TO", "TEXT"), rows)


@commands.command
def put(video_id: str, name: str, file: Path, /) -> None:
    """Replace a track with a JSON file, as `show ID NAME --json` writes."""
    content, headers = read_at_most(file, _MAX_BYTES), {"Content-Type": "application/json"}
    track = call("PUT", video_path(video_id, "tracks", name), content=content, headers=headers)
    console.print(f"{name} has {counted(len(track['spans']), 'span')}.")


@commands.command
def remove(video_id: str, name: str, /) -> None:
    """Delete a track."""
    call("DELETE", video_path(video_id, "tracks", name))
    console.print("Removed.")


@speakers.command
def name(video_id: str, speaker: str, new_name: str, /, *, yes: Annotated[bool, Parameter(alias="-y")] = False) -> None:
    """Rename a speaker, such as "Speaker 1". Giving another speaker's name merges the two.

    Args:
        yes: Do not ask before merging. It asks only on a terminal.
    """
    known = {turn["text"] for turn in call("GET", video_path(video_id, "tracks", "speakers"))["spans"]}
    speaker, new_name = one_line(speaker), one_line(new_name)
    merges = speaker != new_name and {speaker, new_name} <= known
    if merges and not yes and sys.stdin.isatty() and not _agrees(f"Give all that {speaker} says to {new_name}?"):
        raise UserError("Nothing was merged.")
    _print_speakers(call("POST", video_path(video_id, "speakers"), json={"speaker": speaker, "name": new_name}))
    if merges:
        console.print(f"Merged. To undo that: saidwhen speakers unmerge {video_id} {shlex.quote(speaker)}")


def _agrees(question: str) -> bool:
    try:
        return Confirm.ask(Text(question), console=errors, default=False)
    except (EOFError, KeyboardInterrupt):
        return False


@speakers.command
def unmerge(video_id: str, speaker: str, /) -> None:
    """Give a speaker who was merged into another their turns back."""
    _print_speakers(call("POST", video_path(video_id, "speakers", "unmerge"), json={"speaker": speaker}))


@speakers.command
def move(video_id: str, start: str, end: str, speaker: str, /) -> None:
    """Give the words between two times to a speaker."""
    asked = {**times(start, end), "speaker": speaker}
    _print_speakers(call("POST", video_path(video_id, "turns"), json=asked))


def _print_speakers(track: dict[str, list[dict[str, str]]]) -> None:
    console.print(f"Speakers: {', '.join(dict.fromkeys(turn['text'] for turn in track['spans']))}")
