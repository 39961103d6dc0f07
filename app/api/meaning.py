"""The closest passages that follow a search's exact matches."""

from fastapi import HTTPException

from app.api.backend import Backend
from app.api.problems import RETRY_SOON
from app.errors import TransientError
from app.meaning.embedder import Embedder, numbers_of, recipe_of
from app.runtime.native import Meter
from app.search.closest import Question, closest
from app.search.document import Document
from app.search.filters import Filters


def why_not_by_meaning(backend: Backend) -> str | None:
    if not backend.settings.meaning.enabled:
        return "Search by meaning is turned off. Set meaning.enabled to turn it on."
    if not backend.layout.has_vectors:
        return "Search by meaning needs OpenSearch's k-NN plugin. Install it, then run `saidwhen reindex`."
    return None


async def vector_of(backend: Backend, question: Question) -> list[int]:
    if not backend.layout.has_vectors:  # Or no look has got that far yet.
        backend.layout = await backend.index.layout()
    if reason := why_not_by_meaning(backend):
        raise HTTPException(409, reason)
    try:
        (vector,) = await backend.embedders.call(Meter(), Embedder.embed, [question.text])
    except TransientError as error:
        raise HTTPException(503, f"The query's meaning could not be read. {error.detail}", RETRY_SOON) from error
    return numbers_of(vector)


async def closest_videos(
    backend: Backend, question: Question, vector: list[int], filters: Filters, skip: int, count: int
) -> list[tuple[Document, list[int]]]:
    recipe = recipe_of(backend.settings.meaning.model)
    return await closest(backend.index, question, vector, recipe, filters, skip, count)
