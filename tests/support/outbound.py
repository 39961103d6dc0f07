"""The real HTTP client and kinds of source, with no pipeline behind them."""

import tempfile
from contextlib import aclosing

from app.adapters.objects import Objects
from app.adapters.web.client import Web
from app.agents.discover.feeds import FeedReader
from app.agents.discover.kinds import Reading, SourceClient, kinds
from app.agents.discover.playlists import PlaylistReader
from app.models import clock
from app.runtime.native import NativePool
from app.settings import load_settings
from tests.support.waiting import run


def with_client(action, **discover):
    async def act(folder):
        fetch = {"allow_hosts": "127.0.0.1", "per_host_requests_per_s": 1000}
        settings = load_settings(data_dir=folder, fetch=fetch, discover=discover)
        async with (
            aclosing(Web(settings.fetch, Objects(settings, create=True))) as web,
            aclosing(NativePool(FeedReader, 1, 120, niceness=0)) as parsers,
            aclosing(NativePool(PlaylistReader, 1, 120, niceness=0)) as listers,
        ):
            return await action(SourceClient(web, settings, parsers, listers))

    with tempfile.TemporaryDirectory() as folder:
        return run(act(folder))


async def poll(client, cursor):
    """One poll's entries, and the cursor after it."""

    async def knows_any(_):
        return True

    entries = []
    async for batch in kinds()[cursor.source.kind].read(Reading(cursor, client, knows_any)):
        entries += batch.entries
        if batch.position is not None:
            changes = {"position": dict(batch.position), "warning": batch.warning, "last_success_at": clock.now()}
            cursor = cursor.model_copy(update=changes)
    return entries, cursor
