"""What can be said of a transcript without knowing the right words."""

from collections.abc import Sequence
from itertools import pairwise

from app.models.messages import Interval, Word
from app.text.transcripts import omissions

_PAUSE_IN_SPEECH_MS = 1000


def speech_s(words: Sequence[Word], untranscribed: Sequence[Interval]) -> float:
    """Its words with their short pauses, and what may be speech and has no words."""
    pauses_ms = (later.start_ms - earlier.end_ms for earlier, later in pairwise(words))
    spoken_ms = sum(word.end_ms - word.start_ms for word in words)
    spoken_ms += sum(pause_ms for pause_ms in pauses_ms if 0 < pause_ms <= _PAUSE_IN_SPEECH_MS)
    return round(spoken_ms / 1000 + omissions.total_s(list(untranscribed)), 2)
