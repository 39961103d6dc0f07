"""Saved moments."""

from typing import Literal

from cyclopts import App

from app.cli.client import call, print_download, video_path
from app.cli.output import console, print_json
from app.cli.quotes import times
from app.cli.search import Words, joined_query
from app.cli.videos import Tags

commands = App(name="notes", help="Save moments with a note and tags, and find them again.")


@commands.command
def add(video_id: str, start: str, end: str, text: str = "", /, *, tags: Tags = None) -> None:
    """Save the moment between two times, which are like 83.5 or 1:23.5."""
    note = call("POST", video_path(video_id, "tracks", "notes"), json={**times(start, end), "text": text, "tags": tags})
    console.print(f"{note['id']}  saved")


@commands.command
def edit(video_id: str, note_id: str, /, *, text: str | None = None, tags: Tags = None) -> None:
    """Set a saved moment's note or its tags."""
    call("PATCH", video_path(video_id, "tracks", "notes", note_id), json={"text": text, "tags": tags})
    console.print("Changed.")


@commands.command
def remove(video_id: str, note_id: str, /) -> None:
    """Forget a saved moment."""
    call("DELETE", video_path(video_id, "tracks", "notes", note_id))
    console.print("Removed.")


@commands.command(name="list")
def list_(*query: Words, tag: str | None = None, time_zone: str | None = None, json: bool = False) -> None:
    """Show saved moments with their citations: all, or those whose note or words match."""
    params = {"q": joined_query(query), "tag": tag, "time_zone": time_zone}
    page = call("GET", "/v1/notes", params=params)
    moments = page["moments"]
    while page["next_cursor"]:
        page = call("GET", "/v1/notes", params=params | {"cursor": page["next_cursor"]})
        moments += page["moments"]
    if json:
        print_json(moments)
        return
    for moment in moments:
        tags = f"  [{', '.join(moment['tags'])}]" if moment["tags"] else ""
        console.print(f"{moment['video_id']} {moment['id']}  {moment['text']}{tags}", style="bold")
        console.print(f"  {moment['citation']}\n")
    if not moments:
        console.print("There are no such saved moments.")


@commands.command
def export(
    *query: Words, tag: str | None = None, time_zone: str | None = None, format: Literal["csv", "jsonl"] = "csv"
) -> None:
    """Write saved moments, with their citations, to standard output."""
    params = {"q": joined_query(query), "tag": tag, "time_zone": time_zone, "format": format}
    print_download("/v1/notes/export", params)
