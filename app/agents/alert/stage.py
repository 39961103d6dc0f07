"""Matches finished videos against saved searches, and posts each match once."""

import json
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from app.adapters.cluster import Cluster
from app.adapters.opensearch import connect
from app.adapters.web.client import Web
from app.agents.alert import webhook
from app.agents.alert.percolator import Percolator
from app.errors import DependencyDownError, NotYetError, PermanentError, TransientError
from app.models.messages import Alert, Enriched, Match, Record
from app.operations.views import View
from app.runtime.archive import video_key
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.tables import Tables
from app.search.parts import document_of, parts_of
from app.settings import Settings
from app.topology import key_of

_LONGEST_PAUSE_S = 600


@dataclass
class Alerting:
    services: Services
    alerts: View[Alert]
    percolator: Percolator
    web: Web
    read_at_s: float = 0.0

    async def __call__(self, message: Enriched | Match, attempt: Attempt) -> list[Record]:
        if (
            isinstance(message, Match) or self.read_at_s < attempt.first_written_at_s
        ):  # An alert may be newer than that.
            started_s = time.time()
            await self.percolator.forget_all_but(await self.alerts.read())
            self.read_at_s = started_s
        if isinstance(message, Enriched):
            return await self._match(message)
        if alert := self.alerts.last_read.get(message.alert_id):
            await self._deliver(alert, message, attempt)
        return []

    async def _match(self, record: Enriched) -> list[Record]:
        """An alert's feed is answered by search, so only those with a webhook are matched here."""
        archive = self.services.archive
        waiting = {
            alert.id: alert
            for alert in self.alerts.last_read.values()
            if alert.webhook_url and alert.created_at <= record.first_finished_at
        }
        if not waiting:
            return []
        document = document_of(parts_of(record, await archive.words_of(record.transcript)))
        matches: list[Record] = []
        for alert in await self.percolator.matching(waiting, document):
            # What is to be posted stays with the video, so that removing the video erases it.
            key = _key(record.id, alert.id)
            await archive.objects.create(key, json.dumps(webhook.payload(alert, document)).encode())
            if await archive.objects.size(f"{key}.sent") is None:
                matches.append(Match(alert_id=alert.id, video_id=record.id))
        return matches

    async def _deliver(self, alert: Alert, match: Match, attempt: Attempt) -> None:
        objects, key = self.services.archive.objects, _key(match.video_id, alert.id)
        if await objects.size(f"{key}.sent") is not None or not (content := await objects.get(key)):
            return
        try:
            await webhook.post(self.web, alert, key_of(match), content)
        except (TransientError, NotYetError, DependencyDownError) as error:
            # Three quick attempts are too few for a receiver that is being redeployed.
            waited_s = time.time() - attempt.first_written_at_s
            if waited_s > self.services.settings.alert.patience_s:
                raise PermanentError("webhook_down", error.detail) from error
            delay_s = min(max(self.services.settings.worker.backoff_s, waited_s), _LONGEST_PAUSE_S)
            raise NotYetError("webhook_down", error.detail, max(delay_s, getattr(error, "delay_s", 0))) from error
        await objects.put(f"{key}.sent", b"")
        log.info("posted", alert_id=alert.id, video_id=match.video_id)


def _key(video_id: str, alert_id: str) -> str:
    return video_key(video_id, f"alerts/{alert_id}")


@asynccontextmanager
async def _open(services: Services, _: Tables) -> AsyncIterator[Handler]:
    settings = services.settings
    async with connect(settings.opensearch) as client, aclosing(Web(settings.fetch, services.archive.objects)) as web:
        yield Alerting(
            services, View(services, Cluster(settings.kafka), Alert), Percolator(client, settings.prefix), web
        )


def stage(settings: Settings) -> Stage:
    return Stage("alert", _open, settings.alert.concurrency, lanes={Match: lambda match: {match.alert_id: 2}})
