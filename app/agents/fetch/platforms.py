"""Where PeerTube and Bluesky keep a video's media, from their own APIs."""

from typing import Any
from urllib.parse import urljoin

from app.adapters.web import bluesky
from app.adapters.web.client import Web
from app.agents.fetch.watch_page import LEGIBLE_HEIGHT, Located
from app.errors import NotYetError, PermanentError, TransientError
from app.models.dates import read_date
from app.models.messages import CaptionTrack

_PEERTUBE_PUBLISHED = 1
_PEERTUBE_NOT_READY = (2, 3, 4, 5, 6, 9)  # Being transcoded, imported, moved or edited, or a live stream's states.


class OptedOutError(PermanentError):
    """Its author does not want it shown, so not even its title may stay."""


async def locate_on_peertube(web: Web, page_url: str, uuid: str, *, picture: bool) -> Located:
    api = urljoin(page_url, f"/api/v1/videos/{uuid}")
    details = await web.json(api)
    files = list(details.get("files", ()))
    for stream in details.get("streamingPlaylists", ()):
        files += stream["files"]
    state = details.get("state", {}).get("id")
    playlists = [stream["playlistUrl"] for stream in details.get("streamingPlaylists", ()) if "playlistUrl" in stream]
    if details.get("isLive") and state == _PEERTUBE_PUBLISHED and playlists:
        files = [{"fileUrl": playlists[0]}]
    elif details.get("isLive") or (not files and state in _PEERTUBE_NOT_READY):
        raise NotYetError("live", "It is yet to start, or is being prepared. It will be fetched when it is ready.")
    if details.get("downloadEnabled") is False:
        raise PermanentError("download_disabled", "Its publisher has turned off downloading.")
    if not files:
        raise PermanentError("unavailable", "The instance lists no file for it.")

    def shortfall(file: Any) -> int:
        height = (file.get("resolution") or {}).get("id") or 0
        return max(0, LEGIBLE_HEIGHT - height) if picture else file.get("hasAudio") is False

    smallest = min(files, key=lambda file: (shortfall(file), file.get("size") or float("inf")))
    try:
        tracks = (await web.json(f"{api}/captions"))["data"]
    except PermanentError:
        tracks = []
    captions = [
        CaptionTrack(url=urljoin(api, track.get("fileUrl") or track["captionPath"]), language=track["language"]["id"])
        for track in tracks
        if not track.get("automaticallyGenerated")
    ]
    spoken = (details.get("language") or {}).get("id")
    return Located(
        [urljoin(api, smallest["fileUrl"])],
        captions=sorted(captions, key=lambda track: track.language != spoken),
        title=details.get("name"),
        channel=(details.get("channel") or {}).get("displayName"),
        published=read_date(str(details.get("originallyPublishedAt") or details.get("publishedAt"))),
        by_site_rules=True,
    )


async def locate_on_bluesky(web: Web, api_url: str, did: str, key: str) -> Located:
    uri = bluesky.post_uri(did, key)
    posts = await bluesky.posts(web, api_url, [uri])
    post = posts.get(uri)
    if post is None:
        raise TransientError("not_found", "Bluesky does not show the post.")
    if bluesky.is_opted_out(post):
        raise OptedOutError("opted_out", "Its author asks not to be shown outside Bluesky.")
    embed = post.get("embed", {})
    playlist = embed.get("media", embed).get("playlist")
    if not playlist:
        raise PermanentError("not_media", "The post has no video.")
    return Located(
        [playlist], title=post.get("record", {}).get("text"), channel=post["author"].get("handle"), by_site_rules=True
    )
