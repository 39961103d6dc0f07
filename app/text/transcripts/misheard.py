"""The other places where a name that a user has corrected was written in the same wrong way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from app.models.messages import Correction
from app.text import lexicon
from app.text.scripts import plain_terms
from app.text.transcripts.names import bare

_MOST_WORDS = 4


@dataclass(frozen=True)
class Mishearing:
    wrong: str
    right: str

    def places(self, texts: Sequence[str]) -> Iterator[tuple[int, int, str]]:
        """The first and last word of each, and what to write there, with the punctuation that it had."""
        wanted = plain_terms(self.wrong)
        terms = [plain_terms(bare(text)) for text in texts]
        for first in (at for at, own in enumerate(terms) if own[:1] == wanted[:1]):
            found: list[str] = []
            for last in range(first, min(len(texts), first + len(wanted))):
                found += terms[last]
                if found == wanted:
                    opening = texts[first].partition(bare(texts[first]))[0].strip()
                    yield first, last, opening + self.right + texts[last].rpartition(bare(texts[last]))[2]
                    break


def mishearing_in(correction: Correction) -> Mishearing | None:
    """The first few words that it turned into a name, even within a whole sentence."""
    was, text = ([bare(word) for word in one.split()] for one in (correction.was, correction.text))
    for change, start, end, new_start, new_end in SequenceMatcher(None, was, text, autojunk=False).get_opcodes():
        wrong, right = " ".join(was[start:end]), " ".join(text[new_start:new_end])
        is_short = max(end - start, new_end - new_start) <= _MOST_WORDS
        may_be_a_name = not right.islower() and right.lower() not in lexicon.ANY_FUNCTION_WORD
        is_another_word = plain_terms(wrong) and plain_terms(wrong) != plain_terms(right)
        if change == "replace" and is_short and may_be_a_name and is_another_word and any(map(str.isalpha, right)):
            return Mishearing(wrong, right)
    return None
