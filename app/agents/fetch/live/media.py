"""A recording's pieces as whole files."""

from pathlib import Path

from app.adapters.scratch import Workspace
from app.catalog.recordings import RecordedAudio, Recordings
from app.media.pcm import BYTES_PER_SAMPLE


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
