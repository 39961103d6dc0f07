"""The tokens by which `sounds:` finds a word, or a few in a row that may be one name.

Each is a mark and a key. The mark says how sure the model was, so a query can allow each mark its own number of edits,
and the index, the alerts and the moments need no confidences to agree.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import compress

from app.models.messages import Word
from app.search.query.tokens import is_content
from app.text.analysis import Analysis
from app.text.scripts import MAX_TERM
from app.text.sounds import blur_of, outline_of, run_together, sound_of
from app.text.term import Term

SURE, UNSURE, DOUBTED = "=", "?", "!"
# Where no confidence is known, capitals are all there is to go by.
WORD_SOUND = "~"  # Before the sound of an ordinary word.
NAME_SOUND = "^"  # Before the sound of what may be a name.
NAME_OUTLINE = "*"  # Before its outline, and that of a few words in a row, at the first of them.
SOUND_MARKS = (SURE, UNSURE, DOUBTED, WORD_SOUND, NAME_SOUND, NAME_OUTLINE)
LONGEST_NAME = 3

_SURE_FROM, _DOUBTED_UNDER = 0.8, 0.5
_LONG_OUTLINE = 8  # Few names share one as long, so its vowels need not agree.
_SHORTEST_SURE_WORD = 5  # A shorter sound is that of some common word, whatever the name.


@lru_cache(maxsize=50_000)
def key_of(mark: str, sound: str) -> str:
    """What follows the mark, in the index and in a query."""
    if mark in (UNSURE, DOUBTED):
        return blur_of(sound)
    outline = outline_of(sound)
    return outline if mark == NAME_OUTLINE or (mark == SURE and len(outline) >= _LONG_OUTLINE) else sound


def add_sounds(stacks: list[list[str]], analysis: Analysis, words: Sequence[Word], *, by_a_model: bool) -> None:
    terms = analysis.terms
    marks = [_mark(words[term.first : term.last + 1], by_a_model) for term in terms]
    are_names = [(term.case != "lower" or not analysis.is_cased) and is_content(term.text) for term in terms]
    for term, stack, mark, is_name in zip(terms, stacks, marks, are_names, strict=False):
        stack += _of_a_word(term.text, mark, is_name or words[term.first].confidence < _DOUBTED_UNDER)
    # An ordinary word that the model was sure of is no piece of a name.
    are_pieces = [is_name or mark != SURE for is_name, mark in zip(are_names, marks, strict=True)]
    for start, end in _runs(are_names, analysis.is_cased):
        if end <= len(terms) and all(are_pieces[start:end]) and (sound := _sound_of_run(terms[start:end])):
            mark = _mark(words[terms[start].first : terms[end - 1].last + 1], by_a_model) or NAME_OUTLINE
            stacks[start].append(mark + key_of(mark, sound)[:MAX_TERM])


def _mark(words: Sequence[Word], by_a_model: bool) -> str | None:
    """Only a model gives a confidence. A user who corrected part of a name has seen the rest of it."""
    if any(word.correction for word in words):
        return SURE
    if not by_a_model:
        return None
    least = min(word.confidence for word in words)
    return SURE if least >= _SURE_FROM else DOUBTED if least < _DOUBTED_UNDER else UNSURE


@lru_cache(maxsize=50_000)
def _of_a_word(text: str, mark: str | None, may_be_a_name: bool) -> tuple[str, ...]:
    sound = sound_of(text) if is_content(text) else ""
    if may_be_a_name:
        marks = [mark] if mark else [NAME_SOUND, NAME_OUTLINE]
    else:
        is_too_short = len(sound) < _SHORTEST_SURE_WORD if mark == SURE else len(text) <= 2
        marks = [] if is_too_short else [mark or WORD_SOUND]
    return tuple(one + key_of(one, sound) for one in marks) if sound else ()


def _runs(are_names: list[bool], is_cased: bool) -> Iterator[tuple[int, int]]:
    """Every run of words would be far too many. With no capitals to go by, any word may be a name: pairs must do."""
    for at in compress(range(len(are_names)), are_names):
        follows_a_name = at > 0 and are_names[at - 1]
        if at > 0 and follows_a_name != is_cased:
            yield at - 1, at + 1
        if is_cased:
            yield from ((at, at + length) for length in range(2, LONGEST_NAME + 1))


def _sound_of_run(run: list[Term]) -> str:
    sounds = [sound_of(term.text) for term in run]
    is_unbroken = all(sounds) and all(term.stop != "," for term in run[:-1])
    return run_together(sounds) if is_unbroken else ""
