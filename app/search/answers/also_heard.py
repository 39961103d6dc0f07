"""The other ways in which a query's words were heard: found in a sample of what sounds alike, and then counted."""

from dataclasses import dataclass
from functools import cached_property

from lark import Token

from app.search.answers.moments import Moments
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.search.query.dsl import Json, compile_query, demoted
from app.search.query.filters import Filters
from app.search.query.match import exactly
from app.search.query.parser import is_plain_word
from app.search.query.patterns import Wording
from app.search.query.syntax import QUOTATION_MARKS, Node, syntax_tree
from app.search.query.tokens import is_content
from app.search.query.tree import Sounds, Text
from app.search.reader import SPEECH
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.text.frequency import RARE, rank_of
from app.text.scripts import PUNCTUATION, plain_terms
from app.text.sounds import keys_of, likeness

MOST_OFFERED = 5
_MOST_SUBJECTS = 3
_MOST_WORDS = 4
_FEWEST_LETTERS = 4
_MOST_CLAUSES = 40
_LEAST_LIKENESS = 0.6
_COMMON_IN_CAPITALS, _COMMON = 5000, 20_000  # As ranks. Many names are rarer words too.
_SAMPLE = 8
_MOST_LOOKED_AT = 500  # On each shard, for a sample.
_NO_QUOTES = str.maketrans("", "", QUOTATION_MARKS)
_PUNCTUATION = PUNCTUATION + "。、"


@dataclass(frozen=True)
class Subject:
    """A word or phrase of the query that may have been misheard."""

    text: str
    start: int  # Where it is in the query.
    end: int
    sounds: Sounds

    def ranks(self, language: str) -> list[tuple[int, bool]]:
        """Of each of its words, with whether it is in small letters."""
        words = (word.strip(_PUNCTUATION) for word in self.text.split())
        return [(rank_of(word.lower(), language), word.islower()) for word in words]

    def is_common(self, language: str) -> bool:
        """A model knows such words, so what sounds like one is another word."""
        return all(rank < (_COMMON if is_small else _COMMON_IN_CAPITALS) for rank, is_small in self.ranks(language))


@dataclass(frozen=True)
class Variant:
    subject: Subject
    text: str
    as_written: Text

    @property
    def phrase(self) -> str:
        return f'"{self.text}"'

    @cached_property
    def likeness(self) -> float:
        return likeness(plain_terms(self.text), self.subject.sounds.spelling)

    def query(self) -> Json:
        """As it is written. Another spacing of it is another variant."""
        return compile_query(self.as_written)

    def is_plausible(self, language: str) -> bool:
        """What may be a rare word and not a name is taken only for something that sounds just the same."""
        subject = self.subject
        if all(rank < RARE and is_small for rank, is_small in subject.ranks(language)):
            return keys_of(plain_terms(self.text))[1] == keys_of(subject.sounds.spelling)[1]
        return self.likeness >= _LEAST_LIKENESS

    def added_to(self, query: str) -> str:
        start, end = self.subject.start, self.subject.end
        either = f"{query[start:end]} OR {self.phrase}"
        before, after = query[:start], query[end:]
        is_an_option = before.endswith(("(", " OR ")) and after.startswith((")", " OR "))
        return before + (either if is_an_option or not (before + after).strip() else f"({either})") + after


def subjects_of(query: str) -> list[Subject]:
    """Those most like names, of what the query asks to have been said."""
    leaves = _sought(syntax_tree(query)) if query.strip() not in ("", "*") else []
    subjects = [subject for leaf in leaves if (subject := _subject(leaf)) and not subject.is_common(DEFAULT_LANGUAGE)]
    subjects.sort(key=lambda subject: (subject.text.islower(), subject.start))
    return subjects[:_MOST_SUBJECTS]


def _sought(node: Node) -> list[Token]:
    if isinstance(node, Token):
        return [node] if is_plain_word(node) or (node.type == "PHRASE" and node.endswith('"')) else []
    is_elsewhere = node.data == "scoped" and str(node.children[0]).lower() != "said:"
    if node.data == "negation" or is_elsewhere:
        return []
    return [leaf for child in node.children for leaf in _sought(child)]


def _subject(leaf: Token) -> Subject | None:
    text = leaf.strip('"')
    terms, _, is_cased = analyse(text.split(), DEFAULT_LANGUAGE)
    words = [term for term in terms if is_content(term.text) and term.text.isalpha()]
    if len(terms) > _MOST_WORDS or all(len(word.text) < _FEWEST_LETTERS and word.case == "lower" for word in words):
        return None
    wording = Wording(terms, is_cased, DEFAULT_LANGUAGE, inflects=True)
    alike = wording.by_sound()
    if alike is None:
        return None
    sounds = Sounds(Text(wording.pattern(_MOST_CLAUSES), ("said",)), Text(alike, ("said",)), wording.spelling)
    return Subject(text, leaf.start_pos or 0, leaf.end_pos or 0, sounds)


def sample_body(subjects: list[Subject], filters: Filters, known: list[Variant]) -> Json:
    """Videos with the closest sounds. Those that have the words themselves, or a known variant, come last."""
    alike = {"bool": {"should": [compile_query(subject.sounds.alike) for subject in subjects]}}
    familiar = [*(compile_query(subject.sounds.exact) for subject in subjects), *(one.query() for one in known)]
    return {
        "query": {"bool": {"must": demoted(alike, {"bool": {"should": familiar}}), "filter": filters.clauses()}},
        "size": _SAMPLE,
        "terminate_after": _MOST_LOOKED_AT,
        "_source": ["id", "language", "apart", *SPEECH],
    }


def variants_in(subjects: list[Subject], documents: list[Document]) -> list[Variant]:
    """The closest first."""
    found: dict[str, Variant] = {}
    asked = {_key(subject.text) for subject in subjects}
    for document in documents:
        speech, language = Speech(document), document.language or DEFAULT_LANGUAGE
        for subject in (subject for subject in subjects if not subject.is_common(language)):
            for quote, terms in sorted(Moments(subject.sounds, document, "", speech).sound_alikes()):
                text = " ".join(quote.translate(_NO_QUOTES).split()).strip(_PUNCTUATION)
                variant = Variant(subject, text, Text(exactly(terms), ("said",)))
                known = found.get(key := _key(text))
                is_closer = known is None or known.likeness < variant.likeness
                if key not in asked and is_closer and variant.is_plausible(language):
                    found[key] = variant
    return sorted(found.values(), key=lambda one: -one.likeness)


def _key(text: str) -> str:
    return " ".join(plain_terms(text))
