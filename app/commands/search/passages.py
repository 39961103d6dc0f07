"""The passages that best answer a question."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from itertools import islice
from typing import Annotated

from pydantic import BaseModel, Field

from app.commands.backend import Backend
from app.commands.fields import BaseUrl
from app.commands.search.covers import Covers, covers_of
from app.errors import RefusedError, TransientError
from app.meaning.embedder import Embedder, numbers_of, recipe_of
from app.runtime.native import Meter
from app.search import ranking
from app.search.answers.passages import Passage, Quoted, Quoting
from app.search.index.document import Document
from app.search.query.dsl import Json, compile_query
from app.search.query.filters import Filters
from app.search.query.question import Question, question_of
from app.search.ranking import Place, Scope

MOST_PASSAGES = 50
Asked = Annotated[str, Field(description="A question or a subject. speaker:, tag: and the like, and -word, narrow it.")]
_MOST_READS = 3


class Passages(BaseModel):
    passages: list[Passage]
    by_meaning: bool  # If not, only words counted.
    covers: Covers


async def list_passages(
    backend: Backend,
    base_url: BaseUrl,
    filters: Filters,
    q: Asked,
    limit: Annotated[int, Field(ge=1, le=MOST_PASSAGES)] = 10,
) -> Passages:
    """Stretches of whole sentences from any video, the best first, by their words, meaning, speaker and title.

    Some passage is always the best, however unrelated, so read them. Near repeats are folded into the first.
    """
    question = question_of(q)
    async with backend.searchers.turn():
        passages, covers = await asyncio.gather(
            best_passages(backend, question, filters, base_url, limit),
            covers_of(backend, filters, *question.conditions),
        )
    return Passages(passages=passages, by_meaning=why_not_by_meaning(backend) is None, covers=covers)


async def best_passages(
    backend: Backend, question: Question, filters: Filters, base_url: str, count: int, *, by_meaning: bool = True
) -> list[Passage]:
    places = await places_for(backend, question, filters, count, by_meaning=by_meaning)
    # Exact repeats are folded before any video is read.
    counts = Counter(place.wording for place in places)
    distinct: dict[int, Place] = {}
    for place in places:
        distinct.setdefault(place.wording, place)
    passages: list[Passage] = []
    quoting = Quoting(question, base_url, filters.zone)
    async with aclosing(quoted(backend, quoting, list(distinct.values()), count + 2)) as found:
        async for place, _, (passage, _) in found:
            earlier = next((one for one in passages if one.is_like(passage)), None)
            if earlier is None:
                passages.append(passage.model_copy(update={"repeats": counts[place.wording] - 1}))
            elif (earlier.video_id, earlier.start_s) != (passage.video_id, passage.start_s):
                earlier.repeats += counts[place.wording]
            if len(passages) == count:
                break
    return passages


async def places_for(
    backend: Backend,
    question: Question,
    filters: Filters,
    count: int,
    *,
    by_meaning: bool = True,
    but_not: Sequence[str] = (),
) -> list[Place]:
    """The best first."""
    conditions = [await backend.resolved(condition, filters) for condition in question.conditions]
    others: Json = {"bool": {"must_not": {"ids": {"values": list(but_not)}}}}
    allowed = [*filters.clauses(), *map(compile_query, conditions), *([others] if but_not else [])]
    scope = Scope(
        allowed,
        count,
        bool(conditions or filters.narrowing()),
        has_few_videos=bool(question.speakers or filters.values.video),
    )
    worded, meant = await asyncio.gather(
        ranking.by_words(backend.index, question, scope),
        _by_meaning(backend, question.text if by_meaning else "", scope),
    )
    return list(ranking.ranked(worded, meant))


async def quoted(
    backend: Backend, quoting: Quoting, places: list[Place], at_once: int
) -> AsyncGenerator[tuple[Place, Document, Quoted]]:
    """It reads the videos of a few places at a time, since the first few are usually enough."""
    left, read = iter(places), dict[str, Document]()
    for _ in range(_MOST_READS):
        some = list(islice(left, at_once))
        video_ids = {place.video_id for place in some}
        if unread := sorted(video_ids - read.keys()):
            documents = await backend.index.with_children(await backend.index.get_all(unread, with_speech=True))
            read |= {one.id: one.model_copy(update={"terms": "", "tracks": []}) for one in documents}
        shown = [one for video_id in video_ids if (one := read.get(video_id)) and one.date and not one.withdrawn_at]
        for place, found in zip(
            some, await backend.searchers.call(quoting.of, shown, some) if some else (), strict=True
        ):
            for quote in found:
                yield place, read[place.video_id], quote


def why_not_by_meaning(backend: Backend) -> str | None:
    if not backend.settings.meaning.enabled:
        return "Search by meaning is turned off. Set meaning.enabled to turn it on."
    if not backend.layout.has_vectors:
        return "Search by meaning needs OpenSearch's k-NN plugin. Install it, then run `saidwhen reindex`."
    return None


async def require_meaning(backend: Backend) -> None:
    if not backend.layout.has_vectors:  # Or no poll has got that far yet.
        backend.layout = await backend.index.layout()
    if reason := why_not_by_meaning(backend):
        raise RefusedError("conflict", reason)


async def _by_meaning(backend: Backend, text: str, scope: Scope) -> list[Place]:
    if not text or why_not_by_meaning(backend) or backend.layout.is_outdated:
        return []
    try:
        (vector,) = await backend.embedders.call(Meter(), Embedder.embed, [text])
    except TransientError as error:
        raise RefusedError("busy", f"The query's meaning could not be read. {error.detail}") from error
    recipe = recipe_of(backend.settings.meaning.model)
    return await ranking.by_meaning(backend.index, numbers_of(vector), recipe, scope)
