"""Commands for after an incident."""

import asyncio
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
from rich.text import Text

from app.cli.client import ApiError, call, video_path
from app.cli.operators.operations import run_operation
from app.cli.output import ago, console, counted, print_json, print_table, span
from app.cli.videos import print_video
from app.errors import UserError
from app.settings import load_settings

_SHOWN = 10
Ids = Annotated[list[str] | None, Parameter(name=("--id", "--ids"), consume_multiple=True)]


def split_ids(ids: list[str] | None) -> list[str]:
    found = [part.lower() for one in ids or () for part in re.split(r"[\s,;]+", one) if part]
    if ids is not None and not found:  # An empty variable in a script must not select everything.
        raise UserError("The list of IDs is empty.")
    return found


def status(video_id: str | None = None, /, *, json: bool = False) -> None:
    """Show each stage's lag, rate, oldest job, retries and dead letters; or one video's state."""
    answer = call("GET", "/v1/status" if video_id is None else video_path(video_id))
    if json:
        print_json(answer)
    elif video_id is not None:
        print_video(answer)
    else:
        headings = ("STAGE", "WORKERS", "LAG", "RATE", "OLDEST", "RETRYING", "DEAD LETTERS", "WAITING FOR")
        print_table(headings, (_stage_row(name, stage) for name, stage in answer["stages"].items()))
        kafka = answer["kafka"]["bootstrap_servers"]
        console.print(f"\nCoverage {answer['coverage']:g}. Kafka is at {kafka}.", style="dim")


def _stage_row(name: str, stage: Any) -> tuple[object, ...]:
    progress = stage["lag"], f"{stage['rate_per_s']:g}/s", span(stage["oldest_unfinished_s"])
    return name, stage["workers"], *progress, stage["retrying"], stage["dead_letters"], stage["waiting_for"]


@Parameter(name="*")
@dataclass(frozen=True)
class Replay:
    from_offset: int = 0
    "In every partition, or in the one named by --partition."
    to_offset: int | None = None
    "The first offset to leave out."
    partition: int | None = None
    since: str | None = None
    "When the record reached the stage: 2h, or a time with a zone, such as 2026-01-31T09:30+01:00."
    until: str | None = None
    source: str | None = None
    "A source's ID, or a kind such as upload."
    ids: Ids = None
    "Video IDs."
    ids_file: Path | None = None
    "Any text file with video IDs in it, such as an export."
    force: bool = False
    "Do the work again even where a stored result could be reused."
    per_s: Annotated[float, Parameter(name="--rate")] = 500
    "Records a second."
    model: str | None = None
    "Only the videos that it transcribed. `saidwhen quality` lists models and versions."
    processing_version: str | None = None
    max_confidence: float | None = None
    added_since: str | None = None
    added_until: str | None = None
    transcribed_since: str | None = None
    transcribed_until: str | None = None
    sample: int | None = None
    "Only so many of them."
    trial: bool = False
    "Transcribe a sample, show the words before and after, and publish nothing."
    wait: Annotated[bool, Parameter(negative="--no-wait")] = True
    "Until the videos are searchable again or have failed."
    execute: bool = False


def replay(stage: str, /, *, options: Replay | None = None, json: bool = False) -> None:
    """Run a stage again, beside live traffic. It prints the plan, and acts only with --execute."""
    options = options or Replay()
    ids = split_ids(options.ids) + (_ids_in(options.ids_file) if options.ids_file else [])
    request = asdict(options) | {"stage": stage, "ids": ids, "ids_file": None}
    plan = run_operation("/v1/replays", request, "Replaying" if options.execute or options.trial else "Planning")
    if json:
        print_json(plan)
    elif options.trial:
        _print_trial(plan)
    else:
        _print_plan(plan)


def _print_trial(plan: Any) -> None:
    console.print(f"Tried {counted(plan['finished'], 'video')}, and published nothing.", style="bold")
    _print_outcomes(plan)
    for change in plan["changes"][:_SHOWN]:
        console.print(f"\n{change['id']}", style="bold")
        for one in call("GET", video_path(change["id"], "comparison"))["differences"][:_SHOWN]:
            console.print(
                Text.assemble(
                    (f"  {one['context']} ", "dim"),
                    (f"[{one['before']}]", "red"),
                    " → ",
                    (f"[{one['after']}]", "green"),
                )
            )


def _print_outcomes(plan: Any) -> None:
    console.print(f"  Words changed in {counted(plan['changed'], 'video')}")
    for change in plan["changes"][:_SHOWN]:
        words = f"from {change['words_before']:,} words to {change['words_after']:,}"
        console.print(f"    {change['id']}  {change['changed']:.0%}, {words}")
    if plan["failed"]:
        console.print(
            f"  Failed: {plan['failed']:,}, such as {plan['failed_ids'][0]}. See `saidwhen dlq list`.", style="red"
        )


def history(video_id: str, /, *, json: bool = False) -> None:
    """Show what each stage has done with a video: its wait, its work, its attempts and its version."""
    answer = call("GET", video_path(video_id, "history"))
    if json:
        print_json(answer)
        return
    fields = ("at", "stage", "outcome", "wait_s", "work_s", "attempts", "version", "cause")
    print_table((field.upper() for field in fields), ([event[field] for field in fields] for event in answer["events"]))


def quality(*, json: bool = False) -> None:
    """Show how each model and version has been doing, the latest first."""
    answer = call("GET", "/v1/quality")
    if json:
        print_json(answer)
        return
    headings = ("MODEL", "VERSION", "VIDEOS", "CONFIDENCE", "WORDS A MINUTE", "UNTRANSCRIBED", "NO WORDS", "LAST USED")
    print_table(headings, map(_release_row, answer["releases"]))


def _release_row(release: Any) -> tuple[object, ...]:
    figures = (release[name] for name in ("model", "processing_version", "videos", "confidence", "words_a_minute"))
    shares = (f"{release[name] or 0:.0%}" for name in ("untranscribed_share", "no_words_share"))
    return *figures, *shares, ago(release["last_at"])


def _print_plan(plan: Any) -> None:
    verb = "Replayed" if plan["executed"] else "Would replay"
    console.print(f"{verb} {counted(plan['records'], 'record')} through {plan['stage']}.", style="bold")
    console.print(f"  Audio: {plan['audio_hours']:.2f} hours")
    if plan["reused"] or plan["recomputed"]:
        console.print(f"  Stored results reused: {plan['reused']:,}")
        console.print(f"  Done again: {plan['recomputed']:,} ({plan['recomputed_audio_hours']:.2f} hours of audio)")
    for name in ("removed", "undecodable"):
        if plan[name]:
            console.print(f"  Left out as {name}: {plan[name]:,}")
    console.print(f"  Retention {'covers all of it' if plan['retention_covers'] else 'does not cover all of it'}")
    for note in plan["notes"]:
        console.print(f"  {note}", style="yellow")
    if plan["finished"]:
        console.print(f"  Searchable again: {plan['finished'] - plan['failed']:,}")
        _print_outcomes(plan)
    if not plan["executed"] and plan["ids"]:
        rest = " (--json lists more)" if len(plan["ids"]) > _SHOWN else ""
        console.print(f"  IDs: {' '.join(plan['ids'][:_SHOWN])}{rest}")
    if not plan["executed"]:
        console.print("Nothing was changed. Add --execute to do it.")


def _ids_in(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    found = re.findall(r"\b[0-9a-f]{20}\b", text.lower())
    if not found:
        raise UserError(f"{path} has no video IDs in it, or is not UTF-8 text.")
    return sorted(set(found))


def reindex(*, json: bool = False) -> None:
    """Build a new search index from the store, and switch to it. Search stays up."""
    built = run_operation("/v1/reindex", {}, "Building a new index")
    if json:
        print_json(built)
        return
    console.print(f"Search now uses {built['index']}, with {counted(built['videos'], 'video')}.")
    if built["skipped"]:
        console.print(f"{built['skipped']} could not be read; the operate stage's log names them.")


def doctor(*, json: bool = False) -> None:
    """Check each dependency, and name the fix for any that is unwell."""
    try:
        checks = [{"name": "api", "ok": True, "detail": "it answers", "fix": ""}, *call("GET", "/v1/doctor")]
    except ApiError as error:
        checks = [{"name": "api", "ok": False, "detail": str(error), "fix": ""}]
        settings = load_settings()
        if settings.kafka.bootstrap_servers:
            from app.operations.doctor import examine

            checks += map(asdict, asyncio.run(examine(settings)))
    if json:
        print_json(checks)
    for check in () if json else checks:
        mark = ("ok    ", "green") if check["ok"] else ("FAIL  ", "red")
        console.print(Text.assemble(mark, f"{check['name']}: {check['detail']}"))
        if check["fix"]:
            console.print(f"      {check['fix']}")
    if not all(check["ok"] for check in checks):
        sys.exit(1)
