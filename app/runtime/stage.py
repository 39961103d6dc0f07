"""What a stage gives the runner, and what the runner gives a stage."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from app.models import clock
from app.models.messages import Record, Step, VideoRecord, Work
from app.runtime.assignment import Assignment
from app.runtime.native import Meter
from app.runtime.services import Services


@dataclass
class Attempt(Meter):
    """One try at one record."""

    # Call it after storing progress. It restarts the timeout, clears suspicion and lets waiting jobs take a turn.
    progressed: Callable[[], Awaitable[None]]
    # Set by `replay --force`: a result stored before this time is not to be reused.
    forced_at: datetime | None = None
    passed_on: Mapping[str, str] = field(default_factory=dict)  # The headers of a replay or a redrive.
    record: VideoRecord | None = None  # Of the video that the job is for, as the attempt began.
    written_at_ms: int = 0
    first_written_at_s: float = 0.0  # Before it was put back on its topic to wait.
    waited_s: float = 0.0  # For dependencies, in this process, before this attempt.
    number: int = 1
    steps: Sequence[Step] = ()  # Of the stages before. They come in a header, so that only the last stage stores them.
    trial: bool = False  # Set by `replay --trial`: the result is to be compared, and not kept or passed on.
    started_at: float = field(default_factory=time.monotonic)

    def step(self, stage: str, outcome: str, **more: str | None) -> Step:
        work_s = time.monotonic() - self.started_at
        wait_s = max(0, time.time() - work_s - self.first_written_at_s)
        times = {"at": clock.now(), "wait_s": round(wait_s, 3), "work_s": round(work_s, 3), "attempts": self.number}
        return Step.model_validate({"stage": stage, "outcome": outcome} | times | more)

    def work(self, version: str) -> Work:
        wall_s, compute_s = round(time.monotonic() - self.started_at, 3), round(self.compute_s, 3)
        return Work(version=version, finished_at=clock.now(), wall_s=wall_s, compute_s=compute_s)


Handler = Callable[[Any, Attempt], Awaitable[list[Record]]]


def by_type(handlers: Mapping[type[Record], Handler]) -> Handler:
    return lambda message, attempt: handlers[type(message)](message, attempt)


@dataclass(frozen=True)
class Stage:
    """A function from a message to messages. It may run twice for one message, and must give the same result."""

    name: str
    open: Callable[[Services, Assignment], AbstractAsyncContextManager[Handler]]
    concurrency: int
    # The longest that an attempt may go without finishing or progressing.
    timeout_s: float = 300
    # By type, named limits that a message must also fit under, such as its host's. It waits for them outside a slot.
    lanes: Mapping[type[Record], Callable[[Any], Mapping[str, int]]] = field(default_factory=dict)
    yields_to_sources: bool = False  # Its work is costly, so pausing or removing a source stops what waits for it.
    runs_upgrades: bool = False  # Every other stage waits while the stored data is in an old format.
