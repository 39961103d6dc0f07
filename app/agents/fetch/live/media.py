"""A recording as the media that the later stages know."""

from pathlib import Path

from app.adapters.scratch import Workspace
from app.catalog.recordings import RecordedAudio, Recordings, samples_in
from app.media.pcm import BYTES_PER_SAMPLE, RATE
from app.models.messages import Media, Recording, Work


def media_of(recording: Recording, work: Work, *, sha256: str, size_bytes: int) -> Media:
    return Media(
        sha256=sha256,
        size_bytes=size_bytes,
        content_type=recording.content_type,
        duration_s=round(samples_in(recording) / RATE, 3),
        audio="decoded",
        partial=bool(recording.gaps),
        skipped_s=round(sum(gap.end_s - gap.start_s for gap in recording.gaps), 3),
        gaps=recording.gaps,
        followed_by=recording.next_id,
        work=work,
    )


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
