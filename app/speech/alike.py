"""Languages that sound so alike that Whisper names one and then another. A recording keeps to one of each kind."""

from collections.abc import Iterable, Mapping, Sequence

_ALIKE = (("hi", "ur"), ("hr", "sr", "bs"), ("id", "ms"), ("no", "nn", "da", "sv"))
# Whisper hears Hindi in half of Urdu, and Nynorsk in all of its kind.
_ODDS = {"ur": 2, "nn": 0}
_KINDS = {language: kind for kind in _ALIKE for language in kind}


def alike(language: str) -> tuple[str, ...]:
    """Itself too."""
    return _KINDS.get(language, (language,))


def likeliest(chances: Mapping[str, float]) -> str:
    return max(chances, key=lambda language: chances[language] * _ODDS.get(language, 1))


def with_one_of_each(chances: Mapping[str, float], known: Sequence[str] = ()) -> dict[str, float]:
    """Each kind's chances all go to the first of `known` that is of that kind, or else to its likeliest."""
    merged = dict(chances)
    for kind in _ALIKE:
        own = {language: merged.pop(language) for language in kind if language in merged}
        if own:
            chosen = next((language for language in known if language in kind), likeliest(own))
            merged[chosen] = sum(own.values())
    return merged


def settled(languages: Iterable[str]) -> list[str]:
    """The first of each kind."""
    firsts: dict[tuple[str, ...], str] = {}
    for language in languages:
        firsts.setdefault(alike(language), language)
    return list(firsts.values())
