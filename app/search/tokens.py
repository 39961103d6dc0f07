"""What the index holds at each position of a text: the term, and every other token by which it is found.

A space parts two positions, and a tab two tokens at one position. Marks keep the kinds of token apart.
"""

from functools import lru_cache

from app.text import lexicon
from app.text.analysis import Analysis
from app.text.scripts import MAX_TERM
from app.text.sounds import outline_of, sound_of
from app.text.spoken import CONTRACTED
from app.text.stems import stem_in
from app.text.term import Term

WORD_SOUND = "~"  # Before the sound of an ordinary word.
NAME_SOUND = "^"  # Before the sound of what may be a name.
NAME_OUTLINE = "*"  # Before the outline of a few words in a row that may be one, at the first of them.
IN_A_COMPOUND = "-"  # After a function word that is written as part of another, as in on-line.
AS_ACRONYM, AS_WORD = "^", "_"  # After a term such as "who", which is another thing in capitals.
ENDS_SENTENCE = "."
ACRONYMS = lexicon.words("acronyms")
LONGEST_NAME = 3


def is_acronym(term: Term, is_cased: bool) -> bool:
    """Of a term that is also an ordinary word."""
    is_in_capitals = term.case == "initials" or (is_cased and term.case == "capitals")
    return is_in_capitals and term.text in ACRONYMS


def is_spelt_out(term: Term) -> bool:
    """It is written as initials are."""
    return term.case in ("capitals", "initials") or (
        term.case == "capitalised" and len(term.text) == 1 and term.text != "i"
    )


def is_content(term: Term) -> bool:
    return term.text not in lexicon.FUNCTION_WORDS["en"] and CONTRACTED not in term.text


def tokens_of(analysis: Analysis, language: str) -> list[list[str]]:
    """For each term, and then for each filler."""
    stacks, terms = [], analysis.terms
    for at, term in enumerate(terms):
        stack = [*term.forms, *term.also]
        if term.text in ACRONYMS:
            stack += _case_marks(term, analysis.is_cased)
        if term.text in lexicon.ANY_FUNCTION_WORD and _may_be_in_a_compound(terms, at, analysis.is_cased):
            stack.append(term.text + IN_A_COMPOUND)
        if is_content(term) and not is_acronym(term, analysis.is_cased):
            stack += _stems(term.lower, term.also, language)
        if term.stop == ".":
            stack.append(term.text + ENDS_SENTENCE)
        stacks.append(stack)
    return stacks + [[filler.text] for filler in analysis.fillers]


def _may_be_in_a_compound(terms: list[Term], at: int, is_cased: bool) -> bool:
    """It shares a written word, or may be some of the letters of initials, as in "a FFO"."""
    if terms[at].attached or (at > 0 and terms[at - 1].attached):
        return True
    before = terms[at - 1 : at] if at and terms[at - 1].stop != "," else []
    return is_cased and len(terms[at].text) <= 2 and any(map(is_spelt_out, [*before, *terms[at : at + 2]]))


def _case_marks(term: Term, is_cased: bool) -> list[str]:
    marks = [AS_ACRONYM] if is_acronym(term, is_cased) else [AS_WORD] if is_cased else [AS_WORD, AS_ACRONYM]
    return [term.text + mark for mark in marks]


@lru_cache(maxsize=50_000)
def _stems(lower: str, also: tuple[str, ...], language: str) -> tuple[str, ...]:
    words = (lower, *(word for word in also if len(word) > 3 and word.isalpha()))
    return tuple(dict.fromkeys(stem for word in words if (stem := stem_in(word, language))))


def add_sounds(stacks: list[list[str]], analysis: Analysis, doubted_words: set[int]) -> None:
    """Every run of words would be far too many, so only those around a possible name have an outline."""
    terms = analysis.terms
    sounds = [sound_of(term.text) for term in terms]
    are_names = [
        bool(sound)
        and is_content(term)
        and (term.case != "lower" or not analysis.is_cased or term.first in doubted_words)
        for term, sound in zip(terms, sounds, strict=True)
    ]
    for at, (term, sound) in enumerate(zip(terms, sounds, strict=True)):
        if sound and is_content(term):
            stacks[at].append((NAME_SOUND if are_names[at] else WORD_SOUND) + sound)
        comes_before_name = at + 1 < len(terms) and are_names[at + 1]
        lengths = range(1, LONGEST_NAME + 1) if are_names[at] else (2,) if comes_before_name and sound else ()
        for end in (at + length for length in lengths):
            if end > len(terms) or not sounds[end - 1] or (end - at > 1 and terms[end - 2].stop == ","):
                break
            stacks[at].append(NAME_OUTLINE + outline_of("".join(sounds[at:end]))[:MAX_TERM])


def as_text(stacks: list[list[str]]) -> str:
    return " ".join(map("\t".join, stacks))
