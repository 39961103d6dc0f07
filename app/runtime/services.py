"""What every process connects to."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import cached_property

from app.adapters.cluster import Cluster
from app.adapters.codec import Codec
from app.adapters.kafka import Publisher
from app.adapters.objects import Objects
from app.adapters.stored import Store
from app.adapters.topics import Topics
from app.catalog import Catalog
from app.errors import DependencyDownError
from app.runtime.delivery.retry import jittered
from app.runtime.logs import log
from app.settings import Settings
from app.topology import SOURCES, Names


class Services:
    def __init__(self, settings: Settings, objects: Objects, publisher: Publisher) -> None:
        self.settings = settings
        self.names = Names(settings.prefix)
        self.objects = objects
        self.publisher = publisher
        self.codec = Codec(objects, settings.registry)
        self.topics = Topics(publisher, self.codec, self.names)
        self.store = Store(objects, self.codec)
        self.catalog = Catalog(self.store, self.topics)

    @cached_property
    def cluster(self) -> Cluster:
        return Cluster(self.settings.kafka)


@asynccontextmanager
async def open_services(settings: Settings, *, send_timeout_s: float = 0) -> AsyncIterator[Services]:
    objects = Objects(settings)
    with closing(Publisher(settings.kafka, send_timeout_s)) as publisher:
        yield Services(settings, objects, publisher)


async def wait_for_setup(settings: Settings) -> int:
    """Waits until the topics and the object store are there. Returns the partitions of the sources topic."""
    cluster = Cluster(settings.kafka)
    while True:
        try:
            await Objects(settings).check()
            return len(await asyncio.to_thread(cluster.partitions, [Names(settings.prefix).topic(SOURCES)]))
        except DependencyDownError as error:
            log.warning("waiting to start", cause=error.cause, detail=error.detail)
            await asyncio.sleep(jittered(2))
