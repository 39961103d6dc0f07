"""What the inflections of a word share: Snowball's stem, led by the language that it is a stem in."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import product

from Stemmer import Stemmer

from app.text import lexicon
from app.text.scripts import fold

# By script, as Unicode names it. The first language of each stands in for any other that is written in it, but Latin.
_LANGUAGES = {
    "LATIN": "en ca cs da de eo es et eu fi fr ga hu id it lt nl no pl pt ro sr sv tr".split(),  # noqa: SIM905
    "CYRILLIC": ["ru", "sr"],
    "ARABIC": ["ar", "fa"],
    "DEVANAGARI": ["hi", "ne"],
    "GREEK": ["el"],
    "ARMENIAN": ["hy"],
    "TAMIL": ["ta"],
}
_ENDINGS = lexicon.pairs("endings")
_IRREGULAR = lexicon.pairs("irregular")
_Y_ENDING = re.compile(r"(?<=[^aeiou])(?:ie[sd]?|ying)$")
_ENDING = re.compile(r"e*(?:ed|ings?|(?<!s)s)?$")
_VOWEL = re.compile("[aeiouy]")
_SHORTEST, _LONGEST = 3, 30
_ARABIC_AND = "و"  # Snowball leaves it on a word that has "the" too.
# Snowball has no Hebrew, which joins "and", then "that" or "when", and then a preposition or "the" to a word's start.
_HEBREW = "=he="
_AND, _THE = "ו", "ה"
_HEBREW_PREFIXES = sorted(
    set(map("".join, product(["", _AND], ["", "ש", "כש", "לכש"], ["", "ב", "כ", "ל", "מ", "מה", _THE]))) - {""}
)


def stems_in(lower: str, language: str) -> list[str]:
    """For a transcript in that language."""
    if _script(lower) == "HEBREW":
        return [_HEBREW + rest for rest in _after_hebrew_prefixes(lower)]
    without_and = [lower[1:]] if lower.startswith(_ARABIC_AND) and len(lower) > _SHORTEST + 1 else []
    return [stem for word in (lower, *without_and) if (stem := stem_in(word, language))]


def _after_hebrew_prefixes(word: str) -> list[str]:
    """Any of those letters may be the word's own, so every reading counts. A prefix doubles a first vav."""
    rests = [
        word.removeprefix(prefix)
        for prefix in _HEBREW_PREFIXES
        if word.startswith(prefix) and len(word) - len(prefix) >= _SHORTEST - prefix.endswith(_THE)
    ]
    return rests + [rest[1:] for rest in rests if rest.startswith(_AND * 2)]


@lru_cache(maxsize=50_000)
def stem_in(lower: str, language: str) -> str | None:
    """Snowball's."""
    script = _script(lower)
    languages = _LANGUAGES.get(script, [])
    if len(lower) > _LONGEST or (len(lower) < _SHORTEST and language != "en"):
        return None
    if language in languages:
        return _stem(lower, language)
    return _stem(lower, languages[0]) if languages and script != "LATIN" else None


@lru_cache(maxsize=2000)
def stems_in_any_language(lower: str) -> tuple[str, ...]:
    """For a query."""
    if _script(lower) == "HEBREW":  # A query's other first letters are taken for its own.
        bare = lower.removeprefix(_THE)
        return (_HEBREW + lower, *((bare, _HEBREW + bare) if _SHORTEST < len(bare) < len(lower) else ()))
    stems = (stem_in(lower, language) for language in _LANGUAGES.get(_script(lower), []))
    return tuple(stem for stem in stems if stem)


def as_english_word(stem: str) -> str | None:
    return stem.removeprefix("=en=") if stem.startswith("=en=") else None


def _script(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0] if word[-1] not in "+#" else ""


@cache
def _stemmer(language: str) -> Stemmer:
    return Stemmer(language, 0)


def _stem(lower: str, language: str) -> str:
    word = _regular(lower, language)
    stem = fold(_stemmer(language).stemWord(word))
    if language == "en":
        # Snowball also cuts endings that make another word, and gives Harry the stem of Harris.
        root = re.sub(r"(.)\1$", r"\1", _ENDING.sub("", _Y_ENDING.sub("y", word), count=1))
        stem = max(fold(root), stem, key=len) if _VOWEL.search(word) else stem.removesuffix("s")  # NPLs.
    return f"={language}={stem}"


def _regular(word: str, language: str) -> str:
    if irregular := _IRREGULAR.get(language, {}).get(word):
        return irregular
    for ending, replacement in _ENDINGS.get(language, {}).items():
        if word.endswith(ending):
            return word.removesuffix(ending) + replacement
    return word
