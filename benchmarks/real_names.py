"""Whether the names in people's transcripts of real recordings are found in a model's words. It needs no server."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, pairwise

from rapidfuzz.distance import Levenshtein

from app.search.answers.moments import Moments
from app.search.index.document import Document
from app.search.index.speech import Speech, pack
from app.search.query.parser import parse
from app.text.scripts import plain_terms
from app.text.transcripts.names import bare, is_spelt

FEWEST_LETTERS = 4
MOST_WORDS = 3
WITHIN_WORDS = 2


@dataclass
class ClipNames:
    names: int = 0
    as_spelt: int = 0
    by_sound: int = 0


@dataclass(frozen=True)
class NamesFound:
    clips: list[ClipNames]
    precision: float  # Of the moments that `sounds:` gives for each name in every clip.


def names_in(clips):
    """Each clip's rare words, alone and in their runs of two or three.

    A word is rare if it has a capital within a sentence, and no reference has it in lower case.
    """
    texts = [re.split(r"[\s/-]+", clip.reference) for clip in clips]
    ordinary = {bare(word) for words in texts for word in words}

    def names(words):
        runs = [[]]
        for before, word in pairwise(words):
            name, starts_sentence = bare(word), before.rstrip('"”')[-1:] in ".?!:…"
            is_rare = name[:1].isupper() and name.lower() not in ordinary and is_spelt(plain_terms(name))
            if not is_rare or bare(before) != before:
                runs.append([])
            if is_rare and not starts_sentence:
                runs[-1].append(name)
        found = {*chain(*runs), *(" ".join(run) for run in runs if len(run) <= MOST_WORDS)}
        return sorted(name for name in found if len(name) >= FEWEST_LETTERS)

    return list(map(names, texts))


def places_of(reference, words):
    """For each term of the reference, the numbers of the model's words that stand where it does."""
    said = plain_terms(reference)
    heard = [(number, term) for number, word in enumerate(words) for term in plain_terms(word.text)]
    places = defaultdict(set)
    for block in Levenshtein.opcodes(said, [term for _, term in heard]):
        for step, term in enumerate(said[block.src_start : block.src_end]):
            at = min(block.dest_start + step, block.dest_end)
            places[term].update(number for number, _ in heard[max(0, at - WITHIN_WORDS) : at + WITHIN_WORDS + 1])
    return places


class Heard:
    def __init__(self, clip, words):
        fields = pack(words, clip.language, method="model") if words else {}
        self._document = Document(id=clip.name, language=clip.language, **fields)
        self._speech = Speech(self._document)
        self._places = places_of(clip.reference, words)

    def verdicts(self, field, name):
        """For each moment, whether the reference has the name there."""
        ranges = Moments(parse(f'{field}:"{name}"'), self._document, "", self._speech).word_ranges()
        places = set.intersection(*(self._places[term] for term in plain_terms(name)))
        return [not places.isdisjoint(range(first, last + 1)) for first, last in ranges]


def names_found(clips, words_by_clip):
    """A name counts once for each clip that has it, and is found if a moment is at one of its places there."""
    transcripts = [Heard(clip, words) for clip, words in zip(clips, words_by_clip, strict=True)]
    names_by_clip = names_in(clips)
    counts = [
        ClipNames(
            len(names), *(sum(any(heard.verdicts(field, name)) for name in names) for field in ("said", "sounds"))
        )
        for heard, names in zip(transcripts, names_by_clip, strict=True)
    ]
    every_name = set().union(*names_by_clip)
    verdicts = [verdict for name in every_name for heard in transcripts for verdict in heard.verdicts("sounds", name)]
    return NamesFound(counts, sum(verdicts) / len(verdicts) if verdicts else 1)
