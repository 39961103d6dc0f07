"""Saved searches."""

import asyncio
import base64
import re
import secrets
from datetime import datetime, timedelta
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, Field

from app import settings
from app.adapters.web.guard import Guard, port_of
from app.commands.alert_feeds import feed_url, lasting_filters, query_of
from app.commands.backend import Backend
from app.commands.fields import BaseUrl, Confidence, Seconds, Strict, Words, checked
from app.errors import JobError, RefusedError, UserError
from app.models import clock
from app.models.messages import Alert, Delivery
from app.models.text import one_line, web_url
from app.operations import emails, webhooks
from app.search.alerts import alert_query, latest_matches, saved_query
from app.search.index.document import Document, VideoStatus
from app.search.query.filters import FilterValues
from app.search.query.parser import parse
from app.search.query.tree import EVERYTHING

MAX_ALERTS = 1000
_PREVIEWED, _MOST_PREVIEWED = timedelta(days=30), 10
_ADDRESS = re.compile(r"[\w+'-]+(\.[\w+'-]+)*@[a-z0-9-]+(\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)
Text = Annotated[str, Field(max_length=500)]


class AlertChange(Strict):
    """A field that is left out, or null, stays as it is. An empty one is taken away."""

    query: str | None = None
    name: Annotated[str, Field(max_length=200)] | None = None
    webhook_url: str | None = None
    webhook_format: Literal["json", "slack"] | None = None
    email: Annotated[str, Field(max_length=254)] | None = None
    email_schedule: Literal["at_once", "daily"] | None = None
    since: Text | None = None
    until: Text | None = None
    min_duration_s: Seconds | Literal[""] | None = None
    max_duration_s: Seconds | Literal[""] | None = None
    language: Text | None = None
    source: Text | None = None
    channel: Text | None = None
    tag: Text | None = None
    video: Text | None = None
    added_since: Text | None = None
    added_until: Text | None = None
    transcribed_since: Text | None = None
    transcribed_until: Text | None = None
    model: Text | None = None
    processing_version: Text | None = None
    max_confidence: Confidence | Literal[""] | None = None
    time_zone: Text | None = None


class NewAlert(AlertChange):
    """Its filters are those of a search. A time such as 24h is counted back from when each video is finished."""

    query: str


class AlertStatus(BaseModel):
    id: str
    name: str
    query: str
    filters: dict[str, str]
    feed_url: str
    webhook_host: str | None  # The rest of a webhook's address is often its password.
    webhook_format: str
    email: str | None
    email_schedule: str
    created_at: datetime
    last_delivery: Delivery | None
    last_failure: Delivery | None


class Created(AlertStatus):
    secret: str


class Edited(AlertStatus):
    secret: str | None  # Only when it is given its first webhook.


class Alerts(BaseModel):
    alerts: list[AlertStatus]
    can_email: bool  # The operator has set an SMTP server.


class Preview(BaseModel):
    total: int
    videos: list[VideoStatus]  # The last ten.


async def _status(backend: Backend, alert: Alert, base_url: str) -> AlertStatus:
    deliveries = backend.catalog.deliveries
    derived = {
        "feed_url": feed_url(alert, base_url),
        "webhook_host": urlsplit(alert.webhook_url).hostname if alert.webhook_url else None,
        "last_delivery": await deliveries.latest(alert.id, failed=False),
        "last_failure": await deliveries.latest(alert.id, failed=True),
    }
    return AlertStatus.model_validate(dict(alert) | derived)


def _found(alert: Alert | None, alert_id: str) -> Alert:
    if alert is None:
        raise RefusedError("not_found", f"No alert has the ID {alert_id[:40]!r}.")
    return alert


async def _checked_webhook(text: str, guard: Guard) -> str:
    url = web_url(text)
    if url is None:
        raise RefusedError("invalid", "A webhook must be an http or https address.")
    parts = urlsplit(url)
    try:
        await guard.addresses(parts.hostname or "", port_of(parts.scheme, parts.port))
    except (OSError, UnicodeError):
        raise UserError(f"The webhook's host, {parts.hostname}, cannot be found.") from None
    return url


def _checked_address(text: str, config: settings.Email) -> str:
    if not config.host:
        raise RefusedError("conflict", "Alerts cannot be mailed until an operator sets email.host.")
    if not _ADDRESS.fullmatch(text):
        raise RefusedError("invalid", "That is not one email address. Write it as in name@example.org.")
    if config.allowed_domains and text.partition("@")[2].lower() not in map(str.lower, config.allowed_domains):
        raise RefusedError("invalid", f"Alerts may be mailed only to {', '.join(config.allowed_domains)}.")
    return text


async def _changed(backend: Backend, alert: Alert, change: AlertChange) -> Alert:
    given = change.model_dump(include=set(FilterValues.model_fields), exclude_none=True)
    filters = alert.filters | {name: one_line(str(value)) for name, value in given.items()}
    fields: dict[str, object] = {"filters": {name: value for name, value in filters.items() if value}}
    checked(FilterValues.model_validate(fields["filters"]))
    if change.query is not None:
        if parse(change.query) == EVERYTHING:
            raise RefusedError("invalid", "An alert needs something to look for.")
        fields["query"] = one_line(change.query, len(change.query))
    name = change.name if change.name is not None or alert.name != alert.query[:200] else ""
    if name is not None:
        fields["name"] = one_line(name, 200) or str(fields.get("query", alert.query))[:200]
    if change.webhook_url is not None:
        url = await _checked_webhook(change.webhook_url, backend.web.guard) if change.webhook_url else None
        is_slack = urlsplit(url or "").hostname == "hooks.slack.com"
        fields |= {"webhook_url": url, "webhook_format": "slack" if is_slack else "json"}
    if change.webhook_format:
        fields["webhook_format"] = change.webhook_format
    if change.email is not None:
        fields["email"] = _checked_address(change.email.strip(), backend.settings.email) if change.email else None
    if change.email_schedule:
        fields["email_schedule"] = change.email_schedule
    changed = alert.model_copy(update=fields)
    if (changed.query, changed.filters) != (alert.query, alert.filters):  # It may be too broad.
        await latest_matches(backend.index, await query_of(backend, changed), clock.to_ms(clock.now()), 1)
    return changed


async def add_alert(new: NewAlert, backend: Backend, base_url: BaseUrl) -> Created:
    """Hear of each video that matches from now on. The secret signs webhooks, and is shown only here."""
    if len(await backend.alerts.read()) >= MAX_ALERTS:
        raise RefusedError("conflict", f"There are {MAX_ALERTS} alerts already. Remove one first.")
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}"
    blank = Alert(id=secrets.token_hex(10), name="", query="", secret=secret, base_url=base_url, created_at=clock.now())
    await backend.require_broker()
    alert = await backend.alerts.change(blank.id, lambda _: _changed(backend, blank, new))
    return Created(**dict(await _status(backend, _found(alert, blank.id), base_url)), secret=secret)


async def list_alerts(backend: Backend, base_url: BaseUrl) -> Alerts:
    """Every saved search, with its webhook's last delivery and last failure."""
    alerts = list((await backend.alerts.read()).values())
    return Alerts(
        alerts=await asyncio.gather(*(_status(backend, alert, base_url) for alert in alerts)),
        can_email=bool(backend.settings.email.host),
    )


async def preview_alert(backend: Backend, values: FilterValues, q: Words) -> Preview:
    """What an alert with this query and these filters would have matched in the last 30 days."""
    checked(values)
    async with backend.searchers.turn():
        query = await backend.resolved(parse(q), lasting_filters(values))
        since_ms, matching = (
            clock.to_ms(clock.now() - _PREVIEWED),
            alert_query(q, query, values, backend.settings.stages_off),
        )
        total, documents = await latest_matches(backend.index, matching, since_ms, _MOST_PREVIEWED)
    return Preview(total=total, videos=[document.status() for document in documents])


async def edit_alert(alert_id: str, change: AlertChange, backend: Backend, base_url: BaseUrl) -> Edited:
    """It keeps its feed's address and its secret. The change holds for videos that finish from now on."""
    earlier: list[Alert] = []

    async def edited(current: Alert | None) -> Alert:
        earlier.append(before := _found(current, alert_id))
        alert = await _changed(backend, before, change)
        is_newly_sent = _is_first_webhook(before, alert) or (alert.email and not before.email)
        if (alert.query, alert.filters) != (before.query, before.filters) or is_newly_sent:
            alert = alert.model_copy(update={"changed_at": clock.after(before.changed_at or before.created_at)})
        return alert

    alert, before = _found(await backend.alerts.change(alert_id, edited), alert_id), earlier[-1]
    if (alert.webhook_url, alert.email) != (before.webhook_url, before.email):
        await backend.catalog.deliveries.forget(alert_id)
    secret = alert.secret if _is_first_webhook(before, alert) else None
    return Edited(**dict(await _status(backend, alert, base_url)), secret=secret)


def _is_first_webhook(before: Alert, alert: Alert) -> bool:
    return bool(alert.webhook_url and not before.webhook_url)


async def test_alert(alert_id: str, backend: Backend) -> Delivery:
    """Send its latest match, or a made-up video, marked as a test. The answer has the receiver's failure, if any."""
    alert = _found((await backend.alerts.read()).get(alert_id), alert_id)
    if not alert.webhook_url and not alert.email:
        raise RefusedError("conflict", "This alert has no webhook or email address to test.")
    async with backend.searchers.turn():
        _, documents = await latest_matches(backend.index, await query_of(backend, alert), 0, 1)
        documents = await backend.index.with_children(documents, saved_query(alert.query).query)
    document = documents[0] if documents else Document(id="0" * 20, title="An example", page_url=alert.base_url)
    try:
        if alert.email:
            body = await asyncio.to_thread(webhooks.payload, webhooks.as_json(alert), document)
            delivery = await emails.mail(backend.services, alert, [body], is_test=True)
            if not alert.webhook_url:
                return delivery
        body = await asyncio.to_thread(webhooks.payload, alert, document, is_test=True)
        return await webhooks.post(backend.web, backend.catalog, alert, secrets.token_hex(10), body, is_test=True)
    except JobError as error:
        return Delivery(at=clock.now(), is_test=True, error=error.detail)


async def remove_alert(alert_id: str, backend: Backend) -> None:
    """Its feed and its webhook stop."""

    async def removed(current: Alert | None) -> None:
        _found(current, alert_id)

    await backend.alerts.change(alert_id, removed)
    await backend.catalog.deliveries.forget(alert_id)
