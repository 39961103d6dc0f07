"""How two transcripts of one recording differ."""

from itertools import groupby

from pydantic import BaseModel
from rapidfuzz.distance import Levenshtein

from app.text.scripts import PUNCTUATION

_MOST_PLACES, _CONTEXT_WORDS, _MOST_WORDS = 100, 4, 40


class Difference(BaseModel):
    context: str  # The words just before it.
    before: str
    after: str


class Comparison(BaseModel):
    words_before: int
    words_after: int
    changed: float  # The share of words that differ, letter case and punctuation aside.
    differences: list[Difference]  # The first hundred.


def compared(before: list[str], after: list[str]) -> Comparison:
    """Each has a transcript's words, with any space before them."""
    edits = Levenshtein.editops(*([word.strip(PUNCTUATION + " ").lower() for word in one] for one in (before, after)))
    differences: list[Difference] = []
    for is_equal, run in groupby(edits.as_opcodes(), lambda step: step.tag == "equal"):
        steps = list(run)
        if not is_equal and len(differences) < _MOST_PLACES:
            start = steps[0].src_start
            context = _shown(before[max(0, start - _CONTEXT_WORDS) : start])
            old, new = before[start : steps[-1].src_end], after[steps[0].dest_start : steps[-1].dest_end]
            differences.append(Difference(context=context, before=_shown(old), after=_shown(new)))
    changed = round(len(edits) / max(1, len(before), len(after)), 3)
    return Comparison(words_before=len(before), words_after=len(after), changed=changed, differences=differences)


def _shown(words: list[str]) -> str:
    return "".join(words[:_MOST_WORDS]).strip() + (" …" if len(words) > _MOST_WORDS else "")
