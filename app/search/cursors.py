"""Where the next page of a search starts.

Scores shift as videos arrive, so a place in the order of relevance means nothing on the next page. The cursor lists the
videos that have been shown instead. Once those are too many, the rest is read from a snapshot of the index.
"""

import base64
import zlib
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field

from app.errors import RefusedError
from app.models.ids import ID_PATTERN

MAX_CHARACTERS = 32_000  # A snapshot's name grows with the number of shards.
MOST_LISTED = 100
Sort = Literal["relevance", "recency"]
Id = Annotated[str, Field(pattern=ID_PATTERN)]
Number = Annotated[float, Field(gt=-1e14, lt=1e14)]


class Place(BaseModel):
    """What every kind of cursor has."""

    began_ms: Annotated[int, Field(ge=10**12, lt=10**13)]  # What `since=24h` counts from on every page.

    def encoded(self) -> str:
        packed = zlib.compress(self.model_dump_json(exclude_defaults=True).encode())
        return base64.urlsafe_b64encode(packed).decode().rstrip("=")

    @classmethod
    def decoded(cls, text: str) -> Self:
        try:
            content = zlib.decompressobj().decompress(base64.urlsafe_b64decode(text + "=="), 1_000_000)
            return cls.model_validate_json(content)
        except (ValueError, zlib.error):
            raise RefusedError("invalid", "The cursor is not a next_cursor from this call.") from None


class Cursor(Place):
    sort: Sort
    shown: Annotated[list[Id], Field(max_length=2 * MOST_LISTED)] = []
    snapshot: str | None = None
    after: tuple[Number, Id] | None = None
