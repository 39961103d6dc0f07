"""The value of a number, in digits or in words, with its fraction and its scale."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from text_to_num import find_numbers

from app.text import lexicon
from app.text.term import Term

LANGUAGES = ("en", "de", "es", "fr", "it", "nl", "pt")  # Those whose number words are read.
SCALES = {word: int(power) for power, listed in lexicon.table("scales").items() for word in listed}
_SHORT_SCALES = {"k": 3, "m": 6, "mm": 6, "b": 9}  # As in $5m.
UNIT_WORDS = lexicon.table("units")
_UNITS = {tuple(word.split("_")): sign for sign, listed in UNIT_WORDS.items() for word in (sign, *listed)}
CURRENCIES = frozenset("$€£¥₹")
_DECADES = {word: int(number) for word, (number,) in lexicon.table("decades").items()}
_POINTS = lexicon.words("decimal_points")
ARTICLES = lexicon.words("articles")
_ORDINAL_ENDINGS = lexicon.words("ordinal_endings")
_FOREIGN_ORDINAL_ENDINGS = lexicon.words("foreign_ordinal_endings")
_COMMA_GROUPS = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")  # India groups in twos.
_POINT_GROUPS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_PLAIN_NUMBER = re.compile(r"(?:0|[1-9]\d{0,17})?(?:[.,]\d{1,9})?")


@dataclass(slots=True)
class Number:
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


@lru_cache(maxsize=50_000)
def may_start_a_number(lower: str, language: str) -> bool:
    return (
        lower[-1].isdigit()
        or lower in SCALES
        or lower in _DECADES
        or lower in UNIT_WORDS
        or is_number_word(lower, language)
    )


@lru_cache(maxsize=50_000)
def is_number_word(lower: str, language: str) -> bool:
    return language in LANGUAGES and bool(find_numbers([_Word(lower, False, False)], language, 0))


class Numerals:
    """Each method reads from a place among the terms."""

    def __init__(self, terms: list[Term], language: str) -> None:
        self._terms = terms
        self._language = language
        self._numbers = self._in_digits() | self._in_words()

    def starting_at(self, at: int) -> Number | None:
        return self._numbers.get(at) or self._implied(at)

    def in_full(self, number: Number, *, is_money: bool) -> Number:
        return self._scaled(self._year(number) or self._with_fraction(number), is_money)

    def one_ends_at(self, end: int) -> bool:
        return any(self._numbers[start].end == end for start in range(end - 3, end) if start in self._numbers)

    def following(self, at: int) -> str:
        """The term there, if it follows on from the one before."""
        return self._terms[at].text if 0 < at < len(self._terms) and self._terms[at - 1].runs_on else ""

    def _number_next(self, at: int) -> Number | None:
        return self._numbers.get(at) if self.following(at) else None

    def _implied(self, at: int) -> Number | None:
        """A million, half a million, million dollars, point five percent."""
        if at >= len(self._terms):
            return None
        text = self._terms[at].text
        if text == "half" and self.following(at + 1) == "a" and self.scale(at + 2):
            return Number(Decimal("0.5"), at + 2, True)
        if text == "a" and self._language == "en":
            following = self._number_next(at + 1)
            if following and self.following(at + 1) in ("hundred", "thousand"):
                return following
        if text in ("a", *ARTICLES) and self.following(at + 1) in SCALES:
            return Number(Decimal(1), at + 1, True)
        if text in SCALES and self.unit(at + 1)[0]:
            return Number(Decimal(10) ** self._power(text), at + 1, True)
        if text == "point" and self._number_next(at + 1):
            digits, end = self._digits_said(at + 1)
            if digits and (self.unit(end)[0] or self.scale(end)):
                return Number(Decimal(f"0.{digits}"), end, True)
        return None

    def decade(self, at: int) -> Number | None:
        number = self._numbers.get(at)
        if number is None:
            decade = _DECADES.get(self._terms[at].text) if at < len(self._terms) else None
            return Number(Decimal(decade), at + 1) if decade else None
        following = self.following(number.end)
        if number.in_words and following in _DECADES and 10 < number.value <= 20:
            return Number(number.value * 100 + _DECADES[following], number.end + 1)
        if not number.in_words and self._terms[at].attached and following == "s" and number.value % 10 == 0:
            return Number(number.value, number.end + 1)
        return None

    def ordinal_end(self, number: Number) -> int | None:
        digits = self._terms[number.end - 1]
        if number.in_words or not digits.attached or digits.stop:
            return None
        ending = self.following(number.end) and self._terms[number.end].forms[-1]  # As written: "st" is also a saint.
        is_foreign = self._language in LANGUAGES[1:] and ending in _FOREIGN_ORDINAL_ENDINGS
        is_ending = ending in _ORDINAL_ENDINGS or (is_foreign and self._terms[number.end].case == "lower")
        return number.end + 1 if is_ending else None

    def scale(self, at: int, is_money: bool = False) -> int:
        """Its power of ten, or 0."""
        text = self.following(at)
        if text in SCALES:
            return self._power(text)
        if text in _SHORT_SCALES and self._terms[at - 1].attached and is_money:
            return _SHORT_SCALES[text]
        number = self._number_next(at)
        is_round = number and number.in_words and not number.ordinal and number.end == at + 1
        return {"100": 2, "1000": 3}.get(number.digits, 0) if number and is_round else 0

    def unit(self, at: int) -> tuple[str, int]:
        """Its sign, and where it ends."""
        first, second = self.following(at), self.following(at + 1)
        if first in CURRENCIES and self._terms[at].attached and at + 1 in self._numbers:
            return "", at  # It belongs to the next number.
        if first in ("de", "d", "di") and _UNITS.get((second,)) in CURRENCIES:
            return _UNITS[second,], at + 2
        if (first, second) in _UNITS:
            return _UNITS[first, second], at + 2
        return (_UNITS[first,], at + 1) if (first,) in _UNITS else ("", at)

    def cents(self, at: int) -> Number | None:
        cents = self._number_next(at + (self.following(at) == "and"))
        if cents and cents.value < 100 and self.following(cents.end) in ("cent", "cents"):
            return Number(cents.value, cents.end + 1)
        return None

    def _in_digits(self) -> dict[int, Number]:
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
                numbers[at] = Number(Decimal(text.replace(",", ".")), at + 1, digits=text)
        return numbers

    def _in_words(self) -> dict[int, Number]:
        terms = self._terms
        if not any(is_number_word(term.lower, self._language) for term in terms):
            return {}
        words = [_Word(term.lower, not self.following(at), self._is_hidden(at)) for at, term in enumerate(terms)]
        numbers = {}
        for found in find_numbers(words, self._language, 0):
            digits = re.sub(r"\D", "", found.text)
            numbers[found.start] = Number(Decimal(digits), found.end, True, found.is_ordinal, digits)
        return numbers

    def _is_hidden(self, at: int) -> bool:
        """text2num gets fractions and their scales wrong, so those are read here. It also takes "hundreds" for 100."""
        text = self._terms[at].text
        is_in_unit = (self._terms[at - 1].text, text) in _UNITS
        is_no_number = self._language == "en" and (text.endswith("s") or text == "o")
        return text in _POINTS or text in SCALES or is_in_unit or is_no_number

    def _year(self, century: Number) -> Number | None:
        """Nineteen eighty-four, twenty oh five. Eleven thirty is a time."""
        if century.digits == "2000" and self._language == "en":
            rest = self._number_next(century.end + (self.following(century.end) == "and"))
            is_year = rest and rest.in_words and not rest.ordinal and rest.value < 100 and not self.scale(rest.end)
            return Number(century.value + rest.value, rest.end, True) if rest and is_year else None
        if not century.in_words or not 10 <= century.value <= 20:
            return None
        has_oh = self.following(century.end) in ("oh", "o")
        rest = self._number_next(century.end + has_oh)
        if rest is None or not rest.in_words or rest.ordinal or self.unit(rest.end)[0] or self.scale(rest.end):
            return None
        least, most = (1, 9) if has_oh else (10 if century.value > 12 else 60, 99)
        is_year = least <= rest.value <= most and (century.value > 12 or not has_oh)
        return Number(century.value * 100 + rest.value, rest.end, True) if is_year else None

    def _with_fraction(self, number: Number) -> Number:
        value, end = number.value, number.end
        groups_by_spaces = self._language != "en" and not number.in_words and len(number.digits) <= 3
        while (
            groups_by_spaces
            and not self._terms[end - 1].attached
            and re.fullmatch(r"\d{3}(,\d+)?", self.following(end))
        ):
            value, end = value * 1000 + Decimal(self.following(end).replace(",", ".")), end + 1
            groups_by_spaces = value < 10**15
        if value == value.to_integral_value():
            if self.following(end) in _POINTS and (said := self._digits_said(end + 1))[0]:
                value, end = value + Decimal(f"0.{said[0]}"), said[1]
            elif [self.following(end + step) for step in range(3)] == ["and", "a", "half"]:
                value, end = value + Decimal("0.5"), end + 3
        return Number(value, end, number.in_words)

    def _digits_said(self, at: int) -> tuple[str, int]:
        digits = ""
        while len(digits) < 9:
            number = self._number_next(at)
            if self.following(at) in ("oh", "o") and self._language == "en":
                digits, at = digits + "0", at + 1
            elif number and number.digits.isdigit() and not number.ordinal and not (digits and self.scale(at)):
                digits, at = digits + number.digits, number.end
            else:
                break
        return digits, at

    def _power(self, scale: str) -> int:
        return 12 if scale == "billion" and self._language in ("de", "fr") else SCALES[scale]

    def _scaled(self, number: Number, is_money: bool) -> Number:
        """Two point five million; three billion two hundred million and five."""
        total, ceiling = Decimal(0), Decimal(10) ** 18
        value, end = number.value, number.end
        part: Number | None = number
        while part:
            value, part_end, power = part.value, part.end, 0
            while (next_power := self.scale(part_end, is_money)) > power:
                value, part_end, power = value * 10**next_power, part_end + 1, next_power
            if value >= ceiling and part is not number:
                break
            total, end, ceiling = total + value, part_end, Decimal(10) ** power
            part = self._number_next(end) if power >= 6 and number.in_words else None
            if part and (part.ordinal or not part.in_words):
                break
        return Number(total, end, number.in_words)
