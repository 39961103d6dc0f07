"""Saved moments, speakers and other tracks."""

from datetime import tzinfo

from fastapi import Response

from app.api.downloads import EXPORT_TYPES, Download, named
from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.fields import BaseUrl, Name, Words
from app.commands.videos import notes, tracks
from app.search.answers.exports import Form

_TRACKS = "/videos/{video_id}/tracks"

router = Router(prefix="/v1", tags=["tracks"])
router.get(f"{_TRACKS}/notes")(notes.get_notes)
router.put(f"{_TRACKS}/notes")(notes.put_notes)
router.post(f"{_TRACKS}/notes", status_code=201)(notes.add_note)
router.patch(f"{_TRACKS}/notes/{{note_id}}")(notes.change_note)
router.delete(f"{_TRACKS}/notes/{{note_id}}", status_code=204)(notes.remove_note)
router.get("/notes")(notes.list_notes)
router.get(_TRACKS)(tracks.get_tracks)
router.get(f"{_TRACKS}/{{name}}")(tracks.get_track)
router.put(f"{_TRACKS}/{{name}}")(tracks.put_track)
router.delete(f"{_TRACKS}/{{name}}", status_code=204)(tracks.delete_track)
router.post("/videos/{video_id}/speakers")(tracks.name_speaker)
router.get("/videos/{video_id}/speakers/merges")(tracks.list_merges)
router.post("/videos/{video_id}/speakers/unmerge")(tracks.unmerge_speaker)
router.post("/videos/{video_id}/turns")(tracks.move_turn)


@router.get("/notes/export", response_class=Response)
async def export_notes(
    backend: Backend, base_url: BaseUrl, zone: tzinfo, q: Words = "", tag: Name = None, format: Form = "csv"
) -> Response:
    """All of them, with a row or a line each."""
    content = notes.export_notes(backend, base_url, zone, q, tag, format)
    return await Download.begun(content, EXPORT_TYPES[format], named(tag or "Saved moments", f".{format}"))
