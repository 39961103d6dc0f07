"""A number becomes one term with its scale and its unit, whether it was written in digits or in words."""

import re
from decimal import Decimal

from app.text import lexicon
from app.text.numerals import (
    ARTICLES,
    CURRENCIES,
    SCALES,
    UNIT_WORDS,
    Number,
    Numerals,
    is_number_word,
    may_start_a_number,
)
from app.text.term import Term, merged

_MONTHS = lexicon.words("months")
_RANGE_WORDS = lexicon.words("range_words")
_NO_NUMBER_AFTER = {"one": lexicon.words("pronoun_one"), "second": lexicon.words("timed_second")}
_LARGE = 10_000
_UNSTATED = "?"  # In place of a unit.


def with_numbers(terms: list[Term], language: str) -> list[Term]:
    if not any(may_start_a_number(term.lower, language) for term in terms):
        return terms
    return _Reader(terms, language).read()


def unstated(amount: str) -> tuple[str, ...]:
    """Models often leave out the currency, so $72 million also finds a 72 million of nothing in particular."""
    return (amount[:-1] + _UNSTATED,) if amount[-1] in CURRENCIES else ()


def _written(value: Decimal) -> str:
    return f"{value.normalize():f}"


class _Reader:
    def __init__(self, terms: list[Term], language: str) -> None:
        self._terms = terms
        self._language = language
        self._numerals = Numerals(terms, language)
        self._following = self._numerals.following

    def read(self) -> list[Term]:
        read: list[Term] = []
        at = 0
        while at < len(self._terms):
            term, end = self._amount(at) or (self._terms[at], at + 1)
            if term.text not in UNIT_WORDS:  # A sign with no number is punctuation.
                read.append(term)
            if end > at + 1:
                _share_with_range(read)
            at = end
        return read

    def _amount(self, start: int) -> tuple[Term, int] | None:
        """The term for a number that starts there, and where it ends."""
        terms = self._terms
        currency = terms[start].text if terms[start].text in CURRENCIES and terms[start].runs_on else ""
        at = start + bool(currency)
        if decade := self._numerals.decade(at):
            return merged(terms[start : decade.end], (f"{decade.value}s",)), decade.end
        number = self._numerals.starting_at(at)
        if number is None:
            return None
        if number.in_words and number.digits.startswith("00"):  # A code, such as 007.
            return merged(terms[start : number.end], (number.digits,)), number.end
        ending_at = self._numerals.ordinal_end(number)
        if number.ordinal or ending_at:
            return self._single(start, Number(number.value, ending_at or number.end, number.in_words, True))
        number = self._numerals.in_full(number, is_money=bool(currency))
        unit, end = self._numerals.unit(number.end)
        if not currency and not unit and self._language == "en" and self._following(end) in ("cent", "cents"):
            cents = (f"{_written(number.value / 100)}$", f"{_written(number.value)}¢")
            return merged(terms[start : end + 1], cents, (_written(number.value), terms[end].text)), end + 1
        if unit and currency and unit != currency:
            unit, end = "", number.end
        if unit in CURRENCIES and self._following(end) in SCALES and number.value < 1000:  # Some models put it last.
            number.value *= 10 ** self._numerals.scale(end)
            end += 1
        elif unit == "$" and (cents_said := self._numerals.cents(end)):
            number.value += cents_said.value / 100
            end = cents_said.end
        if not unit and not currency and end == start + 1:
            return self._single(start, number)
        return self._measured(terms[start:end], _written(number.value), currency or unit, end), end

    def _single(self, start: int, number: Number) -> tuple[Term, int] | None:
        """A number with no scale and no unit. In one word it stays that word too, which may have another sense."""
        terms, term = self._terms, self._terms[start]
        is_one_word = number.in_words and number.end == start + 1
        if is_one_word and self._has_another_sense(start):
            return None
        cardinal = _written(number.value)
        forms = [f"{cardinal}th", cardinal] if number.ordinal else [cardinal, f"{cardinal}th"]
        is_german_ordinal = self._language == "de" and not number.in_words and term.stop == "." and number.value < 100
        is_either = is_german_ordinal or (number.value <= 31 and self._is_by_a_month(start, number.end))
        forms = forms if is_either else forms[:1]
        also = (cardinal + _UNSTATED,) if number.value >= _LARGE and self._is_of_nothing(number.end) else ()
        single = merged(terms[start : number.end], (*forms, *(term.forms if is_one_word else ())), also)
        if is_german_ordinal:
            single.stop = ""
        return single, number.end

    def _has_another_sense(self, at: int) -> bool:
        text = self._terms[at].text
        before = self._terms[at - 1].text if self._following(at) else ""
        if text == "one" and self._following(at + 1) in ("of", "another"):
            return True
        is_duration = text == "second" and self._numerals.one_ends_at(at)
        return self._terms[at].lower in ARTICLES or before in _NO_NUMBER_AFTER.get(text, ()) or is_duration

    def _is_by_a_month(self, start: int, end: int) -> bool:
        before = [term.text for term in self._terms[max(0, start - 2) : start] if term.text != "the"]
        after = self._following(end + 1 if self._following(end) == "of" else end)
        return after in _MONTHS or (bool(before) and before[-1] in _MONTHS)

    def _is_of_nothing(self, end: int) -> bool:
        following = self._following(end)
        return not following or following in lexicon.ANY_FUNCTION_WORD or following.endswith(("ed", "ly", "ing"))

    def _measured(self, terms: list[Term], value: str, unit: str, end: int) -> Term:
        """Its scale and its unit can still be found as words."""
        words = [term.text for term in terms if term.text.isalpha()]
        scales = [word for word in words if word in SCALES or word in ("hundred", "thousand")]
        also = [word for word in words if word in SCALES or not is_number_word(word, self._language)] + scales
        forms = [value + unit]
        if unit:
            also += [value, UNIT_WORDS[unit][0], *(scale + unit for scale in scales)]
        elif Decimal(value) >= _LARGE and self._is_of_nothing(end):
            also.append(value + _UNSTATED)
        if terms[0].text in scales:  # "Million dollars" is the end of any number of them.
            forms.append(terms[0].text + unit)
        return merged(terms, tuple(forms), tuple(dict.fromkeys(also)))


def _share_with_range(read: list[Term]) -> None:
    """In "5 to 10%" the 5 is a percentage too, and in "$5-10 million" it is five million."""
    if len(read) < 2:
        return
    is_worded = read[-2].text in _RANGE_WORDS and len(read) > 2
    low, high = read[-3] if is_worded else read[-2], read[-1]
    low_parts, high_parts = (re.fullmatch(r"(\d+(?:\.\d+)?)(\W?)", term.text) for term in (low, high))
    if not low_parts or not high_parts or not (low.runs_on if is_worded else low.stop == "-"):
        return
    value, most = Decimal(low_parts[1]), Decimal(high_parts[1])
    if low_parts[2] and high_parts[2] not in ("", low_parts[2]):
        return
    scale = next((SCALES[word] for word in high.also if word in SCALES), 0)
    if value * 10**scale < most:
        value *= 10**scale
    if most / 10 <= value < most:
        unit = low_parts[2] or high_parts[2]
        low.also = (*low.also, _written(value), _written(value) + unit)
        high.also = (*high.also, high_parts[1] + unit)
