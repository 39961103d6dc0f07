"""Adding and removing videos."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from rich.text import Text

from app.cli.client import ApiError, call, poll, segment
from app.cli.files import read_at_most
from app.cli.output import console, counted, errors, print_json, timestamp
from app.errors import UserError
from app.models.addresses import without_secrets
from app.models.text import MAX_TRANSCRIPT_BYTES, one_line

_MEDIA_ENDINGS = """
3g2 3gp aac ac3 aif aiff amr asf avi caf flac flv m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mts mxf oga ogg ogv
opus ts vob wav weba webm wma wmv
"""
_ENDED = ("done", "failed", "withdrawn", "removed")


def add(
    *things: str,
    wait: bool = False,
    title: str | None = None,
    transcript: Path | None = None,
    language: str | None = None,
    force_transcription: bool = False,
    keep: bool = False,
    json: bool = False,
) -> None:
    """Upload files or folders, or submit addresses.

    Parameters
    ----------
    things
        Files, folders, or the addresses of media files, HLS playlists or watch pages.
    wait
        Wait until each is searchable or has failed.
    title
        In place of the file's name.
    transcript
        An SRT, WebVTT or JSON file to use as it is, with no model.
    language
        Transcribe in this language, such as de, whatever is detected.
    force_transcription
        Run the model even if no speech is detected, the language is not allowed, or captions or a copy exist.
    keep
        Never let the original that is fetched from an address expire. An upload's never does.
    """
    options = {
        "title": title,
        "language": language,
        "force_transcription": force_transcription or None,
        "keep": keep or None,
    }
    if not things:
        raise UserError("Name at least one file, folder or address.")
    all_things = [found for named in things for found in _expand(named)]
    if transcript and len(all_things) > 1:
        raise UserError("A transcript is of one video. Name just that one.")
    words = read_at_most(transcript, MAX_TRANSCRIPT_BYTES) if transcript else None
    accepted: dict[str, Any] = {}
    refused = 0
    for thing in all_things:
        try:
            video = _send(thing, options, words)
        except (ApiError, OSError) as error:
            if isinstance(error, ApiError) and error.status in (0, 401, 403):
                raise
            refused += 1
            errors.print(f"{one_line(without_secrets(str(thing)))}: {error}")
            continue
        accepted[video["id"]] = video
        if not json:
            console.print(f"{video['id']}  {video['state']}  {one_line(without_secrets(str(thing)))}")
    for video_id in accepted if wait else ():
        accepted[video_id] = _wait_for(video_id)
        if not json:
            print_video(accepted[video_id])
    if json:
        print_json(list(accepted.values()))
    if refused or any(video["state"] in _ENDED and video["state"] != "done" for video in accepted.values()):
        sys.exit(1)


def _expand(thing: str) -> list[str | Path]:
    if thing.strip().lower().startswith(("http://", "https://")):
        return [thing.strip()]
    path = Path(thing).expanduser()
    if not path.exists():
        raise UserError(f"{thing} is not a file, a folder or an http(s) address. Nothing was added.")
    if not path.is_dir():
        return [path]
    endings = _MEDIA_ENDINGS.split()
    files = [file for file in sorted(path.rglob("*")) if file.is_file() and not file.name.startswith(".")]
    media: list[str | Path] = [file for file in files if file.suffix[1:].lower() in endings]
    if not media:
        raise UserError(f"{path} holds no audio or video files.")
    if skipped := len(files) - len(media):
        errors.print(f"Passing over {skipped} in {path} whose names are not those of audio or video files.")
    return media


def _supply(video_id: str, transcript: bytes) -> Any:
    return call("PUT", f"/v1/videos/{segment(video_id)}/transcript", content=transcript)


def _send(thing: str | Path, options: dict[str, Any], transcript: bytes | None) -> Any:
    while True:
        try:
            if isinstance(thing, str):
                video = call("POST", "/v1/videos", json={"url": thing, **options})
                return video if transcript is None else _supply(video["id"], transcript)
            # Otherwise a refusal would be heard only after the whole file had been sent.
            call("GET", "/v1/uploads/room", params={"size_bytes": thing.stat().st_size})
            with thing.open("rb") as file:
                words = {} if transcript is None else {"transcript": ("transcript", transcript)}
                return call("POST", "/v1/videos", files={"file": (one_line(thing.name), file), **words}, data=options)
        except ApiError as error:
            if error.status != 429:
                raise
            errors.print(f"{error} Trying again in {error.retry_after_s:g} s.")
            time.sleep(error.retry_after_s)


def _wait_for(video_id: str) -> Any:
    with errors.status("") as spinner:
        for video in poll(f"/v1/videos/{video_id}"):
            if video["state"] in _ENDED:
                break
            spinner.update(Text(f"{video['title'] or video_id}: {_state(video)}. {video['reason'] or ''}"))
    return video


def _state(video: Any) -> str:
    return f"{video['state']} at {video['stage']}" if video["stage"] and video["state"] != "done" else video["state"]


def print_video(video: Any) -> None:
    facts = [
        video["language"],
        video["duration_s"] and timestamp(video["duration_s"]),
        video["partial"] and "partly damaged",
    ]
    state = _state(video)
    colour = {"done": "green", "failed": "red"}.get(video["state"], "yellow")
    about = f"  ({', '.join(filter(None, facts))})" if any(facts) else ""
    console.print(Text.assemble(f"{video['id']}  ", (state, colour), f"  {video['title'] or ''}", (about, "dim")))
    if video["reason"]:
        console.print(f"  {one_line(video['reason'], 2000)}")


def edit(
    video_id: str,
    /,
    *,
    title: str | None = None,
    description: str | None = None,
    channel: str | None = None,
    published_at: str | None = None,
    keep: Annotated[bool | None, Parameter(negative="--no-keep")] = None,
    json: bool = False,
) -> None:
    """Change a video's description. No source can change it back.

    Parameters
    ----------
    published_at
        2026-01-31, or 2026-01-31T09:30+01:00.
    keep
        Never let its fetched original expire.
    """
    fields = {
        "title": title,
        "description": description,
        "channel": channel,
        "published_at": published_at,
        "keep": keep,
    }
    if all(value is None for value in fields.values()):
        raise UserError("Say what to change, as with --title.")
    video = call("PATCH", f"/v1/videos/{segment(video_id)}", json=fields)
    if json:
        print_json(video)
    else:
        console.print(f"{video['id']}  edited  {video['title']}")


def transcript(video_id: str, file: Path | None = None, /, *, remove: bool = False, wait: bool = False) -> None:
    """Give a video your own transcript: an SRT, WebVTT or JSON file. No replay or model replaces it.

    Parameters
    ----------
    remove
        Go back to what the model hears.
    wait
        Wait until it is searchable.
    """
    if remove == (file is not None):
        raise UserError("Name a file, or give --remove.")
    if file:
        video = _supply(video_id, read_at_most(file, MAX_TRANSCRIPT_BYTES))
    else:
        video = call("DELETE", f"/v1/videos/{segment(video_id)}/transcript")
    print_video(_wait_for(video["id"]) if wait else video)


def remove(*video_ids: str, yes: Annotated[bool, Parameter(alias="-y")] = False) -> None:
    """Erase videos from search, the object store and the topics, and ban them until `saidwhen unban`.

    Parameters
    ----------
    yes
        Do not ask first. It asks only on a terminal.
    """
    if not video_ids:
        raise UserError("Name at least one video ID.")
    if not yes and sys.stdin.isatty():
        _confirm_removal(video_ids)
    for video_id in video_ids:
        video = call("DELETE", f"/v1/videos/{segment(video_id)}")
        print_video(video if video["state"] == "removed" else _wait_for(video["id"]))


def _confirm_removal(video_ids: tuple[str, ...]) -> None:
    for video_id in video_ids:
        video = call("GET", f"/v1/videos/{segment(video_id)}")
        errors.print(f"{video['id']}  {video['title'] or ''}")
    question = (
        f"Erase {counted(len(video_ids), 'video')}, with the transcript and any upload? That cannot be undone. [y/N] "
    )
    try:
        answer = errors.input(Text(question))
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
