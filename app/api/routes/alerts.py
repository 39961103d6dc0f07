"""Saved searches."""

from fastapi import Response

from app.api.routing import Router
from app.commands import alerts
from app.commands.alert_feeds import atom_feed
from app.commands.backend import Backend
from app.commands.fields import BaseUrl

router = Router(prefix="/v1/alerts", tags=["alerts"])
router.post("", status_code=201)(alerts.add_alert)
router.get("")(alerts.list_alerts)
router.get("/preview")(alerts.preview_alert)
router.patch("/{alert_id}")(alerts.edit_alert)
router.delete("/{alert_id}", status_code=204)(alerts.remove_alert)
router.post("/{alert_id}/test")(alerts.test_alert)


@router.get("/{alert_id}/feed/{token}", response_class=Response)
async def get_feed(alert_id: str, token: str, backend: Backend, base_url: BaseUrl) -> Response:
    """The latest hundred matches, as Atom."""
    return Response(await atom_feed(alert_id, token, backend, base_url), media_type="application/atom+xml")
