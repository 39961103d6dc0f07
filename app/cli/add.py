"""Adding files, folders and addresses."""

import hashlib
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn
from rich.text import Text

from app.cli.client import ApiError, call, patiently, read_at_most
from app.cli.output import console, counted, errors, print_json
from app.cli.videos import ENDED, Described, print_video, supply, wait_for
from app.errors import UserError
from app.models.addresses import without_secrets
from app.models.recordings import INFO_ENDING, Archive, is_sidecar, sort_archive, subtitles_language, without_clutter
from app.models.text import MAX_TRANSCRIPT_BYTES, one_line

_PROGRESS_EVERY = 25  # Files, where there is no terminal for a bar.


@dataclass(frozen=True)
class _Upload:
    path: Path
    sidecars: list[Path]
    is_a_transcript: bool = False  # With no recording.

    def __str__(self) -> str:
        return str(self.path)

    def without_subtitles(self) -> "_Upload":
        return replace(self, sidecars=[file for file in self.sidecars if _kind(file) == "info"])


def _kind(sidecar: Path) -> str:
    return "info" if sidecar.name.lower().endswith(INFO_ENDING) else "transcript"


def add(
    *things: str,
    wait: bool = False,
    described: Described | None = None,
    transcript: Path | None = None,
    language: str | None = None,
    force_transcription: bool = False,
    keep: bool = False,
    replace_transcripts: bool = False,
    json: bool = False,
) -> None:
    """Upload files or folders, or submit addresses. A file brings the subtitles and the .info.json of its name.

    Args:
        things: Files, folders, or the addresses of media files, HLS playlists or watch pages. A transcript with no
            recording of its name is added alone.
        wait: Wait until each is searchable or has failed.
        transcript: An SRT, WebVTT, SBV, TTML, ASS or JSON file to use in place of the model.
        language: Transcribe in this language, such as de, whatever is detected.
        force_transcription: Run the model even if no speech is detected, the language is not allowed, or captions or
            a copy exist.
        keep: Never let the original that is fetched from an address expire. An upload's never does.
        replace_transcripts: Let changed subtitles replace the transcript of a file that is here already, unasked.
    """
    how = {"language": language, "force_transcription": force_transcription, "keep": keep}
    options = {name: value for name, value in ((described or Described()).fields() | how).items() if value}
    if transcript and not things:
        things, transcript = (str(transcript),), None
    if not things:
        raise UserError("Name at least one file, folder or address.")
    addresses = [thing.strip() for thing in things if _is_address(thing)]
    found: list[str | _Upload] = [*_uploads([thing for thing in things if not _is_address(thing)]), *addresses]
    if force_transcription or transcript:
        found = [one if isinstance(one, str) else one.without_subtitles() for one in found]
    if transcript and len(found) > 1:
        raise UserError("A transcript is of one video. Name just that one.")
    words = read_at_most(transcript, MAX_TRANSCRIPT_BYTES) if transcript else None
    accepted, has_trouble = _send_all(found, options, words, quiet=json, replaces=replace_transcripts)
    for video_id in accepted if wait else ():
        accepted[video_id] |= wait_for(video_id)
        if not json:
            print_video(accepted[video_id])
    if json:
        print_json(list(accepted.values()))
    if has_trouble or any(video["state"] in ENDED and video["state"] != "done" for video in accepted.values()):
        sys.exit(1)


def _is_address(thing: str) -> bool:
    return thing.strip().lower().startswith(("http://", "https://"))


def _uploads(things: list[str]) -> list[_Upload]:
    names: dict[str, None] = {}
    chosen: dict[Path, list[str]] = defaultdict(list)
    for thing in things:
        path = Path(thing).expanduser()
        if not path.exists():
            raise UserError(f"{thing} is not a file, a folder or an http(s) address. Nothing was added.")
        names |= dict.fromkeys(file.as_posix() for file in (_files_under(path) if path.is_dir() else [path]))
        if not path.is_dir():
            chosen[path.parent].append(path.as_posix())
    beside = [file.as_posix() for folder in chosen for file in sorted(folder.glob("*")) if is_sidecar(file.name)]
    archive = sort_archive([*names | dict.fromkeys(beside)], frozenset(name for one in chosen.values() for name in one))
    for one in archive.recordings:
        if one.suggested and _agrees(f"Use {one_line(one.suggested)} for {one_line(one.name)}? Their names differ."):
            one.sidecars = [
                *(name for name in one.sidecars if _kind(Path(name)) != _kind(Path(one.suggested))),
                one.suggested,
            ]
            archive.lone_sidecars.remove(one.suggested)
    lone = [name for name in archive.lone_sidecars if name in names]
    suggested = {one.suggested for one in archive.recordings}
    alone = [
        one
        for one in archive.transcripts
        if one.name in lone and one.name not in suggested and _stands_alone(one.name, things)
    ]
    used = {name for one in alone for name in (one.name, *one.sidecars)}
    _tell_of_the_rest(replace(archive, lone_sidecars=[name for name in lone if name not in used]))
    if things and not archive.recordings and not alone:
        raise UserError(f"There are no audio or video files in {', '.join(things)}. Nothing was added.")
    return [
        _Upload(Path(one.name), list(map(Path, one.sidecars)), one in alone) for one in (*archive.recordings, *alone)
    ]


def _stands_alone(name: str, things: list[str]) -> bool:
    """One that is named by itself is more likely a correction, if a video with a recording has its name."""
    path = Path(name)
    if path not in (Path(thing).expanduser() for thing in things):
        return True
    title = path.stem.rpartition(".")[0] if subtitles_language(path.name) else path.stem
    if not any(map(str.isalnum, title)):
        return True
    namesakes = call("GET", "/v1/videos", params={"q": 'title:"{}"'.format(title.replace('"', " "))})["videos"]
    return not any(one["has_recording"] and one["title"].lower() == title.lower() for one in namesakes)


def _files_under(folder: Path) -> list[Path]:
    names = [f"./{file.relative_to(folder).as_posix()}" for file in sorted(folder.rglob("*")) if file.is_file()]
    return [folder / name for name in without_clutter(names)]


def _agrees(question: str) -> bool:
    """Only on a terminal."""
    try:
        return sys.stdin.isatty() and errors.input(Text(f"{question} [y/N] ")).strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _tell_of_the_rest(archive: Archive) -> None:
    for name in archive.lone_sidecars:
        advice = "" if _kind(Path(name)) == "info" else " Use --transcript, or `saidwhen transcript ID FILE`."
        errors.print(f"Passing over {one_line(name)}: no recording has its name.{advice}")
    for name in archive.source_lists:
        errors.print(f"Passing over {one_line(name)}. If it lists sources, use `saidwhen sources import`.")
    if archive.others:
        errors.print(f"Passing over {len(archive.others)} whose names are not those of audio or video files.")


def _send_all(
    things: list[str | _Upload], options: dict[str, Any], transcript: bytes | None, *, quiet: bool, replaces: bool
) -> tuple[dict[str, Any], bool]:
    """The videos by ID, and whether anything could not be used."""
    accepted: dict[str, Any] = {}
    new = refused = warned = strays = 0  # A folder's JSON files are often no transcripts.
    for number, thing in enumerate(things, 1):
        name, label = one_line(without_secrets(str(thing))), f"{number:,} of {len(things):,}"
        try:
            video = _send(thing, options, transcript, label)
            if isinstance(thing, _Upload) and video.get("replacement"):
                video |= _offer_replacement(video, thing, unasked=replaces)
        except (UserError, OSError) as error:
            if isinstance(error, ApiError) and error.status in (0, 401, 403):
                raise
            refused += 1
            strays += isinstance(thing, _Upload) and thing.path.suffix.lower() == ".json" and len(things) > 1
            errors.print(f"{name}: {error}")
            continue
        accepted[video["id"]] = video
        new += video["is_new"]
        warned += len(video["warnings"]) - bool(video.get("replacement"))
        if not quiet:
            console.print(f"{video['id']}  {video['state']}  {name}{'' if video['is_new'] else '  (already here)'}")
        for warning in video["warnings"]:
            errors.print(f"{name}: {warning}")
        if number % _PROGRESS_EVERY == 0 and not errors.is_terminal:
            errors.print(label)
    if len(things) > 1:
        errors.print(f"Added {counted(new, 'video')}; {len(things) - new - refused} already here; {refused} refused.")
    return accepted, bool(refused - strays or warned)


def _send(thing: str | _Upload, options: dict[str, Any], transcript: bytes | None, label: str) -> Any:
    if isinstance(thing, str):
        video = patiently(call, "POST", "/v1/videos", json={"url": thing, **options})
        return video | (patiently(supply, video["id"], transcript) if transcript is not None else {})
    if thing.is_a_transcript:
        words = ("transcript", (one_line(thing.path.name), read_at_most(thing.path, MAX_TRANSCRIPT_BYTES)))
        return patiently(call, "POST", "/v1/videos", files=[words, *_parts(thing.sidecars)], data=options)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as progress:
        name, size_bytes = one_line(thing.path.name), thing.path.stat().st_size
        task = progress.add_task(f"{label}  Reading {name}", total=size_bytes)
        with progress.open(thing.path, "rb", task_id=task) as file:
            known = _find(file)
        if known:
            return _complete(known, thing, options, transcript)
        # Otherwise a refusal would be heard only after the whole file had been sent.
        patiently(call, "GET", "/v1/uploads/room", params={"size_bytes": size_bytes})

        def upload() -> Any:
            progress.reset(task, description=f"{label}  Sending {name}")
            with progress.open(thing.path, "rb", task_id=task) as file:
                files = [("file", (name, file)), *_parts(thing.sidecars)]
                files += [("transcript", ("transcript", transcript))] if transcript is not None else []
                return call("POST", "/v1/videos", files=files, data=options)

        return patiently(upload)


def _find(file: Any) -> Any:
    try:
        return patiently(call, "GET", f"/v1/uploads/{hashlib.file_digest(file, 'sha256').hexdigest()}")
    except ApiError as error:
        if error.status != 404:
            raise
        return None


def _complete(known: Any, upload: _Upload, options: dict[str, Any], transcript: bytes | None) -> Any:
    """A file that is here already is given only what it lacks, and subtitles, which may have been corrected."""
    path = f"/v1/videos/{known['id']}"
    video = {"id": known["id"], "state": known["state"], "is_new": False, "warnings": []}
    if any(_kind(file) in ("transcript", *known["lacks"]) for file in upload.sidecars):
        video = patiently(call, "POST", f"{path}/sidecars", files=_parts(upload.sidecars))
    if transcript is not None:
        video["state"] = patiently(supply, known["id"], transcript)["state"]
    if options or known["state"] == "failed":
        video["state"] = patiently(call, "POST", f"{path}/retry", json=options)["state"]
    return video


def _offer_replacement(video: Any, upload: _Upload, *, unasked: bool) -> Any:
    if unasked or _agrees(f"Replace the transcript of {one_line(str(upload))} with {video['replacement']}?"):
        path = f"/v1/videos/{video['id']}/sidecars"
        return patiently(call, "POST", path, params={"replace": True}, files=_parts(upload.sidecars))
    return {"warnings": [*video["warnings"][:-1], f"{video['warnings'][-1]} To use it, give --replace-transcripts."]}


def _parts(sidecars: list[Path]) -> list[tuple[str, Any]]:
    return [("sidecar", (one_line(path.name), read_at_most(path, MAX_TRANSCRIPT_BYTES))) for path in sidecars]
