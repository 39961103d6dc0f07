"""Takes a source's older entries, a page at a time and no faster than they are finished, so new videos never queue."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from datetime import timedelta

from app.agents.discover.entries import Entry
from app.agents.discover.intake import Intake
from app.agents.discover.kinds import Kind, OlderPage, SourceClient
from app.catalog import state
from app.errors import DependencyDownError
from app.models import clock
from app.models.ids import digest
from app.models.messages import BackCatalogue, Source
from app.runtime.delivery.retry import as_job_error

MOST_UNDER_WAY = 200
_PAGES_A_POLL = 25


def is_wanted(source: Source, progress: BackCatalogue) -> bool:
    return (progress.left > 0 or progress.has_uncounted) and progress.taken < (source.backfill or 0)


async def take_older(
    source: Source, progress: BackCatalogue, kind: Kind, client: SourceClient, intake: Intake
) -> AsyncIterator[BackCatalogue]:
    """Gives the progress to store after each page. A page that cannot be read is tried again at the next poll."""
    assert kind.older is not None
    progress = progress.model_copy(update={"under_way": await _unfinished(progress.under_way, intake)})
    pages_read = set[str]()
    while is_wanted(source, progress) and len(progress.under_way) <= MOST_UNDER_WAY / 2:
        if len(pages_read) == _PAGES_A_POLL:
            return
        pages_read.add(progress.page)
        try:
            page = await kind.older(source, progress.page, client)
        except DependencyDownError:
            raise
        except Exception as error:
            yield progress.model_copy(update={"error": as_job_error(error).detail})
            return
        is_loop = page.following in pages_read
        progress = await _take_page(source, progress, page, intake, is_last=page.following is None or is_loop)
        yield progress


async def _unfinished(video_ids: list[str], intake: Intake) -> list[str]:
    """One that has been waiting for a day, as for a premiere, holds up no others."""
    records = await asyncio.gather(*map(intake.services.catalog.records.get, video_ids))
    recent = [record for record in records if clock.now() - record.accepted_at <= timedelta(days=1)]
    return [record.id for record in recent if record.presence == "present" and state.outcome(record) == "pending"]


async def _take_page(
    source: Source, progress: BackCatalogue, page: OlderPage, intake: Intake, *, is_last: bool
) -> BackCatalogue:
    guids = Counter(entry.guid for entry in page.entries)

    def name_of(entry: Entry) -> str:
        """Some feeds sign their addresses anew for every request, and others give every entry one GUID."""
        return digest(entry.guid) if entry.guid and guids[entry.guid] == 1 else entry.video_id

    names = list(map(name_of, page.entries))
    start = names.index(progress.after) + 1 if progress.after in names else 0
    waiting = await intake.not_taken(source, page.entries[start:])
    room = min((source.backfill or 0) - progress.taken, MOST_UNDER_WAY - len(progress.under_way))
    taken = await intake.take_older(source, waiting[:room])
    left_here = waiting[room:]
    changes: dict[str, object] = {
        "taken": progress.taken + len(taken),
        "under_way": [*progress.under_way, *taken],
        "left": len(left_here) + (0 if is_last else page.count_beyond or 0),
        "has_uncounted": not is_last and not page.count_beyond,
        "error": None,
    }
    if left_here:
        changes["after"] = name_of(waiting[room - 1])
    elif not is_last:
        changes |= {"page": page.following, "after": ""}
    return progress.model_copy(update=changes)
