"""One message into the index, for the index stage and for a rebuild alike."""

from app.models.messages import Enriched
from app.runtime.archive import Archive
from app.search.parts import Indexed, accepted_at, parts_of
from app.search.writer import IndexWriter
from app.topology import key_of


async def index_message(writer: IndexWriter, archive: Archive, message: Indexed) -> bool:
    """Returns whether the document changed."""
    words = []
    if isinstance(message, Enriched):
        if message.transcript.words_object and await archive.is_removed(message.video.id):
            return False  # Its words have been erased.
        words = await archive.words_of(message.transcript)
    return await writer.write(key_of(message), accepted_at(message), parts_of(message, words))
