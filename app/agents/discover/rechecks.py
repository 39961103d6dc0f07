"""Notices what has gone from sites that announce nothing, by asking again about a few earlier videos at each poll.

One wrong answer looks just like a change. So a video is only withdrawn, and is asked about until it is erased.
"""

import json
import time
from collections.abc import Callable
from typing import Any

from app.adapters.web.client import HttpStatusError
from app.agents.discover.entries import Entry, PresenceChange
from app.agents.discover.kinds import Reading
from app.errors import JobError

_REMEMBERED = 300
_WITHDRAWN_REMEMBERED = 3000
_KEPT_FOR_POLLS = 2 / 3  # Of a site's rate limit, which all its sources share.


class Rechecks:
    """A queue of the site's own IDs, each with the IDs of its videos, kept in the cursor."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._queue: dict[str, list[str]] = json.loads(reading.cursor.position.get("rechecks", "{}"))
        withdrawn = json.loads(reading.cursor.position.get("withdrawn", "{}"))
        erased_before_s = time.time() - reading.client.settings.store.withdrawn_retention_days * 86400
        self._withdrawn: dict[str, tuple[int, list[str]]] = {
            site_id: (since_s, ids) for site_id, (since_s, ids) in withdrawn.items() if since_s > erased_before_s
        }
        self._turn = int(reading.cursor.position.get("recheck_turn", 0))
        self._just_listed: set[str] = set()

    def listed(self, site_id: str, entries: list[Entry]) -> None:
        """Call it oldest first."""
        if entries:
            self._just_listed.add(site_id)
            self._queue[site_id] = [entry.video_id for entry in entries]

    @property
    def position(self) -> dict[str, str]:
        return {
            "rechecks": json.dumps(dict(list(self._queue.items())[-_REMEMBERED:])),
            "withdrawn": json.dumps(dict(list(self._withdrawn.items())[-_WITHDRAWN_REMEMBERED:])),
            "recheck_turn": str(self._turn),
        }

    async def run(self, api_url: str, is_withdrawn: Callable[[Any], bool]) -> list[PresenceChange]:
        """Call it only after the site has answered a listing, so that a site which is broken withdraws nothing."""
        changes = [change for site_id in self._just_listed for change in self._found(site_id)]
        due = [site_id for site_id in self._queue | self._withdrawn if site_id not in self._just_listed]
        for _ in range(min(len(due), self._reading.client.settings.discover.recheck_per_poll)):
            if self._reading.client.web.allowance_left(api_url) <= _KEPT_FOR_POLLS:
                break
            site_id = due[self._turn % len(due)]
            self._turn += 1
            try:
                answer = await self._reading.client.web.json(f"{api_url}/{site_id}")
            except HttpStatusError as error:
                changes += self._gone(site_id) if error.cause == "not_found" else []
            except JobError:
                break
            else:
                changes += self._gone(site_id) if is_withdrawn(answer) else self._found(site_id)
        return changes

    def _gone(self, site_id: str) -> list[PresenceChange]:
        video_ids = self._queue.pop(site_id, [])
        if video_ids:
            self._withdrawn[site_id] = (int(time.time()), video_ids)
        return [PresenceChange(video_id=video_id, action="withdraw") for video_id in video_ids]

    def _found(self, site_id: str) -> list[PresenceChange]:
        _, video_ids = self._withdrawn.pop(site_id, (0, []))
        if video_ids:
            self._queue[site_id] = video_ids
        return [PresenceChange(video_id=video_id, action="reinstate") for video_id in video_ids]
