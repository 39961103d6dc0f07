"""What users file videos and moments under. Letter case makes no difference, and a comma parts two tags."""

import unicodedata
from collections.abc import Iterable

from app.models.text import one_line

MAX_TAGS, MAX_TAG_CHARACTERS = 50, 60


def tag_of(typed: str) -> str:
    return one_line(unicodedata.normalize("NFC", typed))


def distinct_tags(typed: Iterable[str]) -> list[str]:
    """Each as it was first written. Raises ValueError past a limit."""
    tags: dict[str, str] = {}
    for tag in (tag_of(piece) for text in typed for piece in text.split(",")):
        if len(tag) > MAX_TAG_CHARACTERS:
            raise ValueError(f"a tag may have at most {MAX_TAG_CHARACTERS} characters")
        if tag:
            tags.setdefault(tag.lower(), tag)
        if len(tags) > MAX_TAGS:
            raise ValueError(f"there may be at most {MAX_TAGS} tags")
    return list(tags.values())
