"""One message into the index, for the index stage and for a rebuild alike."""

import asyncio

from opensearchpy import AsyncOpenSearch

from app.catalog.words import LiveTranscripts
from app.errors import PermanentError
from app.models.messages import DeadLetter, Enriched, LiveProgress, SpeechFound
from app.runtime.services import Services
from app.search.letters import LetterIndex
from app.search.parts import Indexed, live_update_of, update_of
from app.search.writer import IndexWriter


def letter_index(services: Services, client: AsyncOpenSearch) -> LetterIndex:
    return LetterIndex(client, services.names.letters_index, services.settings.kafka.dead_letter_retention_days)


class Indexer:
    def __init__(self, services: Services, client: AsyncOpenSearch, alias: str) -> None:
        self._catalog = services.catalog
        self._videos = IndexWriter(client, alias, services.settings.opensearch)
        self._live = LiveTranscripts(services.catalog)
        self._letters = letter_index(services, client)

    async def write(self, message: Indexed | LiveProgress | DeadLetter, written_at_ms: int = 0) -> bool:
        """Returns whether a video's document changed."""
        if isinstance(message, DeadLetter):
            await self._letters.write(message)
            return False
        if isinstance(message, LiveProgress):
            transcript = await self._live.so_far(message)
            if transcript is None:
                return False
            return await self._videos.write(await asyncio.to_thread(live_update_of, message, transcript))
        if isinstance(message, SpeechFound) and message.video.live:  # It says nothing new, and each write has a cost.
            return False
        if not isinstance(message, Enriched):
            return await self._videos.write(update_of(message, written_at_ms))
        try:
            words = await self._catalog.results.words_of(message.transcript)
        except PermanentError:
            if (await self._catalog.records.get(message.id)).generation > message.video.generation:
                return False  # Its words were erased with it.
            raise
        return await self._videos.write(update_of(message, written_at_ms, words))
