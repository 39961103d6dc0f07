"""Dead letters, as the index lists them."""

from datetime import datetime, timedelta
from itertools import product
from typing import Annotated, Any

from pydantic import BaseModel, Field

from app.commands.backend import Backend
from app.commands.fields import Strict
from app.commands.operations import PerSecond, StageName, ZonedTime
from app.errors import RefusedError
from app.models import clock
from app.models.ids import digest
from app.models.messages import DeadLetter, Match
from app.operations.dead_letters import Action, contents
from app.search.index.dead_letters import Group, Selection
from app.topology import key_of

_MOST_NAMED = 100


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
    wait: bool = Field(True, description="It is done when its videos are searchable or have failed again.")


class Letter(BaseModel):
    id: str
    stage: str
    video_id: str
    cause: str
    detail: str
    permanent: bool
    attempts: int
    redrives: int
    origin: str
    failed_at: datetime
    # Of a webhook's or a mail's letter, while that alert and that video exist.
    alert_id: str | None = None
    alert_name: str | None = None
    title: str | None = None


class Letters(BaseModel):
    total: int
    groups: list[Group]
    letters: list[Letter]


async def _shown(backend: Backend, letters: list[DeadLetter]) -> list[Letter]:
    shown = [Letter.model_validate(dict(letter) | {"failed_at": letter.at}) for letter in letters]
    if posts := [letter for letter in shown if letter.stage == "alert"][:_MOST_NAMED]:
        videos = {video.id: video for video in await backend.index.get_all([post.video_id for post in posts])}
        for post in posts:
            post.title = videos[post.video_id].title if post.video_id in videos else None
        by_id = {post.id: post for post in posts}
        alerts = (await backend.alerts.read()).values()
        ways = [(alert, False) for alert in alerts] + [(alert, True) for alert in alerts if alert.email]
        for (alert, by_email), video_id in product(ways, videos):
            key = key_of(Match(alert_id=alert.id, video_id=video_id, by_email=by_email)).encode()
            if named := by_id.get(digest("alert", key, length=12)):  # A letter's ID comes from its message's key.
                named.alert_id, named.alert_name = alert.id, alert.name
    return shown


async def list_dead_letters(which: Listing, backend: Backend) -> Letters:
    selection = which.selection()
    groups = await backend.letters.groups(selection)
    letters = await _shown(backend, await backend.letters.listed(selection, which.limit))
    return Letters(total=sum(group.count for group in groups), groups=groups, letters=letters)


async def show_dead_letter(letter_id: str, backend: Backend) -> dict[str, Any]:
    """One letter, by its own ID or its video's, with the original bytes unless they hold a secret."""
    letters = await backend.letters.listed(Selection(ids=(letter_id,)), 1)
    if not letters:
        raise RefusedError("not_found", f"No open dead letter has the ID {letter_id[:40]!r}.")
    return dict((await _shown(backend, letters))[0]) | await contents(backend.services, letters[0])
