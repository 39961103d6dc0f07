"""From whatever an address turns out to be, a file, a playlist or a page, to media on disk."""

from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from app.adapters.scratch import Workspace
from app.adapters.web import bluesky
from app.adapters.web.client import HttpStatusError, Web
from app.adapters.web.sites import guarded_extractor
from app.agents.fetch import platforms
from app.agents.fetch.download import Downloader, text_kind
from app.agents.fetch.hls import download_hls
from app.agents.fetch.watch_page import Located, Locator
from app.errors import PermanentError, TransientError
from app.media.decode import Part
from app.models.ids import PEERTUBE_WATCH_PATH
from app.models.messages import Listing
from app.runtime.native import NativePool
from app.runtime.stage import Attempt
from app.settings import Settings

_LOCATORS = 4
_LOCATE_TIMEOUT_S = 120


@dataclass(frozen=True)
class Acquired:
    parts: list[Part]
    direct: bool = False
    missing_s: float = 0.0
    located: Located | None = None


class Acquirer:
    def __init__(self, web: Web, settings: Settings) -> None:
        self._web = web
        self._config = settings.fetch
        self._services = settings.discover
        self._locators = NativePool(Locator, _LOCATORS, _LOCATE_TIMEOUT_S)

    async def acquire(self, listing: Listing, workspace: Workspace, attempt: Attempt) -> Acquired:
        url = str(listing.media_url).replace("https://www.youtube.com/", f"{self._services.youtube_url}/", 1)
        located = await self._ask_platform(url)
        if located is None:
            if acquired := await self._download(Located([url]), listing, workspace, is_located=False):
                return acquired
            located = await self._ask_yt_dlp(url, attempt)
        try:
            acquired = await self._download(located, listing, workspace, is_located=True)
        except HttpStatusError as error:
            if error.status in (403, 404):  # The site just gave this address, so it is not ready yet or has expired.
                raise TransientError(error.cause, error.detail) from error
            raise
        if acquired is None:
            raise PermanentError("not_media", "It is a web page, not audio or video.")
        return acquired

    async def _ask_platform(self, url: str) -> Located | None:
        if post := bluesky.POST_URL.fullmatch(url):
            return await platforms.locate_on_bluesky(self._web, self._services.bluesky_api_url, post[1], post[2])
        if watch := PEERTUBE_WATCH_PATH.match(urlsplit(url).path):
            await self._web.check_robots(url)
            with suppress(HttpStatusError):  # Another kind of site may have addresses of the same shape.
                return await platforms.locate_on_peertube(self._web, url, watch[1])
        return None

    async def _ask_yt_dlp(self, url: str, attempt: Attempt) -> Located:
        async with guarded_extractor(self._web, self._config) as extractor:
            return await self._locators.call(attempt, Locator.locate, url, extractor)

    async def _download(
        self, located: Located, listing: Listing, workspace: Workspace, *, is_located: bool
    ) -> Acquired | None:
        """None if it is a page."""
        # A video site's robots.txt speaks for its pages. Its media servers shut out every crawler, and expect players.
        obeys_robots = not located.by_site_rules
        downloader = Downloader(
            self._web, self._config.max_media_mb * 1e6, workspace.reserve, located.headers, obeys_robots
        )
        folder = workspace.folder
        path = folder / "original"
        with path.open("w+b") as file:
            for address in located.urls:
                url = await downloader.append(address, file, piece=located.piece_bytes)
            file.seek(0)
            kind = text_kind(file.read(1024))
        if kind == "page":
            return None
        parts, missing_s = [Part(path)], 0.0
        if kind == "playlist":
            limit_s, language = self._config.max_duration_s, listing.video.declared_language
            parts, missing_s = await download_hls(downloader, path.read_bytes(), url, folder, limit_s, language)
        return Acquired(parts, kind is None and not is_located, missing_s, located if is_located else None)
