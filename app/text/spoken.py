"""The ways in which one thing gets written down from speech: contractions, initials, fillers and stammers."""

import string
from dataclasses import replace
from functools import lru_cache

from breame.spelling import get_american_spelling

from app.text import lexicon
from app.text.scripts import is_unspaced
from app.text.term import Term, merged

CONTRACTED = "_"  # Between the words of a contraction, which stays one term, as NEAR counts it.
_AFTER_FILLER, _BEFORE_FILLER = "<", ">"
_SHORT_FORMS = lexicon.table("short_forms")
_CONTRACTIONS = lexicon.table("contractions")
_FILLERS = {language: frozenset(listed) for language, listed in lexicon.table("fillers").items()}
_AUXILIARIES = lexicon.words("auxiliaries")
_TAKE_IS = lexicon.words("take_is")
_LETTERS = frozenset(string.ascii_lowercase)
_ONE_LETTER_WORDS = frozenset("aeiouy")
_MOST_INITIALS = 10
_LONGEST_STAMMER = 4  # More is a chant.


def write_in_full(terms: list[Term], language: str) -> None:
    for at, term in enumerate(terms):
        text = term.forms[0]
        other = (_after_apostrophe(terms[at - 1].text if at else ""), ()) if text == "'s" else _in_full(text, language)
        if other:
            term.forms, term.also = other
            term.lower = term.text
            if term.stop == "." and text in _SHORT_FORMS and text.isalpha():
                term.stop = ""


@lru_cache(maxsize=50_000)
def _in_full(text: str, language: str) -> tuple[tuple[str, ...], tuple[str, ...]] | None:
    """Its forms, and what else it is found by, if they are not just itself."""
    if words := _uncontracted(text, language):
        return (CONTRACTED.join(words),), (*words, text)
    if text in _SHORT_FORMS:
        return (*_SHORT_FORMS[text], *([text] if text.isalpha() else [])), ()
    american = get_american_spelling(text)
    return None if american == text else ((american, text), ())


def _uncontracted(text: str, language: str) -> tuple[str, ...]:
    if text in _CONTRACTIONS and (language == "en" or "'" in text):
        return _CONTRACTIONS[text]
    auxiliary = text.removesuffix("n't")
    return (auxiliary, "not") if auxiliary != text and auxiliary in _AUXILIARIES else ()


def contraction_of(first: str, second: str) -> str | None:
    """The term for the two, if they get said as one word."""
    is_negation = second == "not" and first in _AUXILIARIES
    return first + CONTRACTED + second if is_negation or (first, second) in _CONTRACTIONS.values() else None


def _after_apostrophe(before: str) -> tuple[str, ...]:
    if before == "let":
        return ("us",)
    return ("is", "has") if before in _TAKE_IS else ("s",)


def with_initials(terms: list[Term]) -> list[Term]:
    """F B I is FBI. Each letter, and each end of the run, can still be found, for "plan B I think"."""
    joined: list[Term] = []
    letters: list[Term] = []
    for term in terms:
        is_letter = term.lower in _LETTERS
        if letters and not (is_letter and _spells_on(letters, term)):
            joined += _spelt(letters)
            letters = []
        is_a_plural = is_letter and term.lower == "s" and not letters and bool(joined) and joined[-1].attached
        (letters if is_letter and not is_a_plural else joined).append(term)
    return joined + _spelt(letters)


def _spells_on(letters: list[Term], letter: Term) -> bool:
    last = letters[-1]
    is_article = len(letters) == 1 and last.text == "a" and last.case == "lower" and letter.case != "lower"
    is_elided = last.attached and last.stop != "-"  # As in l'a.
    return last.stop != "," and not is_article and not is_elided and len(letters) < _MOST_INITIALS


def _spelt(letters: list[Term]) -> list[Term]:
    text = "".join(letter.text for letter in letters)
    are_words = set(text) <= _ONE_LETTER_WORDS and any(letter.case == "lower" for letter in letters) and text != "ai"
    if len(letters) < 2 or are_words or text in ("ii", "iii"):
        return letters
    ends = [part for cut in range(1, len(text)) for part in (text[:cut], text[cut:])]
    initials = merged(letters, (text,), tuple(dict.fromkeys([*text, *ends])))
    initials.lower, initials.case = text, "initials"
    return [initials]


def part_fillers(terms: list[Term], language: str) -> tuple[list[Term], list[Term]]:
    """The rest, and the fillers."""
    listed = _FILLERS.get(language, frozenset())
    rest: list[Term] = []
    fillers: list[Term] = []
    for at, term in enumerate(terms):
        is_filler = term.forms[0] in listed and not _is_a_word(term, is_attached=at > 0 and terms[at - 1].attached)
        (fillers if is_filler else rest).append(term)
    return rest, fillers


def _is_a_word(filler: Term, *, is_attached: bool) -> bool:
    is_an_acronym = filler.case == "initials" or (filler.case == "capitals" and filler.text == "er")
    return is_an_acronym or is_attached or filler.attached


def mark_beside(terms: list[Term], fillers: list[Term]) -> None:
    """For a phrase that asks for the filler too."""
    places = {filler.first for filler in fillers}
    for term in terms if places else ():
        if term.first - 1 in places:
            term.also += (term.text + _AFTER_FILLER,)
        if term.last + 1 in places:
            term.also += (term.text + _BEFORE_FILLER,)


def with_disfluencies_asked_for(terms: list[Term]) -> list[Term]:
    """A phrase's own fillers and stammers are passed over, as a transcript's are.

    But it means one that it starts or ends with, and any without which it is next to nothing: "is uh we", "Bora Bora".
    """
    content = [term for term in terms if term.text not in lexicon.FUNCTION_WORDS["en"]]
    is_slight = len(terms) < 3 and len(content) < 2
    asked = []
    for at, term in enumerate(terms):
        is_meant = {
            term.text * 2: is_slight,
            term.text + _AFTER_FILLER: is_slight or at == 0,
            term.text + _BEFORE_FILLER: at == len(terms) - 1,
        }
        marks = [mark for mark in term.also if is_meant.get(mark)]
        asked.append(replace(term, forms=(marks[0],), lower=marks[0]) if marks else term)
    return asked


def without_stammers(terms: list[Term]) -> list[Term]:
    """A word that is said again, or begun again, is one term. It can be found doubled too, for Bora Bora."""
    steady: list[Term] = []
    for term in terms:
        while steady and steady[-1].lower[0] == term.lower[0] and _is_false_start(steady[-1], term):
            before = steady.pop()
            doubled = (term.text * 2,) if before.text == term.text else ()
            also = tuple(dict.fromkeys([*term.also, *before.also, *doubled]))
            term = replace(term, first=before.first, also=also)
        steady.append(term)
    return steady


def _is_false_start(before: Term, term: Term) -> bool:
    if before.stop == "." or not before.text[0].isalpha() or is_unspaced(before.text):
        return False
    if before.text == term.text:
        return term.last - before.first < _LONGEST_STAMMER
    has_no_vowel = before.text.isascii() and not set(before.text) & _ONE_LETTER_WORDS
    return before.stop == "-" and term.text.startswith(before.text) and (has_no_vowel or not before.attached)
