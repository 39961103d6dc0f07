"""What it means that a search found nothing."""

from collections.abc import Sequence

from pydantic import BaseModel

from app.search.advice import advice_on
from app.search.query.dsl import Json
from app.search.query.filters import SHOWN, Filters
from app.search.query.tree import Query
from app.search.reader import IndexReader, matching_query


def _shown(*clauses: Json, but_not: Sequence[Json] = ()) -> Json:
    return {"bool": {"filter": [SHOWN, *clauses], "must_not": list(but_not)}}


_NOT_ALLOWED = {"term": {"outcome": "language_not_allowed"}}
_UNSUPPORTED = {"term": {"outcome": "unsupported_audio"}}
_FINISHED = {"exists": {"field": "finished_at"}}
_FAILED = {"term": {"state": "failed"}}
# Of each kind of video whose speech was not searched: how to count them, and what to call them.
_UNSEARCHED: dict[str, tuple[Json, str]] = {
    "unfinished": (_shown(but_not=[_FINISHED, _FAILED]), "not transcribed yet"),
    "failed": (_shown(_FAILED, but_not=[_FINISHED]), "that failed"),
    "language_not_allowed": (_shown(_NOT_ALLOWED), "in a language that is not transcribed"),
    "unsupported_audio": (_shown(_UNSUPPORTED), "with sound that cannot be decoded"),
    "withdrawn": ({"exists": {"field": "withdrawn_at"}}, "withdrawn by the source"),
}
# Videos whose words may lack some of what was said.
INCOMPLETE: dict[str, Json] = {
    "partly_untranscribed": _shown({"exists": {"field": "untranscribed_s"}}),
    "unchecked": _shown({"terms": {"sound_check": ["pending", "skipped"]}}, but_not=[{"term": {"method": "supplied"}}]),
}


class NothingFound(BaseModel):
    summary: str
    try_instead: list[str]  # Queries that may be what was meant.
    hidden_by_filters: int  # Videos that match without the filters.
    searched: int  # Videos that pass the filters, and whose speech was searched.
    not_searched: dict[str, int]  # Those that pass them, and whose speech was not, by the reason.
    # Of those searched.
    partly_damaged: int
    partly_untranscribed: int
    unchecked: int


async def why_nothing(
    index: IndexReader, text: str, query: Query, filters: Filters, incomplete: dict[str, int]
) -> NothingFound:
    """`incomplete` has the counts of INCOMPLETE."""
    kinds = {name: kind for name, (kind, _) in _UNSEARCHED.items()}
    kinds |= {"finished": _shown(_FINISHED), "damaged": _shown(_FINISHED, {"term": {"partial": True}})}
    counts = await index.counts(kinds, filters.narrowing()) | incomplete
    hidden = (await index.counts({"all": matching_query(query, Filters())}, []))["all"] if filters.narrowing() else 0
    searched = counts["finished"] - counts["language_not_allowed"] - counts["unsupported_audio"]
    not_searched = {name: counts[name] for name in _UNSEARCHED}
    sentences = [f"The filters hide {_videos(hidden)} that {'matches' if hidden == 1 else 'match'}."] if hidden else []
    passing = f" that {'passes' if searched == 1 else 'pass'} the filters" if filters.narrowing() else ""
    sentences.append(f"Not found in {_videos(searched)}{passing}.")
    if reasons := [f"{_videos(count)} {_UNSEARCHED[name][1]}" for name, count in not_searched.items() if count]:
        sentences.append(f"Not looked at: the speech of {', '.join(reasons)}.")
    if counts["damaged"]:
        sentences.append(f"Part of the sound is lost in {_videos(counts['damaged'])}.")
    if counts["partly_untranscribed"]:
        sentences.append(f"Some sound that may be speech has no words in {_videos(counts['partly_untranscribed'])}.")
    if counts["unchecked"]:
        sentences.append(f"The words of {_videos(counts['unchecked'])} have not been checked against the sound.")
    advice = [] if hidden else await advice_on(index, text)
    return NothingFound(
        summary=" ".join([*sentences, *dict.fromkeys(one.reason for one in advice if one.reason)]),
        try_instead=list(dict.fromkeys(one.query for one in advice if one.query)),
        hidden_by_filters=hidden,
        searched=searched,
        not_searched=not_searched,
        partly_damaged=counts["damaged"],
        **incomplete,
    )


def _videos(count: int) -> str:
    return "1 video" if count == 1 else f"{count:,} videos"
