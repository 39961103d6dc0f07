"""How far a transcript can be trusted, as the index and the API tell it."""

from collections.abc import Sequence
from statistics import fmean

from app.models.messages import Transcript, Word
from app.text import omissions

_LEAST_CONFIDENCE = 0.8
_MOST_UNTRANSCRIBED = 0.2  # Of what may be speech.
_MOST_ESTIMATED = 0.2  # Of the words.


def quality_of(transcript: Transcript, words: Sequence[Word], *, has_sound: bool) -> dict[str, object]:
    confidence = round(fmean(word.confidence for word in words), 2) if words and transcript.method == "model" else None
    untranscribed_s = round(omissions.total_s(transcript.untranscribed), 2)
    speech_s = untranscribed_s + sum(word.end_ms - word.start_ms for word in words) / 1000
    is_unsure = confidence is not None and confidence < _LEAST_CONFIDENCE
    has_sound_to_check = has_sound and transcript.outcome != "language_not_allowed"
    is_unchecked_captions = transcript.method == "captions" and transcript.sound_check != "done"
    return {
        "confidence": confidence,
        "untranscribed": list(map(dict, transcript.untranscribed)),
        "untranscribed_s": untranscribed_s,
        "transcribed_anyway": list(map(dict, transcript.transcribed_anyway)),
        "doubtful": is_unsure or untranscribed_s > _MOST_UNTRANSCRIBED * speech_s,
        "estimated_times": is_unchecked_captions or sum(w.estimated for w in words) > _MOST_ESTIMATED * len(words),
        "sound_check": transcript.sound_check if has_sound_to_check else None,
    }
