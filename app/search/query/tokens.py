"""What the index holds at each position of a text: the term, and every other token by which it is found.

A space parts two positions, and a tab two tokens at one position. Marks keep the kinds of token apart.
"""

from collections import defaultdict
from functools import lru_cache

from app.text import lexicon
from app.text.analysis import Analysis
from app.text.scripts import plain_terms
from app.text.spoken import CONTRACTED
from app.text.stems import as_english_word, stems_in
from app.text.term import Term

IN_A_COMPOUND = "-"  # After a short or common word that is written as part of another: on-line, Wi-Fi.
AS_ACRONYM, AS_WORD = "^", "_"  # After a term such as "who", which is another thing in capitals.
ENDS_SENTENCE = "."
BEFORE_CUT, AFTER_CUT = "<", ">"  # After each term near the cut between two videos of one stream.
ENDS_TURN, STARTS_TURN = "<", ">"  # In the field of speakers.
STANDS_APART = ">>>>>"  # At a position that does not go on from the one before. No fuzzy word is near it.
ACRONYMS = lexicon.words("acronyms")


def is_acronym(term: Term, is_cased: bool) -> bool:
    """Of a term that is also an ordinary word."""
    is_in_capitals = term.case == "initials" or (is_cased and term.case == "capitals")
    return is_in_capitals and term.text in ACRONYMS


def is_spelt_out(term: Term) -> bool:
    """It is written as initials are."""
    return term.case in ("capitals", "initials") or (
        term.case == "capitalised" and len(term.text) == 1 and term.text != "i"
    )


def is_content(text: str) -> bool:
    return text not in lexicon.FUNCTION_WORDS["en"] and CONTRACTED not in text


def tokens_of(analysis: Analysis, language: str) -> list[list[str]]:
    """For each term, and then for each filler."""
    stacks, terms = [], analysis.terms
    for at, term in enumerate(terms):
        text = term.forms[0]
        stack = [*term.forms, *term.also]
        if text in ACRONYMS:
            stack += _case_marks(term, analysis.is_cased)
        is_slight = len(text) == 2 or text in lexicon.ANY_FUNCTION_WORD
        if is_slight and _may_be_in_a_compound(terms, at, analysis.is_cased):
            stack.append(text + IN_A_COMPOUND)
        if text not in ACRONYMS or not is_acronym(term, analysis.is_cased):
            stack += _stems(text, term.lower, term.also, language)
        if term.stop == ".":
            stack.append(text + ENDS_SENTENCE)
        stacks.append(stack)
    return stacks + [[filler.text] for filler in analysis.fillers]


def _may_be_in_a_compound(terms: list[Term], at: int, is_cased: bool) -> bool:
    """It shares a written word, or may be some of the letters of initials, as in "a FFO"."""
    if terms[at].attached or (at > 0 and terms[at - 1].attached):
        return True
    if not is_cased:
        return terms[at].text not in lexicon.ANY_FUNCTION_WORD
    before = terms[at - 1 : at] if at and terms[at - 1].stop != "," else []
    return len(terms[at].text) <= 2 and any(map(is_spelt_out, [*before, *terms[at : at + 2]]))


def _case_marks(term: Term, is_cased: bool) -> list[str]:
    marks = [AS_ACRONYM] if is_acronym(term, is_cased) else [AS_WORD] if is_cased else [AS_WORD, AS_ACRONYM]
    return [term.text + mark for mark in marks]


@lru_cache(maxsize=50_000)
def _stems(text: str, lower: str, also: tuple[str, ...], language: str) -> tuple[str, ...]:
    """Most English words are their own stem. That is left out, and a query in English asks for the word instead."""
    words = (lower, *(word for word in also if len(word) > 3 and word.isalpha())) if is_content(text) else ()
    stems = (stem for word in words for stem in stems_in(word, language))
    return tuple(dict.fromkeys(stem for stem in stems if as_english_word(stem) not in (text, *also)))


def across_cut(terms: tuple[str, ...]) -> tuple[str, ...]:
    """The phrase that starts in one video and ends in the next."""
    return (terms[0] + BEFORE_CUT, *terms[1:-1], terms[-1] + AFTER_CUT)


def speaker_token(name: str) -> str:
    """A name is found by any run of its words, whose token is then within its own."""
    return f"_{'_'.join(plain_terms(name))}_"


def places_of(text: str) -> dict[str, list[int]]:
    """The positions of each token, in what `as_text` wrote."""
    places = defaultdict(list)
    for place, stack in enumerate(text.split(" ") if text else ()):
        for token in stack.split("\t"):
            places[token].append(place)
    return dict(places)


def as_text(stacks: list[list[str]]) -> str:
    return " ".join(map("\t".join, stacks))
