"""Matches finished and live videos against saved searches, and posts or mails each match once."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

from app.adapters.opensearch import connect
from app.adapters.web.client import Web
from app.catalog import state
from app.errors import DependencyDownError, NotYetError, PermanentError, TransientError
from app.models import clock
from app.models.messages import Alert, Changed, Delivery, Enriched, LiveWords, Match, Record, VideoRecord
from app.operations import emails, webhooks
from app.operations.indexing import add_tracks, words_update
from app.runtime.assignment import Assignment
from app.runtime.delivery.retry import as_job_error
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.views import View
from app.search.alerts import Matcher, saved_query
from app.search.index.document import FIELDS, Document
from app.search.query.syntax import QueryError
from app.search.reader import IndexReader
from app.settings import Settings
from app.topology import key_of

_LONGEST_PAUSE_S = 600


@dataclass
class Alerting:
    services: Services
    alerts: View[Alert]
    index: IndexReader
    web: Web
    read_at_s: float = 0.0

    async def __call__(self, message: Enriched | LiveWords | Changed | Match, attempt: Attempt) -> list[Record]:
        if isinstance(message, Changed) and (message.scope == "record" or message.presence != "present"):
            return []  # Enrich publishes it again, if there is anything to match.
        may_miss_an_alert = self.read_at_s < attempt.first_written_at_s
        if isinstance(message, Match) or may_miss_an_alert:
            started_s = time.time()
            await self.alerts.read()
            self.read_at_s = started_s
        # An alert's feed is answered by search, so only those with a webhook or an address are matched here.
        alerts = [alert for alert in self.alerts.last_read.values() if alert.webhook_url or alert.email]
        if isinstance(message, Match):
            for alert in (alert for alert in alerts if alert.id == message.alert_id):
                await self._deliver(alert, message, attempt)
            return []
        return await self._match(alerts, message) if alerts else []

    async def _match(self, alerts: list[Alert], news: Enriched | LiveWords | Changed) -> list[Record]:
        catalog = self.services.catalog
        record = await catalog.records.get(news.video_id if isinstance(news, Changed) else news.video.id)
        if record.presence != "present":
            return []
        named = await asyncio.to_thread(_tracks_named_by, alerts)
        if isinstance(news, Changed):
            alerts = [one for one in alerts if named[one.id] and (not news.track or news.track in named[one.id])]
        names = set().union(*(named[alert.id] for alert in alerts))
        tracks = [track for name in names if (track := await catalog.tracks.get(record, name))]
        finished_at = record.finish.first_finished_at if record.finish else clock.now()

        def was_waiting(alert: Alert) -> bool:
            arrivals = [clock.from_ms(track.revision) for track in tracks if track.name in named[alert.id]]
            return (alert.changed_at or alert.created_at) <= max([finished_at, *arrivals])

        alerts = list(filter(was_waiting, alerts))
        names = {track.name for track in tracks}  # So an exclusion waits again for a track that was deleted.
        document = await self._document(record, names, is_new=not isinstance(news, Changed)) if alerts else None
        return await self._queue(document, alerts) if document and document.finished_at else []

    async def _document(self, record: VideoRecord, tracks: set[str], *, is_new: bool) -> Document:
        """After an edit, the index has the words analysed already."""
        catalog, finish = self.services.catalog, record.finish
        is_an_edit = finish and (not is_new or state.words_revision(finish) < finish.revision)
        indexed = await self.index.get(record.id, with_speech=True) if is_an_edit else None
        update, view = await words_update(catalog, record, indexed)
        await add_tracks(update, catalog, record, tracks)
        if view or indexed is None:
            return update.document()
        (indexed,) = await self.index.with_children([indexed], entries=[""])
        fresh = update.document()
        described = [name for name, field in FIELDS.items() if field.part == "video"]
        return indexed.model_copy(update={name: getattr(fresh, name) for name in (*described, "tracks")})

    async def _queue(self, document: Document, alerts: list[Alert]) -> list[Record]:
        catalog, matches = self.services.catalog, list[Record]()
        bodies = await asyncio.to_thread(_bodies, Matcher(document, self.services.settings.stages_off), alerts)
        daily = {alert.id for alert in alerts if alert.email_schedule == "daily"}
        for match, body in bodies.items():
            alert_id = match.alert_id
            if isinstance(body, Exception):
                log.warning("could not match an alert", alert_id=alert_id, exc_info=body)
                error = f"It could not be matched against the video {document.id}. {as_job_error(body).detail}"
                await catalog.deliveries.put(alert_id, Delivery(at=clock.now(), error=error))
            elif await catalog.results.queue_webhook(document.id, _queue_of(match), body):
                if match.by_email and alert_id in daily:
                    await catalog.markers.add_to_digest(alert_id, document.id)
                else:
                    matches.append(match)
        return matches if bodies and await self._is_present(document.id) else []

    async def _is_present(self, video_id: str) -> bool:
        record = await self.services.catalog.records.erase_again_if_removed(video_id)
        return record.presence == "present"

    async def _deliver(self, alert: Alert, match: Match, attempt: Attempt) -> None:
        results = self.services.catalog.results
        content = await results.unposted_webhook(match.video_id, _queue_of(match))
        if not content or not webhooks.is_still_wanted(alert, match) or not await self._is_present(match.video_id):
            return
        try:
            if match.by_email:
                await emails.mail(self.services, alert, [content])
            else:
                await webhooks.post(self.web, self.services.catalog, alert, key_of(match), content)
        except (TransientError, NotYetError, DependencyDownError) as error:
            # Three quick attempts are too few for a receiver that is being redeployed.
            waited_s, cause = (
                time.time() - attempt.first_written_at_s,
                "email_down" if match.by_email else "webhook_down",
            )
            if waited_s > self.services.settings.alert.patience_s:
                raise PermanentError(cause, error.detail) from error
            delay_s = min(max(self.services.settings.worker.backoff_s, waited_s), _LONGEST_PAUSE_S)
            raise NotYetError(cause, error.detail, max(delay_s, getattr(error, "delay_s", 0))) from error
        await results.mark_posted(match.video_id, _queue_of(match))
        log.info("posted", alert_id=alert.id, video_id=match.video_id)


def _tracks_named_by(alerts: list[Alert]) -> dict[str, set[str]]:
    """A query that cannot be read is reported when it is matched."""
    named: dict[str, set[str]] = {alert.id: set() for alert in alerts}
    for alert in alerts:
        with suppress(QueryError):
            named[alert.id] = saved_query(alert.query).tracks
    return named


def _queue_of(match: Match) -> str:
    return emails.queue_name(match.alert_id) if match.by_email else match.alert_id


def _bodies(matcher: Matcher, alerts: list[Alert]) -> dict[Match, bytes | Exception]:
    """Of the alerts that match. One's fault stays its own."""
    bodies: dict[Match, bytes | Exception] = {}
    for alert in alerts:
        posted, mailed = (Match(alert_id=alert.id, video_id=matcher.document.id, by_email=one) for one in (False, True))
        try:
            if not matcher.is_about(alert):
                continue
            if alert.webhook_url:
                bodies[posted] = webhooks.payload(alert, matcher.document, matcher.speech)
            if alert.email:
                bodies[mailed] = webhooks.payload(webhooks.as_json(alert), matcher.document, matcher.speech)
        except Exception as error:
            bodies[posted] = error
    return bodies


@asynccontextmanager
async def _open(services: Services, _: Assignment) -> AsyncIterator[Handler]:
    settings = services.settings
    async with connect(settings.opensearch) as client, aclosing(Web(settings.fetch, services.objects)) as web:
        yield Alerting(services, View(services, Alert), IndexReader(client, services.names.index), web)


def stage(settings: Settings) -> Stage:
    return Stage("alert", _open, settings.alert.concurrency, lanes={Match: lambda match: {match.alert_id: 2}})
