"""The people, organisations and places that are named in a transcript, and when."""

import asyncio
from functools import partial

from app.meaning.recogniser import Recogniser, recipe_of
from app.models.messages import TrackSpan
from app.models.tracks import ENTITIES
from app.runtime.annotator import Annotation, Annotator, published_words
from app.runtime.stage import Stage
from app.settings import Settings
from app.text.analysis import DEFAULT_LANGUAGE
from app.text.entities import unified

_WORDS_A_CALL = 20_000


async def _annotate(job: Annotation[Recogniser]) -> list[TrackSpan]:
    language, covered = job.record.language or DEFAULT_LANGUAGE, job.services.settings.entities.languages
    if covered and language not in covered:
        return []
    words, mentions = await job.services.catalog.results.words_of(job.record.transcript), []
    for start in range(0, len(words), _WORDS_A_CALL):
        if start:
            await job.attempt.progressed()
        some = words[start : start + _WORDS_A_CALL]
        found = await job.models.call(job.attempt, Recogniser.find, [word.text for word in some], language)
        mentions += [
            TrackSpan(start_ms=some[first].start_ms, end_ms=some[last].end_ms, text=text, kind=kind)
            for first, last, text, kind in found
        ]
    return await asyncio.to_thread(unified, mentions)


def stage(settings: Settings) -> Stage:
    config = settings.entities
    load = partial(Recogniser, config.model, settings.cache_dir)
    return Annotator(ENTITIES, recipe_of(config.model, config.languages), load, published_words, _annotate).stage(
        config
    )
