"""Saved searches, and their Atom feeds."""

import base64
import hmac
import re
import secrets
from datetime import datetime
from typing import Annotated, Literal
from urllib.parse import urlsplit
from xml.etree import ElementTree

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, Field

from app.adapters.web.guard import Guard, port_of
from app.api.backend import BackendDep, BaseUrl
from app.api.strict import Strict
from app.models import clock
from app.models.messages import Alert
from app.models.text import one_line, web_url
from app.search.answers import Answers
from app.search.document import Document
from app.search.moments import Moment, link
from app.search.query import parse, parse_saved
from app.search.tree import EVERYTHING
from app.topology import ALERTS

router = APIRouter(prefix="/v1/alerts", tags=["alerts"])
MAX_ALERTS = 1000
_FEED_ENTRIES = 100
_MOMENTS_AN_ENTRY = 5


class NewAlert(Strict):
    query: str
    name: Annotated[str, Field(max_length=200)] | None = None
    webhook_url: str | None = None
    webhook_format: Literal["json", "slack"] | None = None


class AlertStatus(BaseModel):
    id: str
    name: str
    query: str
    feed_url: str
    webhook_host: str | None  # The rest of a webhook's address is often its password.
    created_at: datetime


class Created(AlertStatus):
    secret: str


class Alerts(BaseModel):
    alerts: list[AlertStatus]


def _feed_token(alert: Alert) -> str:
    """A feed reader cannot send an API key, so the address is its proof."""
    return hmac.digest(alert.secret.encode(), b"feed", "sha256").hex()[:32]


def _status(alert: Alert, base_url: str) -> AlertStatus:
    host = urlsplit(alert.webhook_url).hostname if alert.webhook_url else None
    return AlertStatus(
        **dict(alert), feed_url=f"{base_url}/v1/alerts/{alert.id}/feed/{_feed_token(alert)}", webhook_host=host
    )


async def _checked_webhook(text: str, guard: Guard) -> str:
    url = web_url(text)
    if url is None:
        raise HTTPException(400, "A webhook must be an http or https address.")
    parts = urlsplit(url)
    try:
        await guard.addresses(parts.hostname or "", port_of(parts.scheme, parts.port))
    except (OSError, UnicodeError):
        raise HTTPException(422, f"The webhook's host, {parts.hostname}, cannot be found.") from None
    return url


@router.post("", status_code=201)
async def add_alert(new: NewAlert, backend: BackendDep, base_url: BaseUrl) -> Created:
    """Hear of each video that matches from now on. The secret signs webhooks, and is shown only here."""
    query = parse(new.query)
    if query == EVERYTHING:
        raise HTTPException(400, "An alert needs something to look for.")
    if len(await backend.alerts.read()) >= MAX_ALERTS:
        raise HTTPException(409, f"There are {MAX_ALERTS} alerts already. Remove one first.")
    await backend.index.latest_finished(query, clock.to_ms(clock.now()), 1)  # Refuses a query that is too broad.
    url = (
        await _checked_webhook(new.webhook_url, Guard(backend.settings.fetch.allow_hosts)) if new.webhook_url else None
    )
    alert = Alert(
        id=secrets.token_hex(10),
        name=one_line(new.name or new.query, 200),
        query=one_line(new.query, len(new.query)),
        webhook_url=url,
        webhook_format=new.webhook_format or ("slack" if urlsplit(url or "").hostname == "hooks.slack.com" else "json"),
        secret=f"whsec_{base64.b64encode(secrets.token_bytes(24)).decode()}",
        base_url=base_url,
        created_at=clock.now(),
    )
    await backend.services.topics.publish(alert)
    return Created(**dict(_status(alert, base_url)), secret=alert.secret)


@router.get("")
async def list_alerts(backend: BackendDep, base_url: BaseUrl) -> Alerts:
    """Every saved search."""
    return Alerts(alerts=[_status(alert, base_url) for alert in (await backend.alerts.read()).values()])


@router.delete("/{alert_id}", status_code=204)
async def remove_alert(alert_id: str, backend: BackendDep) -> Response:
    """Its feed and its webhook stop."""
    if alert_id not in await backend.alerts.read():
        raise HTTPException(404, f"No alert has the ID {alert_id[:40]!r}.")
    await backend.services.topics.tombstone(alert_id, ALERTS)
    return Response(status_code=204)


@router.get("/{alert_id}/feed/{token}", response_class=Response)
async def get_feed(alert_id: str, token: str, backend: BackendDep, base_url: BaseUrl) -> Response:
    """The latest hundred matches, as Atom."""
    alert = (await backend.alerts.read()).get(alert_id)
    if alert is None or not hmac.compare_digest(token.encode(), _feed_token(alert).encode()):
        raise HTTPException(404, "There is no such feed.")
    query = parse_saved(alert.query)
    async with backend.searchers.turn():
        documents = await backend.index.latest_finished(query, clock.to_ms(alert.created_at), _FEED_ENTRIES)
        found = await backend.searchers.call(Answers.first_moments, query, documents, base_url, _MOMENTS_AN_ENTRY)
    feed = ElementTree.Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max([alert.created_at, *(document.finished_at for document in documents if document.finished_at)])
    _fill(feed, id=f"urn:saidwhen:alert:{alert.id}", title=alert.name, updated=updated.isoformat())
    ElementTree.SubElement(feed, "link", rel="self", href=_status(alert, base_url).feed_url)
    _fill(ElementTree.SubElement(feed, "author"), name="saidwhen")
    for document, (moments, _) in zip(documents, found, strict=True):
        feed.append(_entry(alert, document, moments, base_url))
    text = ElementTree.tostring(feed, encoding="unicode", xml_declaration=True)
    return Response(re.sub("[\ufffe\uffff]", "", text), media_type="application/atom+xml")  # XML cannot hold those two.


def _entry(alert: Alert, document: Document, moments: list[Moment], base_url: str) -> ElementTree.Element:
    entry = ElementTree.Element("entry")
    _fill(
        entry,
        id=f"urn:saidwhen:alert:{alert.id}:{document.id}",
        title=document.title or "",
        updated=(document.finished_at or alert.created_at).isoformat(),
        summary=one_line(" … ".join(moment.text for moment in moments), 2000),
    )
    url = moments[0].url if moments else document.page_url or link(document, base_url, 0)
    ElementTree.SubElement(entry, "link", href=url)
    if document.channel:
        _fill(ElementTree.SubElement(entry, "author"), name=document.channel)
    return entry


def _fill(parent: ElementTree.Element, **texts: str) -> None:
    for name, text in texts.items():
        ElementTree.SubElement(parent, name).text = text
