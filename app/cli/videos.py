"""The library: listing, editing, retrying and removing videos."""

import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from json import dumps
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter
from rich.text import Text

from app.cli.client import ApiError, call, patiently, poll, read_at_most, segment, video_path
from app.cli.output import console, counted, doubts_about, errors, print_json, print_table
from app.cli.search import Narrow, Words, date_of, query_params
from app.errors import UserError
from app.models.clock import timestamp
from app.models.text import MAX_TRANSCRIPT_BYTES, one_line

ENDED = ("done", "failed", "withdrawn", "removed")
_PAGE = 100
Tags = Annotated[list[str] | None, Parameter(alias="--tag")]


@Parameter(name="*")
@dataclass(frozen=True)
class Described:
    title: str | None = None
    description: str | None = None
    channel: str | None = None
    published_at: str | None = None
    "2014, 2014-05, 2014-05-06 or 2014-05-06T09:30+01:00."
    tags: Tags = None
    "Give it again, or with commas, for several."
    meta: list[str] | None = None
    "As in ticker=MMM. Give it again for several. With no value, it takes that key away."

    def fields(self) -> dict[str, Any]:
        fields = asdict(self)
        pairs = [pair.partition("=") for pair in fields.pop("meta") or ()]
        if not all(sign for _, sign, _ in pairs):
            raise UserError("Write metadata as in --meta ticker=MMM.")
        return fields | {"metadata": dumps({key: value for key, _, value in pairs}) if pairs else None}


def list_videos(
    *query: Words,
    narrow: Narrow | None = None,
    sort: Literal["added", "recency", "title", "channel", "duration", "state"] = "added",
    order: Literal["asc", "desc"] | None = None,
    limit: int = 50,
    ids: bool = False,
    json: bool = False,
) -> None:
    """Show the videos that are here, with their states.

    Args:
        limit: 0 for all.
        ids: Print only their IDs, for other commands.
    """
    params = query_params(query, narrow) | {"sort": sort, "order": order}
    videos: list[Any] = []
    while True:
        params["limit"] = min(_PAGE, limit - len(videos)) if limit else _PAGE
        page = patiently(call, "GET", "/v1/videos", params=params)
        videos += page["videos"]
        params["cursor"] = page["next_cursor"]
        if not page["next_cursor"] or 0 < limit <= len(videos):
            break
    if json:
        print_json(page | {"videos": videos})
    elif ids:
        sys.stdout.writelines(f"{video['id']}\n" for video in videos)
    else:
        print_table(("ID", "STATE", "DATE", "LENGTH", "TITLE", "CHANNEL", "TAGS", "REASON"), map(_row, videos))
        console.print(f"{len(videos):,} of {counted(page['total'], 'video')}.", style="dim")


def _row(video: Any) -> tuple[object, ...]:
    length = video["duration_s"] and timestamp(video["duration_s"])
    reason = video["reason"] or ", ".join(doubts_about(video)) or None
    about = video["title"], video["channel"], ", ".join(video["tags"]) or None, reason
    return video["id"], _state(video), date_of(video), length, *about


def supply(video_id: str, transcript: bytes) -> Any:
    return call("PUT", video_path(video_id, "transcript"), content=transcript)


def wait_for(video_id: str) -> Any:
    with errors.status("") as spinner:
        for video in poll(f"/v1/videos/{video_id}"):
            if video["state"] in ENDED or (video["live"] and video["duration_s"]):
                break
            spinner.update(Text(f"{video['title'] or video_id}: {_state(video)}. {video['reason'] or ''}"))
    return video


def _state(video: Any) -> str:
    state = video["state"]
    if video["live"]:
        state = "live"
    elif video["stage"] and state != "done":
        state += f" at {video['stage']}"
    return f"{state}, deleted at source" if video.get("deleted_at_source") else str(state)


def print_video(video: Any) -> None:
    facts: list[Any] = [
        video["language"],
        video["duration_s"] and timestamp(video["duration_s"]),
        not video["has_recording"] and "no recording",
        video["partial"] and "partly missing",
        *doubts_about(video),
    ]
    state = _state(video)
    colour = {"done": "green", "failed": "red"}.get(video["state"], "yellow")
    about = f"  ({', '.join(filter(None, facts))})" if any(facts) else ""
    console.print(Text.assemble(f"{video['id']}  ", (state, colour), f"  {video['title'] or ''}", (about, "dim")))
    if video["reason"]:
        console.print(f"  {one_line(video['reason'], 2000)}")
    if video.get("deleted_at_source"):
        console.print("  Its publisher deleted it. It stays because it was kept or annotated here.")


def edit(
    *video_ids: str,
    described: Described | None = None,
    add_tag: list[str] | None = None,
    remove_tag: list[str] | None = None,
    keep: Annotated[bool | None, Parameter(negative="--no-keep")] = None,
    json: bool = False,
) -> None:
    """Change the description of one video or many. No source can change it back.

    Args:
        keep: Never let a fetched original expire.
    """
    fields = (described or Described()).fields() | {"add_tags": add_tag, "remove_tags": remove_tag, "keep": keep}
    if all(value is None for value in fields.values()):
        raise UserError("Say what to change, as with --title.")

    def edit_one(path: str) -> None:
        video = call("PATCH", path, json=fields)
        if json:
            print_json(video)
        else:
            console.print(f"{video['id']}  edited  {video['title']}")

    _for_each(video_ids, edit_one)


def retry(*video_ids: str, wait: bool = False) -> None:
    """Try failed videos again. `saidwhen list --state failed --ids` names them."""

    def retry_one(path: str) -> None:
        video = call("POST", f"{path}/retry")
        print_video(wait_for(video["id"]) if wait else video)

    _for_each(video_ids, retry_one)


def stop(*video_ids: str) -> None:
    """Stop recording live streams, and keep what there is. Any of a stream's videos will do."""
    _for_each(video_ids, lambda path: print_video(call("POST", f"{path}/stop")))


def _for_each(video_ids: tuple[str, ...], act: Callable[[str], None]) -> None:
    """One that is refused stops none of the others."""
    if not video_ids:
        raise UserError("Name at least one video ID.")
    refused = 0
    for video_id in video_ids:
        try:
            patiently(act, video_path(video_id))
        except ApiError as error:
            if error.status not in (404, 409, 410) or len(video_ids) == 1:
                raise
            refused += 1
            errors.print(f"{one_line(video_id)}: {error}")
    if refused:
        sys.exit(1)


def transcript(video_id: str, file: Path | None = None, /, *, remove: bool = False, wait: bool = False) -> None:
    """Give a video your own transcript: SRT, WebVTT, SBV, TTML, ASS or JSON. No replay or model replaces it.

    Args:
        remove: Go back to what the model hears.
        wait: Wait until it is searchable.
    """
    if remove == (file is not None):
        raise UserError("Name a file, or give --remove.")
    if file:
        video = supply(video_id, read_at_most(file, MAX_TRANSCRIPT_BYTES))
    else:
        video = call("DELETE", video_path(video_id, "transcript"))
    print_video(wait_for(video["id"]) if wait else video)


def attach(video_id: str, recording: Path, /, *, wait: bool = False) -> None:
    """Give a transcript that was added alone its recording."""
    if not recording.is_file():
        raise UserError(f"{recording} is not a file.")
    with recording.open("rb") as file:
        video = call("POST", video_path(video_id, "recording"), files={"file": (one_line(recording.name), file)})
    print_video(wait_for(video["id"]) if wait else video)


def remove(*video_ids: str, yes: Annotated[bool, Parameter(alias="-y")] = False) -> None:
    """Erase videos from search, the object store and the topics, and ban them until `saidwhen unban`.

    Args:
        yes: Do not ask first. It asks only on a terminal.
    """
    if video_ids and not yes and sys.stdin.isatty():
        _confirm_removal(video_ids)

    def remove_one(path: str) -> None:
        video = call("DELETE", path)
        print_video(video if video["state"] == "removed" else wait_for(video["id"]))

    _for_each(video_ids, remove_one)


def _confirm_removal(video_ids: tuple[str, ...]) -> None:
    for video_id in video_ids:
        video = call("GET", video_path(video_id))
        errors.print(f"{video['id']}  {video['title'] or ''}")
    question = f"Erase {counted(len(video_ids), 'video')}, with the transcript and any upload? That cannot be undone."
    try:
        answer = errors.input(Text(f"{question} [y/N] "))
    except (EOFError, KeyboardInterrupt):
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise UserError("Nothing was removed.")


def unban(*video_ids: str) -> None:
    """Let removed videos be added again."""
    if not video_ids:
        raise UserError("Name at least one video ID.")
    for video_id in video_ids:
        call("DELETE", f"/v1/removals/{segment(video_id)}")
        console.print(f"{one_line(video_id)} can be added again.")
