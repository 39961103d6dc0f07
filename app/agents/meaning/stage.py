"""A vector for each passage of a transcript."""

from functools import partial

from app.meaning.embedder import Embedder, load_embedder, recipe_of
from app.meaning.passages import passages_of
from app.models.messages import TrackSpan
from app.models.tracks import MEANING
from app.runtime.annotator import Annotation, Annotator, published_words
from app.runtime.stage import Stage
from app.settings import Settings

_PASSAGES_A_CALL = 200


async def _annotate(job: Annotation[Embedder]) -> list[TrackSpan]:
    """After a correction, only the passages that it changed are read again."""
    passages = passages_of(await job.services.catalog.results.words_of(job.record.transcript))
    vectors = {span.text: span.vector for span in job.earlier.spans} if job.earlier else {}
    texts = list(dict.fromkeys(passage.text for passage in passages if passage.text not in vectors))
    for start in range(0, len(texts), _PASSAGES_A_CALL):
        if start:
            await job.attempt.progressed()
        some = texts[start : start + _PASSAGES_A_CALL]
        vectors.update(zip(some, await job.models.call(job.attempt, Embedder.embed, some), strict=True))
    return [
        TrackSpan(start_ms=one.start_ms, end_ms=one.end_ms, text=one.text, vector=vectors[one.text]) for one in passages
    ]


def stage(settings: Settings) -> Stage:
    config = settings.meaning
    load = partial(load_embedder, config.model, settings.cache_dir)
    return Annotator(MEANING, recipe_of(config.model), load, published_words, _annotate).stage(config)
