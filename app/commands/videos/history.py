"""What has happened to one video."""

from pydantic import BaseModel

from app.commands.backend import Backend
from app.commands.status import present_record, status_of
from app.errors import RefusedError
from app.models import clock
from app.models.messages import Step
from app.text.transcripts.comparison import Comparison, compared


class History(BaseModel):
    events: list[Step]


async def get_history(video_id: str, backend: Backend) -> History:
    """Its arrival and its last 30 steps, oldest first. A run that has not ended is one event."""
    record, status = await present_record(backend, video_id), await status_of(backend, video_id)
    events = [
        Step(at=record.accepted_at, stage="discover" if status.source else "api", outcome="accepted"),
        *record.history,
    ]
    if status.state not in ("done", "failed"):
        going_on = {"stage": status.stage or "", "outcome": status.state, "cause": status.cause}
        events.append(Step.model_validate(going_on | {"at": clock.now(), "attempts": status.attempt + 1}))
    return History(events=events)


async def get_comparison(video_id: str, backend: Backend) -> Comparison:
    """The words that a model heard before and after the last replay or trial that transcribed it anew."""
    await present_record(backend, video_id)
    before, after = await backend.catalog.results.replayed(video_id)
    if before is None or after is None:
        raise RefusedError("not_found", "No replay or trial has transcribed it anew.")
    async with backend.searchers.turn():
        return await backend.searchers.call(compared, before, after)
