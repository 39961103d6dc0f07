"""A name that the API does not know is refused, with the nearest that it does."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

# What other APIs call the same thing.
_SYNONYMS = {
    "from": "since",
    "after": "since",
    "start": "since",
    "to": "until",
    "before": "until",
    "end": "until",
    "query": "q",
    "search": "q",
    "size": "limit",
    "count": "limit",
    "page": "cursor",
    "offset": "cursor",
    "order": "sort",
    "name": "title",
    "webhook": "webhook_url",
}


def _nearest(name: str, known: Collection[str]) -> str | None:
    name = name.lower().replace("-", "_")
    if _SYNONYMS.get(name) in known:
        return _SYNONYMS[name]
    longer = [one for one in known if len(name) > 2 and one.startswith(name)]
    return next(iter(get_close_matches(name, known, cutoff=0.8) + longer + get_close_matches(name, known)), None)


def unknown_names(names: Iterable[str], known: Collection[str], noun: str) -> str | None:
    """What to say of those that are not known, if there are any."""
    problems = []
    for name in [name[:60] for name in names if name not in known][:5]:
        nearest = _nearest(name, known)
        advice = f"Did you mean `{nearest}`?" if nearest else f"It takes {', '.join(known) or 'none'}."
        problems.append(f"There is no {noun} `{name}`. {advice}")
    return " ".join(problems) or None


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        if isinstance(given, dict) and (problem := unknown_names(given, cls.model_fields, "field")):
            raise ValueError(problem)
        return given
