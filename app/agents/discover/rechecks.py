"""Notices deletions at sites that do not announce them, by asking again about a few earlier videos at each poll."""

import json
from collections.abc import Callable
from typing import Any

from app.adapters.web.client import HttpStatusError
from app.agents.discover.entries import Deletion, Entry
from app.agents.discover.kinds import Reading
from app.errors import JobError

_REMEMBERED = 300


class Rechecks:
    """A queue of the site's own IDs, each with the IDs of its videos, kept in the cursor."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._queue: dict[str, list[str]] = json.loads(reading.cursor.position.get("rechecks", "{}"))
        self._turn = int(reading.cursor.position.get("recheck_turn", 0))
        self._just_listed: set[str] = set()

    def listed(self, site_id: str, entries: list[Entry]) -> None:
        """Call it oldest first."""
        if entries:
            self._just_listed.add(site_id)
            self._queue[site_id] = [entry.video_id for entry in entries]

    @property
    def position(self) -> dict[str, str]:
        return {"rechecks": json.dumps(dict(list(self._queue.items())[-_REMEMBERED:])), "recheck_turn": str(self._turn)}

    async def run(self, api_url: str, is_withdrawn: Callable[[Any], bool]) -> list[Deletion]:
        """Call it only after the site has answered a listing, so that a site which is broken deletes nothing."""
        due = [site_id for site_id in self._queue if site_id not in self._just_listed]
        deletions = []
        for _ in range(min(len(due), self._reading.client.settings.discover.recheck_per_poll)):
            site_id = due[self._turn % len(due)]
            self._turn += 1
            try:
                gone = is_withdrawn(await self._reading.client.web.json(f"{api_url}/{site_id}"))
            except HttpStatusError as error:
                gone = error.cause == "not_found"
            except JobError:
                break
            if gone:
                deletions += [Deletion(video_id=video_id) for video_id in self._queue.pop(site_id)]
        return deletions
