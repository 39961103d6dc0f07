"""A playlist's videos, from the site's own pages, where its feed has only the first few."""

from app.adapters.web.sites import Extractor
from app.agents.discover.entries import Entry
from app.models.ids import canonical_url
from app.models.text import MAX_DESCRIPTION, one_line, title_from_url, web_url

_HIDDEN = ("[Private video]", "[Deleted video]")


class PlaylistReader:
    def read(self, url: str, extractor: Extractor, skip: int, count: int) -> tuple[list[Entry], int]:
        """Those that can be watched, and how many were listed."""
        info = extractor.extract(url, extract_flat=True, playlist_items=f"{skip + 1}:{skip + count}").info
        listed, entries = list(info.get("entries") or ()), []
        for item in listed:
            address = web_url(item.get("url"))
            if address and item.get("title") not in _HIDDEN:
                entry = Entry(
                    media_url=canonical_url(address),
                    page_url=canonical_url(address),
                    title=one_line(item.get("title") or "") or title_from_url(address),
                    description=one_line(item.get("description") or "", MAX_DESCRIPTION),
                    channel=one_line(item.get("channel") or info.get("channel") or ""),
                )
                entries.append(entry)
        return entries, len(listed)
