"""A report of a tag's saved moments, or of a query's best passages."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from app.commands.backend import Backend
from app.commands.fields import BaseUrl
from app.commands.search.passages import MOST_PASSAGES, list_passages
from app.commands.search.timeline import timeline
from app.commands.videos.notes import list_notes
from app.errors import RefusedError
from app.models import clock
from app.search.answers.notes import SavedMoment
from app.search.answers.passages import Passage
from app.search.answers.report import Chart, Report
from app.search.query.filters import Filters
from app.search.query.question import is_a_question, question_of

Limit = Annotated[int, Field(ge=1, le=MOST_PASSAGES, description="Of passages.")]
_MOST_SAVED, _MOST_BARS = 2000, 20
_MAY_BE_MISHEARD = "Transcripts can be wrong, so listen before you publish a quote."


async def report(backend: Backend, base_url: BaseUrl, filters: Filters, q: str, limit: int) -> Report:
    given = filters.values.model_dump(exclude_none=True, exclude={"time_zone"})
    narrowed = "".join(f" · {name.replace('_', ' ')}: {value}" for name, value in given.items() if value != "")
    made = f"made on {clock.now().astimezone(filters.zone):%Y-%m-%d}"
    if q.strip():
        found = await list_passages(backend, base_url, filters, q, limit)
        chart = await _over_time(backend, filters, q) or _by_video(found.passages, "Passages in this report")
        about = f"The best {len(found.passages)} passages, {made}{narrowed}"
        return Report(q, about, chart, found.passages, [_MAY_BE_MISHEARD, *found.covers.in_words()])
    tag = given.pop("tag", "")
    if any(value != "" for value in given.values()):
        raise RefusedError("invalid", "A report of saved moments takes only `tag`. For other filters, give `q`.")
    moments = await _saved(backend, base_url, filters, tag)
    chart = _by_video(moments, "Saved moments in each video")
    return Report(filters.values.tag or "Saved moments", f"Saved moments, {made}", chart, moments, [_MAY_BE_MISHEARD])


async def _saved(backend: Backend, base_url: BaseUrl, filters: Filters, tag: str) -> list[SavedMoment]:
    moments: list[SavedMoment] = []
    cursor = None
    while True:
        page = await list_notes(backend, base_url, filters.zone, "", tag, cursor)
        moments += page.moments
        if len(moments) > _MOST_SAVED:
            raise RefusedError(
                "invalid", f"A report holds {_MOST_SAVED:,} saved moments. Choose a tag, or export them."
            )
        if not (cursor := page.next_cursor):
            return moments


async def _over_time(backend: Backend, filters: Filters, q: str) -> Chart | None:
    """A question has no count, and videos of one day have no timeline."""
    if is_a_question(q) or question_of(q).exact is None:
        return None
    counted = await timeline(backend, filters, [q], "videos", None)
    bars = [("Earlier" if period.gathered else period.since[:16], period.count) for period in counted.periods]
    return Chart(f"Videos that match, by {counted.interval}", bars, is_over_time=True) if len(bars) > 2 else None


def _by_video(quotes: Sequence[Passage | SavedMoment], caption: str) -> Chart:
    counts = Counter((quote.video_id, quote.title) for quote in quotes).most_common(_MOST_BARS)
    return Chart(caption, [(title, count) for (_, title), count in counts], is_over_time=False)
