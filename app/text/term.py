"""One position in a text, as the passes of analysis hand it on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from app.text.scripts import Case, Stop, pieces_of

_VOICING_MARKS = tuple("\uff9e\uff9f\u3099\u309a\u309b\u309c")


@dataclass(slots=True)
class Term:
    forms: tuple[str, ...]  # It is any one of these, in a query as in a transcript.
    lower: str
    case: Case
    attached: bool
    stop: Stop
    first: int  # The words that it stands for.
    last: int
    also: tuple[str, ...] = ()  # It is found by these too, but does not ask for them: 5% holds a 5.

    @property
    def text(self) -> str:
        return self.forms[0]

    @property
    def runs_on(self) -> bool:
        """No punctuation parts it from the next."""
        return self.stop in ("", "-")


def written_terms(words: Sequence[str]) -> list[Term]:
    """A kana's voicing mark can come as a word of its own, and is read with the word before it."""
    starts = [number for number, word in enumerate(words) if not number or not word.startswith(_VOICING_MARKS)]
    return [
        Term(*piece, first, end - 1)
        for first, end in pairwise([*starts, len(words)])
        for piece in pieces_of("".join(words[first:end]))
    ]


def merged(terms: Sequence[Term], forms: tuple[str, ...], also: tuple[str, ...] = ()) -> Term:
    end = terms[-1]
    return replace(terms[0], forms=forms, also=also, attached=end.attached, stop=end.stop, last=end.last)
