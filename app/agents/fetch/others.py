"""The other recordings on a video's page or in its playlist. Each becomes a video of its own."""

from app.agents.fetch.watch_page import MOST_OTHERS, Other
from app.catalog import state
from app.catalog.records import Records, listing_of
from app.models.ids import address_id, canonical_url
from app.models.messages import VideoRecord
from app.models.text import one_line, title_from_url


async def add_others(records: Records, record: VideoRecord, others: list[Other]) -> str | None:
    """Says what became of them. One that was found in this way brings no more, or fetch would crawl."""
    video = record.video
    if video is None or not others:
        return None
    if video.found_with:
        return "Its address holds other recordings too, which were left."
    source_url = str(state.listing_to_fetch(record).media_url)
    for other in others[:MOST_OTHERS]:
        url = canonical_url(other.url)
        title = one_line(other.title or "") or title_from_url(url)
        own = {"media_url": url, "title": title, "captions": [], "found_with": video.id}
        await records.add_brought(record.id, listing_of(state.like(video, address_id(url), own), source_url))
    if len(others) > MOST_OTHERS:
        return f"Its address holds many recordings. The next {MOST_OTHERS} became videos too, and the rest were left."
    if len(others) == 1:
        return "Its address holds another recording, which became a video of its own."
    return f"Its address holds {len(others)} other recordings, which became videos of their own."
