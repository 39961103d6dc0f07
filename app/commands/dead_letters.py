"""Dead letters, as the index lists them."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, Field

from app.commands.backend import Backend
from app.commands.fields import Strict
from app.commands.operations import PerSecond, StageName, ZonedTime
from app.errors import RefusedError
from app.models import clock
from app.models.messages import DeadLetter
from app.operations.dead_letters import Action, contents
from app.search.index.dead_letters import Group, Selection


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


async def list_dead_letters(which: Listing, backend: Backend) -> Letters:
    selection = which.selection()
    groups = await backend.letters.groups(selection)
    letters = await backend.letters.listed(selection, which.limit)
    return Letters(total=sum(group.count for group in groups), groups=groups, letters=list(map(_shown, letters)))


async def show_dead_letter(letter_id: str, backend: Backend) -> dict[str, Any]:
    """One letter, by its own ID or its video's, with the original bytes unless they hold a secret."""
    letters = await backend.letters.listed(Selection(ids=(letter_id,)), 1)
    if not letters:
        raise RefusedError("not_found", f"No open dead letter has the ID {letter_id[:40]!r}.")
    return _shown(letters[0]) | await contents(backend.services, letters[0])
