import pytest
from yt_dlp import YoutubeDL
from yt_dlp.utils import ExtractorError

from app.adapters.web.sites import failure_of
from app.agents.fetch.watch_page import CHOICE, located_by
from app.errors import NotYetError, PermanentError, TransientError


def test_the_small_original_track_is_chosen_over_a_smaller_dub_and_over_video():
    def track(name, abr, **more):
        return {
            "format_id": name,
            "url": f"http://127.0.0.1:1/{name}",
            "ext": "webm",
            "vcodec": "none",
            "acodec": "opus",
            "abr": abr,
            **more,
        }

    formats = [
        track("dub", 32, language_preference=-1),
        track("small", 50, language_preference=10),
        track("large", 160, language_preference=10),
        track("video", 128, vcodec="vp9", height=144),
        track("rtmp", 60, language_preference=10, url="rtmp://127.0.0.1:1/a"),
    ]
    with YoutubeDL(CHOICE | {"quiet": True}) as chooser:
        info = chooser.process_ie_result(
            {"id": "a", "title": "A", "extractor": "x", "extractor_key": "X", "formats": formats}, download=False
        )

    assert located_by(info).urls == ["http://127.0.0.1:1/small"]


@pytest.mark.parametrize("status", ["is_upcoming", "post_live"])
def test_what_is_yet_to_start_or_has_just_ended_waits(status):
    with pytest.raises(NotYetError):
        located_by({"live_status": status, "url": "http://127.0.0.1:1/countdown"})


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("This content isn't available, try again later.", NotYetError),
        ("Sign in to confirm you’re not a bot.", NotYetError),
        ("Premieres in 3 hours", NotYetError),
        ("Unable to download webpage: HTTP Error 502: Bad Gateway", TransientError),
        ("Private video. Sign in if you've been granted access", PermanentError),
    ],
)
def test_a_sites_refusal_is_sorted_by_what_to_do_next(message, kind):
    assert type(failure_of(f"ERROR: [youtube] abc: {message}")) is kind


@pytest.mark.parametrize(("is_live", "expected"), [(True, "small.m3u8"), (False, "sound/1.m4s")])
def test_muxed_hls_is_chosen_over_dash_sound_only_while_it_is_live(is_live, expected):
    def offer(name, protocol, **more):
        return {"format_id": name, "url": f"http://127.0.0.1:1/{name}", "ext": "mp4", "protocol": protocol, **more}

    fragments = {"fragment_base_url": "http://127.0.0.1:1/sound/", "fragments": [{"path": "1.m4s"}]}
    formats = [
        offer("sound.mpd", "http_dash_segments", vcodec="none", acodec="aac", abr=64, **fragments),
        offer("mute.m3u8", "m3u8_native", vcodec="h264", acodec="none", height=90),
        offer("small.m3u8", "m3u8_native", vcodec="h264", acodec="aac", height=144),
        offer("large.m3u8", "m3u8_native", vcodec="h264", acodec="aac", height=720),
    ]
    page = {"id": "a", "title": "A", "extractor": "x", "extractor_key": "X", "formats": formats, "is_live": is_live}
    with YoutubeDL(CHOICE | {"quiet": True}) as chooser:
        info = chooser.process_ie_result(page, download=False)

    assert located_by(info).urls == [f"http://127.0.0.1:1/{expected}"]


def test_a_live_item_is_recorded_if_it_is_hls_and_otherwise_waits():
    live = {"live_status": "is_live", "url": "http://127.0.0.1:1/now"}

    assert located_by(live | {"protocol": "m3u8_native"}).urls == [live["url"]]
    with pytest.raises(NotYetError):
        located_by(live | {"protocol": "http_dash_segments"})


def test_a_page_that_needs_a_login_says_what_to_do():
    vimeo = YoutubeDL().get_info_extractor("Vimeo")
    with pytest.raises(ExtractorError) as refusal:
        vimeo.raise_login_required("The web client only works when logged-in")

    failure = failure_of(f"ERROR: {refusal.value}")

    assert (type(failure), "upload the file" in failure.detail) == (PermanentError, True)
