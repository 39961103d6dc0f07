"""The bulk of a large part goes in a child document, so that an edit to the video does not index it again.

A search takes from a child's speech only the positions of the tokens that it asks for. They are kept as sorted entries,
"token<tab>step,step,... ", in which a script finds them by bisection.
"""

import base64
from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

from app.search.index.document import CHILD, PARENT, TRACK_FACETS
from app.search.query import tokens
from app.search.query.match import Fuzzy, OneOf
from app.search.query.sound_tokens import DOUBTED
from app.search.query.tree import Query, has_sounds, rules_in

UNSTORED = "unstored"  # A child is never updated, so what it has only for the index is left out of its source.
SENTENCE_ENDS = ""  # As a token, for the positions that end one.
_LARGE_BYTES = 30_000  # About five minutes of speech.
_BYTES_A_VECTOR = 1200
_ONLY_INDEXED = ("said_terms", "speaker_terms")
_BULK = [*_ONLY_INDEXED, "words", "times", "places", "turns", "heard", "corrected", "passages", "tracks"]
_BULK += ["paragraphs", "paragraph_starts"]
CHILD_PROPERTIES = {
    "family": {"type": "join", "relations": {PARENT: CHILD}},
    UNSTORED: {
        "properties": {name: {"type": "text", "index": False, "copy_to": name} for name in _ONLY_INDEXED}
        | {"postings": {"type": "binary", "doc_values": True}}
    },
}
POSTINGS_SCRIPT = """
if (!doc.containsKey('unstored.postings') || doc['unstored.postings'].size() == 0) { return ''; }
String entries = doc['unstored.postings'].value.utf8ToString();
StringBuilder found = new StringBuilder();
for (String wanted : params.starts) {
  int low = 0;
  int high = entries.length();
  while (low < high) {
    int start = entries.lastIndexOf(' ', (low + high) / 2 - 1) + 1;
    int end = entries.indexOf(' ', start) + 1;
    String beginning = entries.substring(start, (int) Math.min(end, start + wanted.length()));
    if (beginning.compareTo(wanted) < 0) { low = end; } else { high = start; }
  }
  while (high < entries.length() && entries.startsWith(wanted, high)) { high = entries.indexOf(' ', high) + 1; }
  found.append(entries.substring(low, high));
}
return found.toString();
"""


def child_id(video_id: str, part: str) -> str:
    return f"{video_id} {part}"


def take_bulk(fields: dict[str, Any]) -> dict[str, Any] | None:
    """Moves it out of a part's fields, if they are large."""
    tracks, said_terms = fields.get("tracks") or [], fields.get("said_terms") or ""
    size_bytes = 2 * len(said_terms) + sum(2 * len(track["terms"]) for track in tracks)
    if size_bytes + _BYTES_A_VECTOR * len(fields.get("passages") or ()) < _LARGE_BYTES:
        return None
    bulk = {name: fields[name] for name in _BULK if fields.get(name)}
    fields |= dict.fromkeys(bulk)
    if tracks:
        kept = ("name", "at", *TRACK_FACETS)
        fields["tracks"] = [{name: track[name] for name in kept if name in track} for track in tracks]
        bulk["tracks"] = [{name: track[name] for name in track if name not in TRACK_FACETS} for track in tracks]
    if said_terms:
        bulk["terms"], ends = terms_and_ends(said_terms)
        entries = (_entry(*pair) for pair in (tokens.places_of(said_terms) | {SENTENCE_ENDS: ends}).items() if pair[1])
        bulk["postings"] = "".join(sorted(entries, key=lambda entry: entry.encode("utf-16-be")))  # As Java compares.
    return bulk


def terms_and_ends(said_terms: str) -> tuple[str, list[int]]:
    """The term at each position, and the positions that end a sentence."""
    stacks = [stack.split("\t") for stack in said_terms.split(" ")]
    ends = [place for place, stack in enumerate(stacks) if stack[0] + tokens.ENDS_SENTENCE in stack]
    return " ".join(stack[0] for stack in stacks), ends


def _entry(token: str, places: list[int]) -> str:
    return f"{token}\t{','.join(str(place - before) for before, place in pairwise([0, *places]))} "


def child_source(video_id: str, bulk: dict[str, Any]) -> dict[str, Any]:
    source = dict(bulk)
    unstored = {name: source.pop(name) for name in _ONLY_INDEXED if name in source}
    if paragraphs := source.get("paragraphs"):
        source["paragraphs"] = [one | {"keywords": "", UNSTORED: one["keywords"]} for one in paragraphs]
    if postings := source.pop("postings", ""):
        unstored["postings"] = base64.b64encode(postings.encode()).decode()
    return source | {"id": video_id, "family": {"name": CHILD, "parent": video_id}, UNSTORED: unstored}


def entries_needed(query: Query) -> list[str]:
    """How each entry starts that may decide the query's moments."""
    starts = {f"{SENTENCE_ENDS}\t", f"{tokens.STANDS_APART}\t"}
    for rule in rules_in(query):
        if isinstance(rule, OneOf):
            starts |= {f"{token}\t" for token in (*rule.forms, *rule.lesser)}
        else:
            starts.add(rule.term[: rule.fixed] if isinstance(rule, Fuzzy) else rule.start)
    if has_sounds(query):
        starts.add(DOUBTED)
    return [""] if "" in starts else sorted(starts)


class Postings(Mapping[str, list[int]]):
    """The positions of each token, read only when they are asked for."""

    def __init__(self, entries: str) -> None:
        self._steps = dict(entry.split("\t") for entry in entries.split(" ")[:-1])
        self.sentence_ends = _summed(self._steps.pop(SENTENCE_ENDS)) if SENTENCE_ENDS in self._steps else []

    def __getitem__(self, token: str) -> list[int]:
        return _summed(self._steps[token])

    def __contains__(self, token: object) -> bool:
        return token in self._steps

    def __iter__(self) -> Iterator[str]:
        return iter(self._steps)

    def __len__(self) -> int:
        return len(self._steps)


def _summed(steps: str) -> list[int]:
    return list(accumulate(map(int, steps.split(","))))
