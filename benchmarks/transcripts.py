"""Made-up transcripts whose words follow Zipf's law, as speech does."""

from datetime import timedelta

import numpy as np

from app.models.messages import Word
from tests.support import messages

_SYLLABLES = [first + second for first in "bdfgklmnprtvwz" for second in ("a", "i", "o", "u", "an", "or", "el")]
SIZE = 30_000


def _spelt(rank):
    return _SYLLABLES[rank % len(_SYLLABLES)] + (_spelt(rank // len(_SYLLABLES)) if rank >= len(_SYLLABLES) else "")


WORDS = [_spelt(rank) for rank in range(SIZE)]
NAMES = WORDS[100::12]
_NAMES = set(NAMES)
_SHARES = np.cumsum(1 / np.arange(1, SIZE + 1))


def draw(chance, count):
    return [WORDS[rank] for rank in _SHARES.searchsorted(chance.random(count) * _SHARES[-1])]


def written(chance, spoken):
    """With a sentence's end after one word in 15, a comma after one in 15, and capitals on one word in 12 of all but the 100 commonest."""
    endings = chance.choice(["", ".", ","], len(spoken), p=[13 / 15, 1 / 15, 1 / 15]).tolist()
    capitals = (before == "." or word in _NAMES for before, word in zip([".", *endings], spoken, strict=False))
    return [
        (word.title() if capital else word) + end for word, capital, end in zip(spoken, capitals, endings, strict=True)
    ]


def words(chance, count):
    lengths = chance.integers(6, 30, count) * 20
    starts = np.cumsum(lengths + (chance.random(count) < 0.1) * chance.integers(0, 40, count) * 20) - lengths
    confidences = (1 - chance.random(count) ** 4).round(2)
    timed = zip(
        written(chance, draw(chance, count)), starts.tolist(), lengths.tolist(), confidences.tolist(), strict=True
    )
    return [Word(text=f" {text}", start_ms=at, end_ms=at + length, confidence=sure) for text, at, length, sure in timed]


def video(chance, number):
    at = messages.START + timedelta(seconds=number)
    title, description = (" ".join(draw(chance, count)) for count in (7, 20))
    where = {
        "page_url": f"https://video.example/watch/{number}",
        "media_url": f"https://video.example/media/{number}.mp4",
    }
    return messages.video(number, title, at, description=description, channel=f"Channel {number % 5000}", **where)


def transcribed(chance, number, count=100):
    message = messages.transcribed(video(chance, number), "")
    return message.model_copy(
        update={
            "transcript": message.transcript.model_copy(
                update={"words": words(chance, count), "method": "model", "model": "openai/whisper-small"}
            ),
            "media": message.media.model_copy(update={"duration_s": count / 2.5, "sha256": chance.bytes(32).hex()}),
        }
    )
