"""Addresses that only lead to media, or to more than one recording."""

import pytest

from tests.support import media
from tests.support.broadcast import Broadcast, segments_of, tones
from tests.support.platforms import PeerTube


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("/a.m3u", "#EXTM3U\n#EXTINF:1,Episode\nsound/my episode.mp3\n"),
        ("/b.m3u", "\ufeffsound\\my episode.mp3\r\n"),
        ("/listen", "{site}/sound/my%20episode.mp3"),
        ("/c.pls", "[playlist]\r\nNumberOfEntries=1\r\nFile1={site}/sound/my%20episode.mp3\r\nTitle1=Episode\r\n"),
        ("/old.pls", "[playlist]\rFile1={site}/sound/my%20episode.mp3\rTitle1=Episode\r"),
        ("/d.m3u8", "#EXTM3U\ninner.m3u\n"),
        ("/e.m3u", "#EXTM3U\nlive/index.m3u8\n"),
    ],
)
def test_a_playlist_that_only_names_the_media_is_followed(pipeline, site, path, text):
    site.put("/sound/my%20episode.mp3", media.encode(tones([1, 2]), "mp3", "libmp3lame"))
    site.put("/inner.m3u", "sound/my%20episode.mp3")
    Broadcast(site, segments_of(tones([1, 2]))).air().ends = True

    video = pipeline.finished(pipeline.submit(site.put(path, text.format(site=site.url))))

    assert (video["state"], video["duration_s"]) == ("done", pytest.approx(4, abs=0.2))


@pytest.mark.parametrize("text", ["#EXTM3U\n", "#EXTM3U\nloop.m3u", "#EXTM3U\nfile:///etc/hostname"])
def test_a_playlist_that_leads_nowhere_fails_at_once(pipeline, site, text):
    assert pipeline.finished(pipeline.submit(site.put("/loop.m3u", text)))["cause"] == "bad_playlist"


@pytest.mark.parametrize(
    "holder",
    [
        '<html><head><title>Two parts</title></head><body><audio src="1.wav"></audio><audio src="2.wav"></audio></body>',
        "#EXTM3U\n1.wav\n2.wav\n",
    ],
    ids=["page", "playlist"],
)
def test_each_recording_at_an_address_becomes_a_video(pipeline, site, holder):
    tag = f"parts-{site.port}"
    for count in (1, 2):
        site.put(f"/{count}.wav", media.encode(tones(range(count)), "wav", "pcm_s16le"))

    first = pipeline.finished(pipeline.submit(site.put("/both", holder), tags=[tag]))

    assert "another recording, which became a video of its own" in first["reason"]
    pipeline.eventually(lambda: pipeline.get("/v1/videos", tag=tag, state="done")["total"] == 2)
    assert sorted(video["duration_s"] for video in pipeline.get("/v1/videos", tag=tag)["videos"]) == [2, 4]


def test_a_long_playlist_says_what_was_left_and_playlists_in_it_bring_no_more(pipeline, site):
    tag, sound = f"long-{site.port}", media.encode(media.silence(0.2), "wav", "pcm_s16le")
    names = [site.put(f"/{number}.wav", sound) for number in range(30)]
    inner = site.put("/inner.m3u", "\n".join(names[25:]))

    first = pipeline.finished(
        pipeline.submit(site.put("/all.m3u", "\n".join([names[0], inner, *names[1:25]])), tags=[tag])
    )

    assert "The next 20 became videos too, and the rest were left" in first["reason"]
    pipeline.eventually(lambda: pipeline.get("/v1/videos", tag=tag, state="done")["total"] == 21)
    assert "which were left" in pipeline.video(pipeline.submit(inner))["reason"]
    assert site.asked_for("/26.wav") == []


def test_a_password_reaches_what_a_playlist_names_on_its_own_server(pipeline, site):
    def guarded(page):
        return lambda request: page if request.headers.get("Authorization") == "Basic ZGVtbzpwdw==" else 401

    segment = site.put("/0.ts", guarded(segments_of(tones([1, 2]), 10)[0].data))
    hls = site.put("/a.m3u8", guarded(f"#EXTM3U\n#EXTINF:4,\n{segment}\n#EXT-X-ENDLIST"))
    url = site.put("/a.m3u", guarded(hls)).replace("//", "//demo:pw@")

    assert pipeline.finished(pipeline.submit(url))["state"] == "done"


def test_a_platforms_media_server_may_shut_out_crawlers(pipeline, site):
    key = PeerTube(site).publish("Talk", media.encode(tones([1])))
    site.put("/robots.txt", "User-agent: *\nDisallow: /*.mp4")

    assert pipeline.finished(pipeline.submit(f"{site.url}/videos/watch/{key}"))["state"] == "done"
