"""From an address or an upload to what is stored: the original, its sound twice over, and any captions."""

import asyncio
import hashlib
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.adapters.scratch import Scratch, Workspace
from app.adapters.web.client import EGRESS, Web
from app.agents.fetch.acquire import Acquired, Acquirer, Destination
from app.agents.fetch.captions import Captions, captions_of_track, fetch_captions
from app.agents.fetch.download import LiveStreamError
from app.agents.fetch.others import add_others
from app.agents.fetch.retention import Retention
from app.agents.fetch.watch_page import Located
from app.catalog import state
from app.catalog.recordings import RecordedAudio, Recordings, extent_of
from app.catalog.results import without_recording
from app.errors import DependencyDownError, NotYetError, PermanentError, TransientError
from app.media.decode import Decoded, Part, decode_audio, decode_voice
from app.media.duration import measure_s
from app.media.opus import MAX_BYTES_PER_MINUTE, encode_opus
from app.media.own_tags import own_tags
from app.media.pcm import BYTES_PER_S, BYTES_PER_SAMPLE
from app.media.pictures.thumbnail import thumbnail_of
from app.media.subtitle_track import subtitle_track
from app.models.messages import Download, Listing, Media, VideoRecord
from app.models.text import one_line, title_from_url
from app.runtime.native import NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt
from app.text.transcripts.timing import require_fit

RECIPE = "fetch-1"
_OF_THE_DOWNLOAD = {"direct", "partial", "skipped_s", "has_thumbnail", "caption_language", "notice"}
_LONGEST_WAIT_S = 14 * 86400
_SOUND_BYTES_PER_S = BYTES_PER_S + 3400  # Decoded, and as Opus.


@dataclass(frozen=True)
class Ingest:
    services: Services
    web: Web
    acquirer: Acquirer
    decoders: NativePool[object]
    scratch: Scratch
    retention: Retention

    async def run(self, record: VideoRecord, earlier: Download | None, attempt: Attempt) -> Download:
        """A kept original is decoded again and never replaced, whatever its address now serves."""
        assert record.video is not None
        if not record.video.has_recording:
            return Download(media=without_recording(attempt.work(RECIPE)))
        catalog, listing = self.services.catalog, state.listing_to_fetch(record)
        self.scratch.require_space()
        kept = await catalog.files.original(record.id) if state.keeps_original(record) else None
        with self.scratch.workspace() as workspace:
            if kept:
                acquired = Acquired([Part(await kept.on_disk(workspace))])
            elif listing.media_url is None:
                await self.services.objects.check()
                raise PermanentError("media_expired", "The uploaded file is no longer stored.")
            else:
                acquired = await self._download(listing, workspace, attempt)
            pcm = workspace.folder / "audio"
            decoded, thumbnail = await self._decode(acquired.parts, pcm, workspace, attempt)
            located = acquired.located or await self._described_by_tags(listing, acquired.parts[0].path, attempt)
            has_publishers = bool(kept and earlier and listing.media_url)  # Those that are stored stay.
            own_captions = None if has_publishers else await self._own_captions(acquired.parts, decoded, attempt)
            voices = await decoded_voices(decoded, self.decoders, workspace, attempt)
            original = await self._joined(acquired.parts, workspace)
            sha256, size_bytes = await asyncio.to_thread(_hash_and_size, original)
            if not kept:
                await catalog.files.put_original(record.id, original, kept=state.keeps_original(record))
            if decoded.audio == "decoded":
                for number, sound in enumerate([pcm, *voices]):  # The mix first, so that no voice expires before it.
                    await self._store_sound(record.id, sound, attempt, number)
        if record.video.wants_picture and not (kept and earlier) and (listing.picture_url or not acquired.direct):
            thumbnail = await self._fetch_picture(record.id, listing, attempt) or thumbnail
        caption_tracks = [] if kept and earlier else [*listing.captions, *located.captions]
        captions = await fetch_captions(self.web, caption_tracks, record.video) or own_captions
        if captions:
            await catalog.results.put_captions(record.id, captions.cues_json)
        await self._learn_description(listing, located)
        media = Media(
            sha256=sha256,
            size_bytes=size_bytes,
            content_type=decoded.content_type,
            direct=acquired.direct,
            duration_s=decoded.duration_s,
            audio=decoded.audio,
            audio_track=decoded.track,
            voices=len(decoded.voices),
            remixed=decoded.remixed,
            partial=decoded.partial or acquired.missing_s > 0 or acquired.lacks_its_start,
            skipped_s=round(decoded.skipped_s + acquired.missing_s, 3),
            has_thumbnail=thumbnail is not None,
            caption_language=captions.language if captions else None,
            notice=await add_others(catalog.records, record, acquired.others),
            work=attempt.work(RECIPE),
        )
        if kept and earlier and listing.media_url:
            media = media.model_copy(update=earlier.media.model_dump(include=_OF_THE_DOWNLOAD))
            thumbnail = earlier.thumbnail
        if not earlier and (refusal := await self._refuse_misfit(record.id, media)):
            media = media.model_copy(update={"notice": f"{refusal} {media.notice or ''}".strip()})
        return Download(media=media, thumbnail=thumbnail)

    async def _own_captions(self, parts: list[Part], decoded: Decoded, attempt: Attempt) -> Captions | None:
        shown = (
            await self.decoders.run(attempt, subtitle_track, parts[0].path, decoded.track) if len(parts) == 1 else []
        )
        return await asyncio.to_thread(captions_of_track, shown) if shown else None

    async def _refuse_misfit(self, video_id: str, media: Media) -> str | None:
        """A transcript that came before the recording's length was known. Returns why the model listens instead."""
        catalog = self.services.catalog
        record = await catalog.records.get(video_id)
        if name := record.video and record.video.supplied_transcript:
            words = await catalog.results.supplied_words(video_id, name)
            try:
                await asyncio.to_thread(require_fit, words, media)
            except PermanentError as error:
                await catalog.results.forget_supplied_words(
                    record, await catalog.records.refuse_supplied(video_id, name)
                )
                return f"The transcript that came with it was not used. {error}"
        return None

    async def _fetch_picture(self, video_id: str, listing: Listing, attempt: Attempt) -> bytes | None:
        """Returns its thumbnail. The words matter more, so a picture that cannot be had fails nothing."""
        config, wanted = self.services.settings.fetch, {"media_url": listing.picture_url or listing.media_url}
        with (
            self.scratch.workspace() as workspace,
            suppress(PermanentError, TransientError, LiveStreamError, TimeoutError),
        ):
            most_bytes = config.max_media_mb * 1e6
            destination = Destination(workspace.folder, workspace.reserve, most_bytes, wants_picture=True)
            async with asyncio.timeout(config.timeout_s):
                acquired = await self.acquirer.acquire(listing.model_copy(update=wanted), destination, attempt)
            path = await self._joined(acquired.parts, workspace)
            if thumbnail := await self.decoders.run(attempt, thumbnail_of, path):
                await self.services.catalog.files.put_picture(video_id, path)
            return thumbnail
        return None

    async def put_together(self, record: VideoRecord, audio: RecordedAudio, attempt: Attempt) -> Download:
        """A recording that has ended, stored as any other video is."""
        catalog, recording = self.services.catalog, audio.recording
        if not recording.pieces:
            await catalog.recordings.delete(record.id)  # So that another try starts afresh.
            raise PermanentError(recording.cause or "stopped", recording.detail or "It ended with nothing recorded.")
        with self.scratch.workspace() as workspace:
            original, pcm = await join_pieces(catalog.recordings, audio, workspace)
            thumbnail = await self.decoders.run(attempt, thumbnail_of, original)
            sha256, size_bytes = await asyncio.to_thread(_hash_and_size, original)
            await catalog.files.put_original(record.id, original, kept=state.keeps_original(record))
            await self._store_sound(record.id, pcm, attempt)
        if recording.is_spliced or recording.gaps:  # A player would not keep the transcript's time.
            await catalog.files.put_playable(record.id, sha256, b"")
        media = Media(
            **extent_of(recording),
            sha256=sha256,
            size_bytes=size_bytes,
            content_type=recording.content_type,
            audio="decoded",
            has_thumbnail=thumbnail is not None,
            work=attempt.work(RECIPE),
        )
        return Download(media=media, thumbnail=thumbnail)

    async def _download(self, listing: Listing, workspace: Workspace, attempt: Attempt) -> Acquired:
        """Waiting costs no attempts, but has an end, so that no video stays unfinished for ever."""
        config = self.services.settings.fetch
        waited_s = time.time() - attempt.first_written_at_s
        self.retention.require_space()
        try:
            async with asyncio.timeout(config.timeout_s):
                destination = Destination(workspace.folder, workspace.reserve, config.max_media_mb * 1e6)
                return await self.acquirer.acquire(listing, destination, attempt)
        except LiveStreamError as found:
            await self._learn_description(listing, found.located)
            raise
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

    async def _decode(
        self, parts: list[Part], pcm: Path, workspace: Workspace, attempt: Attempt
    ) -> tuple[Decoded, bytes | None]:
        """The decoder may write only what there is room for. If the sound proves longer, it starts again with more."""
        limit_s = self.services.settings.fetch.max_duration_s
        media_bytes = workspace.reserved_bytes
        allowed_s = 1.05 * await self.decoders.run(attempt, measure_s, parts, limit_s) + 10
        while True:
            allowed_s = min(allowed_s, limit_s)
            workspace.reserve(media_bytes + allowed_s * _SOUND_BYTES_PER_S)
            try:
                decoded = await self.decoders.run(attempt, decode_audio, parts, pcm, allowed_s)
                return decoded, await self.decoders.run(attempt, thumbnail_of, parts[0].path)
            except PermanentError as error:
                if error.cause != "too_long" or allowed_s == limit_s:
                    raise
            allowed_s *= 4

    async def _joined(self, parts: list[Part], workspace: Workspace) -> Path:
        """One file of all the bytes."""
        first, *others = (part.path for part in parts)
        if others:
            workspace.reserve(workspace.reserved_bytes + sum(path.stat().st_size for path in others))
            await asyncio.to_thread(_append, first, others)
        return first

    async def _store_sound(self, video_id: str, pcm: Path, attempt: Attempt, voice: int = 0) -> None:
        files = self.services.catalog.files
        if self.services.settings.store.keep_sound:
            opus = pcm.with_suffix(".opus")
            await self.decoders.run(attempt, encode_opus, pcm, opus)
            await files.put_opus(video_id, opus, voice)
        await files.put_pcm(video_id, pcm, voice)

    async def _described_by_tags(self, listing: Listing, path: Path, attempt: Attempt) -> Located:
        """A source's own account is better."""
        if listing.source_id:
            return Located([])
        tags = await self.decoders.run(attempt, own_tags, path)
        return Located([], title=tags.title, published=tags.published)

    async def _learn_description(self, listing: Listing, located: Located) -> None:
        """An upload or a pasted address has only a file's name, besides what the file or its page says."""
        video = listing.video
        learnt: dict[str, object] = {}
        has_file_name = listing.media_url is None or video.title == title_from_url(listing.media_url)
        if isinstance(located.title, str) and has_file_name:
            learnt["title"] = one_line(located.title)
        if isinstance(located.channel, str) and not video.channel:
            learnt["channel"] = one_line(located.channel)
        if located.published and not video.published_at:
            learnt |= located.published._asdict()
        learnt = {field: value for field, value in learnt.items() if value}
        if learnt:
            await self.services.catalog.records.describe(video.id, listing.source_id, learnt)


def _append(path: Path, others: list[Path]) -> None:
    with path.open("ab") as whole:
        for other in others:
            with other.open("rb") as file:
                shutil.copyfileobj(file, whole)


def _hash_and_size(path: Path) -> tuple[str, int]:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest(), file.tell()


async def decoded_voices(
    decoded: Decoded, decoders: NativePool[object], workspace: Workspace, attempt: Attempt
) -> list[Path]:
    """A lone voice is the mix, so it gives none."""
    if len(decoded.voices) == 1:
        return []
    voice_bytes = (decoded.duration_s or 0) * (BYTES_PER_S + MAX_BYTES_PER_MINUTE / 60)
    workspace.reserve(workspace.reserved_bytes + len(decoded.voices) * voice_bytes)
    paths = [workspace.folder / f"voice-{number}" for number in range(len(decoded.voices))]
    for voice, pcm in zip(decoded.voices, paths, strict=True):
        await decoders.run(attempt, decode_voice, decoded, voice, pcm)
    return paths


async def join_pieces(recordings: Recordings, audio: RecordedAudio, workspace: Workspace) -> tuple[Path, Path]:
    """The original, and the very audio that was transcribed while it was live."""
    original, pcm = workspace.folder / "original", workspace.folder / "audio"
    pcm_bytes = audio.samples * BYTES_PER_SAMPLE
    with original.open("wb") as file:
        for piece in audio.recording.pieces:
            received = await recordings.received(audio.video_id, piece)
            workspace.reserve(1.2 * pcm_bytes + file.tell() + len(received))
            file.write(received[piece.header_bytes :])
    with pcm.open("wb") as file:
        async for chunk in audio.stream(0, pcm_bytes):
            file.write(chunk)
    return original, pcm
