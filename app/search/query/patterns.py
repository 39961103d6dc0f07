"""A query's terms to the pattern that finds them, however the transcript wrote them or the model heard them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from app.search.query import tokens
from app.search.query.match import Fuzzy, OneOf, Pattern, either, exactly, in_order, size_of
from app.search.query.sound_tokens import DOUBTED, NAME_OUTLINE, NAME_SOUND, SURE, UNSURE, WORD_SOUND, key_of
from app.text import lexicon
from app.text.numbers import unstated
from app.text.scripts import fold, is_unspaced
from app.text.sounds import run_together, sound_of
from app.text.spoken import CONTRACTED, contraction_of
from app.text.stems import as_english_word, stems_in_any_language
from app.text.term import Term

USUAL_EDITS = -1
_LONGEST_CHAIN = 6
# For each kind of key, the lengths from which it may differ by no edit, by one and by two.
_OF_A_LONE_WORD = {
    SURE: (3,),
    UNSURE: (2, 6),
    DOUBTED: (2, 4, 8),
    WORD_SOUND: (3, 5, 7),
    NAME_SOUND: (2, 4),
    NAME_OUTLINE: (3, 5, 7),
}
_OF_A_WORD_AMONG_OTHERS = {
    SURE: (1,),
    UNSURE: (1, 3, 6),
    DOUBTED: (1, 3, 5),
    WORD_SOUND: (1, 3, 5),
    NAME_SOUND: (1, 3, 6),
    NAME_OUTLINE: (6, 6, 7),
}
_OF_WORDS_RUN_TOGETHER = {SURE: (5,), UNSURE: (5, 6, 9), DOUBTED: (4, 5, 8), NAME_OUTLINE: (5, 6, 7)}


@dataclass(frozen=True)
class Wording:
    """Terms that stand next to each other, and how loosely they are meant."""

    terms: Sequence[Term]
    is_cased: bool
    language: str
    inflects: bool = False  # Its last term.
    edits: int = 0

    def pattern(self, most_clauses: int) -> Pattern:
        """With as many of the other ways to space it as there is room for."""
        for splits in (True, False):
            pattern = in_order(*(self._respaced(start, end, splits) for start, end in self._chains()))
            if size_of(pattern) <= most_clauses:
                return either(pattern, *_with_n_for_and(self.terms))
        pattern = in_order(*map(self._rule, range(len(self.terms))))
        return pattern if size_of(pattern) <= most_clauses or len(self.terms) == 1 or self.edits else self.as_typed()

    def as_typed(self) -> Pattern:
        return exactly(self._forms(term)[0] for term in self.terms)

    def _chains(self) -> list[tuple[int, int]]:
        """Stretches within which neighbours may have been written as one word."""
        starts = [0]
        for at in range(1, len(self.terms)):
            if not compounds(self.terms[at - 1], self.terms[at]) or at - starts[-1] == _LONGEST_CHAIN:
                starts.append(at)
        return list(zip(starts, [*starts[1:], len(self.terms)], strict=True))

    def _respaced(self, start: int, end: int, splits: bool) -> Pattern:
        """By halves, so that the pattern grows with the square of the length and not with the number of ways."""
        if end - start == 1:
            return either(self._rule(start), *(_splits(self.terms[start]) if splits else ()))
        middle = (start + end) // 2
        apart = in_order(self._respaced(start, middle, splits), self._respaced(middle, end, splits))
        before = [self._respaced(start, middle - 1, splits)] if start < middle - 1 else []
        after = [self._respaced(middle + 1, end, splits)] if middle + 1 < end else []
        compound = OneOf(compounds(self.terms[middle - 1], self.terms[middle]))
        return either(apart, in_order(*before, compound, *after))

    def _rule(self, at: int) -> Pattern:
        term = self.terms[at]
        inflects = self.inflects and at == len(self.terms) - 1 and not tokens.is_acronym(term, self.is_cased)
        stems = stems_in_any_language(term.lower) if inflects and tokens.is_content(term.text) else ()
        words = [as_english_word(stem) for stem in stems] if self.language == "en" else []
        own_stems = [word for word in words if word and word not in term.forms]
        rule = OneOf(self._forms(term), (*stems, *own_stems, *unstated(term.text)))
        if CONTRACTED in term.text:
            return either(rule, exactly(term.text.split(CONTRACTED)))
        word = fold(term.lower)
        edits = _usual_edits(word) if self.edits == USUAL_EDITS else self.edits
        is_fuzzy = edits and not is_unspaced(word) and (word[0].isalpha() or len(self.terms) == 1)
        return either(rule, Fuzzy(word, edits)) if is_fuzzy else rule

    def _forms(self, term: Term) -> tuple[str, ...]:
        if tokens.is_acronym(term, self.is_cased):
            return (term.text + tokens.AS_ACRONYM,)
        if self.is_cased and term.forms == (term.text,) and term.text in tokens.ACRONYMS:
            return (term.text + tokens.AS_WORD,)
        return term.forms

    @property
    def spelling(self) -> tuple[str, ...]:
        return tuple(term.text for term in self.terms)

    def by_sound(self) -> Pattern | None:
        """Word for word, or all run together. A possessive's s is seldom heard."""
        terms = [term for term in self.terms if term.text != "s"]
        sounds = [sound_of(term.text) for term in terms]
        if not any(sounds):
            return None
        lengths = _OF_A_LONE_WORD if len(terms) == 1 else _OF_A_WORD_AMONG_OTHERS
        words = [
            either(OneOf(term.forms), *(_alike(sound, lengths) if sound and tokens.is_content(term.text) else ()))
            for term, sound in zip(terms, sounds, strict=True)
        ]
        together = _alike(run_together(sounds), _OF_WORDS_RUN_TOGETHER) if len(terms) > 1 and all(sounds) else []
        return either(in_order(*words), *together)


def _alike(sound: str, lengths: Mapping[str, tuple[int, ...]]) -> list[Pattern]:
    rules: list[Pattern] = []
    for mark, (least, *for_edits) in lengths.items():
        key = key_of(mark, sound)
        edits = sum(len(key) >= length for length in for_edits)
        if len(key) >= least:
            rules.append(Fuzzy(mark + key, edits, len(mark)) if edits else OneOf((mark + key,)))
    return rules


def _usual_edits(word: str) -> int:
    if len(word) < 3:
        return 0
    return 1 if len(word) < 6 else 2


def _is_spelt(term: Term) -> bool:
    return bool(_spellings(term)) and not is_unspaced(term.text)


def compounds(first: Term, second: Term) -> tuple[str, ...]:
    """The two as one word, if they can be one. "The rapist" is not "therapist", and "bank's" is not "banks"."""
    if contraction := contraction_of(first.text, second.text):
        return (contraction,)
    if not (_is_spelt(first) and _is_spelt(second)):
        return ()
    has_function_word = first.text in lexicon.ANY_FUNCTION_WORD or second.text in lexicon.ANY_FUNCTION_WORD
    are_initials = tokens.is_spelt_out(first) and tokens.is_spelt_out(second) and len(first.text + second.text) < 6
    if (has_function_word and not first.attached and not are_initials) or (
        second.text == "s" and not tokens.is_spelt_out(first)
    ):
        return ()
    return tuple(dict.fromkeys(start + end for start in _spellings(first) for end in _spellings(second)))


def _spellings(term: Term) -> list[str]:
    return [form for form in term.forms if form.isalpha()][:2]


def _splits(term: Term) -> list[Pattern]:
    """Each way to write it as two words. Nearly all name a word that is in no video, and those cost nothing."""
    if not _is_spelt(term) or term.text in lexicon.ANY_FUNCTION_WORD:
        return []
    word, is_spelt_out = _spellings(term)[0], tokens.is_spelt_out(term)
    if len(word) < (3 if is_spelt_out else 4) or word in tokens.ACRONYMS:
        return []
    may_be_plural_initials = is_spelt_out and len(word) < 6  # NPLs, which is also written NPL's.
    halves = [(word[:cut], word[cut:]) for cut in range(1, len(word)) if word[cut:] != "s" or may_be_plural_initials]
    return [in_order(*(_as_half(half, word) for half in pair)) for pair in halves]


def _with_n_for_and(terms: Sequence[Term]) -> list[Pattern]:
    """P&L gets written as PNL."""
    match [term.text for term in terms]:
        case [first, "and", second] if len(first + second) <= 3 and (first + second).isalpha():
            return [OneOf((f"{first}n{second}",))]
    return []


def _as_half(half: str, word: str) -> Pattern:
    """Two short words in a row are common in any language, and seldom one word unless they are written so."""
    is_slight = len(half) == 2 and len(word) <= 5 and half != "up"
    return OneOf((half + tokens.IN_A_COMPOUND if is_slight or half in lexicon.ANY_FUNCTION_WORD else half,))
