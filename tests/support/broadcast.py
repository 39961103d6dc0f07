"""Live streams on a loopback site: HLS with a sliding window, and Icecast."""

import math
import tempfile
import time
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import av
import m3u8
import numpy as np
from Cryptodome.Cipher import AES
from Cryptodome.Util.Padding import pad

from app.media.pcm import RATE
from tests.support import media

TONE_S = 2
_LOWEST_HZ, _STEP_HZ = 300, 40


def tones(numbers):
    """Each number as a pitch, so that a recording shows just what it has, and when."""
    time_s = np.arange(TONE_S * RATE) / RATE
    return np.concatenate([np.sin(2 * np.pi * (_LOWEST_HZ + _STEP_HZ * n) * time_s) * 0.3 for n in numbers]).astype(
        "f4"
    )


def numbers_in(samples):
    """The number in the middle of each TONE_S, or None for silence."""
    middles = [
        samples[at + 3 * RATE // 4 :][: RATE // 2] for at in range(0, len(samples) - 3 * RATE // 2, TONE_S * RATE)
    ]
    pitches = [np.abs(np.fft.rfft(part, RATE)).argmax() if np.abs(part).mean() > 0.05 else None for part in middles]
    return [pitch and round((pitch - _LOWEST_HZ) / _STEP_HZ) for pitch in pitches]


@dataclass(frozen=True)
class Segment:
    data: bytes
    duration_s: float
    header: bytes = b""
    is_discontinuity: bool = False


def segments_of(samples, seconds=TONE_S, form="mpegts", **track):
    """Cut from one unbroken encoding, as a packager does."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = {"hls_time": str(seconds), "hls_list_size": "0", "hls_segment_type": form}
        with av.open(str(folder / "all.m3u8"), "w", "hls", container_options=options) as container:
            media.add_track(container, samples, **{"rate": 48000, "bit_rate": 64000} | track)[1]()
        header = (folder / "init.mp4").read_bytes() if form == "fmp4" else b""
        listed = m3u8.load(str(folder / "all.m3u8")).segments
        return [Segment((folder / one.uri).read_bytes(), one.duration, header) for one in listed if one.duration > 0.1]


def spliced(first, second):
    return [*first, replace(second[0], is_discontinuity=True), *second[1:]]


class Broadcast:
    """Only the last `window` segments that are out can be had. `air` puts more out, or `play` does by the clock."""

    def __init__(self, site, segments, path="/live", window=5, first_number=0, starts_at=None, encrypted=False):
        self.site, self.path, self.window = site, path, window
        self.starts_at, self.encrypted = starts_at, encrypted
        self.url = site.put(f"{path}/index.m3u8", self._playlist)
        site.put(f"{path}/key", lambda _: self._key)
        self.ends = False  # It says so once all of it is out.
        self.failure = None
        self.broken = set()
        self.restart(segments, first_number)

    def restart(self, segments, first_number=0):
        self.segments, self.first_number = segments, first_number
        self.ends_s = np.cumsum([segment.duration_s for segment in segments])
        self.aired, self.started_at, self.speed, self.lag = 0, None, 1, 0
        self._key = len(segments).to_bytes(16)
        self.site.put(f"{self.path}/init.mp4", segments[0].header)
        for place in range(len(segments)):
            self.site.put(f"{self.path}/{first_number + place}.ts", lambda _, place=place: self._segment(place))

    def air(self, count=math.inf):
        self.aired = min(len(self.segments), self.aired + count)
        return self

    def play(self, speed=1):
        self.started_at, self.speed = time.time(), speed
        return self

    @property
    def out(self):
        if self.started_at is None:
            return self.aired
        return int(np.searchsorted(self.ends_s, (time.time() - self.started_at) * self.speed, "right"))

    def _segment(self, place):
        if self.failure or place in self.broken or not self.out - self.window - 1 <= place < self.out:
            return self.failure or 404
        data = self.segments[place].data
        vector = (self.first_number + place).to_bytes(16)
        return AES.new(self._key, AES.MODE_CBC, vector).encrypt(pad(data, 16)) if self.encrypted else data

    def _playlist(self, request):
        if self.failure:
            return self.failure
        end = self.out - self.lag
        first = max(0, end - self.window)
        target_s = math.ceil(self.segments[0].duration_s)
        lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{target_s}", f"#EXT-X-MEDIA-SEQUENCE:{self.first_number + first}"]
        lines += ['#EXT-X-MAP:URI="init.mp4"'] * bool(self.segments[0].header)
        lines += ['#EXT-X-KEY:METHOD=AES-128,URI="key"'] * self.encrypted
        for place in range(first, end):
            segment = self.segments[place]
            lines += ["#EXT-X-DISCONTINUITY"] * segment.is_discontinuity
            if self.starts_at:
                moment = self.starts_at + timedelta(seconds=float(self.ends_s[place]) - segment.duration_s)
                lines.append(f"#EXT-X-PROGRAM-DATE-TIME:{moment.isoformat(timespec='milliseconds')}")
            lines += [f"#EXTINF:{segment.duration_s},", f"{self.first_number + place}.ts?token={time.time_ns()}"]
        lines += ["#EXT-X-ENDLIST"] * (self.ends and end == len(self.segments))
        return "\n".join(lines)


class TokenAuth:
    """As Akamai's: a short token opens the master playlist, whose answer sets the cookie that all the rest needs."""

    def __init__(self, site, playlist_url):
        self.token, self.session = "exp=1~hmac=5f3a", "exp=2~acl=%2f*~data=hdntl~hmac=9c1e77d0"
        self.accepted = {self.session}
        folder = urlsplit(playlist_url).path.rpartition("/")[0]
        for path, page in list(site.pages.items()):
            if path.startswith(f"{folder}/"):
                site.put(path, partial(self._guarded, page))
        self.url = site.put(f"{folder}/master.m3u8", partial(self._master, playlist_url)) + f"?hdnts={self.token}"

    def _master(self, playlist_url, request):
        if request.query.get("hdnts") != [self.token]:
            return 403
        return request.reply(200, master_of(playlist_url).encode(), Set_Cookie=f"hdntl={self.session}; path=/")

    def _guarded(self, page, request):
        if request.headers["Cookie"] not in {f"hdntl={one}" for one in self.accepted}:
            return 403
        request.always = {"Set_Cookie": f"hdntl={self.session}; path=/"}
        return page(request) if callable(page) else page


def master_of(playlist_url, *lines):
    return "\n".join(["#EXTM3U", *lines, '#EXT-X-STREAM-INF:BANDWIDTH=64000,CODECS="mp4a.40.2"', playlist_url])


class Radio:
    """It plays by the clock from its first listener on. Each new one gets any header, and `burst_s` at once."""

    def __init__(self, site, data, seconds, content_type="audio/mpeg", burst_s=4, speed=1, is_icecast=True):
        self.site, self.data, self.content_type, self.is_icecast = site, data, content_type, is_icecast
        self.burst, self.bytes_per_s = int(len(data) / seconds * burst_s), len(data) / seconds * speed
        self.url = site.put("/radio", self._serve)
        self.started_at, self.connection = None, 0

    def drop_listeners(self):
        self.connection += 1

    def _serve(self, request):
        self.started_at = self.started_at or time.time()
        sent, connection = max(0, self._played() - self.burst), self.connection
        if self._played() >= len(self.data):
            return 404
        request.reply(
            200, Content_Length=None, Content_Type=self.content_type, icy_name="Harbour FM" if self.is_icecast else None
        )
        if sent and self.data.startswith(b"OggS"):
            request.wfile.write(self.data[: self.data.index(b"OggS", self.data.index(b"OpusTags"))])
            sent = self.data.index(b"OggS", max(sent, self.data.index(b"OpusTags")))
        while sent < len(self.data) and connection == self.connection and not self.site.closing.wait(0.05):
            played = max(sent, self._played())
            request.wfile.write(self.data[sent:played])
            sent = played
        return None

    def _played(self):
        return min(len(self.data), int((time.time() - self.started_at) * self.bytes_per_s))
