"""Who speaks, in a field whose positions are those of the speech, so that a span query can ask for both at once."""

from collections.abc import Sequence
from itertools import pairwise

from app.models.messages import TrackSpan, Word
from app.search import tokens
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.text.scripts import plain_terms
from app.text.turns import speakers_by_word

FIELD = "speaker_terms"
ENDS_TURN, STARTS_TURN = "<", ">"


def token_of(name: str) -> str:
    """A name is found by any run of its words, whose token is then within its own."""
    return f"_{'_'.join(plain_terms(name))}_"


def terms_of(words: Sequence[Word], language: str | None, turns: Sequence[TrackSpan]) -> str:
    if not turns:
        return ""
    times_ms = [((word.start_ms + 5) // 10 * 10, (word.end_ms + 5) // 10 * 10) for word in words]
    speakers = speakers_by_word(times_ms, [(turn.start_ms, turn.end_ms, turn.text) for turn in turns])
    token_by_name = {name: token_of(name) for name in set(speakers)}
    analysis = analyse([word.text for word in words], language or DEFAULT_LANGUAGE)
    stacks = [[token_by_name[speakers[term.first]]] for term in (*analysis.terms, *analysis.fillers)]
    for before, after in pairwise(stacks):
        if before[0] != after[0]:
            before.append(ENDS_TURN)
            after.append(STARTS_TURN)
    return tokens.as_text(stacks)
