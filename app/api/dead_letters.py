"""Dead letters, as the index lists them."""

from datetime import timedelta
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from app.api.backend import BackendDep
from app.api.operations import OR_ACCEPTED, AskerDep, PerSecond, StageName, ZonedTime
from app.api.strict import Strict
from app.models import clock
from app.models.messages import DeadLetter
from app.operations.dead_letters import Action, Outcome, contents
from app.search.letters import Group, Selection

router = APIRouter(prefix="/v1/dead-letters", tags=["operations"])


class Which(Strict):
    stage: StageName | None = None
    cause: str | None = None
    ids: list[str] = Field([], max_length=50_000)
    since: ZonedTime | None = None
    until: ZonedTime | None = None

    def selection(self) -> Selection:
        """Of those that are open now, so that a redrive never meets its own failures."""
        now = clock.now() + timedelta(milliseconds=1)
        return Selection(self.stage, self.cause, tuple(self.ids), self.since, min(self.until or now, now))


class Listing(Which):
    limit: Annotated[int, Field(ge=0, le=100_000)] = 1000


class Discard(Which):
    limit: Annotated[int, Field(ge=1)] | None = None
    dry_run: bool = False

    def action(self) -> Action:
        return Action(selection=self.selection(), **self.model_dump(include=set(Action.model_fields)))


class Redrive(Discard):
    per_s: PerSecond = 50
    force: bool = False


class Letters(BaseModel):
    total: int
    groups: list[Group]
    letters: list[dict[str, Any]]


def _shown(letter: DeadLetter) -> dict[str, Any]:
    return letter.model_dump(exclude={"at", "closed_as", "partition", "offset"}) | {"failed_at": letter.at}


@router.get("")
async def list_dead_letters(which: Annotated[Listing, Query()], backend: BackendDep) -> Letters:
    """Those that are still open, grouped by stage and cause, and the newest `limit` of them."""
    selection = which.selection()
    groups = await backend.letters.groups(selection)
    letters = await backend.letters.newest(selection, which.limit)
    return Letters(total=sum(group.count for group in groups), groups=groups, letters=list(map(_shown, letters)))


@router.get("/{letter_id}")
async def show_dead_letter(letter_id: str, backend: BackendDep) -> dict[str, Any]:
    """One letter, by its own ID or its video's, with the original bytes unless they hold a secret."""
    letters = await backend.letters.newest(Selection(ids=(letter_id,)), 1)
    if not letters:
        raise HTTPException(404, f"No open dead letter has the ID {letter_id[:40]!r}.")
    return _shown(letters[0]) | await contents(backend.services, letters[0])


@router.post("/redrive", response_model=Outcome, responses=OR_ACCEPTED)
async def redrive_dead_letters(asked: Redrive, asker: AskerDep) -> JSONResponse:
    """Send the letters that are open now back to their stage. One that has come back three times needs `force`."""
    return await asker.ask("redrive", asked.action())


@router.post("/discard", response_model=Outcome, responses=OR_ACCEPTED)
async def discard_dead_letters(asked: Discard, asker: AskerDep) -> JSONResponse:
    """Close letters without running them. Their videos stay failed."""
    return await asker.ask("discard", asked.action())
