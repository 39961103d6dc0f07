"""How a word sounds, roughly, from its spelling: keys that the spellings of one name come close to sharing."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from anyascii import anyascii
from rapidfuzz.distance import OSA

from app.text.scripts import is_unspaced

# In order. C is the sound of "sh", "ch" and "j", and Y is the one that starts "yes".
_SPELLING_RULES = [
    (re.compile(spelling), sound)
    for spelling, sound in (
        (r"[^a-z]", ""),
        (r"^[kgp]n|gn$", "n"),
        (r"^ps|^x|^ts", "s"),
        (r"^wr", "r"),
        (r"ph|^pf|v", "f"),
        (r"(?<=[aeiou])gh(?![aeiou])", ""),
        (r"qu(?=[aeio])", "kw"),
        (r"ch(?=[rln])|kh|ck|cq|q", "k"),
        (r"t?sch|tch|[sc]h|[sc]z|zh|[stc]i(?=on|a[ln]|ous)", "C"),
        (r"(?<=[^aeioudn])j", "y"),
        (r"dg(?=[eiy])|d?j|g(?=e|[iy][aou]|y$)", "C"),
        (r"s?c(?=[eiy])|z", "s"),
        (r"x", "ks"),
        (r"mb$", "m"),
        (r"(?<=[^aeiou])le$", "el"),
        (r"(?<=[aeiouy][^aeiouy])e(?=s?$)|(?<=[aeiouy][^aeiouy]{2})e$", ""),
        (r"(?<=[aeiou])w(?![aeiouy])", "u"),
        (r"(?<!^)h|h(?![aeiouy])", ""),
        (r"^y(?=[aeiou])", "Y"),
        (r"y|ee|ea|ie|e[iy]$", "i"),
        (r"oo|ou|eu", "u"),
        (r"(?<=[aeiou])r+$", ""),
        (r"(?<=[aeiou])[aeiou]+", ""),
    )
]
_OFTEN_CONFUSED = str.maketrans("bcdgme", "pktkni")
_SILENT_R = re.compile(r"(?<=[AIOU])R(?![AIOU])")
_VOWELS = re.compile(r"[AIOUWHY]+")
_BLURRED = str.maketrans("FC", "PS", "HY")
_UNSAYABLE_START = re.compile(r"(?<=^[KNPT])(?=[KNPST])")
_DOUBLED = re.compile(r"(.)(?=\1)")


@lru_cache(maxsize=50_000)
def sound_of(word: str) -> str:
    """Empty for a number, and for a character of a script without spaces."""
    if is_unspaced(word) or not word[0].isalpha():
        return ""
    sound = anyascii(word).lower()
    for spelling, replacement in _SPELLING_RULES:
        sound = spelling.sub(replacement, sound)
    return _DOUBLED.sub("", sound.translate(_OFTEN_CONFUSED).upper())


@lru_cache(maxsize=50_000)
def outline_of(sounds: str) -> str:
    """Its consonants and where its syllables are: what is left of a long name that was badly misheard."""
    return _DOUBLED.sub("", _VOWELS.sub("A", _SILENT_R.sub("", sounds)))


@lru_cache(maxsize=50_000)
def blur_of(sounds: str) -> str:
    """With its vowels, but with fewer consonants told apart. Speakers put a vowel into a start such as "Mb" or "Ds"."""
    sayable = _UNSAYABLE_START.sub("I", _SILENT_R.sub("", sounds).translate(_BLURRED))
    return _DOUBLED.sub("", sayable)


def run_together(sounds: Iterable[str]) -> str:
    return _DOUBLED.sub("", "".join(sounds))


def keys_of(words: Sequence[str]) -> tuple[str, str, str]:
    """The spelling, the sound and the outline of folded words that are run together."""
    sound = run_together(map(sound_of, words))
    return "".join(words), sound, outline_of(sound)


def likeness(one: Sequence[str], other: Sequence[str]) -> float:
    """From 0 to 1, wherever their words break."""
    spelling, sound, outline = map(OSA.normalized_similarity, keys_of(one), keys_of(other))
    return (2 * spelling + sound + outline) / 4
