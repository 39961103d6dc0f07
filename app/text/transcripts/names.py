"""The names that are known before anyone listens: those in a video's title, description, channel and vocabulary."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import regex

from app.models.messages import Video
from app.text import lexicon
from app.text.scripts import PUNCTUATION, is_unspaced, plain_terms

PARTICLES = lexicon.words("name_particles")
_MOST_WORDS = 4
_FEWEST_LETTERS = 4
_OPERATOR = regex.compile(r"\b(?:AND|OR|NOT|NEAR|DURING)\b|\w+[*:]")  # Also a prefix, and a field's name.
_CAPITALISED = regex.compile(r"\b\p{Lu}[\w'’-]*(?: \p{Lu}[\w'’-]*)*")

Name = tuple[str, ...]  # Its words, as they are to be written.


def known_names(video: Video) -> list[Name]:
    runs = [tuple(name.split()) for name in video.vocabulary]
    has_capitals = video.description != video.description.lower()
    texts = (video.title, video.channel, video.description if has_capitals else "")
    runs += [run for text in texts for run in _capitalised_runs(text)]
    return parts_of(runs)


@lru_cache(maxsize=10_000)
def names_in_query(query: str) -> list[Name]:
    """Only what was typed with capitals, since any other word would be written with them."""
    runs = (tuple(found.split()) for found in _CAPITALISED.findall(_OPERATOR.sub("|", query)))
    return parts_of(runs)


def parts_of(runs: Iterable[Name]) -> list[Name]:
    """Each part of each run of capitalised words, since a title may capitalise all, and a speaker use a surname."""
    parts = (
        run[start:end]
        for run in runs
        for start in range(len(run))
        for end in range(start + 1, min(start + _MOST_WORDS, len(run)) + 1)
    )
    return [name for name in dict.fromkeys(parts) if _could_be_a_name(name)]


def bare(written: str) -> str:
    return written.strip().strip(PUNCTUATION).removesuffix("'s").removesuffix("’s")


def is_spelt(terms: list[str]) -> bool:
    return bool(terms) and all(term.isalpha() and not is_unspaced(term) for term in terms)


def _capitalised_runs(text: str) -> Iterator[Name]:
    """A text with no capitals, or with nothing else, as a file's name often is, may have a name anywhere."""
    is_cased = text not in (text.lower(), text.upper())
    run: list[str] = []
    for written in (text if is_cased else text.title().replace("-", " ")).replace("_", " ").split():
        word = bare(written)
        belongs = word != word.lower() or (bool(run) and word in PARTICLES)
        if not belongs or not written.startswith(word):
            yield tuple(run)
            run = []
        if belongs:
            run.append(word)
        if not written.endswith(word):
            yield tuple(run)
            run = []
    yield tuple(run)


def _could_be_a_name(name: Name) -> bool:
    terms = plain_terms(" ".join(name))
    if not is_spelt(terms) or len("".join(terms)) < _FEWEST_LETTERS:
        return False
    has_loose_end = name[0] in PARTICLES or name[-1] in PARTICLES
    return not has_loose_end and lexicon.FUNCTION_WORDS["en"].isdisjoint((name[0].lower(), name[-1].lower()))
