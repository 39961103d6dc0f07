"""Puts finished videos straight into a pipeline's index."""

import asyncio
import json

from app.adapters.opensearch import connect
from app.search.index.children import child_id, child_source
from app.search.index.document import PARENT
from app.search.index.writer import IndexWriter
from tests.support import messages
from tests.support.waiting import run


def index(pipeline, transcribed):
    write(pipeline, list(map(messages.indexed, transcribed)))


def write(pipeline, updates):
    async def write_all():
        async with connect(pipeline.settings.opensearch) as client:
            writer = IndexWriter(client, pipeline.names.index, pipeline.settings.opensearch)
            await asyncio.gather(*map(writer.write, updates))
            await client.indices.refresh(index=pipeline.names.index)

    run(write_all())


def bulk_lines(update):
    """The documents that the writer and its script would make, whole, for loading many quickly."""
    source = {name: value for part in update.parts.values() for name, value in part.fields.items() if value is not None}
    source |= {"id": update.video_id, "generation": update.generation}
    source["versions"] = {name: part.version for name, part in update.parts.items()}
    source["tracks"] = [track for part in update.parts.values() for track in part.fields.get("tracks", ())]
    children = {name: part.bulk for name, part in update.parts.items() if part.bulk}
    documents = {update.video_id: source | ({"apart": sorted(children), "family": PARENT} if children else {})}
    documents |= {
        child_id(update.video_id, name): child_source(update.video_id, bulk) for name, bulk in children.items()
    }
    actions = ({"index": {"_id": name, "routing": update.video_id}} for name in documents)
    return [json.dumps(line) for pair in zip(actions, documents.values(), strict=True) for line in pair]
