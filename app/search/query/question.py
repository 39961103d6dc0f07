"""A query read as a question: what it is about, and the fields and exclusions that still hold."""

import re
from dataclasses import dataclass

from lark import Token, Tree

from app.search.index.paragraphs import keywords_in_any_language
from app.search.query.parser import parse, parse_node
from app.search.query.syntax import (
    MAX_CHARACTERS,
    MAX_CLAUSES,
    QUOTATION_MARKS,
    Node,
    QueryError,
    leaves_of,
    syntax_tree,
)
from app.search.query.tree import All, Query, Speakers, Speaks, excluded_speakers, leaves_in
from app.text import lexicon
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.text.scripts import fold
from app.text.spoken import CONTRACTED
from app.text.term import Term

_MOST_TERMS = 40
_FEWEST_WORDS = 3
_QUESTION_WORDS = lexicon.words("question_words")
_NOT_THE_SUBJECT = lexicon.words("asking") | lexicon.ANY_FUNCTION_WORD
_OF_THE_SPEECH = ("said:", "sounds:")
_NAMED_SPEAKER = re.compile(rf"(?i)(?<!\S)(?:-|(?-i:NOT) )?speaker: *(?:[{QUOTATION_MARKS}].*?[{QUOTATION_MARKS}]|\w+)")


@dataclass(frozen=True)
class Question:
    text: str  # Whose meaning is looked for.
    exact: Query | None  # None if it is prose that the query language cannot read.
    conditions: tuple[Query, ...]  # Fields and exclusions hold for passages too.
    speakers: Speakers

    @property
    def terms(self) -> list[Term]:
        """Without the words by which it is put, unless it has no others."""
        terms = analyse(self.text.split(), DEFAULT_LANGUAGE).terms
        is_shouted = self.text.isupper() and len(terms) > 1
        subject = [
            term
            for term in terms
            if (term.text not in _NOT_THE_SUBJECT and CONTRACTED not in term.text)
            or (term.case in ("capitals", "initials") and not is_shouted)
        ]
        return (subject or terms)[:_MOST_TERMS]

    @property
    def keywords(self) -> list[tuple[str, ...]]:
        """For each term, those that a paragraph may have it as."""
        return list(map(keywords_in_any_language, self.terms))


def is_a_question(text: str) -> bool:
    """One in quotation marks is a phrase that somebody said."""
    words = [word for word in _NAMED_SPEAKER.sub(" ", text).split() if ":" not in word[:-1]]
    if not words or words[0][0] in QUOTATION_MARKS or not any(map(str.isalnum, text)):
        return False
    starts_like_one = re.split("['’]", fold(words[0].lower()))[0] in _QUESTION_WORDS
    return words[-1].endswith("？") or (len(words) >= _FEWEST_WORDS and (starts_like_one or words[-1][-1] in "?؟"))


def question_of(text: str) -> Question:
    exact: Query | None
    try:
        exact, tree = parse(text), syntax_tree(text)
    except QueryError:
        if len(text) > MAX_CHARACTERS or not any(map(str.isalnum, text)):
            raise
        exact, words = None, _NAMED_SPEAKER.sub(" ", text).split()
        conditions = [parse(named) for named in _NAMED_SPEAKER.findall(text)[:MAX_CLAUSES]]
    else:
        parts = tree.children if isinstance(tree, Tree) and tree.data == "all" else [tree]
        words = [leaf.strip('"*') for part in parts if not _is_condition(part) for leaf in leaves_of(part)]
        conditions = [parse_node(part) for part in parts if _is_condition(part)]
    if not words:
        raise QueryError("To find passages, give some words besides fields and exclusions.")
    leaves = leaves_in(exact or All(tuple(conditions)))
    wanted = [
        token for leaf, is_excluded in leaves if isinstance(leaf, Speaks) and not is_excluded for token in leaf.speakers
    ]
    speakers = Speakers(tuple(wanted), sum(map(excluded_speakers, conditions), ()))
    return Question(" ".join(words), exact, tuple(one for one in conditions if not excluded_speakers(one)), speakers)


def _is_condition(node: Node) -> bool:
    if isinstance(node, Token):
        return False
    if node.data == "scoped":
        return str(node.children[0]).lower() not in _OF_THE_SPEECH
    return node.data in ("negation", "during") or all(map(_is_condition, node.children))
