"""Matches finished and live videos against saved searches, and posts each match once."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime

from app.adapters.opensearch import connect
from app.adapters.web.client import Web
from app.agents.alert.percolator import Percolator
from app.catalog.words import LiveTranscripts
from app.errors import DependencyDownError, NotYetError, PermanentError, TransientError
from app.models.messages import Alert, Enriched, LiveProgress, Match, Record
from app.operations import webhooks
from app.runtime.assignment import Assignment
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.views import View
from app.search.parts import Update, live_update_of, update_of
from app.settings import Settings
from app.topology import key_of

_LONGEST_PAUSE_S = 600


@dataclass
class Alerting:
    services: Services
    alerts: View[Alert]
    percolator: Percolator
    web: Web
    live: LiveTranscripts
    read_at_s: float = 0.0

    async def __call__(self, message: Enriched | LiveProgress | Match, attempt: Attempt) -> list[Record]:
        may_miss_an_alert = self.read_at_s < attempt.first_written_at_s
        if isinstance(message, Match) or may_miss_an_alert:
            started_s = time.time()
            await self.percolator.forget_all_but(await self.alerts.read())
            self.read_at_s = started_s
        if isinstance(message, Enriched):
            return await self._match_finished(message)
        if isinstance(message, LiveProgress):
            return await self._match_live(message)
        if (alert := self.alerts.last_read.get(message.alert_id)) and alert.webhook_url:
            await self._deliver(alert, message, attempt)
        return []

    def _waiting_at(self, heard_at: datetime) -> dict[str, Alert]:
        """An alert's feed is answered by search, so only those with a webhook are matched here."""
        return {
            alert.id: alert
            for alert in self.alerts.last_read.values()
            if alert.webhook_url and (alert.changed_at or alert.created_at) <= heard_at
        }

    async def _match_finished(self, record: Enriched) -> list[Record]:
        waiting = self._waiting_at(record.first_finished_at)
        if not waiting:
            return []
        if record.transcript.words_object and not await self._is_present(record.id):
            return []  # Its words may have been erased.
        words = await self.services.catalog.results.words_of(record.transcript)
        return await self._match(waiting, update_of(record, words=words))

    async def _match_live(self, progress: LiveProgress) -> list[Record]:
        waiting = self._waiting_at(progress.work.finished_at)
        transcript = await self.live.so_far(progress) if waiting else None
        if transcript is None:
            return []
        return await self._match(waiting, await asyncio.to_thread(live_update_of, progress, transcript))

    async def _match(self, waiting: dict[str, Alert], update: Update) -> list[Record]:
        matching = await self.percolator.matching(waiting, update.source())
        if not matching or not await self._is_present(update.video_id):
            return []
        matches: list[Record] = []
        for alert in matching:
            body = json.dumps(webhooks.payload(alert, update.document())).encode()
            if await self.services.catalog.results.queue_webhook(update.video_id, alert.id, body):
                matches.append(Match(alert_id=alert.id, video_id=update.video_id))
        return matches

    async def _is_present(self, video_id: str) -> bool:
        record = await self.services.catalog.records.erase_again_if_removed(video_id)
        return record.presence == "present"

    async def _deliver(self, alert: Alert, match: Match, attempt: Attempt) -> None:
        results = self.services.catalog.results
        content = await results.unposted_webhook(match.video_id, alert.id)
        if not content or not await self._is_present(match.video_id):
            return
        try:
            await webhooks.post(self.web, self.services.catalog, alert, key_of(match), content)
        except (TransientError, NotYetError, DependencyDownError) as error:
            # Three quick attempts are too few for a receiver that is being redeployed.
            waited_s = time.time() - attempt.first_written_at_s
            if waited_s > self.services.settings.alert.patience_s:
                raise PermanentError("webhook_down", error.detail) from error
            delay_s = min(max(self.services.settings.worker.backoff_s, waited_s), _LONGEST_PAUSE_S)
            raise NotYetError("webhook_down", error.detail, max(delay_s, getattr(error, "delay_s", 0))) from error
        await results.mark_posted(match.video_id, alert.id)
        log.info("posted", alert_id=alert.id, video_id=match.video_id)


@asynccontextmanager
async def _open(services: Services, _: Assignment) -> AsyncIterator[Handler]:
    settings = services.settings
    async with connect(settings.opensearch) as client, aclosing(Web(settings.fetch, services.objects)) as web:
        percolator = Percolator(client, settings.prefix)
        yield Alerting(services, View(services, Alert), percolator, web, LiveTranscripts(services.catalog))


def stage(settings: Settings) -> Stage:
    return Stage("alert", _open, settings.alert.concurrency, lanes={Match: lambda match: {match.alert_id: 2}})
