import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from app.media.pcm import RATE
from app.models.messages import Enriched
from app.text.scripts import plain_terms
from tests.support import media
from tests.support.broadcast import Broadcast, Radio, TokenAuth, master_of, numbers_in, segments_of, spliced, tones
from tests.support.pipeline import Pipeline
from tests.support.platforms import PeerTube
from tests.support.site import Site, item, rss

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
VIDEO_S = 60


@pytest.fixture(scope="module")
def running(servers):
    with Pipeline(
        servers,
        apart=["fetch", "transcribe"],
        fetch={"live_patience_s": 6, "live_video_s": VIDEO_S, "max_live_streams": 2},
    ) as own:
        yield own.start()


@pytest.fixture
def own(running):
    yield running
    running.eventually(lambda: not running.with_services(lambda services: services.catalog.recordings.active()))


def recorded_past(pipeline, video_id, seconds):
    return pipeline.eventually(lambda: ((video := pipeline.video(video_id))["duration_s"] or 0) > seconds and video)


def sound_of(pipeline, video_id):
    response = pipeline.http.get(f"/v1/videos/{video_id}/media", params={"audio": True})
    assert response.is_success, response.text
    return media.samples_of(response.content)


def numbers_of(pipeline, video_id):
    assert (video := pipeline.finished(video_id))["state"] == "done", video
    return numbers_in(sound_of(pipeline, video_id))


def on_air(pipeline, broadcast, count=3):
    video_id = pipeline.submit(broadcast.air(count).url)
    recorded_past(pipeline, video_id, broadcast.ends_s[count - 1] - 1)
    return video_id


def to_its_end(pipeline, broadcast, video_id, recorded_s=0):
    broadcast.ends = True
    while broadcast.out < len(broadcast.segments):
        broadcast.air(3)
        end_s = recorded_s + broadcast.ends_s[broadcast.out - 1] - 1
        pipeline.eventually(lambda end_s=end_s: pipeline.video(video_id)["duration_s"] > end_s)


def terms_of(transcript):
    return plain_terms(transcript["text"])


def test_words_are_found_played_and_alerted_on_while_the_stream_is_live(own, site):
    alert = own.post("/v1/alerts", name="Lights", query="lighthouse", webhook_url=site.put("/hook", 204))
    speech = media.join("lighthouse", "orchard", "council", "recipe", "lighthouse", media.silence(1))
    broadcast = Broadcast(site, segments_of(speech), window=8, first_number=700)
    video_id = on_air(own, broadcast, 8)

    hit = own.eventually(lambda: next((hit for hit in own.hits("lighthouse") if hit["id"] == video_id), None))
    assert (hit["live"], hit["state"]) == (True, "processing")
    posted = json.loads(own.eventually(lambda: site.asked_for("/hook"))[0].body)
    assert posted["video"]["id"] == video_id
    assert np.abs(media.samples_of(own.http.get(f"/v1/videos/{video_id}/media").content)).max() > 0.1
    clip = own.http.get(f"/v1/videos/{video_id}/clip", params={"start_s": 1, "end_s": 3})
    assert len(media.samples_of(clip.content)) == pytest.approx(2 * RATE, abs=RATE / 5)
    early = own.get(f"/v1/videos/{video_id}/transcript")["words"]
    assert own.messages(Enriched, video_id) == []

    to_its_end(own, broadcast, video_id)
    video, transcript = own.finished(video_id), own.transcript(video_id)
    assert (video["live"], video["partial"]) == (False, False)
    assert transcript["words"][: len(early)] == early
    assert sum(event["audio_s"] for event in own.hearings(video_id)) <= video["duration_s"]
    assert [terms_of(transcript).count(word) for word in ("lighthouse", "apples", "bridge", "butter")] == [2, 1, 1, 1]
    assert [record.video.live for record in own.messages(Enriched, video_id)] == [False]
    own.idle()
    assert len(site.asked_for("/hook")) == 1
    own.http.delete(f"/v1/alerts/{alert['id']}")


@pytest.mark.parametrize("form", ["mpegts", "fmp4"])
def test_segments_are_joined_with_no_click(own, site, form):
    pitch = np.sin(2 * np.pi * 440 * np.arange(12 * RATE) / RATE).astype(np.float32) * 0.3
    broadcast = Broadcast(site, segments_of(pitch, form=form))
    to_its_end(own, broadcast, video_id := on_air(own, broadcast, 2))
    own.finished(video_id)

    sound = sound_of(own, video_id)[RATE // 2 : 11 * RATE]
    unexpected = sound[2:] + sound[:-2] - 2 * np.cos(2 * np.pi * 440 / RATE) * sound[1:-1]
    assert np.abs(unexpected).max() < 0.02


def test_a_splice_a_key_that_changes_and_separate_audio_lose_nothing(own, site):
    segments = spliced(segments_of(tones(range(4))), segments_of(tones(range(4, 9)), rate=22050, start_s=5000))
    broadcast = Broadcast(site, segments, encrypted=True).air(3)
    master = '#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="Main",URI="live/index.m3u8"\n'
    video_id = own.submit(site.put("/master.m3u8", master + '#EXT-X-STREAM-INF:BANDWIDTH=1,AUDIO="a"\npicture.m3u8'))
    recorded_past(own, video_id, 5)
    broadcast._key = bytes(range(16))
    to_its_end(own, broadcast, video_id)

    assert numbers_of(own, video_id) == list(range(9))


def test_a_hiccup_and_a_stale_copy_of_the_playlist_lose_and_repeat_nothing(own, site):
    broadcast = Broadcast(site, segments_of(tones(range(10))))
    video_id = on_air(own, broadcast, 4)
    for trouble in ("lag", "failure"):
        polls = len(site.asked_for("/live/index.m3u8"))
        setattr(broadcast, trouble, 2 if trouble == "lag" else 503)
        own.eventually(lambda polls=polls: len(site.asked_for("/live/index.m3u8")) > polls + 1)
        setattr(broadcast, trouble, 0)
        recorded_past(own, video_id, broadcast.ends_s[broadcast.air(1).out - 1] - 1)
    to_its_end(own, broadcast, video_id)

    assert numbers_of(own, video_id) == list(range(10))
    assert not own.video(video_id)["partial"]


@pytest.mark.parametrize("back_with", [3, 5], ids=["fewer segments", "more segments"])
def test_a_restarted_sequence_with_the_same_names_is_new(own, site, back_with):
    broadcast = Broadcast(site, segments_of(tones(range(4))))
    video_id = on_air(own, broadcast, 4)
    broadcast.failure = 503
    broadcast.restart(segments_of(tones(range(10, 15))))
    broadcast.air(back_with).failure = None
    recorded_past(own, video_id, 13)
    broadcast.air().ends = True

    assert numbers_of(own, video_id) == [0, 1, 2, 3, 10, 11, 12, 13, 14]


@pytest.mark.parametrize("starts_at", [None, NOON], ids=["by count", "by its clock"])
def test_what_left_the_playlist_is_a_gap_and_later_times_stay_true(own, site, starts_at):
    broadcast = Broadcast(site, segments_of(tones(range(10))), window=3, starts_at=starts_at)
    video_id = on_air(own, broadcast)
    broadcast.ends = True
    broadcast.air()

    assert numbers_of(own, video_id) == [0, 1, 2, None, None, None, None, 7, 8, 9]
    video = own.video(video_id)
    assert video["partial"]
    assert video["gaps"] == [{"start_s": pytest.approx(6, abs=0.1), "end_s": pytest.approx(14, abs=0.1)}]


@pytest.mark.parametrize("failure", [None, 404], ids=["frozen", "gone"])
def test_a_stream_that_just_stops_is_finished(own, site, failure):
    broadcast = Broadcast(site, segments_of(tones(range(9))))
    video_id = on_air(own, broadcast)
    broadcast.failure = failure

    assert numbers_of(own, video_id) == [0, 1, 2]


def test_a_user_stops_a_recording_and_starts_another(own, site):
    broadcast = Broadcast(site, segments_of(tones(range(20))), window=3).play(1)
    video_id = own.submit(broadcast.url)
    assert recorded_past(own, video_id, 1)["live"]
    assert own.submit(broadcast.url) == video_id

    own.cli("stop", video_id)

    assert not own.video(video_id)["live"]
    assert numbers_of(own, video_id)[0] == 0
    again = own.submit(broadcast.url)
    assert again != video_id
    assert recorded_past(own, again, 1)["stream_id"] == video_id
    own.http.delete(f"/v1/videos/{again}")
    own.eventually(lambda: not (own.objects / "videos" / again).exists())
    assert own.http.post(f"/v1/videos/{own.spoken('hello there')}/stop").status_code == 409


def test_a_stream_past_the_limit_is_refused_until_another_ends(own, site):
    segments = segments_of(tones(range(30)))
    broadcasts = [Broadcast(site, segments, f"/{number}").play() for number in range(3)]
    taken = [recorded_past(own, own.submit(one.url), 1)["id"] for one in broadcasts[:2]]

    refused = own.finished(own.submit(broadcasts[2].url))

    assert (refused["state"], refused["cause"]) == ("failed", "too_many_streams")
    assert "at most 2 streams" in refused["reason"]
    for video_id in taken:
        own.post(f"/v1/videos/{video_id}/stop")
    own.post(f"/v1/videos/{refused['id']}/retry")
    assert recorded_past(own, refused["id"], 1)["live"]
    own.post(f"/v1/videos/{refused['id']}/stop")


def test_a_channel_is_cut_into_videos_and_a_phrase_is_found_across_the_cut(own, site):
    said = media.join("recipe", "council")
    before_s = VIDEO_S * 0.9 - len(media.sound("recipe")) / RATE - 2
    broadcast = Broadcast(site, segments_of(media.join(media.silence(before_s), said)), window=99, starts_at=NOON)
    broadcast.air(3)
    first_id = own.submit(broadcast.url, title="Channel nine", tags=["news"])
    recorded_past(own, first_id, 5)
    broadcast.air().ends = True
    first = own.finished(first_id)
    second = own.finished(first["followed_by"])

    assert (second["title"], second["tags"], second["follows"]) == ("Channel nine", ["news"], first_id)
    assert datetime.fromisoformat(first["published_at"]) == NOON
    offset_s = (datetime.fromisoformat(second["published_at"]) - NOON) / timedelta(seconds=1)
    earlier, later = own.transcript(first_id), own.transcript(second["id"])
    whole = own.transcript(own.upload(media.encode(said)))
    assert terms_of(earlier) + terms_of(later) == terms_of(whole)
    assert later["words"][-1]["start_s"] + offset_s == pytest.approx(whole["words"][-1]["start_s"] + before_s, abs=0.5)
    phrase = " ".join([*terms_of(earlier)[-3:], *terms_of(later)[:2]])
    (hit,) = own.hits(f'"{phrase}"', tag="news")
    assert (hit["id"], plain_terms(hit["moments"][0]["quote"])) == (second["id"], phrase.split())
    assert own.found(f'"{" ".join(terms_of(earlier)[-3:])}"', tag="news") == [first_id]

    own.http.delete(f"/v1/videos/{first_id}")
    own.eventually(lambda: not own.found(f'"{phrase}"', tag="news"))
    assert own.messages(Enriched, second["id"])[-1].transcript.lead_in == []


def test_killed_workers_leave_no_hole_and_no_repeat(own, site):
    speech = media.join("science", "lighthouse", "recipe", "orchard", "council", media.silence(1))[: 50 * RATE]
    broadcast = Broadcast(site, segments_of(speech), window=30)
    video_id = on_air(own, broadcast, 7)
    own.eventually(lambda: own.get(f"/v1/videos/{video_id}/transcript")["words"])
    for stage in ("transcribe", "fetch"):
        own.workers.pop(stage)[0].kill()
        if stage == "transcribe":  # Recording goes on without it.
            while own.stages()["transcribe"]["lag"] < 3 and broadcast.out < len(broadcast.segments):
                recorded_past(own, video_id, broadcast.ends_s[broadcast.air(1).out - 1] - 1)
            assert own.stages()["transcribe"]["lag"] >= 3
            own.eventually(lambda: own.get("/v1/search")["covers"]["in_pipeline"] == 1)
    broadcast.air().ends = True
    own.start("fetch", "transcribe")

    transcript = own.transcript(video_id)
    assert own.video(video_id)["duration_s"] == pytest.approx(len(speech) / RATE, abs=0.2)
    whole = terms_of(own.transcript(own.upload(media.encode(speech))))
    assert abs(len(terms_of(transcript)) - len(whole)) <= 2
    assert [terms_of(transcript).count(word) for word in ("telescope", "midnight", "apples", "bridge")] == [1] * 4


@pytest.mark.parametrize(
    ("form", "codec", "content_type", "is_icecast"),
    [
        ("mp3", "libmp3lame", "audio/mpeg", True),
        ("adts", "aac", "audio/aacp", True),
        ("ogg", "libopus", "application/ogg", True),
        ("mp3", "libmp3lame", "audio/mpeg", False),
    ],
)
def test_an_endless_response_is_recorded_through_a_dropped_connection(own, site, form, codec, content_type, is_icecast):
    count = 12 if is_icecast else 16
    hiss = np.random.default_rng(0).normal(0, 0.01, count * 2 * RATE).astype(np.float32)
    data = media.encode(tones(range(count)) + hiss, form, codec, {"id3v2_version": "0"}, rate=48000)
    radio = Radio(site, data, count * 2, content_type, burst_s=10, speed=2, is_icecast=is_icecast)
    video_id = own.submit(site.put("/listen.pls", f"[playlist]\nFile1={radio.url}\nFile2={radio.url}-mirror\n"))
    assert recorded_past(own, video_id, 1)["live"]
    radio.drop_listeners()

    assert numbers_of(own, video_id) == list(range(count))
    assert (own.video(video_id)["partial"], own.video(video_id)["reason"]) == (False, "Nobody speaks in it.")
    assert own.video(video_id)["title"] == ("Harbour FM" if is_icecast else "127.0.0.1")


def test_a_stream_is_found_through_a_watch_page_and_through_a_feed(own, site):
    segments = segments_of(tones(range(30)))
    on_page, in_feed = (Broadcast(site, segments, path).play() for path in ("/page", "/feed"))
    page = f'<html><head><title>The hearing</title></head><body><video src="{on_page.url}"></video></body></html>'
    video_id = own.submit(site.put("/watch", page))
    source = own.watch(site.put("/feed.xml", rss(item("The briefing", in_feed.url))))

    assert recorded_past(own, video_id, 1)["title"].startswith("The hearing")
    listed = own.eventually(lambda: own.get("/v1/videos", source=source)["videos"])[0]["id"]
    assert recorded_past(own, listed, 1)["live"]
    own.post(f"/v1/videos/{video_id}/stop")
    own.http.delete(f"/v1/sources/{source}")
    own.eventually(lambda: not own.video(listed)["live"])


def test_a_peertube_live_waits_until_it_starts_and_is_then_recorded(own, site):
    own.restart("fetch", fetch={"live_recheck_s": 0.3})
    broadcast = Broadcast(site, segments_of(tones(range(3)))).air()
    live = {"isLive": True, "streamingPlaylists": [{"playlistUrl": broadcast.url, "files": []}]}
    key = PeerTube(site).publish("Council", b"", state={"id": 4}, **live)
    video_id = own.submit(f"{site.url}/videos/watch/{key}")
    waiting = own.eventually(lambda: (video := own.video(video_id))["state"] == "retrying" and video)
    assert (waiting["cause"], waiting["attempt"]) == ("live", 0)

    site.pages[f"/api/v1/videos/{key}"]["state"] = {"id": 1}

    assert recorded_past(own, video_id, 5)["title"] == "Council"
    broadcast.ends = True
    assert numbers_of(own, video_id) == [0, 1, 2]


def test_an_address_that_expires_is_asked_for_again(own, site):
    segments = segments_of(tones(range(6)))
    old, new = (Broadcast(site, segments, path).air(3) for path in ("/old", "/new"))
    video_id = own.submit(site.put("/channel.m3u", old.url))
    recorded_past(own, video_id, 5)
    site.put("/channel.m3u", new.air(1).url)
    old.failure = 403
    recorded_past(own, video_id, 7)
    to_its_end(own, new, video_id)

    assert numbers_of(own, video_id) == list(range(6))


def test_sessions_are_renewed_at_once_and_the_last_one_may_have_ended(own, site):
    segments = segments_of(tones(range(7)))
    first, second, last = (Broadcast(site, segments, f"/session/{number}") for number in range(3))
    video_id = own.submit(site.put("/hearing/master.m3u8", master_of(first.air(3).url)))
    recorded_past(own, video_id, 5)
    site.put("/hearing/master.m3u8", master_of(second.air(4).url))
    first.failure = 403
    recorded_past(own, video_id, 7)
    last.air().ends = True
    site.put("/hearing/master.m3u8", master_of(last.url))
    second.failure = 403

    assert numbers_of(own, video_id) == list(range(7))
    assert (own.video(video_id)["title"], own.video(video_id)["partial"]) == ("hearing", False)
    assert len(site.asked_for("/session/2/6.ts")) == 1


def test_a_streams_cookies_outlast_its_token_and_its_worker_and_are_never_logged(own, site):
    own.restart("fetch", log_level="debug")
    broadcast = Broadcast(site, segments_of(tones(range(6))), encrypted=True).air(2)
    auth = TokenAuth(site, broadcast.url)
    video_id = own.submit(auth.url)
    recorded_past(own, video_id, 3)
    auth.token, auth.session = "expired", auth.session + "renewed"
    auth.accepted.add(auth.session)
    recorded_past(own, video_id, broadcast.ends_s[broadcast.air(1).out - 1] - 1)
    own.stop("fetch")
    auth.accepted = {auth.session}
    broadcast.air().ends = True
    own.start("fetch")

    assert numbers_of(own, video_id) == list(range(6))
    shown = [log.read_bytes() for log in (own.folder / "logs").glob("*.log")]
    stored = [path.read_bytes() for path in (own.objects / "videos" / video_id).rglob("*.avro")]
    assert stored
    assert not any(b"9c1e77d0" in text for text in [*shown, *stored])


def test_recorders_that_keep_failing_give_up_their_places_and_say_so(own, site):
    segments = segments_of(tones(range(3)))
    with Site() as other:
        refusing, unstorable = Broadcast(other, segments), Broadcast(site, segments)
        video_ids = [on_air(own, broadcast) for broadcast in (refusing, unstorable)]
        other.put("/live/index.m3u8", lambda request: request.reply(429, Retry_After=1))
        unstorable.restart(segments_of(tones(range(5, 8))), first_number=2**63)  # Too large for the store.
        unstorable.air()

        assert [numbers_of(own, video_id) for video_id in video_ids] == [[0, 1, 2]] * 2
    assert [own.video(video_id)["partial"] for video_id in video_ids] == [True, True]
    own.eventually(lambda: not own.with_services(lambda services: services.catalog.recordings.active()))


def test_a_protected_stream_fails_with_its_reason(own, site):
    playlist = '#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://a"\n#EXTINF:2,\n0.ts'
    site.put("/0.ts", b"\x47" * 188)

    video = own.finished(own.submit(site.put("/drm.m3u8", playlist)))

    assert (video["state"], video["cause"], video["live"]) == ("failed", "protected", False)


def test_the_last_window_of_a_stream_that_has_ended_is_marked_partial(own, site):
    broadcast = Broadcast(site, segments_of(tones(range(9))), window=3).air()
    broadcast.ends = True

    assert own.finished(own.submit(broadcast.url))["partial"]
