"""The word lists of lexicon.toml."""

import tomllib
from importlib.resources import files

_LISTS = tomllib.loads(files(__package__).joinpath("lexicon.toml").read_text(encoding="utf-8"))


def words(name: str) -> frozenset[str]:
    return frozenset(_LISTS[name].split())


def table(name: str) -> dict[str, tuple[str, ...]]:
    return {key: tuple(str(text).split()) for key, text in _LISTS[name].items()}


def pairs(name: str) -> dict[str, dict[str, str]]:
    """Of a table whose words are written as one/other."""
    return {key: dict(pair.split("/") for pair in listed) for key, listed in table(name).items()}


FUNCTION_WORDS = {language: frozenset(listed) for language, listed in table("function_words").items()}
ANY_FUNCTION_WORD = frozenset().union(*FUNCTION_WORDS.values())
