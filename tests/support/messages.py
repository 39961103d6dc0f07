"""Messages as the stages write them, for tests that start in the middle of the pipeline."""

from app.catalog import transitions
from app.catalog.records import listing_of
from app.catalog.state import results_version
from app.models import clock
from app.models.ids import digest
from app.models.messages import Enriched, Media, Transcribed, Transcript, Verdict, Video, Word, Work
from app.search.index.parts import speech_update

START = clock.from_ms(1_780_000_000_000)


def video(name, title=None, at=START, **fields):
    return Video(
        **{
            "id": digest(name),
            "title": title or str(name),
            "source_kind": "upload",
            "accepted_at": at,
            "updated_at": at,
        }
        | fields
    )


def work(at=START, version="test"):
    return Work(version=version, finished_at=at, wall_s=1, compute_s=1)


def media(duration_s=30.0, at=START, version="test"):
    return Media(
        sha256="0" * 64,
        size_bytes=1,
        content_type="video/mp4",
        duration_s=duration_s,
        audio="decoded",
        work=work(at, version),
    )


def words(text):
    """One every half second. A | parts words that have no space between them."""
    texts = [(" " if not place else "") + piece for word in text.split() for place, piece in enumerate(word.split("|"))]
    return [Word(text=text, start_ms=500 * n, end_ms=500 * n + 400, confidence=0.9) for n, text in enumerate(texts)]


def transcribed(of, text, language="en", at=START, **more):
    spoken = words(text)
    transcript = Transcript(
        outcome="speech", languages=[language], words=spoken, work=work(at), sound_check="done", **more
    )
    verdict = Verdict(language=language, confidence=1, work=work())
    return Transcribed(video=of, media=media(len(spoken) / 2), verdict=verdict, transcript=transcript)


def finished_record(message):
    video, heard_at = message.video, message.transcript.work.finished_at
    record = transitions.absent(video.id, video.accepted_at).model_copy(update={"generation": video.generation})
    record = transitions.add_listing(record, listing_of(video), video.updated_at)
    version = results_version(message.media, message.verdict, message.transcript)
    return transitions.finish(record, video, version, heard_at)


def enriched(message):
    finish = finished_record(message).finish
    return Enriched(
        id=message.video.id,
        revision=finish.revision,
        first_finished_at=finish.first_finished_at,
        language=message.transcript.languages[0],
        **dict(message),
    )


def indexed(message, words=None):
    """What the index stage writes for a finished video."""
    record, transcript = finished_record(message), message.transcript
    words, finished_at = words or transcript.words, record.finish.first_finished_at
    return speech_update(
        record, transcript, words, message.media, None, record.finish.revision, finished_at=finished_at
    )
