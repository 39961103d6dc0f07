"""Adding and removing videos."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rich.text import Text

from app.cli.client import ApiError, call, segment
from app.cli.output import console, errors, print_json, timestamp
from app.errors import UserError
from app.models.text import one_line

_MEDIA_ENDINGS = """
3g2 3gp aac ac3 aif aiff amr asf avi caf flac flv m2ts m4a m4b m4v mka mkv mov mp2 mp3 mp4 mpeg mpg mts mxf oga ogg ogv
opus ts vob wav weba webm wma wmv
"""
_OUTAGE_PATIENCE_S = 120


def add(
    *things: str,
    wait: bool = False,
    title: str | None = None,
    language: str | None = None,
    force_transcription: bool = False,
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
    language
        Transcribe in this language, such as de, whatever is detected.
    force_transcription
        Run the model even if no speech is detected, the language is not allowed, or captions or a copy exist.
    """
    options = {"title": title, "language": language, "force_transcription": force_transcription or None}
    if not things:
        raise UserError("Name at least one file, folder or address.")
    accepted: dict[str, Any] = {}
    refused = 0
    for thing in [found for named in things for found in _expand(named)]:
        try:
            video = _send(thing, options)
        except (ApiError, OSError) as error:
            if isinstance(error, ApiError) and error.status in (0, 401, 403):
                raise
            refused += 1
            errors.print(f"{one_line(str(thing))}: {error}")
            continue
        accepted[video["id"]] = video
        if not json:
            console.print(f"{video['id']}  {video['state']}  {one_line(str(thing))}")
    for video_id in accepted if wait else ():
        accepted[video_id] = _wait_for(video_id)
        if not json:
            print_video(accepted[video_id])
    if json:
        print_json(list(accepted.values()))
    if refused or any(video["state"] in ("failed", "removed") for video in accepted.values()):
        sys.exit(1)


def _expand(thing: str) -> Iterator[str | Path]:
    if thing.strip().lower().startswith(("http://", "https://")):
        yield thing.strip()
    elif (path := Path(thing).expanduser()).is_dir():
        endings = _MEDIA_ENDINGS.split()
        files = [file for file in sorted(path.rglob("*")) if file.is_file() and not file.name.startswith(".")]
        if not (media := [file for file in files if file.suffix[1:].lower() in endings]):
            raise UserError(f"{path} holds no audio or video files.")
        if skipped := len(files) - len(media):
            errors.print(f"Passing over {skipped} in {path} whose names are not those of audio or video files.")
        yield from media
    elif path.exists():
        yield path
    else:
        raise UserError(f"{thing} is not a file, a folder or an http(s) address. Nothing was added.")


def _send(thing: str | Path, options: dict[str, Any]) -> Any:
    while True:
        try:
            if isinstance(thing, str):
                return call("POST", "/v1/videos", json={"url": thing, **options})
            with thing.open("rb") as file:
                return call("POST", "/v1/videos", files={"file": (one_line(thing.name), file)}, data=options)
        except ApiError as error:
            if error.status != 429:
                raise
            errors.print(f"{error} Trying again in {error.retry_after_s:g} s.")
            time.sleep(error.retry_after_s)


def _wait_for(video_id: str) -> Any:
    answered_at = time.monotonic()
    with errors.status("") as spinner:
        while True:
            try:
                video, answered_at = call("GET", f"/v1/videos/{video_id}"), time.monotonic()
                if video["state"] in ("done", "failed", "removed"):
                    return video
                spinner.update(Text(f"{video['title']}: {video['state']} at {video['stage']}. {video['reason'] or ''}"))
            except ApiError as error:
                if error.status not in (0, 429, 503) or time.monotonic() - answered_at > _OUTAGE_PATIENCE_S:
                    raise
            time.sleep(0.25)


def print_video(video: Any) -> None:
    facts = [
        video["language"],
        video["duration_s"] and timestamp(video["duration_s"]),
        video["partial"] and "partly damaged",
    ]
    state = video["state"] if video["state"] in ("done", "removed") else f"{video['state']} at {video['stage']}"
    colour = {"done": "green", "failed": "red"}.get(video["state"], "yellow")
    about = f"  ({', '.join(filter(None, facts))})" if any(facts) else ""
    console.print(Text.assemble(f"{video['id']}  ", (state, colour), f"  {video['title'] or ''}", (about, "dim")))
    if video["reason"]:
        console.print(f"  {one_line(video['reason'], 2000)}")


def remove(*video_ids: str) -> None:
    """Erase videos from search, the object store and the topics, for good."""
    if not video_ids:
        raise UserError("Name at least one video ID.")
    for video_id in video_ids:
        print_video(call("DELETE", f"/v1/videos/{segment(video_id)}"))
