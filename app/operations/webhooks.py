"""Posts one match, signed as the Standard Webhooks specification describes."""

import base64
import hmac
import html
import json
import time
from dataclasses import asdict
from typing import Any

from app.adapters.web.client import Web
from app.catalog import Catalog
from app.errors import JobError
from app.models import clock
from app.models.messages import Alert, Delivery, Match
from app.search.alerts import saved_query
from app.search.answers.moments import Moment, Moments, link
from app.search.index.document import Document
from app.search.index.speech import Speech

_MOST_MOMENTS = 10
_MOST_IN_SLACK = 3


def payload(alert: Alert, document: Document, speech: Speech | None = None, *, is_test: bool = False) -> bytes:
    moments = Moments(saved_query(alert.query).query, document, alert.base_url, speech).first(_MOST_MOMENTS)
    return json.dumps(_content(alert, document, moments, is_test)).encode()


def as_json(alert: Alert) -> Alert:
    """A mail is made from the JSON form, whatever its webhook's is."""
    return alert.model_copy(update={"webhook_format": "json"})


def is_still_wanted(alert: Alert, match: Match) -> bool:
    """Whether the alert still has the kind of address that the match was queued for."""
    return bool(alert.email if match.by_email else alert.webhook_url)


def _content(alert: Alert, document: Document, moments: list[Moment], is_test: bool) -> dict[str, Any]:
    url = moments[0].url if moments else document.page_url or link(document, alert.base_url, 0)
    if alert.webhook_format == "json":
        video = document.model_dump(include={"id", "title", "channel", "language", "duration_s", "copy_of"})
        about = {"id": alert.id, "name": alert.name, "query": alert.query}
        return {
            "type": "alert.test" if is_test else "alert.matched",
            "alert": about,
            "video": video | {"url": url},
            "moments": list(map(asdict, moments)),
        }
    name = f"Test of {alert.name}" if is_test else alert.name
    lines = [f"{name}: {document.title or ''}", *(f"“{moment.text}”" for moment in moments[:_MOST_IN_SLACK])]
    # Escaped, and with formatting off, so that a title cannot mention a whole channel. A bare address needs no markup.
    return {"text": html.escape("\n".join([*lines, url]), quote=False), "mrkdwn": False, "unfurl_links": False}


async def post(
    web: Web, catalog: Catalog, alert: Alert, delivery_id: str, body: bytes, *, is_test: bool = False
) -> Delivery:
    """Records how it went, and raises any failure."""
    sent_at = str(int(time.time()))
    key = base64.b64decode(alert.secret.removeprefix("whsec_"))
    signature = base64.b64encode(hmac.digest(key, f"{delivery_id}.{sent_at}.".encode() + body, "sha256")).decode()
    headers = {
        "Content-Type": "application/json",
        "webhook-id": delivery_id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{signature}",
    }
    try:
        async with web.open(str(alert.webhook_url), headers, method="POST", content=body):
            pass
    except JobError as error:
        await catalog.deliveries.put(alert.id, Delivery(at=clock.now(), is_test=is_test, error=error.detail))
        raise
    delivery = Delivery(at=clock.now(), is_test=is_test)
    await catalog.deliveries.put(alert.id, delivery)
    return delivery
