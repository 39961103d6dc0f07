"""From whatever an address turns out to be, a file, a playlist or a page, to media on disk or to a live stream."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from app.adapters.web import bluesky
from app.adapters.web.client import HttpStatusError, Web
from app.adapters.web.cookies import Cookies
from app.adapters.web.sites import guarded_extractor
from app.agents.fetch import platforms
from app.agents.fetch.download import MAX_TEXT_BYTES, Downloader, LiveStreamError, text_kind
from app.agents.fetch.hls import download_segments, open_playlist
from app.agents.fetch.pointers import MAX_POINTER_BYTES, pointed_to
from app.agents.fetch.watch_page import Located, Locator, Other
from app.errors import JobError, PermanentError, TransientError
from app.media.decode import Part
from app.models.addresses import with_login
from app.models.ids import PEERTUBE_WATCH_PATH
from app.models.messages import Listing, Stream
from app.runtime.native import Meter, NativePool
from app.settings import Settings

_LOCATORS = 4
_LOCATE_TIMEOUT_S = 120
_MOST_POINTERS = 5


@dataclass(frozen=True)
class Acquired:
    parts: list[Part]
    direct: bool = False
    missing_s: float = 0.0
    lacks_its_start: bool = False
    located: Located | None = None
    others: list[Other] = field(default_factory=list)  # What else its page or playlist holds.


@dataclass(frozen=True)
class Destination:
    folder: Path
    reserve: Callable[[int], None]
    max_bytes: float
    wants_picture: bool = False  # Where there is a choice. Otherwise the sound decides.
    is_recording: bool = False  # A playlist is then a stream to follow, even if it has just ended.


class Acquirer:
    def __init__(self, web: Web, settings: Settings) -> None:
        self._web = web
        self._config = settings.fetch
        self._services = settings.discover
        self._locators = NativePool(Locator, _LOCATORS, _LOCATE_TIMEOUT_S, idle_s=settings.worker.unload_after_s)

    async def acquire(self, listing: Listing, destination: Destination, meter: Meter) -> Acquired:
        """Raises LiveStreamError if that is what it leads to."""
        url = str(listing.media_url)
        others: list[Other] = []
        cookies = Cookies()
        for followed in range(_MOST_POINTERS + 1):
            found = await self._acquire(url, listing.video.declared_language, destination, cookies, meter)
            if isinstance(found, Acquired):
                return replace(found, direct=found.direct and not followed, others=[*found.others, *others])
            if not found:
                raise PermanentError("bad_playlist", "The playlist names nothing that can be fetched.")
            url = found[0]
            others[:0] = map(Other, found[1:])
        raise PermanentError("bad_playlist", "The playlist leads only to more playlists.")

    async def find_stream(self, listing: Listing, folder: Path) -> Stream | None:
        """Where a stream that is being recorded is now."""
        try:
            with suppress(JobError):
                destination = Destination(folder, lambda _: None, MAX_TEXT_BYTES, is_recording=True)
                await self.acquire(listing, destination, Meter())
        except LiveStreamError as found:
            return found.stream
        return None

    async def _acquire(
        self, url: str, language: str | None, destination: Destination, cookies: Cookies, meter: Meter
    ) -> Acquired | list[str]:
        """Or the addresses that it only points to."""
        url = url.replace("https://www.youtube.com/", f"{self._services.youtube_url}/", 1)
        located = await self._ask_platform(url, destination.wants_picture)
        if located is None:
            if (found := await self._download(Located([url]), language, destination, cookies)) is not None:
                return found
            async with guarded_extractor(self._web, self._config) as extractor:
                located = await self._locators.call(meter, Locator.locate, url, extractor, destination.wants_picture)
        await asyncio.sleep(located.available_at_s - time.time())  # As long as the site's adverts would have run.
        try:
            found = await self._download(located, language, destination, cookies)
        except HttpStatusError as error:
            if error.status in (403, 404):  # The site just gave this address, so it is not ready yet or has expired.
                raise TransientError(error.cause, error.detail) from error
            raise
        if found is None:
            raise PermanentError("not_media", "It is a web page, not audio or video.")
        if isinstance(found, Acquired):
            return replace(found, direct=False, located=located, others=located.others)
        return found

    async def _ask_platform(self, url: str, picture: bool) -> Located | None:
        if post := bluesky.POST_URL.fullmatch(url):
            return await platforms.locate_on_bluesky(self._web, self._services.bluesky_api_url, post[1], post[2])
        if watch := PEERTUBE_WATCH_PATH.match(urlsplit(url).path):
            await self._web.check_robots(url)
            with suppress(HttpStatusError):  # Another kind of site may have addresses of the same shape.
                return await platforms.locate_on_peertube(self._web, url, watch[1], picture=picture)
        return None

    async def _download(
        self, located: Located, language: str | None, destination: Destination, cookies: Cookies
    ) -> Acquired | list[str] | None:
        """None if it is a page."""
        # A video site's robots.txt speaks for its pages. Its media servers shut out every crawler, and expect players.
        obeys_robots = not located.by_site_rules
        cookies.add(located.cookies)
        downloader = Downloader(
            self._web,
            destination.max_bytes,
            destination.reserve,
            located.headers,
            obeys_robots,
            located.urls[0],
            cookies,
        )
        path = destination.folder / "original"
        try:
            with path.open("w+b") as file:
                for address in located.urls:
                    url = await downloader.append(
                        address, file, piece=located.piece_bytes, may_be_endless=len(located.urls) == 1
                    )
                file.seek(0)
                start = file.read(MAX_POINTER_BYTES)
            if len(start) < MAX_POINTER_BYTES and (addresses := pointed_to(start, url)) is not None:
                return [with_login(address, url) for address in addresses]
            if text_kind(start) == "playlist":
                return await self._download_hls(downloader, path, url, language, destination)
        except LiveStreamError as found:
            found.located = replace(located, title=located.title or found.located.title)
            raise
        return None if text_kind(start) == "page" else Acquired([Part(path)], direct=True)

    async def _download_hls(
        self, downloader: Downloader, path: Path, url: str, language: str | None, destination: Destination
    ) -> Acquired:
        text = await asyncio.to_thread(path.read_bytes)
        playlist = await open_playlist(downloader, text, url, language, picture=destination.wants_picture)
        if destination.is_recording or not playlist.has_ended:
            stream = downloader.stream_at(playlist.url, is_hls=True)
            raise LiveStreamError(stream.model_copy(update={"variables": playlist.imports}))
        limit_s = self._config.max_duration_s
        parts, missing_s = await download_segments(downloader, playlist.segments, path.parent, limit_s)
        return Acquired(parts, missing_s=missing_s, lacks_its_start=playlist.lacks_its_start)
