"""A number becomes one term with its scale and its unit, whether it was written in digits or in words."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from text_to_num import find_numbers

from app.text import lexicon
from app.text.term import Term, merged

LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")  # Those whose number words are read.

_SCALES = {word: int(power) for power, listed in lexicon.table("scales").items() for word in listed}
_SHORT_SCALES = {"k": 3, "m": 6, "mm": 6, "b": 9}  # As in $5m.
_UNIT_WORDS = lexicon.table("units")
_UNITS = {tuple(word.split("_")): sign for sign, listed in _UNIT_WORDS.items() for word in (sign, *listed)}
_CURRENCIES = frozenset("$€£¥₹")
_DECADES = {word: int(number) for word, (number,) in lexicon.table("decades").items()}
_POINTS = lexicon.words("decimal_points")
_ARTICLES = lexicon.words("articles")
_MONTHS = lexicon.words("months")
_RANGE_WORDS = lexicon.words("range_words")
_ORDINAL_ENDINGS = lexicon.words("ordinal_endings")
_FOREIGN_ORDINAL_ENDINGS = lexicon.words("foreign_ordinal_endings")
_NO_NUMBER_AFTER = {"one": lexicon.words("pronoun_one"), "second": lexicon.words("timed_second")}
_COMMA_GROUPS = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")  # India groups in twos.
_POINT_GROUPS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_PLAIN_NUMBER = re.compile(r"(?:0|[1-9]\d{0,17})?(?:[.,]\d{1,9})?")
_LARGE = 10_000
_UNSTATED = "?"  # In place of a unit.


@dataclass(slots=True)
class _Number:
    """What is read from the terms up to `end`."""

    value: Decimal
    end: int
    in_words: bool = False
    ordinal: bool = False
    digits: str = ""  # With any leading zeros.


@dataclass(slots=True)
class _Word:
    """What text2num reads."""

    word: str
    is_apart: bool
    is_hidden: bool

    def text(self) -> str:
        return self.word

    def nt_separated(self, _: object) -> bool:
        return self.is_apart

    def not_a_number_part(self) -> bool:
        return self.is_hidden


def with_numbers(terms: list[Term], language: str) -> list[Term]:
    if not any(_may_start_a_number(term.lower, language) for term in terms):
        return terms
    return _Reader(terms, language).read()


@lru_cache(maxsize=50_000)
def _may_start_a_number(lower: str, language: str) -> bool:
    return (
        lower[-1].isdigit()
        or lower in _SCALES
        or lower in _DECADES
        or lower in _UNIT_WORDS
        or _is_number_word(lower, language)
    )


@lru_cache(maxsize=50_000)
def _is_number_word(lower: str, language: str) -> bool:
    return language in LANGUAGES and bool(find_numbers([_Word(lower, False, False)], language, 0))


def unstated(amount: str) -> tuple[str, ...]:
    """Models often leave out the currency, so $72 million also finds a 72 million of nothing in particular."""
    return (amount[:-1] + _UNSTATED,) if amount[-1] in _CURRENCIES else ()


def _written(value: Decimal) -> str:
    return f"{value.normalize():f}"


class _Reader:
    def __init__(self, terms: list[Term], language: str) -> None:
        self._terms = terms
        self._language = language
        self._numbers = self._in_digits() | self._in_words()

    def read(self) -> list[Term]:
        read: list[Term] = []
        at = 0
        while at < len(self._terms):
            term, end = self._amount(at) or (self._terms[at], at + 1)
            if term.text not in _UNIT_WORDS:  # A sign with no number is punctuation.
                read.append(term)
            if end > at + 1:
                _share_with_range(read)
            at = end
        return read

    def _next(self, at: int) -> str:
        """The term there, if it follows on from the one before."""
        return self._terms[at].text if 0 < at < len(self._terms) and self._terms[at - 1].runs_on else ""

    def _number_next(self, at: int) -> _Number | None:
        return self._numbers.get(at) if self._next(at) else None

    def _in_digits(self) -> dict[int, _Number]:
        numbers = {}
        for at, term in enumerate(self._terms):
            text = term.text
            if not text[-1].isdigit():
                continue
            if _COMMA_GROUPS.fullmatch(text):
                text = text.replace(",", "")
            elif _POINT_GROUPS.fullmatch(text) and (self._language in LANGUAGES[1:] or text.count(".") > 1):
                text = text.replace(".", "")
            if _PLAIN_NUMBER.fullmatch(text):
                numbers[at] = _Number(Decimal(text.replace(",", ".")), at + 1, digits=text)
        return numbers

    def _in_words(self) -> dict[int, _Number]:
        terms = self._terms
        if not any(_is_number_word(term.lower, self._language) for term in terms):
            return {}
        words = [_Word(term.lower, not self._next(at), self._is_hidden(at)) for at, term in enumerate(terms)]
        numbers = {}
        for found in find_numbers(words, self._language, 0):
            digits = re.sub(r"\D", "", found.text)
            numbers[found.start] = _Number(Decimal(digits), found.end, True, found.is_ordinal, digits)
        return numbers

    def _is_hidden(self, at: int) -> bool:
        """text2num gets fractions and their scales wrong, so those are read here. It also takes "hundreds" for 100."""
        text = self._terms[at].text
        is_in_unit = (self._terms[at - 1].text, text) in _UNITS
        is_no_number = self._language == "en" and (text.endswith("s") or text == "o")
        return text in _POINTS or text in _SCALES or is_in_unit or is_no_number

    def _amount(self, start: int) -> tuple[Term, int] | None:
        """The term for a number that starts there, and where it ends."""
        terms = self._terms
        currency = terms[start].text if terms[start].text in _CURRENCIES and terms[start].runs_on else ""
        at = start + bool(currency)
        if decade := self._decade(at):
            return merged(terms[start : decade.end], (f"{decade.value}s",)), decade.end
        number = self._numbers.get(at) or self._implied(at)
        if number is None:
            return None
        ending_at = self._ordinal_end(number)
        if number.ordinal or ending_at:
            return self._single(start, _Number(number.value, ending_at or number.end, number.in_words, True))
        number = self._scaled(self._year(number) or self._with_fraction(number), bool(currency))
        unit, end = self._unit(number.end)
        if not currency and not unit and self._language == "en" and self._next(end) in ("cent", "cents"):
            cents = (f"{_written(number.value / 100)}$", f"{_written(number.value)}¢")
            return merged(terms[start : end + 1], cents, (_written(number.value), terms[end].text)), end + 1
        if unit and currency and unit != currency:
            unit, end = "", number.end
        if unit in _CURRENCIES and self._next(end) in _SCALES and number.value < 1000:  # Some models put it last.
            number.value *= 10 ** self._scale(end)
            end += 1
        elif unit == "$" and (cents_said := self._cents(end)):
            number.value += cents_said.value / 100
            end = cents_said.end
        if not unit and not currency and end == start + 1:
            return self._single(start, number)
        return self._measured(terms[start:end], _written(number.value), currency or unit, end), end

    def _single(self, start: int, number: _Number) -> tuple[Term, int] | None:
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
        before = self._terms[at - 1].text if self._next(at) else ""
        if text == "one" and self._next(at + 1) in ("of", "another"):
            return True
        is_duration = text == "second" and any(number.end == at for number in self._numbers_ending_by(at))
        return self._terms[at].lower in _ARTICLES or before in _NO_NUMBER_AFTER.get(text, ()) or is_duration

    def _numbers_ending_by(self, at: int) -> list[_Number]:
        return [self._numbers[start] for start in range(at - 3, at) if start in self._numbers]

    def _is_by_a_month(self, start: int, end: int) -> bool:
        before = [term.text for term in self._terms[max(0, start - 2) : start] if term.text != "the"]
        after = self._next(end + 1) if self._next(end) == "of" else self._next(end)
        return after in _MONTHS or (bool(before) and before[-1] in _MONTHS)

    def _is_of_nothing(self, end: int) -> bool:
        following = self._next(end)
        return not following or following in lexicon.ANY_FUNCTION_WORD or following.endswith(("ed", "ly", "ing"))

    def _measured(self, terms: list[Term], value: str, unit: str, end: int) -> Term:
        """Its scale and its unit can still be found as words."""
        words = [term.text for term in terms if term.text.isalpha()]
        scales = [word for word in words if word in _SCALES or word in ("hundred", "thousand")]
        also = [word for word in words if word in _SCALES or not _is_number_word(word, self._language)] + scales
        forms = [value + unit]
        if unit:
            also += [value, _UNIT_WORDS[unit][0], *(scale + unit for scale in scales)]
        elif Decimal(value) >= _LARGE and self._is_of_nothing(end):
            also.append(value + _UNSTATED)
        if terms[0].text in scales:  # "Million dollars" is the end of any number of them.
            forms.append(terms[0].text + unit)
        return merged(terms, tuple(forms), tuple(dict.fromkeys(also)))

    def _implied(self, at: int) -> _Number | None:
        """A million, half a million, million dollars, point five percent."""
        if at >= len(self._terms):
            return None
        text = self._terms[at].text
        if text == "half" and self._next(at + 1) == "a" and self._scale(at + 2):
            return _Number(Decimal("0.5"), at + 2, True)
        if text == "a" and self._language == "en":
            following = self._number_next(at + 1)
            if following and self._next(at + 1) in ("hundred", "thousand"):
                return following
        if text in ("a", *_ARTICLES) and self._next(at + 1) in _SCALES:
            return _Number(Decimal(1), at + 1, True)
        if text in _SCALES and self._unit(at + 1)[0]:
            return _Number(Decimal(10) ** self._power(text), at + 1, True)
        if text == "point" and self._number_next(at + 1):
            digits, end = self._digits_said(at + 1)
            if digits and (self._unit(end)[0] or self._scale(end)):
                return _Number(Decimal(f"0.{digits}"), end, True)
        return None

    def _decade(self, at: int) -> _Number | None:
        number = self._numbers.get(at)
        if number is None:
            decade = _DECADES.get(self._terms[at].text) if at < len(self._terms) else None
            return _Number(Decimal(decade), at + 1) if decade else None
        following = self._next(number.end)
        if number.in_words and following in _DECADES and 10 < number.value <= 20:
            return _Number(number.value * 100 + _DECADES[following], number.end + 1)
        if not number.in_words and self._terms[at].attached and following == "s" and number.value % 10 == 0:
            return _Number(number.value, number.end + 1)
        return None

    def _ordinal_end(self, number: _Number) -> int | None:
        digits = self._terms[number.end - 1]
        if number.in_words or not digits.attached or digits.stop:
            return None
        ending = self._next(number.end) and self._terms[number.end].forms[-1]  # As written: "st" is also a saint.
        is_foreign = self._language in LANGUAGES[1:] and ending in _FOREIGN_ORDINAL_ENDINGS
        is_ending = ending in _ORDINAL_ENDINGS or (is_foreign and self._terms[number.end].case == "lower")
        return number.end + 1 if is_ending else None

    def _year(self, century: _Number) -> _Number | None:
        """Nineteen eighty-four, twenty oh five. Eleven thirty is a time."""
        if century.digits == "2000" and self._language == "en":
            rest = self._number_next(century.end + (self._next(century.end) == "and"))
            is_year = rest and rest.in_words and not rest.ordinal and rest.value < 100 and not self._scale(rest.end)
            return _Number(century.value + rest.value, rest.end, True) if rest and is_year else None
        if not century.in_words or not 10 <= century.value <= 20:
            return None
        has_oh = self._next(century.end) in ("oh", "o")
        rest = self._number_next(century.end + has_oh)
        if rest is None or not rest.in_words or rest.ordinal or self._unit(rest.end)[0] or self._scale(rest.end):
            return None
        least, most = (1, 9) if has_oh else (10 if century.value > 12 else 60, 99)
        is_year = least <= rest.value <= most and (century.value > 12 or not has_oh)
        return _Number(century.value * 100 + rest.value, rest.end, True) if is_year else None

    def _with_fraction(self, number: _Number) -> _Number:
        value, end = number.value, number.end
        groups_by_spaces = self._language != "en" and not number.in_words and len(number.digits) <= 3
        while groups_by_spaces and not self._terms[end - 1].attached and re.fullmatch(r"\d{3}(,\d+)?", self._next(end)):
            value, end = value * 1000 + Decimal(self._next(end).replace(",", ".")), end + 1
            groups_by_spaces = value < 10**15
        if value == value.to_integral_value():
            if self._next(end) in _POINTS and (said := self._digits_said(end + 1))[0]:
                value, end = value + Decimal(f"0.{said[0]}"), said[1]
            elif [self._next(end + step) for step in range(3)] == ["and", "a", "half"]:
                value, end = value + Decimal("0.5"), end + 3
        return _Number(value, end, number.in_words)

    def _digits_said(self, at: int) -> tuple[str, int]:
        digits = ""
        while len(digits) < 9:
            number = self._number_next(at)
            if self._next(at) in ("oh", "o") and self._language == "en":
                digits, at = digits + "0", at + 1
            elif number and number.digits.isdigit() and not number.ordinal and not (digits and self._scale(at)):
                digits, at = digits + number.digits, number.end
            else:
                break
        return digits, at

    def _power(self, scale: str) -> int:
        return 12 if scale == "billion" and self._language in ("de", "fr") else _SCALES[scale]

    def _scale(self, at: int, is_money: bool = False) -> int:
        """Its power of ten, or 0."""
        text = self._next(at)
        if text in _SCALES:
            return self._power(text)
        if text in _SHORT_SCALES and self._terms[at - 1].attached and is_money:
            return _SHORT_SCALES[text]
        number = self._number_next(at)
        is_round = number and number.in_words and not number.ordinal and number.end == at + 1
        return {"100": 2, "1000": 3}.get(number.digits, 0) if number and is_round else 0

    def _scaled(self, number: _Number, is_money: bool) -> _Number:
        """Two point five million; three billion two hundred million and five."""
        total, ceiling = Decimal(0), Decimal(10) ** 18
        value, end = number.value, number.end
        part: _Number | None = number
        while part:
            value, part_end, power = part.value, part.end, 0
            while (next_power := self._scale(part_end, is_money)) > power:
                value, part_end, power = value * 10**next_power, part_end + 1, next_power
            if value >= ceiling and part is not number:
                break
            total, end, ceiling = total + value, part_end, Decimal(10) ** power
            part = self._number_next(end) if power >= 6 and number.in_words else None
            if part and (part.ordinal or not part.in_words):
                break
        return _Number(total, end, number.in_words)

    def _unit(self, at: int) -> tuple[str, int]:
        """Its sign, and where it ends."""
        first, second = self._next(at), self._next(at + 1)
        if first in _CURRENCIES and self._terms[at].attached and at + 1 in self._numbers:
            return "", at  # It belongs to the next number.
        if first in ("de", "d", "di") and _UNITS.get((second,)) in _CURRENCIES:
            return _UNITS[second,], at + 2
        if (first, second) in _UNITS:
            return _UNITS[first, second], at + 2
        return (_UNITS[first,], at + 1) if (first,) in _UNITS else ("", at)

    def _cents(self, at: int) -> _Number | None:
        cents = self._number_next(at + (self._next(at) == "and"))
        if cents and cents.value < 100 and self._next(cents.end) in ("cent", "cents"):
            return _Number(cents.value, cents.end + 1)
        return None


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
    scale = next((_SCALES[word] for word in high.also if word in _SCALES), 0)
    if value * 10**scale < most:
        value *= 10**scale
    if most / 10 <= value < most:
        unit = low_parts[2] or high_parts[2]
        low.also = (*low.also, _written(value), _written(value) + unit)
        high.also = (*high.also, high_parts[1] + unit)
