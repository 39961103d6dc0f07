"""The mix of a video's sound as Opus, for a copy to play or a clip."""

from pathlib import Path

from app.adapters.scratch import Workspace
from app.catalog.files import Files
from app.media.decoder import Decoder
from app.media.opus import MAX_BYTES_PER_MINUTE
from app.models.messages import Media
from app.runtime.native import Meter, NativePool


async def opus_on_disk(
    files: Files, video_id: str, media: Media, decoders: NativePool[Decoder], workspace: Workspace
) -> Path | None:
    """If none is kept, and the original would leave somebody out, it is made for the occasion."""
    if opus := await files.opus(video_id):
        return await opus.on_disk(workspace)
    pcm = await files.pcm(video_id) if media.remixed else None
    if pcm is None:
        return None
    workspace.reserve(workspace.reserved_bytes + (media.duration_s or 0) / 60 * MAX_BYTES_PER_MINUTE)
    path = workspace.folder / "sound.opus"
    await decoders.call(Meter(), Decoder.encode_opus, await pcm.on_disk(workspace), path)
    return path
