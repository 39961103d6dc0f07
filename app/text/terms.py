"""Text to search terms. The index and every query go through this one function, so OpenSearch only splits at spaces.

That is what lets a hit be mapped back to exactly the words, and so the times, that matched.
"""

import unicodedata
from functools import cache, lru_cache

import regex
from opencc import OpenCC

MAX_TERM = 64
_USUAL_WORD = 24
# Scripts without spaces between words, and Korean, whose words carry their particles. Each character is a term.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Myanmar}\p{Khmer}ー"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
_TERM = regex.compile(
    rf"""[[{_UNSPACED}]&&[\p{{L}}\p{{N}}\p{{M}}]]
    | \d+(?:[.,]\d+)+
    | [a-z](?:\+\+|\#)(?![a-z0-9+\#])
    | {_LETTER}+(?:(?<=n)'t(?!{_LETTER}))?""",
    regex.VERBOSE | regex.V1,
)
_THOUSANDS = regex.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?")
# Latin, Greek and Cyrillic accents, Hebrew and Arabic vowel points, and characters that cannot be seen.
_IGNORED = regex.compile(r"[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u064b-\u065f\u0670\u0640\ufe00-\ufe0f\p{Cf}]")
_PLAIN = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"} | dict.fromkeys("’‘ʼ`´′", "'")
)


@cache
def _simplifier() -> OpenCC:
    return OpenCC("t2s")


@lru_cache(maxsize=30_000)
def _simplified(character: str) -> str:
    """Whisper writes Chinese in either script, whatever the speaker would."""
    return str(_simplifier().convert(character))


def terms(text: str) -> list[str]:
    return [term for word in text.split() for term in word_terms(word)]


def word_terms(word: str) -> tuple[str, ...]:
    return _remembered(word) if len(word) <= _USUAL_WORD else _analysed(word)


def _analysed(text: str) -> tuple[str, ...]:
    if text.isascii():
        folded = text.lower().replace("`", "'")
    else:
        apart = unicodedata.normalize("NFKD", text.translate(_PLAIN))
        caseless = unicodedata.normalize("NFKD", apart.casefold())
        unaccented = _IGNORED.sub("", caseless).translate(_PLAIN)
        folded = unicodedata.normalize("NFC", unaccented)
    return tuple(_finished(term) for term in _TERM.findall(folded))


_remembered = lru_cache(maxsize=50_000)(_analysed)


def _finished(term: str) -> str:
    if len(term) == 1 and term >= "\u3400":
        return _simplified(term)
    if "," in term and _THOUSANDS.fullmatch(term):
        term = term.replace(",", "")
    return term[:MAX_TERM]
