"""Puts finished videos straight into a pipeline's index."""

import asyncio

from app.adapters.opensearch import connect
from app.search.parts import update_of
from app.search.writer import IndexWriter
from tests.support import messages
from tests.support.waiting import run


def index(pipeline, transcribed):
    write(pipeline, [update_of(one, words=one.transcript.words) for one in map(messages.enriched, transcribed)])


def write(pipeline, updates):
    async def write_all():
        async with connect(pipeline.settings.opensearch) as client:
            writer = IndexWriter(client, pipeline.names.index, pipeline.settings.opensearch)
            await asyncio.gather(*map(writer.write, updates))
            await client.indices.refresh(index=pipeline.names.index)

    run(write_all())
