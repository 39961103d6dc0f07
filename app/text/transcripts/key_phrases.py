"""Phrases that stand out in speech, with no model and no word list, so that it works in any spaced language.

A phrase is a short run of long or capitalised words. It counts if it is a name, or if it is said more than once.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from app.models.messages import Word
from app.text.scripts import PUNCTUATION

_MOST = 10
_LONGEST_RUN = 4
_SHORTEST_IN_PAIR = 4
_LONG_WORD = 6


def key_phrases(words: Sequence[Word]) -> list[str]:
    counts: Counter[str] = Counter()
    as_said: dict[str, str] = {}
    for phrase, is_name in _candidates(words):
        counts[phrase.casefold()] += 2 if is_name else 1
        as_said.setdefault(phrase.casefold(), phrase)
    repeated = [key for key, count in counts.items() if count > 1]
    ranked = sorted(repeated, key=lambda key: -counts[key] * len(key.split()))
    kept: list[str] = []
    for key in ranked:
        if len(kept) == _MOST:
            break
        if not any(f" {key} " in f" {other} " for other in kept):
            kept.append(key)
    return [as_said[key] for key in kept]


def _candidates(words: Sequence[Word]) -> Iterator[tuple[str, bool]]:
    names: list[str] = []
    before = ""
    starts_sentence = True
    for word in words:
        spoken = word.text.strip()
        bare = spoken.strip(PUNCTUATION)
        ends_clause = not spoken.endswith(bare)
        is_name = bare[:1].isupper() and len(bare) > 2 and not starts_sentence and not bare.startswith("I'")
        if is_name:
            names.append(bare)
        ends_run = not is_name or ends_clause or len(names) == _LONGEST_RUN
        if names and ends_run:
            yield " ".join(names), True
            names = []
        if len(bare) >= _LONG_WORD + 2 and not is_name:
            yield bare, False
        can_pair = len(bare) >= _SHORTEST_IN_PAIR and not is_name
        if before and can_pair and max(len(before), len(bare)) >= _LONG_WORD:
            yield f"{before} {bare}", False
        before = bare if can_pair and not ends_clause else ""
        starts_sentence = spoken.endswith((".", "?", "!"))
    if names:
        yield " ".join(names), True
