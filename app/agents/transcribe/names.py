"""The names to listen for in a video: its own, those that users corrected in its like, and those that alerts await."""

from app.catalog import Catalog
from app.models.messages import Alert, Video
from app.runtime.views import View
from app.text.names import Name, known_names, names_in_query, parts_of

_ALERTS_LAST_S = 1
_MOST_FROM_ALERTS = 500


async def names_to_listen_for(video: Video, catalog: Catalog, alerts: View[Alert] | None) -> tuple[Name, ...]:
    corrected = parts_of(tuple(name.split()) for name in await catalog.corrected_names.like(video))
    saved = await alerts.read(_ALERTS_LAST_S) if alerts else {}
    awaited = [name for alert in saved.values() for name in names_in_query(alert.query)][-_MOST_FROM_ALERTS:]
    return tuple(dict.fromkeys([*known_names(video), *corrected, *awaited]))
