"""Finds people, organisations and places in a transcript.

The model costs about as much a word as transcription does. So it reads only the words around capitals, and it reads
each run of capitalised words only the first few times that it is said.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from app.adapters import model_cache
from app.errors import UserError
from app.models.ids import digest
from app.text import lexicon
from app.text.entities import ORGANISATION, PERSON, PLACE, key_of
from app.text.frequency import rank_of
from app.text.scripts import PUNCTUATION
from app.text.transcripts.names import PARTICLES, bare

VERSION = 1
Mention = tuple[int, int, str, str]  # Its first and last word, its text and its kind.
_CLASSIFIER = "classifier.npz"
_KINDS = {"PER": PERSON, "ORG": ORGANISATION, "LOC": PLACE, "GPE": PLACE}
_LINKS = PARTICLES | {"and", "&", "for", "the"}
_CONTEXT, _LONGEST_RUN, _LONGEST_WORD = 5, 12, 40
_READINGS = 3
_LEAST_CONFIDENCE, _LEAST_FOR_CAPITALS = 0.5, 0.9
_NOT_NAMES = lexicon.words("not_names")
_INITIALS = re.compile(r"([A-Z]\. ?)+[A-Z]")
_ORDINARY = 1000  # A word of this rank that starts a sentence has its capital for that reason.


def get_model(name: str, cache: Path) -> Path:
    folder = model_cache.get_converted("entities", name, cache, _convert)
    if not (folder / _CLASSIFIER).exists():
        raise UserError(f"{name} is not a classifier of tokens with weights in safetensors format.")
    return folder


def _convert(source: Path, target: Path) -> None:
    from app.meaning.convert import convert_classifier

    classifier = convert_classifier(source, target)
    if not any(map(_kind_of, classifier["labels"])):
        raise ValueError("it has no label for people, organisations or places")
    np.savez(target / _CLASSIFIER, **classifier)


def _kind_of(label: str) -> str:
    return _KINDS.get(label.rpartition("-")[2][:3].upper(), "")


def recipe_of(name: str, languages: Sequence[str]) -> str:
    return f"entities-{VERSION}-{digest(Path(name).name, sorted(languages), length=6)}"


class Recogniser:
    def __init__(self, name: str, cache: Path) -> None:
        from ctranslate2 import Encoder
        from tokenizers import Tokenizer

        folder = get_model(name, cache)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._encoder = Encoder(str(folder), compute_type="int8", intra_threads=1)
        with np.load(folder / _CLASSIFIER) as classifier:
            self._kinds = [_kind_of(label) for label in classifier["labels"]]
            self._weight, self._bias = (classifier[name].astype(np.float32) for name in ("weight", "bias"))

    def find(self, texts: Sequence[str], language: str) -> list[Mention]:
        """`texts` are a transcript's words, each with any space before it."""
        words = [text.strip()[:_LONGEST_WORD] for text in texts]
        runs = {(start, end): tuple(map(bare, words[start:end])) for start, end in _capitalised(words, language)}
        readings: dict[tuple[str, ...], list[list[Counter[str]]]] = defaultdict(list)
        for (start, end), run in runs.items():
            if len(readings[run]) < _READINGS:
                first = max(0, start - _CONTEXT)
                readings[run].append(self._read(words[first : end + _CONTEXT])[start - first : end - first])
        kinds = {run: list(map(_likeliest, run, zip(*own, strict=True))) for run, own in readings.items()}
        return [mention for (start, _), run in runs.items() for mention in _mentions(texts, start, kinds[run])]

    def _read(self, words: list[str]) -> list[Counter[str]]:
        """For each word, how likely each kind is, by its first token."""
        encoding = self._tokenizer.encode(words, is_pretokenized=True)
        states = np.asarray(self._encoder.forward_batch([encoding.ids]).last_hidden_state)[0]
        scores = states @ self._weight.T + self._bias
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        likelihoods = [Counter[str]() for _ in words]
        for word, row in zip(encoding.word_ids, odds / odds.sum(axis=1, keepdims=True), strict=True):
            if word is not None and not likelihoods[word]:
                for kind, share in zip(self._kinds, row.tolist(), strict=True):
                    likelihoods[word][kind] += share
        return likelihoods


def _likeliest(word: str, readings: Sequence[Counter[str]]) -> str:
    """Empty unless it is likely to be a name of some kind. The model takes much jargon in capitals for one."""
    summed = sum(readings, Counter[str]())
    del summed[""]
    least = _LEAST_FOR_CAPITALS if word.isupper() and len(word) > 1 else _LEAST_CONFIDENCE
    return summed.most_common(1)[0][0] if summed.total() >= least * len(readings) else ""


def _capitalised(words: list[str], language: str) -> Iterator[tuple[int, int]]:
    """Runs of such words, which "of" and the like may link. In a script with no capitals, any word may be a name."""
    said_plainly = {bare(word) for word in words if word.islower()}

    def may_be_a_name(at: int) -> bool:
        word, lower = bare(words[at]), bare(words[at]).lower()
        if word.islower() or not any(map(str.isalpha, word)) or lower.partition("'")[0] == "i":
            return False
        if word.isupper() and len(word) > 1:
            return lower not in _NOT_NAMES
        starts_sentence = not at or words[at - 1].endswith((".", "?", "!"))
        is_ordinary = lower in said_plainly or rank_of(lower.partition("'")[0], language) < _ORDINARY
        return lower not in lexicon.ANY_FUNCTION_WORD and not (starts_sentence and is_ordinary and ends_run(at))

    def ends_run(at: int) -> bool:
        return _ends_clause(words[at]) or not "".join(words[at + 1 : at + 2])[:1].isupper()

    start = end = 0
    for at in filter(may_be_a_name, range(len(words))):
        is_linked = at - end <= 2 and _LINKS.issuperset(words[end:at]) and not _ends_clause(words[end - 1])
        if start < end and not (is_linked and at - start < _LONGEST_RUN):
            yield start, end
            start = end
        start, end = start if start < end else at, at + 1
    if start < end:
        yield start, end


def _ends_clause(word: str) -> bool:
    """The full stop of an initial does not."""
    is_initial = word.endswith(".") and len(word) == 2
    return (word[-1:] in PUNCTUATION and not is_initial) or word.endswith(("'s", "’s"))


def _mentions(texts: Sequence[str], start: int, kinds: list[str]) -> Iterator[Mention]:
    """Words in a row are one name, of the kind that most of them are."""
    for is_name, group in groupby(enumerate(kinds, start), lambda pair: bool(pair[1])):
        own = [pair for pair in group if texts[pair[0]].strip() not in _LINKS]
        if is_name and own:
            first, last = own[0][0], own[-1][0]
            text = bare("".join(texts[first : last + 1]))
            if _INITIALS.fullmatch(text):
                text = text.replace(" ", "") + "."
            if len(key_of(text)) > 1:
                yield first, last, text, Counter(kind for _, kind in own).most_common(1)[0][0]
