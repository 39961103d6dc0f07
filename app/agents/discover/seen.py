"""Which entries are new, which are edited and which are known: by identity, never by date."""

from collections import Counter
from collections.abc import Iterator

from app.agents.discover.entries import Entry
from app.models.ids import address_id, digest
from app.models.messages import Seen, Sighting

# Besides what the source lists now. It covers entries that drop out of a feed for a while and come back.
_EARLIER_KEPT = 1000


def _short(text: str) -> str:
    return digest(text, length=10) if text else ""


def sighting_of(entry: Entry) -> Sighting:
    address = entry.identity or entry.media_url
    return Sighting(
        video_id=entry.video_id,
        guid=_short(entry.guid),
        address=entry.video_id[:12],
        path=address_id(address.partition("?")[0])[:12],
        content=_short(entry.title) + _short(entry.description),
    )


def is_edit(earlier: Sighting, now: Sighting) -> bool:
    """A hub's push has no description, which is no edit."""
    return not earlier.content.startswith(now.content)


class Memory:
    def __init__(self, seen: Seen | None) -> None:
        self._earlier = seen.sightings if seen else []
        self.videos_found = self._found_earlier = seen.videos_found if seen else 0
        self._by_address = {sighting.address: sighting for sighting in self._earlier}
        self._by_guid = {sighting.guid: sighting for sighting in self._earlier if sighting.guid}
        self._current: dict[str, Sighting] = {}

    def recall(self, now: Sighting) -> Sighting | None:
        """The same address is the same video. So is the same GUID, unless both the file and the title have changed:
        some feeds give every entry one GUID."""
        if same_address := self._by_address.get(now.address):
            return same_address
        earlier = self._by_guid.get(now.guid)
        if earlier is None:
            return None
        has_same_file = earlier.path == now.path
        has_same_title = earlier.content[:10] == now.content[:10]
        return earlier if has_same_file or has_same_title else None

    def by_guid(self, guid: str) -> Sighting | None:
        return self._by_guid.get(_short(guid))

    def compare(
        self, entries: list[Entry], *, has_moved: bool = False
    ) -> Iterator[tuple[Entry, Sighting, Sighting | None]]:
        """Each distinct entry, with its sighting now and any earlier one."""
        distinct = {(entry.guid, entry.video_id) for entry in entries}
        guids = Counter(guid for guid, _ in distinct)
        by_title = self._by_sole_title(entries) if has_moved else {}
        met = set()
        for entry in entries:
            now = sighting_of(entry)
            if guids[entry.guid] > 1:
                now = now.model_copy(update={"guid": ""})
            earlier = self.recall(now) or by_title.get(now.content[:10])
            video_id = (earlier or now).video_id
            if video_id not in met:
                met.add(video_id)
                yield entry, now, earlier

    def _by_sole_title(self, entries: list[Entry]) -> dict[str, Sighting]:
        """A feed's new host may give every entry a new address and GUID."""
        before = Counter(sighting.content[:10] for sighting in self._earlier)
        now = Counter(_short(entry.title) for entry in entries if not entry.is_live)
        by_title = {sighting.content[:10]: sighting for sighting in self._earlier}
        return {title: sighting for title, sighting in by_title.items() if before[title] == now[title] == 1}

    def remember(self, sighting: Sighting) -> None:
        self._current[sighting.video_id] = sighting

    def changed(self) -> Seen | None:
        """What to store, if anything differs. A short push must not push out a long feed's entries."""
        known = {sighting.video_id: sighting for sighting in self._earlier}
        is_same = all(known.get(video_id) == sighting for video_id, sighting in self._current.items())
        if is_same and self.videos_found == self._found_earlier:
            return None
        rest = [sighting for sighting in self._earlier if sighting.video_id not in self._current]
        most = max(len(self._earlier), len(self._current) + _EARLIER_KEPT)
        return Seen(sightings=[*self._current.values(), *rest][:most], videos_found=self.videos_found)
