"""Written words to their pieces, in any script, with the differences that nobody hears folded away."""

import string
import unicodedata
from functools import cache, lru_cache
from typing import Literal, NamedTuple

import regex
from opencc import OpenCC

MAX_TERM = 64
PUNCTUATION = string.punctuation + "“”„«»¿¡…’"
_USUAL_WORD = 24
# Scripts without spaces between words, and Korean, whose words carry their particles. Each character is a piece.
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Myanmar}\p{Khmer}ー"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nl}}\p{{No}}]--[{UNSPACED}]]"
_PIECE = regex.compile(
    rf"""[0-9]+(?:[.,][0-9]+)*
    | (?<![\w.])\.[0-9]+
    | [[{UNSPACED}]&&[\p{{L}}\p{{N}}\p{{M}}]]
    | (?P<initials>(?:\p{{LC}}\.)+\p{{LC}}(?!{_LETTER}))
    | [a-z](?:\+\+|\#)(?![a-z0-9+\#])
    | (?<=[\p{{Latin}}.])'(?:s|re|ve|ll|d|m)(?!{_LETTER})
    | [%$€£¥₹°&]
    | {_LETTER}+(?:(?<=n)'t(?!{_LETTER}))?""",
    regex.VERBOSE | regex.V1 | regex.IGNORECASE,
)
# What cannot be seen, Hebrew and Arabic vowel points, and the marks that Hebrew and Catalan write inside a word.
_SILENT = regex.compile(
    r"[\u0591-\u05bd\u05bf-\u05c2\u064b-\u0652\u0670\u0640\ufe00-\ufe0f\p{Cf}]"
    r"""|(?<=\p{Hebrew})["“”״](?=\p{Hebrew})|(?<=\p{Hebrew})['׳]|(?<=[lL])·(?=[lL])"""
)
_ACCENTS = regex.compile(r"[\u0300-\u036f\u0653-\u065f]")
_OTHER_DIGIT = regex.compile(r"[\d--[0-9]]", regex.V1)
_SAME_SIGN = str.maketrans(
    dict.fromkeys("’‘ʼʻ`´′", "'")
    | {"ی": "ي", "ے": "ي", "ک": "ك", "ہ": "ه", "ھ": "ه", "ۀ": "ه", "ٱ": "ا", "٫": ".", "٬": ",", "٪": "%"}
    | {"\u309b": "\u3099", "\u309c": "\u309a"}  # A kana's voicing marks, as they are written apart from it.
)
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "ى": "ي", "ة": "ه"}
)
_SPELT_OUT = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_SENTENCE_END = regex.compile(r"(?<!\.)\.(?!\.)|[?!。؟।۔]")
_PAUSE = regex.compile(r"[,;:…—–、،؛.]")

Case = Literal["lower", "capitalised", "capitals", "initials"]  # Scripts without capitals are lower.
Stop = Literal["", "-", ",", "."]  # What follows: nothing, a hyphen, a pause or a sentence's end.


class Piece(NamedTuple):
    spellings: tuple[str, ...]  # Folded. The first has no accents, and any other has them spelt out.
    lower: str  # With its accents, which stemmers and number words need.
    case: Case
    attached: bool  # The next piece is in the same written word.
    stop: Stop


def fold(text: str) -> str:
    if text.isascii():
        return text.lower()[:MAX_TERM]
    caseless = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    folded = unicodedata.normalize("NFC", _ACCENTS.sub("", caseless).translate(_PLAIN))
    is_chinese = len(folded) == 1 and folded >= "\u3400"
    return _simplified(folded) if is_chinese else folded[:MAX_TERM]


def is_unspaced(text: str) -> bool:
    return len(text) == 1 and text >= "\u0e00"


def plain_terms(text: str) -> list[str]:
    """The folded pieces, with no thought for what they mean."""
    return [piece.spellings[0] for word in text.split() for piece in pieces_of(word)]


def pieces_of(word: str) -> tuple[Piece, ...]:
    return _remembered(word) if len(word) <= _USUAL_WORD else _split(word)


def _split(word: str) -> tuple[Piece, ...]:
    if not word.isascii() or "`" in word:
        word = _SILENT.sub("", unicodedata.normalize("NFKC", word.translate(_SAME_SIGN)).translate(_SAME_SIGN))
        word = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.digit(digit[0], 0)), word)
    found = [match for match in _PIECE.finditer(word) if fold(match[0])]
    ends = [match.start() for match in found[1:]] + [len(word)]
    return tuple(
        _piece(match, word[match.end() : end], end < len(word)) for match, end in zip(found, ends, strict=False)
    )


_remembered = lru_cache(maxsize=50_000)(_split)


def _piece(match: regex.Match[str], between: str, has_next: bool) -> Piece:
    written = match[0].replace(".", "") if match["initials"] else match[0]
    lower = written.lower()[:MAX_TERM]
    spellings = tuple(dict.fromkeys([fold(written), fold(lower.translate(_SPELT_OUT))]))
    case = "initials" if match["initials"] else _case(written)
    attached = has_next and not any(map(str.isspace, between)) and not _ends_inside_a_word(between)
    is_abbreviated = case == "initials" or (len(written) == 1 and written.isupper())
    stop = _stop(between.removeprefix(".") if is_abbreviated else between, attached)
    return Piece(spellings, lower, case, attached, stop)


def _case(written: str) -> Case:
    if len(written) > 1 and written.removesuffix("s").isupper() and written[1] != "s":
        return "capitals"
    return "lower" if written == written.lower() else "capitalised"


def _ends_inside_a_word(between: str) -> bool:
    """Scripts without spaces have none after a sentence either."""
    return any(sign in between for sign in "。、—")


def _stop(between: str, attached: bool) -> Stop:
    if not attached and _SENTENCE_END.search(between):
        return "."
    if _PAUSE.search(between) or "/" in between:
        return ","
    return "-" if between.startswith(("-", "‐")) else ""


@cache
def _simplifier() -> OpenCC:
    return OpenCC("t2s")


@lru_cache(maxsize=30_000)
def _simplified(character: str) -> str:
    """Whisper writes Chinese in either script, whatever the speaker would."""
    return str(_simplifier().convert(character))
