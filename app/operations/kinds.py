"""The table of long operations."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from app.operations import backup, dead_letters, reindex, replay, upgrade
from app.operations.store import Report
from app.runtime.services import Services


class NoRequest(BaseModel):
    pass


@dataclass(frozen=True)
class Kind:
    """`run` changes its checkpoint as it goes, and may be started again with any that it has reported."""

    run: Callable[[Services, Any, Any, Report], Awaitable[BaseModel | None]]
    request: type[BaseModel]
    checkpoint: type[BaseModel]
    lane: str | None = None  # Operations in one lane run in turn.
    cancellable: bool = True


KINDS = {
    "reindex": Kind(reindex.reindex, NoRequest, reindex.Checkpoint, lane="index"),
    "replay": Kind(replay.replay, replay.Scope, replay.Checkpoint),
    "redrive": Kind(dead_letters.redrive, dead_letters.Action, dead_letters.Checkpoint, lane="letters"),
    "discard": Kind(dead_letters.discard, dead_letters.Action, dead_letters.Checkpoint, lane="letters"),
    "restore": Kind(backup.republish, NoRequest, NoRequest, cancellable=False),
    "upgrade": Kind(upgrade.upgrade, NoRequest, upgrade.Checkpoint, lane="index", cancellable=False),
}
