"""The sound of each person who has a track or a channel of their own, to be stored beside the mix."""

from pathlib import Path

from app.adapters.scratch import Workspace
from app.media.decode import Decoded
from app.media.decoder import Decoder
from app.media.opus import MAX_BYTES_PER_MINUTE
from app.media.pcm import BYTES_PER_S
from app.runtime.native import NativePool
from app.runtime.stage import Attempt


async def decoded_voices(
    decoded: Decoded, decoders: NativePool[Decoder], workspace: Workspace, attempt: Attempt
) -> list[Path]:
    """A lone voice is the mix, so it gives none."""
    if len(decoded.voices) == 1:
        return []
    voice_bytes = (decoded.duration_s or 0) * (BYTES_PER_S + MAX_BYTES_PER_MINUTE / 60)
    workspace.reserve(workspace.reserved_bytes + len(decoded.voices) * voice_bytes)
    paths = [workspace.folder / f"voice-{number}" for number in range(len(decoded.voices))]
    for voice, pcm in zip(decoded.voices, paths, strict=True):
        await decoders.call(attempt, Decoder.decode_voice, decoded, voice, pcm)
    return paths
