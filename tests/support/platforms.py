"""Loopback stand-ins that speak each source's protocol. `publish` makes a video appear; `delete` withdraws it."""

import hmac
import json
import queue
import secrets
import threading
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import count
from urllib.parse import parse_qs, urlsplit

import httpx
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from tests.support.site import item, rss


def now():
    return datetime.now(UTC).isoformat()


class Podcast:
    def __init__(self, site):
        self.site, self.items = site, []
        feed = site.put("/podcast.xml", lambda _: rss(*self.items))
        self.url = site.put(
            "/show", f'<html><head><link rel="alternate" type="application/rss+xml" href="{feed}"></head></html>'
        )

    def publish(self, title, media):
        self.items.insert(0, item(title, self.site.put(f"/{secrets.token_hex(4)}.mp4", media), title))


class YouTube:
    """Its watch pages are plain HTML with a video element, which yt-dlp also reads."""

    def __init__(self, site):
        self.site, self.entries, self.channel = site, {}, f"UC{secrets.token_hex(11)}"
        self.feed_url = f"{site.put('/feeds/videos.xml', lambda _: self.feed(*list(self.entries.values())[:-16:-1]))}?channel_id={self.channel}"
        page = f'<html>"channelId":"UC{"x" * 22}"<link rel="alternate" type="application/rss+xml" href="{self.feed_url}"></html>'
        self.url = site.put(f"/@{secrets.token_hex(4)}", page)
        site.put("/playlist", self._uploads)
        site.put("/robots.txt", "User-agent: *\nDisallow: /api/\nDisallow: /feeds/videos.xml\n")
        site.put(
            "/watch",
            lambda request: f'<html><title>Watch</title><video src="/{request.query["v"][0]}.mp4"></video></html>',
        )

    def _uploads(self, request):
        """As RSS, which yt-dlp also reads as a playlist."""
        links = (f"<item><link>https://www.youtube.com/watch?v={key}</link></item>" for key in reversed(self.entries))
        return rss(*links) if request.query["list"] == [f"UU{self.channel[2:]}"] else 404

    def feed(self, *entries):
        namespaces = 'xmlns="http://www.w3.org/2005/Atom" xmlns:yt="http://www.youtube.com/xml/schemas/2015"'
        return f'<feed {namespaces} xmlns:at="http://purl.org/atompub/tombstones/1.0"><title>Tube</title>{"".join(entries)}</feed>'

    def entry(self, key, title, published=None):
        names = f"<id>yt:video:{key}</id><yt:videoId>{key}</yt:videoId><author><name>Tuber</name></author>"
        return f'<entry>{names}<title>{title}</title><link rel="alternate" href="{self.site.url}/shorts/{key}"/><published>{published or now()}</published></entry>'

    def prepare(self, media):
        self.site.put(f"/{(key := secrets.token_hex(6)[:11])}.mp4", media)
        return key

    def publish(self, title, media):
        key = self.prepare(media)
        self.entries[key] = self.entry(key, title)


class YouTubePlaylist(YouTube):
    """It grows at its end, and its feed has its first 15 entries."""

    def __init__(self, site):
        super().__init__(site)
        self.titles = {}
        site.put("/feeds/videos.xml", lambda _: self.feed(*list(self.entries.values())[:15]))
        self.url = f"{site.put('/playlist', self._videos)}?list=PL{secrets.token_hex(8)}"

    def _videos(self, request):
        listed = "<item><title>{}</title><link>https://www.youtube.com/watch?v={}</link></item>"
        return rss(*(listed.format(self.titles[key], key) for key in self.entries))

    def publish(self, title, media):
        super().publish(title, media)
        self.titles[list(self.entries)[-1]] = title


class Hub:
    def __init__(self, site, lease_s=86400):
        self.url, self.subscriptions, self._lease_s = site.put("/hub", self._subscribe), [], lease_s

    def _subscribe(self, request):
        form = {name: values[0] for name, values in parse_qs(request.body.decode()).items()}
        request.reply(202)
        asked = {
            "hub.mode": "subscribe",
            "hub.topic": form["hub.topic"],
            "hub.challenge": "<b>7",
            "hub.lease_seconds": self._lease_s,
        }
        with suppress(httpx.HTTPError):
            if httpx.get(form["hub.callback"], params=asked, trust_env=False).text == "<b>7":
                self.subscriptions.append(form)

    def push(self, body, secret=None, client=httpx):
        form = self.subscriptions[-1]
        signature = hmac.digest((secret or form["hub.secret"]).encode(), body.encode(), "sha1").hex()
        return client.post(form["hub.callback"], content=body, headers={"X-Hub-Signature": f"sha1={signature}"})


class PeerTube:
    def __init__(self, site):
        self.site, self.videos, self.url = site, [], f"{site.url}/c/garden/videos"
        for path in ("/api/v1/videos", "/api/v1/video-channels/garden/videos"):
            site.put(path, self._list)

    def _list(self, request):
        start, size = (int(request.query.get(name, [0])[0]) for name in ("start", "count"))
        videos = [video for video in self.videos if not video["isLive"] or request.query.get("isLive") != ["false"]]
        total = {} if "skipCount" in request.query else {"total": len(videos)}
        return {"data": videos[start : start + size], **total}

    def publish(self, title, media, **details):
        key = str(uuid.uuid4())
        files = [
            {"fileUrl": self.site.put(f"/{key}-mute.mp4", 500), "size": 10, "hasAudio": False},
            {"fileUrl": self.site.put(f"/{key}-1080.mp4", 500), "size": 10**9, "hasAudio": True},
            {"fileUrl": self.site.put(f"/{key}-0.mp4", media), "size": 1000, "hasAudio": True},
        ]
        listed = {
            "uuid": key,
            "name": title,
            "url": f"{self.site.url}/videos/watch/{key}",
            "publishedAt": now(),
            "privacy": {"id": 1},
        }
        listed |= {"channel": {"displayName": "Garden"}, "language": {"id": None}, "isLive": False}
        self.site.put(
            f"/api/v1/videos/{key}", listed | {"files": [], "streamingPlaylists": [{"files": files}]} | details
        )
        self.videos.insert(0, listed)
        return key

    def delete(self, key):
        self.videos = [video for video in self.videos if video["uuid"] != key]
        self.site.put(f"/api/v1/videos/{key}", 404)


class Mastodon:
    def __init__(self, site):
        self.site, self.statuses, self.url, self._last = site, [], f"{site.url}/tags/news", 95
        for path in ("/api/v1/timelines/tag/news", "/api/v1/timelines/public"):
            site.put(path, self._timeline)
        site.put("/robots.txt", "User-agent: *\nDisallow: /media_proxy/\nDisallow: /interact/\n")

    def limit_rate(self, limit=300, window_s=300):
        """For every API call put so far. A refusal has no Retry-After."""
        resets_at = datetime.fromtimestamp(time.time() + window_s, UTC).isoformat(timespec="microseconds")
        calls = count(1)

        def limited(page, request):
            left = limit - next(calls)
            headers = {
                "X_RateLimit_Limit": limit,
                "X_RateLimit_Remaining": max(0, left),
                "X_RateLimit_Reset": resets_at,
            }
            answer = page(request) if callable(page) else page
            request.reply(200 if left >= 0 else 429, json.dumps(answer).encode(), **headers)

        for path, page in list(self.site.pages.items()):
            if path.startswith("/api/"):
                self.site.put(path, partial(limited, page))

    def _timeline(self, request):
        limit = int(request.query["limit"][0])
        if "min_id" not in request.query:
            before = int(request.query.get("max_id", [10**9])[0])
            return [status for status in self.statuses[::-1] if int(status["id"]) < before][:limit]
        return [status for status in self.statuses if int(status["id"]) > int(request.query["min_id"][0])][:limit][::-1]

    def publish(self, title, media, kind="video", indexable=True):
        key = self._last = self._last + 1
        status = {"id": str(key), "uri": f"{self.site.url}/statuses/{key}", "created_at": now(), "visibility": "public"}
        status |= {"content": f"<p>{title}</p>", "account": {"acct": "ada", "indexable": indexable}, "reblog": None}
        status["media_attachments"] = [{"type": kind, "url": self.site.put(f"/{key}.mp4", media), "meta": None}]
        self.site.put(f"/api/v1/statuses/{key}", status)
        self.statuses.append(status)
        return key

    def delete(self, key):
        self.statuses = [status for status in self.statuses if status["id"] != str(key)]
        self.site.put(f"/api/v1/statuses/{key}", 404)


class Bluesky:
    """Jetstream, in its first or second format, and the public API."""

    def __init__(self, site, version=1):
        self.site, self.version, self.events, self.views, self.asked, self._listeners = site, version, [], {}, [], []
        self._lock = threading.Lock()
        site.put(
            "/xrpc/app.bsky.feed.getPosts",
            lambda r: {"posts": [self.views[uri] for uri in r.query["uris"] if uri in self.views]},
        )

    def __enter__(self):
        self._server = serve(self._stream, "127.0.0.1", 0, close_timeout=0.1)
        path = "/subscribe" if self.version == 1 else "/xrpc/network.bsky.jetstream.subscribeEvents"
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}{path}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        for listener in self._listeners:
            listener.put(None)
        self._server.shutdown()

    def _stream(self, socket):
        query, mine = parse_qs(urlsplit(socket.request.path).query), queue.Queue()
        if query.get("wantedCollections" if self.version == 1 else "collections") != ["app.bsky.feed.post"]:
            return
        with self._lock:
            self.asked.append(query)
            self._listeners.append(mine)
            for time_us, frame in self.events if "cursor" in query else ():
                if time_us >= int(query["cursor"][0]):
                    mine.put(frame)
        with suppress(ConnectionClosed):
            while frame := mine.get():
                socket.send(frame)

    def send(self, did, kind, body, ago_s=0):
        time_us = int((time.time() - ago_s) * 1e6)
        frame = {"did": did, "time_us": time_us, "kind": kind, kind: body}
        if self.version == 2:
            moment = datetime.fromtimestamp(time_us / 1e6, UTC).isoformat()
            inner = body if kind == "commit" else {kind: body}
            frame = {
                "$type": "message",
                "payload": {
                    "$type": f"network.bsky.jetstream.subscribeEvents#{kind}",
                    "did": did,
                    "time": moment,
                    **inner,
                },
            }
        with self._lock:
            self.events.append((time_us, json.dumps(frame)))
            for listener in self._listeners:
                listener.put(self.events[-1][1])

    def post(self, did, key, record, ago_s=0):
        self.send(
            did,
            "commit",
            {"operation": "create", "collection": "app.bsky.feed.post", "rkey": key, "record": record},
            ago_s,
        )

    def publish(self, title, media, labels=(), did=None, is_listed=True):
        did, key = did or f"did:plc:{secrets.token_hex(6)}", secrets.token_hex(6)
        segment = self.site.put(f"/{key}.m4s", media)
        playlist = self.site.put(f"/{key}.m3u8", f"#EXTM3U\n#EXTINF:5,\n{segment}\n#EXT-X-ENDLIST\n")
        record = {"text": title, "embed": {"$type": "app.bsky.embed.video", "video": {"$type": "blob"}}}
        view = {"uri": f"at://{did}/app.bsky.feed.post/{key}", "record": record, "embed": {"playlist": playlist}}
        view["author"] = {"handle": "ada.example", "labels": [{"val": label} for label in labels]}
        if is_listed:
            self.views[view["uri"]] = view
        self.post(did, key, record)
        return did, key, view

    def delete(self, post):
        self.send(post[0], "commit", {"operation": "delete", "collection": "app.bsky.feed.post", "rkey": post[1]})
