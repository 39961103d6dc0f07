"""Videos in which several people speak."""

from app.models.messages import Track
from app.search.index.parts import speech_update, track_update
from app.text.transcripts.turns import turns_of
from tests.support import messages


def conversation(name, turns, **fields):
    """What the index stage writes for it. Each turn is a speaker and a text."""
    message = messages.transcribed(messages.video(name, **fields), " ".join(text for _, text in turns))
    record, words = messages.finished_record(message), message.transcript.words
    spans = turns_of(words, [speaker for speaker, text in turns for _ in text.split()])
    track = Track(video_id=record.id, accepted_at=record.accepted_at, name="speakers", revision=1, spans=spans)
    finished_at = record.finish.first_finished_at
    update = speech_update(
        record, message.transcript, words, message.media, track, record.finish.revision, finished_at=finished_at
    )
    update.merge(track_update(track))
    return update
