"""Working with a stretch of a video: correcting it, citing it and cutting it out."""

import re
import sys
from email.message import Message
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from app.cli.client import call, patiently, stream, video_path
from app.cli.output import ago, console, counted, print_json, print_table
from app.cli.videos import print_video, wait_for
from app.errors import UserError
from app.models.clock import timestamp

Output = Annotated[Path | None, Parameter(alias="-o", allow_leading_hyphen=True)]


def times(start: str, end: str) -> dict[str, float]:
    return {"start_s": _seconds(start), "end_s": _seconds(end)}


def _seconds(text: str) -> float:
    if not re.fullmatch(r"([0-9]+:){0,2}[0-9]+([.,][0-9]+)?s?", text.strip()):
        raise UserError(f"{text!r} is not a time in a video. Write 83.5, 1:23.5 or 1:02:03.")
    parts = text.strip().removesuffix("s").replace(",", ".").split(":")
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(parts)))


def cite(video_id: str, start: str, end: str, /, *, exact: bool = False, time_zone: str | None = None) -> None:
    """Print the sentences that are said between two times, with the title, the date and a link.

    Args:
        exact: Only the words between the times.
    """
    params = {**times(start, end), "exact": exact, "time_zone": time_zone}
    console.print(call("GET", video_path(video_id, "citation"), params=params)["text"])


def transcribe(video_id: str, start: str | None = None, end: str | None = None, /, *, wait: bool = False) -> None:
    """Add whatever the model hears between two times, however doubtful. With no times, in all that is untranscribed.

    Args:
        wait: Wait until it is searchable.
    """
    if start and not end:
        raise UserError("Give the end as well as the start.")
    path = video_path(video_id)
    video = call("GET", path)
    for stretch in [times(start, end)] if start and end else video["untranscribed"]:
        video = patiently(call, "POST", f"{path}/transcript/stretches", json=stretch)
    print_video(wait_for(video["id"]) if wait else video)


def clip(
    video_id: str,
    start: str,
    end: str,
    /,
    *,
    words: bool = False,
    subtitles: bool = False,
    burn: bool = False,
    audio: bool = False,
    output: Output = None,
) -> None:
    """Cut out an MP4 of up to ten minutes. Times are like 83.5 or 1:23.5.

    Args:
        words: Move each end to the nearest break between words, so that none is cut in half.
        subtitles: Add the transcript as a track that players can show.
        burn: Draw the subtitles into the picture, for browsers and social sites.
        audio: Only the sound, which is quick to make and listen to.
        output: A file, or - for standard output. Default: a new file here, named by the video's title.
    """
    params = {**times(start, end), "words": words, "subtitles": subtitles, "burn": burn, "audio": audio}
    with stream("GET", video_path(video_id, "clip"), params=params) as response:
        content = response.read()
    if output == Path("-"):
        sys.stdout.buffer.write(content)
        return
    path = output or _unused(_file_name(response.headers["Content-Disposition"]))
    try:
        path.write_bytes(content)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    console.print(str(path))


def _file_name(disposition: str) -> str:
    header = Message()
    header["Content-Disposition"] = re.sub(r'filename="[^"]*"; (?=filename\*)', "", disposition)
    return Path(header.get_filename("clip.mp4")).name


def _unused(name: str) -> Path:
    path, number = Path(name), 1
    while path.exists():
        number += 1
        path = Path(name).with_stem(f"{Path(name).stem} ({number})")
    return path


corrections = App(name="corrections", help="Put right what a transcript has wrong. No model or replay undoes that.")


@corrections.command(name="add")
def add_correction(
    video_id: str, start: str, end: str, text: str, /, *, wait: bool = False, json: bool = False
) -> None:
    """Put a text in place of the words between two times. An empty one removes them."""
    path = video_path(video_id, "corrections")
    correction = call("POST", path, json={**times(start, end), "text": text})
    if wait:
        wait_for(video_id)
    if json:
        print_json(correction)
        return
    console.print(f"{correction['id']}  “{correction['was']}” is now “{correction['text']}”")
    elsewhere = call("GET", f"{path}/{correction['id']}/elsewhere")
    if elsewhere["places"]:
        places = counted(len(elsewhere["places"]), "other place")
        console.print(f"“{elsewhere['wrong']}” is in {places}: saidwhen corrections mend {video_id} {correction['id']}")


@corrections.command
def mend(video_id: str, correction_id: str, /, *, all_videos: bool = False, execute: bool = False) -> None:
    """List the other places where a corrected name was misheard in the same way, and with --execute correct them.

    Args:
        all_videos: In other videos too.
    """
    found = call("GET", video_path(video_id, "corrections", correction_id, "elsewhere"))
    places = [place for place in found["places"] if all_videos or place["video_id"] == video_id]
    print_table(("VIDEO ID", "TITLE", "AT", "WORDS"), map(_place_row, places))
    for place in places if execute else ():
        correction = {name: place[name] for name in ("start_s", "end_s", "was", "text")}
        patiently(call, "POST", f"/v1/videos/{place['video_id']}/corrections", json=correction)
    count = counted(len(places), "place")
    console.print(f"Corrected {count}." if execute else f"Add --execute to correct {count}.")
    if len(places) < len(found["places"]):
        console.print(f"--all-videos has {len(found['places']) - len(places)} more.")
    elif all_videos and found["has_more"]:
        console.print("There are more. Run it again afterwards.")


def _place_row(place: Any) -> tuple[str, ...]:
    words = f"{place['before']} [{place['was']} → {place['text']}] {place['after']}"
    return place["video_id"], place["title"], timestamp(place["start_s"]), words


@corrections.command(name="list")
def list_corrections(video_id: str, /, *, json: bool = False) -> None:
    """Show a video's corrections."""
    answer = call("GET", video_path(video_id, "corrections"))
    if json:
        print_json(answer)
        return
    made = answer["corrections"]
    rows = ((one["id"], timestamp(one["start_s"]), one["was"], one["text"], ago(one["at"])) for one in made)
    print_table(("ID", "AT", "WAS", "IS", "MADE"), rows)


@corrections.command
def undo(video_id: str, correction_id: str, /) -> None:
    """Go back to what stood there before."""
    call("DELETE", video_path(video_id, "corrections", correction_id))
    console.print("Undone.")
