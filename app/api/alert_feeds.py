"""Each alert's Atom feed."""

import hmac
import re
from xml.etree import ElementTree

from fastapi import APIRouter, HTTPException, Response

from app.api.backend import BackendDep, BaseUrl
from app.models import clock
from app.models.messages import Alert
from app.models.text import one_line
from app.search.alerts import latest_matches, query_of, tracks_of
from app.search.answers import Answers
from app.search.document import Document
from app.search.moments import Moment, link
from app.search.query import parse_saved

router = APIRouter(prefix="/v1/alerts", tags=["alerts"])
_FEED_ENTRIES = 100
_MOMENTS_AN_ENTRY = 5


def _feed_token(alert: Alert) -> str:
    """A feed reader cannot send an API key, so the address is its proof."""
    return hmac.digest(alert.secret.encode(), b"feed", "sha256").hex()[:32]


def feed_url(alert: Alert, base_url: str) -> str:
    return f"{base_url}/v1/alerts/{alert.id}/feed/{_feed_token(alert)}"


@router.get("/{alert_id}/feed/{token}", response_class=Response)
async def get_feed(alert_id: str, token: str, backend: BackendDep, base_url: BaseUrl) -> Response:
    """The latest hundred matches, as Atom."""
    alert = (await backend.alerts.read()).get(alert_id)
    if alert is None or not hmac.compare_digest(token.encode(), _feed_token(alert).encode()):
        raise HTTPException(404, "There is no such feed.")
    query = parse_saved(alert.query)
    async with backend.searchers.turn():
        _, documents = await latest_matches(
            backend.index,
            query_of(alert),
            clock.to_ms(alert.created_at),
            _FEED_ENTRIES,
            by_tracks=bool(tracks_of(alert)),
        )
        found = await backend.searchers.call(Answers.first_moments, query, documents, base_url, _MOMENTS_AN_ENTRY)
    feed = ElementTree.Element("feed", xmlns="http://www.w3.org/2005/Atom")
    updated = max([alert.created_at, *(document.finished_at for document in documents if document.finished_at)])
    _fill(feed, id=f"urn:saidwhen:alert:{alert.id}", title=alert.name, updated=updated.isoformat())
    ElementTree.SubElement(feed, "link", rel="self", href=feed_url(alert, base_url))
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
