"""The sound of each person who has a track or a channel of their own, to be stored beside the mix."""

from collections.abc import AsyncIterator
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
) -> AsyncIterator[tuple[int, Path]]:
    """Each with its number, from 1. A lone voice is the mix, so it gives none."""
    if len(decoded.voices) == 1:
        return
    voice_bytes = (decoded.duration_s or 0) * (BYTES_PER_S + MAX_BYTES_PER_MINUTE / 60)
    workspace.reserve(workspace.reserved_bytes + len(decoded.voices) * voice_bytes)
    for number, voice in enumerate(decoded.voices, 1):
        pcm = workspace.folder / f"voice-{number}"
        await decoders.call(attempt, Decoder.decode_voice, decoded, voice, pcm)
        yield number, pcm
