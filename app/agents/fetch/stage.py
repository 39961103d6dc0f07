"""Downloads a video once, and stores its audio, a thumbnail and any captions."""

import asyncio
import hashlib
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from app.adapters.scratch import Scratch, disk_errors
from app.adapters.web.client import EGRESS, Web
from app.agents.fetch.acquire import Acquired, Acquirer
from app.agents.fetch.captions import fetch_captions
from app.agents.fetch.examine import Examiner
from app.agents.fetch.platforms import OptedOutError
from app.agents.fetch.retention import Retention
from app.agents.fetch.watch_page import Located
from app.errors import DependencyDownError, NotYetError, PermanentError, TransientError
from app.media.decode import Part
from app.models import clock
from app.models.messages import Discovered, Fetched, Media, Record, Video
from app.models.text import one_line, title_from_url
from app.runtime.archive import audio_key, captions_key, original_key, thumbnail_key
from app.runtime.background import running
from app.runtime.native import NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.tables import Tables
from app.runtime.versions import post_recipe
from app.settings import Settings
from app.topology import DISCOVERED

RECIPE = "fetch-1"
_LONGEST_WAIT_S = 14 * 86400


@dataclass(frozen=True)
class Fetcher:
    services: Services
    web: Web
    acquirer: Acquirer
    decoders: NativePool[Examiner]
    scratch: Scratch
    retention: Retention

    async def __call__(self, message: Discovered, attempt: Attempt) -> list[Record]:
        archive = self.services.archive
        video = await archive.newest(message.video)
        started_at, not_before = clock.now(), attempt.forced_at
        if video.source_id is None and await archive.objects.size(audio_key(video.id)) is None:
            not_before = not_before or video.updated_at  # A user sent it again after its media had expired.
        try:
            media = await archive.once(
                video.id, Media, RECIPE, lambda: self._fetch(video, attempt), not_before=not_before
            )
        except OptedOutError:
            await self.services.remove(video.id, "source", video.accepted_at)
            return []
        is_new = media.work.finished_at >= started_at
        return [Fetched(video=await archive.newest(video) if is_new else video, media=media)]

    async def _fetch(self, video: Video, attempt: Attempt) -> Media:
        objects = self.services.archive.objects
        self.scratch.require_room(objects.folder)
        with disk_errors(), self.scratch.folder() as folder:
            if video.media_url is None:
                acquired = await self._copy_upload(video, folder / "original")
            else:
                self.retention.require_room()
                acquired = await self._download(video, folder, attempt)
            limit_s = self.services.settings.fetch.max_duration_s
            decoded, picture = await self.decoders.call(
                attempt, Examiner.examine, acquired.parts, folder / "audio", limit_s
            )
            original, sha256 = await asyncio.to_thread(_joined, acquired.parts)
            located = acquired.located or Located([])
            captions = await fetch_captions(self.web, [*video.captions, *located.captions], video)
            await self._learn_names(video, located)
            if video.media_url is not None:
                await objects.put(original_key(video.id), original)
            await objects.put(audio_key(video.id), folder / "audio")
            if picture:
                await objects.put(thumbnail_key(video.id), picture)
            if captions:
                await objects.put(captions_key(video.id), captions.cues_json)
            return Media(
                sha256=sha256,
                size_bytes=original.stat().st_size,
                content_type=decoded.content_type,
                direct=acquired.direct,
                duration_s=decoded.duration_s,
                audio=decoded.audio,
                audio_track=decoded.track,
                partial=decoded.partial or acquired.missing_s > 0,
                skipped_s=round(decoded.skipped_s + acquired.missing_s, 3),
                has_thumbnail=picture is not None,
                caption_language=captions.language if captions else None,
                work=attempt.work(RECIPE),
            )

    async def _learn_names(self, video: Video, located: Located) -> None:
        """A pasted address has no title or channel but what its page says."""
        names = {"title": located.title if video.title == title_from_url(video.media_url or "") else None}
        names["channel"] = located.channel if not video.channel else None
        if learnt := {field: one_line(name) for field, name in names.items() if isinstance(name, str) and name.strip()}:
            # The least step, so that any later edit at the source still wins.
            learnt_at = video.updated_at + timedelta(milliseconds=1)
            await self.services.archive.newest(video.model_copy(update={**learnt, "updated_at": learnt_at}))

    async def _copy_upload(self, video: Video, path: Path) -> Acquired:
        archive, key = self.services.archive, original_key(video.id)
        with path.open("wb") as file:
            async for chunk in archive.objects.stream(key, 0, await archive.media_size(key)):
                await asyncio.to_thread(file.write, chunk)
        return Acquired([Part(path)])

    async def _download(self, video: Video, folder: Path, attempt: Attempt) -> Acquired:
        """Waiting costs no attempts, but has an end, so that no video stays unfinished for ever."""
        config = self.services.settings.fetch
        waited_s = time.time() - attempt.first_written_at_s
        try:
            async with asyncio.timeout(config.timeout_s):
                return await self.acquirer.acquire(video, folder, attempt)
        except TimeoutError:
            raise TransientError("timeout", f"The download took longer than {config.timeout_s:g} s.") from None
        except DependencyDownError as error:
            if error.cause == EGRESS and attempt.waited_s > config.outage_patience_s:
                raise TransientError("unreachable", error.detail) from error
            raise
        except NotYetError as error:
            if waited_s > _LONGEST_WAIT_S:
                raise PermanentError(error.cause, f"{error.detail} That has gone on for two weeks.") from error
            if error.cause == "live":
                error.delay_s = config.live_recheck_s
            raise


def _joined(parts: list[Part]) -> tuple[Path, str]:
    """One file of all the bytes, and its hash."""
    with parts[0].path.open("r+b") as whole:
        whole.seek(0, 2)
        for part in parts[1:]:
            with part.path.open("rb") as file:
                shutil.copyfileobj(file, whole)
        whole.seek(0)
        return parts[0].path, hashlib.file_digest(whole, "sha256").hexdigest()


@asynccontextmanager
async def _open(services: Services, tables: Tables) -> AsyncIterator[Handler]:
    config, scratch = services.settings.fetch, Scratch(services.settings)
    await post_recipe(services.archive.objects, "fetch", RECIPE)
    retention = Retention(services.archive, scratch, services.settings.store)
    first_partition = (services.names.topic(DISCOVERED), 0)
    async with (
        aclosing(Web(config, services.archive.objects)) as web,
        NativePool(Examiner, config.decoders, config.timeout_s).started() as decoders,
        running(retention.keep_sweeping(lambda: first_partition in (tables.assignment() or ()))),
    ):
        yield Fetcher(services, web, Acquirer(web, services.settings), decoders, scratch, retention)


def stage(settings: Settings) -> Stage:
    config = settings.fetch

    def lanes(message: Discovered) -> Mapping[str, int]:
        """So that neither one slow host nor a back catalogue can fill every slot."""
        video = message.video
        host = urlsplit(video.media_url).netloc if video.media_url else None
        limits = {}
        if video.backfill:
            limits = {
                f"backfill {host}": max(1, config.per_host_concurrency // 2),
                "backfill": max(1, config.concurrency // 4),
            }
        return limits | ({host: config.per_host_concurrency} if host else {"uploads": config.decoders * 2})

    return Stage("fetch", _open, config.concurrency, timeout_s=config.timeout_s * 3, lanes={Discovered: lanes})
