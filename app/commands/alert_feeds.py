"""Each alert's Atom feed."""

import hmac
import re
from xml.etree import ElementTree

from app.commands.backend import Backend
from app.commands.fields import BaseUrl
from app.errors import RefusedError
from app.models import clock
from app.models.messages import Alert, Delivery
from app.models.text import one_line
from app.models.tracks import UNKNOWN_SPEAKER
from app.search.alerts import alert_query, latest_matches, saved_query
from app.search.answers.moments import first_moments
from app.search.answers.quoting import Moment, link
from app.search.index.document import Document
from app.search.query.dsl import Json
from app.search.query.filters import Filters, FilterValues
from app.search.query.syntax import QueryError
from app.text.transcripts.turns import are_worth_showing

_FEED_ENTRIES = 100
_MOMENTS_AN_ENTRY = 5


def _feed_token(alert: Alert) -> str:
    """A feed reader cannot send an API key, so the address is its proof."""
    return hmac.digest(alert.secret.encode(), b"feed", "sha256").hex()[:32]


def lasting_filters(values: FilterValues) -> Filters:
    """An alert's, but for the times that it counts from each video."""
    return values.model_copy(update={"since": None, "until": None}).at(clock.now())


async def query_of(backend: Backend, alert: Alert) -> Json:
    values = FilterValues.model_validate(alert.filters)
    query = await backend.resolved(saved_query(alert.query).query, lasting_filters(values))
    return alert_query(alert.query, query, values, backend.settings.stages_off)


def feed_url(alert: Alert, base_url: str) -> str:
    return f"{base_url}/v1/alerts/{alert.id}/feed/{_feed_token(alert)}"


async def atom_feed(alert_id: str, token: str, backend: Backend, base_url: BaseUrl) -> str:
    alert = (await backend.alerts.read()).get(alert_id)
    if alert is None or not hmac.compare_digest(token.encode(), _feed_token(alert).encode()):
        raise RefusedError("not_found", "There is no such feed.")
    saved, since_ms = saved_query(alert.query), clock.to_ms(alert.created_at)
    async with backend.searchers.turn():
        try:
            _, documents = await latest_matches(
                backend.index, await query_of(backend, alert), since_ms, _FEED_ENTRIES, by_tracks=bool(saved.tracks)
            )
        except QueryError as error:  # The archive has grown since it was saved, and nobody reads a feed's errors.
            await backend.catalog.deliveries.put(alert.id, Delivery(at=clock.now(), error=f"Its feed failed. {error}"))
            raise
        documents = await backend.index.with_children(documents, saved.query)
        found = await backend.searchers.call(first_moments, saved.query, documents, base_url, _MOMENTS_AN_ENTRY)
    feed = ElementTree.Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max([alert.created_at, *(document.finished_at for document in documents if document.finished_at)])
    _fill(feed, id=f"urn:saidwhen:alert:{alert.id}", title=alert.name, updated=updated.isoformat())
    ElementTree.SubElement(feed, "link", rel="self", href=feed_url(alert, base_url))
    _fill(ElementTree.SubElement(feed, "author"), name="saidwhen")
    for document, (moments, _) in zip(documents, found, strict=True):
        feed.append(entry_of(alert, document, moments, base_url))
    text = ElementTree.tostring(feed, encoding="unicode", xml_declaration=True)
    return re.sub("[\ufffe\uffff]", "", text)  # XML cannot hold those two.


def entry_of(alert: Alert, document: Document, moments: list[Moment], base_url: str) -> ElementTree.Element:
    entry = ElementTree.Element("entry")
    are_named = are_worth_showing([moment.speaker for moment in moments])
    texts = (
        f"{one.speaker or UNKNOWN_SPEAKER}: {one.text}"
        if are_named and not (one.crosses_turn or one.track)
        else one.text
        for one in moments
    )
    _fill(
        entry,
        id=f"urn:saidwhen:alert:{alert.id}:{document.id}",
        title=document.title or "",
        updated=(document.finished_at or alert.created_at).isoformat(),
        summary=one_line(" … ".join(texts), 2000),
    )
    url = moments[0].url if moments else document.page_url or link(document, base_url, 0)
    ElementTree.SubElement(entry, "link", href=url)
    if document.channel:
        _fill(ElementTree.SubElement(entry, "author"), name=document.channel)
    return entry


def _fill(parent: ElementTree.Element, **texts: str) -> None:
    for name, text in texts.items():
        ElementTree.SubElement(parent, name).text = text
