"""Each platform's own rules, against stand-ins that keep them."""

import re
import time
from datetime import UTC, datetime

import pytest

from app.adapters.opensearch import connect
from app.agents.discover.kinds import Reading, identify, kinds
from app.errors import NotYetError, UserError
from app.models.messages import Cursor
from app.settings import load_settings
from app.speech.whisper.ctranslate import gpu_compute_type
from tests.support import platforms
from tests.support.outbound import poll, with_client
from tests.support.pipeline import ROOT


def first_poll(url, **discover):
    async def act(client):
        return await poll(client, Cursor(source=await identify(url, client)))

    return with_client(act, **discover)


def test_thirty_sources_on_one_mastodon_server_are_polled_for_a_whole_window_with_no_refusal(site):
    mastodon = platforms.Mastodon(site)
    for number in range(10):
        mastodon.publish(f"Video {number}", b"")

    async def five_minutes(client):
        _, cursor = await poll(client, Cursor(source=await identify(mastodon.url, client)))
        mastodon.limit_rate()
        site.requests.clear()
        for _ in range(30 * 5):
            await poll(client, cursor)

    with_client(five_minutes)

    assert {request.status for request in site.requests} == {200}
    assert len(site.asked_for("/api/v1/timelines/tag/news")) == 150
    assert any("/statuses/" in request.route for request in site.requests)
    assert not any("min_id" in request.query for request in site.requests)


def test_a_rate_limit_that_is_used_up_is_waited_out_before_the_server_refuses(site):
    mastodon = platforms.Mastodon(site)
    mastodon.limit_rate(20)

    async def without_pause(client):
        cursor = Cursor(source=await identify(mastodon.url, client))
        for _ in range(30):
            await poll(client, cursor)

    with pytest.raises(NotYetError) as wait:
        with_client(without_pause)

    assert 240 < wait.value.delay_s <= 301
    assert 429 not in [request.status for request in site.requests]


@pytest.mark.parametrize(("kind", "name"), [("video", "a.mp4"), ("audio", "a"), ("unknown", "a.mp3?v=2")])
def test_media_that_mastodon_has_not_cached_comes_from_its_own_server(site, kind, name):
    mastodon = platforms.Mastodon(site)
    for title in ("Cached", "Uncached"):
        mastodon.publish(title, b"")
        (attachment,) = mastodon.statuses[-1]["media_attachments"]
        attachment["remote_url"] = f"{site.url}/remote/{name}"
    attachment |= {"type": kind, "url": f"{site.url}/media_proxy/7/original"}

    entries, _ = first_poll(mastodon.url)

    assert [entry.media_url for entry in entries] == [f"{site.url}/remote/{name}", f"{site.url}/96.mp4"]


def test_a_timeline_says_how_many_posts_it_left_out(site):
    mastodon = platforms.Mastodon(site)
    mastodon.publish("Shy", b"", indexable=False)
    mastodon.publish("Willing", b"")

    assert "1 of its latest 2 posts" in first_poll(mastodon.url)[1].warning


def test_each_broadcast_of_a_peertube_live_video_is_an_entry_while_it_is_on_the_air(site):
    peertube = platforms.PeerTube(site)
    for title, state in (("Waiting", {"state": {"id": 4}}), ("Ended", {"state": {"id": 5}}), ("On air", {})):
        key = peertube.publish(title, b"")
        peertube.videos[0] |= {"isLive": True, **state}

    (first,), _ = first_poll(peertube.url)
    peertube.videos[0] |= {"publishedAt": platforms.now(), "state": {"id": 1}}
    (second,), _ = first_poll(peertube.url)

    assert (first.title, first.media_url) == ("On air", f"{site.url}/videos/watch/{key}")
    assert first.video_id != second.video_id


def test_a_playlist_that_cannot_be_listed_says_that_it_shows_only_its_start(site):
    playlist = platforms.YouTubePlaylist(site)
    playlist.publish("First", b"")
    site.put("/playlist", 404)

    entries, cursor = first_poll(playlist.url, youtube_url=site.url)

    assert [entry.title for entry in entries] == ["First"]
    assert cursor.warning.startswith("Only its first 15 videos can be seen.")


def record_key(time_s):
    number = int(time_s * 1e6) << 10
    return "".join("234567abcdefghijklmnopqrstuvwxyz"[number >> shift & 31] for shift in range(60, -1, -5))


def test_old_posts_that_a_resynchronised_repository_sends_again_are_not_new(site):
    now_s, old_s = time.time(), time.time() - 30 * 86400
    posts = {
        "resent": (record_key(old_s), old_s),
        "resent-with-a-named-key": ("named", old_s),
        "new-with-a-wrong-clock": (record_key(now_s), old_s),
        "new": (record_key(now_s + 1), now_s),
    }

    async def taken(client):
        source = await identify(bluesky.url, client)
        bluesky.send("did:plc:ada", "sync", {"rev": record_key(now_s)})
        for key, created_s in posts.values():
            created_at = datetime.fromtimestamp(created_s, UTC).isoformat()
            bluesky.post("did:plc:ada", key, {"createdAt": created_at, "embed": {"$type": "app.bsky.embed.video"}})
        cursor = Cursor(source=source, position={"time_us": str(int(now_s * 1e6))})
        batches, keys = kinds()["bluesky"].read(Reading(cursor, client, None)), []
        while posts["new"][0] not in keys:
            keys += [entry.media_url.rpartition("/")[2] for entry in (await anext(batches)).entries]
        await batches.aclose()
        return keys

    with platforms.Bluesky(site, version=2) as bluesky:
        keys = with_client(taken, bluesky_api_url=site.url)

    assert [name for name, (key, _) in posts.items() if key in keys] == ["new-with-a-wrong-clock", "new"]


@pytest.mark.parametrize("host", ["abc123.eu-west-1.aoss.amazonaws.com", "abc123.aoss.eu-west-1.on.aws"])
def test_opensearch_serverless_is_refused_by_name_before_any_call(host):
    with pytest.raises(UserError, match="OpenSearch Serverless"):
        connect(load_settings(opensearch={"url": f"https://{host}"}).opensearch)


@pytest.mark.parametrize(
    ("supported", "expected"),
    [
        ({"float32", "int8_float16", "float16", "int8", "int8_float32"}, "float16"),
        ({"float32", "int8", "int8_float32"}, "int8_float32"),
        ({"float32"}, "float32"),
    ],
    ids=["Volta", "Pascal", "Maxwell"],
)
def test_a_gpu_is_asked_only_for_a_type_that_it_supports(supported, expected):
    assert gpu_compute_type(supported) == expected


def test_each_image_has_the_gates_models_whatever_it_is_built_with():
    gate = load_settings().detect_language
    installs = re.findall(r"^RUN saidwhen models ([^&\n]*)", (ROOT / "gpu-images/Dockerfile").read_text(), re.MULTILINE)

    always = {gate.quick_model, gate.careful_model, "$MODELS"}
    on_cpu, on_gpu = (set(line.split()) for line in installs)
    assert (on_cpu, on_gpu) == (always | {"--annotators"}, always)  # Only transcription runs in the GPU image.
