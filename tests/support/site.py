"""A publisher's web server, on loopback."""

import hashlib
import json
import re
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self.route, self.query = address.path, parse_qs(address.query)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.always = {}  # Headers for whatever the reply is.
        site = self.server.site
        site.requests.append(self)
        page = site.pages.get(self.route)
        with suppress(ConnectionError):
            page = page(self) if callable(page) else 404 if page is None else page
            if isinstance(page, int):
                self.reply(page)
            elif page is not None:
                self.serve(page)

    do_POST = do_PUT = do_GET

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        self.status = status
        for name, value in ({"Content_Length": len(body)} | self.always | headers).items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def serve(self, page):
        """With an ETag, and honouring If-None-Match and Range."""
        body = page if isinstance(page, bytes) else (page if isinstance(page, str) else json.dumps(page)).encode()
        etag = f'"{hashlib.sha256(body).hexdigest()[:12]}"'
        kind = "text/html" if body.startswith((b"<html", b"<!doctype")) else None
        if self.headers.get("If-None-Match") == etag:
            self.reply(304)
        elif span := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            part = body[int(span[1]) : int(span[2] or len(body)) + 1]
            self.reply(
                206, part, ETag=etag, Content_Range=f"bytes {span[1]}-{int(span[1]) + len(part) - 1}/{len(body)}"
            )
        else:
            self.reply(200, body, ETag=etag, Content_Type=kind)

    def log_message(self, *_):
        pass


class Site:
    """`pages` maps a path to bytes, text, JSON, a status, or a function of the request that gives one or replies."""

    def __init__(self):
        self.pages, self.requests, self.port = {}, [], 0
        self.closing = threading.Event()

    def __enter__(self):
        self._server = type("Server", (ThreadingHTTPServer,), {"request_queue_size": socket.SOMAXCONN})(
            ("127.0.0.1", self.port), Exchange
        )
        self._server.site, self.port = self, self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.closing.clear()
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def put(self, path, page):
        self.pages[path] = page
        return self.url + path

    def asked_for(self, path):
        return [request for request in self.requests if request.route == path]


def rss(*items, title="Test channel", extra=""):
    namespaces = (
        'xmlns:media="http://search.yahoo.com/mrss/" xmlns:podcast="https://podcastindex.org/namespace/1.0" '
        'xmlns:atom="http://www.w3.org/2005/Atom" xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"'
    )
    return f'<rss version="2.0" {namespaces}><channel><title>{title}</title>{extra}{"".join(items)}</channel></rss>'


def item(title, url, guid=None, extra=""):
    named = f'<guid isPermaLink="false">{guid}</guid>' if guid else ""
    return f'<item><title>{title}</title>{named}<enclosure url="{url}" type="video/mp4"/>{extra}</item>'
