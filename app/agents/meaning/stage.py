"""A vector for each passage of a transcript."""

from functools import partial

from app.meaning.embedder import Embedder, load_embedder, recipe_of
from app.meaning.passages import passages_of
from app.models.messages import Enriched, TrackSpan
from app.models.tracks import MEANING
from app.runtime.annotator import Annotation, Annotator
from app.runtime.stage import Stage
from app.settings import Settings
from app.text.transcripts.names import known_names

_PASSAGES_A_CALL = 200


def _input_of(record: Enriched) -> object:
    transcript = record.transcript
    if transcript.outcome != "speech":
        return None
    if transcript.words_object:
        video = record.video
        return transcript.work.finished_at, video.supplied_transcript, video.corrected_at, known_names(video)
    return [(word.text, word.start_ms, word.end_ms) for word in transcript.words]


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
    return Annotator(MEANING, recipe_of(config.model), load, _input_of, _annotate).stage(config)
