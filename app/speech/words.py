"""Aligned pieces of text to words, with times on the video's own timeline; and whether they are speech at all."""

import re
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np

from app.media.pcm import RATE
from app.models.messages import Word
from app.speech.voice import FRAMES_PER_S, Window

_UNSPACED = frozenset(("zh", "ja", "th", "lo", "my", "yue"))
# All that a model makes of a growl, a laugh or a held note.
_HUM = re.compile(
    r"\W*(h*m+|m+h+m*|huh|[aou]+h+|(ha)+|[嗯啊哈んあ하]+|[хм]+|(?P<held>[^\W\d])(?P=held){4,})\W*", re.IGNORECASE
)
# What words must show where the detector is not sure of speech: so many different ones, at that mean confidence.
Proof = tuple[tuple[int, float], ...]


def words_of(pieces: Any, window: Window, language: str) -> list[Word]:
    words: list[Word] = []
    offset_ms = window.start * 1000 // RATE
    for piece in pieces:
        text = piece["word"]
        if not text.strip():
            continue
        end_s = min(float(piece["end"]), window.seconds)
        start_s = min(float(piece["start"]), end_s)
        start_s, end_s = _without_pauses(window, start_s, end_s)
        start_ms = offset_ms + round(start_s * 1000)
        end_ms = offset_ms + round(end_s * 1000)
        if words and _continues(words[-1].text, text, language):
            if not any(map(str.isalnum, text)):  # Punctuation takes no time.
                end_ms = words[-1].end_ms
            words[-1] = words[-1].model_copy(update={"text": words[-1].text + text, "end_ms": end_ms})
        else:
            if not words and language not in _UNSPACED:
                text = f" {text.lstrip()}"
            words.append(Word(text=text, start_ms=start_ms, end_ms=end_ms, confidence=round(piece["probability"], 2)))
    return words if any(character.isalnum() for word in words for character in word.text) else []


def is_noise(words: list[Word], window: Window, proof: Proof) -> bool:
    """Of music and noise, a model makes a few doubtful words, or the same ones over and over. True of no words too."""
    if all(_HUM.fullmatch(word.text) for word in words):
        return True
    different = len({word.text.strip(" ,.!?").lower() for word in words})
    confidence = fmean(word.confidence for word in words)
    is_proven = any(different >= count and confidence >= least for count, least in proof)
    return not (window.has_sure_speech or is_proven)


def sentences_of(words: list[Word]) -> Iterator[list[Word]]:
    start = 0
    for end, word in enumerate(words, 1):
        if word.text.endswith((".", "?", "!")) or end == len(words):
            yield words[start:end]
            start = end


def _continues(before: str, text: str, language: str) -> bool:
    """Whether `text` is the rest of a word: punctuation, or a later piece of a word in Latin letters or digits."""
    if text.startswith(" "):
        return False
    return language not in _UNSPACED or not any(map(str.isalnum, text)) or (before[-1] + text[0]).isascii()


def _without_pauses(window: Window, start_s: float, end_s: float) -> tuple[float, float]:
    """Alignment gives each pause to a word beside it. This keeps the word's longest stretch of voice."""
    first = int(start_s * FRAMES_PER_S)
    voiced = np.flatnonzero(window.voice[first : int(end_s * FRAMES_PER_S) + 1] >= 0.35)
    if not len(voiced):
        return start_s, end_s
    stretch = max(np.split(voiced, np.flatnonzero(np.diff(voiced) > 6) + 1), key=len)
    voice_start_s = (first + int(stretch[0]) - 1) / FRAMES_PER_S
    voice_end_s = (first + int(stretch[-1]) + 2) / FRAMES_PER_S
    return max(start_s, voice_start_s), min(end_s, voice_end_s)
