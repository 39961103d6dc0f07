"""Adds each stored record's present schema to schemas/history, which every later version must stay compatible with."""

import json
from pathlib import Path
from typing import Any

from app.adapters.codec import built_in_id, schema_text
from app.models.messages import (
    Bookmark,
    Checkpoint,
    Delivery,
    Download,
    FinalTranscript,
    Finish,
    Media,
    Operation,
    Recording,
    Transcript,
    Transcription,
    Verdict,
    Video,
    VideoRecord,
)
from app.topology import TOPICS

HISTORY = Path(__file__).parent.parent / "schemas" / "history"
KINDS = [*(topic.carries for topic in TOPICS), VideoRecord, Download, Transcription, Checkpoint, Operation, Bookmark]
KINDS += [Delivery, Recording, FinalTranscript]
KINDS += [Video, Media, Verdict, Transcript, Finish]  # Format 1 stored these on their own.


def without_docs(schema: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in schema.items() if name != "doc"}


if __name__ == "__main__":
    HISTORY.mkdir(exist_ok=True)
    for kind in KINDS:
        if not (path := HISTORY / f"{kind.__name__}.{built_in_id(kind)}.json").exists():
            path.write_text(json.dumps(json.loads(schema_text(kind), object_hook=without_docs)) + "\n")
