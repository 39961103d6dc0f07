"""The share of discovered videos that are taken: one live value, apart from the size of the fleet."""

from app.models.messages import Coverage
from app.runtime.services import Services
from app.runtime.views import View

_KEY = "coverage"


class LiveCoverage:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._view = View(services, Coverage)

    async def get(self) -> float:
        await self._view.read()
        return self.last_read

    @property
    def last_read(self) -> float:
        return self._view.last_read.get(_KEY, Coverage(value=1)).value

    async def set(self, value: float) -> None:
        await self._services.topics.publish(Coverage(value=value), key=_KEY)
