"""What users may ask for and write, checked."""

import unicodedata
from collections.abc import Collection, Iterable
from datetime import timedelta
from difflib import get_close_matches
from typing import Annotated, Any, NewType, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import from_json

from app.errors import RefusedError
from app.models import clock
from app.models.dates import Dated, read_date
from app.models.languages import language_code
from app.models.messages import VideoRecord
from app.models.text import MAX_DESCRIPTION, MAX_TAGS, checked_metadata, distinct_tags, one_line
from app.search.cursors import MAX_CHARACTERS
from app.search.query.filters import Filters, FilterValues, time_ago

LATEST_S = 2_000_000  # Times in a video are stored as 32-bit milliseconds.
_QUERY = (
    'Words, "phrases", AND, OR, NOT, -word, (groups), prefix*, NEAR/5, name~, sounds:, speaker:, shown:, title:, tag:, '
    "entity:, label:, meta.KEY:, DURING"
)
_TIME = "24h, 7d, 2026-01-31 or 2026-01-31T09:30+01:00. In `time_zone` unless it says otherwise."

BaseUrl = NewType("BaseUrl", str)  # Of the API, for links.
Words = Annotated[str, Field(description=_QUERY)]
Time = Annotated[str | None, Field(description=_TIME)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
Confidence = Annotated[float, Field(ge=0, le=1)]
ContextWords = Annotated[
    int | None, Field(ge=0, le=200, description="On each side of a moment. Default: about 50 characters.")
]
Name = Annotated[str | None, Field(max_length=500)]
CursorText = Annotated[str | None, Field(max_length=MAX_CHARACTERS)]
Second = Annotated[float, Field(ge=0, le=LATEST_S)]
MAX_WRITTEN = 2000  # Characters in a note or a correction.
_LONGEST_AGO = timedelta(days=100_000)
_DATES = "2014, 2014-05, 2014-05-06 or 2014-05-06T09:30+01:00"
# What other APIs call the same thing.
_SYNONYMS = {
    "since": ("from", "after", "start"),
    "until": ("to", "before", "end"),
    "q": ("query", "search"),
    "limit": ("size", "count"),
    "cursor": ("page", "offset"),
    "sort": ("order",),
    "title": ("name",),
    "webhook_url": ("webhook",),
}


def _nearest(name: str, known: Collection[str]) -> str | None:
    name = name.lower().replace("-", "_")
    same = [one for one in known if name in _SYNONYMS.get(one, ())]
    longer = [one for one in known if len(name) > 2 and one.startswith(name)]
    candidates = same + get_close_matches(name, known, cutoff=0.8) + longer + get_close_matches(name, known)
    return next(iter(candidates), None)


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


def checked(values: FilterValues, began_ms: int | None = None) -> Filters:
    try:
        return values.at(clock.from_ms(began_ms) if began_ms else clock.now())
    except ValueError as error:
        raise RefusedError("invalid", str(error)) from error


def _published(text: str) -> Dated | None:
    if not text.strip():
        return None
    ago = time_ago(text)
    found = read_date(text) if ago is None else read_date((clock.now() - min(ago, _LONGEST_AGO)).isoformat())
    if found is None:
        raise ValueError(f"{text[:60]!r} is not a date. Write {_DATES}")
    return found


def _date_text(text: str) -> str:
    _published(text)
    return text


def _as_pairs(given: object) -> object:
    """A form sends JSON as text, and a table's cells may be numbers."""
    if isinstance(given, str):
        given = from_json(given or "{}")
    if not isinstance(given, dict):
        return given
    return {key: str(one) if isinstance(one, int | float) else "" if one is None else one for key, one in given.items()}


def _written(text: str) -> str:
    return one_line(unicodedata.normalize("NFC", text), MAX_WRITTEN)


Tags = Annotated[
    list[str],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    AfterValidator(distinct_tags),
]
Metadata = Annotated[
    dict[str, str],
    BeforeValidator(_as_pairs),
    AfterValidator(checked_metadata),
    Field(
        description='Such as {"ticker": "MMM"}. They are added to those that it has, and an empty value takes one away.'
    ),
]
Written = Annotated[str, Field(max_length=MAX_WRITTEN), AfterValidator(_written)]
Language = Annotated[Annotated[str, AfterValidator(language_code)] | None, BeforeValidator(lambda text: text or None)]


class Description(Strict):
    title: Annotated[str, AfterValidator(one_line)] | None = None
    description: Annotated[str, AfterValidator(lambda text: one_line(text, MAX_DESCRIPTION))] | None = None
    channel: Annotated[str, AfterValidator(one_line)] | None = None
    published_at: Annotated[str, AfterValidator(_date_text), Field(description=_DATES)] | None = None
    tags: Tags | None = None
    metadata: Metadata | None = None
    keep: bool | None = None

    def fields(self) -> dict[str, object]:
        """Those of the video that the user has set."""
        fields = self.model_dump(include=set(Description.model_fields), exclude_none=True)
        if self.published_at is not None:
            published = _published(self.published_at)
            fields |= published._asdict() if published else {"published_at": None, "published_precision": "time"}
        return fields


class SubmitOptions(Description):
    language: Language = None
    force_transcription: bool | None = None

    def fields_for(self, record: VideoRecord) -> dict[str, object]:
        """A form sends a field that was left empty, and that changes nothing. Tags are added to any that it has."""
        fields = self.model_copy(update={name: None for name, value in self if value in ("", [], {})}).fields()
        if self.tags and record.video:
            known = {tag.lower() for tag in record.video.tags}
            fields["tags"] = [*record.video.tags, *(tag for tag in self.tags if tag.lower() not in known)][:MAX_TAGS]
        how = {"forced_language": self.language, "force_transcription": self.force_transcription}
        return fields | {name: value for name, value in how.items() if value is not None}


class Times(Strict):
    start_s: Second
    end_s: Second

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end_s < self.start_s:
            raise ValueError("`end_s` is before `start_s`")
        return self

    def in_ms(self) -> dict[str, int]:
        return {"start_ms": round(self.start_s * 1000), "end_ms": round(self.end_s * 1000)}
