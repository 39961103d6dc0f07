"""The runbook's worked example: a bad release is seen, found, tried, mended and followed."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from playwright.sync_api import expect

from app.models.messages import Enriched
from tests.support import media
from tests.support.browser import assert_usable, button, press, watched_page
from tests.support.pipeline import Pipeline
from tests.support.poor_model import poor_model
from tests.support.site import Site

GOOD, POOR = "openai/whisper-base", "damaged-tiny"
SAID = {"markets": '"food and energy"', "lighthouse": "lighthouse keeper", "recipe": "butter"}


def upload(own, *clips):
    return own.upload(media.fresh(*clips))


def words_of(own, video_id):
    return [word["word"].strip(".,!?").lower() for word in own.transcript(video_id)["words"]]


def confidence(own):
    return own.metric("transcribe", "saidwhen_word_confidence_total") / own.metric("transcribe", "saidwhen_words_total")


@pytest.fixture(scope="module")
def own(servers):
    """A good release, then a bad one, then the good one again."""
    with Site() as collector, Pipeline(servers, apart=["transcribe"]) as own:
        own.collector, own.values["otlp_endpoint"] = collector, collector.url
        collector.put("/v1/traces", 200)
        own.start()
        own.earlier = own.finished(upload(own, "council"))["id"]
        own.confidences = [confidence(own)]
        own.restart("transcribe", transcribe={"model": poor_model()})
        own.spoilt = {clip: upload(own, clip) for clip in SAID}
        for video_id in own.spoilt.values():
            own.finished(video_id, 300)
        own.confidences.append(confidence(own))
        own.restart("transcribe")
        own.idle()
        yield own


def test_a_bad_release_moves_the_metric_and_stands_out_among_the_releases(own):
    poor, good = json.loads(own.cli("quality", "--json").stdout)["releases"]

    assert own.confidences[1] < own.confidences[0] - 0.05  # The alert rule's threshold.
    assert [(one["model"], one["videos"]) for one in (poor, good)] == [(POOR, 3), (GOOD, 1)]
    assert poor["confidence"] < good["confidence"] and 100 < good["words_a_minute"] < 260
    assert POOR in own.cli("quality").stdout


def test_search_the_library_and_a_plan_select_just_its_videos(own):
    began = own.video(own.spoilt["markets"])["accepted_at"]
    version = own.video(own.spoilt["markets"])["processing_version"]

    for chosen in (
        {"model": POOR},
        {"processing_version": version},
        {"added_since": began},
        {"transcribed_since": began},
    ):
        listed = [video["id"] for video in own.get("/v1/videos", **chosen)["videos"]]
        planned = own.post("/v1/replays", stage="transcribe", **chosen)["ids"]
        assert sorted(listed) == sorted(planned) == sorted(own.found(**chosen)) == sorted(own.spoilt.values()), chosen
    assert len(own.post("/v1/replays", stage="transcribe", model=POOR, sample=2)["ids"]) == 2
    assert own.spoilt["recipe"] in own.cli("replay", "transcribe", "--model", POOR).stdout


def test_a_trial_shows_the_words_before_and_after_and_publishes_nothing(own):
    published, documents = own.messages(Enriched), own.documents()

    printed = own.cli("replay", "transcribe", "--model", POOR, "--trial", "--sample", "3").stdout
    own.idle()

    assert "Tried 3 videos, and published nothing." in printed and "] → [" in printed
    assert (own.messages(Enriched), own.documents()) == (published, documents)
    assert {own.transcript(video_id)["model"] for video_id in own.spoilt.values()} == {POOR}


def test_an_admin_sees_it_and_tries_a_replay_on_health(own, browser):
    with watched_page(browser, own.url) as page:
        page.goto("/?view=health")
        press(button(page, f"Replay: {POOR}"))
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("3 videos, with")
        press(button(dialog, "Try five first"))
        expect(dialog).to_contain_text(
            re.compile(r"Nothing was published\. Of 3 videos, [1-3] changed and 0 failed"), timeout=300_000
        )
        expect(dialog.locator("ins").first).to_be_attached()
        assert_usable(page)
        press(button(dialog, "Close"))
        press(page.get_by_role("link", name=f"3 videos of {POOR}"))
        expect(page.locator("main")).to_contain_text("3 videos")

        page.goto(f"/?video={own.earlier}")
        press(page.locator("summary", has_text="History"))
        expect(page.locator("details", has_text="History")).to_contain_text("transcribe: done")


def test_the_words_are_found_at_the_moment_when_the_replay_returns_while_uploads_flow(own):
    assert not all(own.found(words, video=own.spoilt[clip]) for clip, words in SAID.items())
    before = {video_id: words_of(own, video_id) for video_id in own.spoilt.values()}

    with ThreadPoolExecutor(1) as uploader:
        newer = uploader.map(lambda clip: upload(own, clip), ["weather", "orchard"])
        plan = json.loads(own.cli("replay", "transcribe", "--model", POOR, "--force", "--execute", "--json").stdout)
        found = {clip: own.found(words) for clip, words in SAID.items()}

    assert found == {clip: [video_id] for clip, video_id in own.spoilt.items()}
    changed = {video_id for video_id, words in before.items() if words != words_of(own, video_id)}
    assert (plan["finished"], plan["failed"], plan["changed"]) == (3, 0, len(changed))
    assert {change["id"] for change in plan["changes"]} == changed
    assert [own.finished(video_id)["state"] for video_id in newer] == ["done", "done"]
    assert (own.found(model=POOR), len(own.hearings(own.earlier))) == ([], 1)


def test_a_videos_history_has_each_stages_wait_work_attempts_and_version(own):
    events = json.loads(own.cli("history", own.spoilt["recipe"], "--json").stdout)["events"]

    stages = ["api", "fetch", "detect-language", "transcribe", "enrich", "transcribe", "enrich"]
    assert [event["stage"] for event in events] == stages
    assert all(event["work_s"] > 0 and event["attempts"] == 1 for event in events[1:])
    assert events[3]["version"] != events[5]["version"] == own.video(own.spoilt["recipe"])["processing_version"]


def test_a_video_is_processing_while_it_downloads_and_its_history_names_a_failure(own, site):
    site.put("/slow.mp4", lambda _: site.closing.wait(4) or 404)
    video_id = own.submit(f"{site.url}/slow.mp4")

    own.eventually(lambda: own.video(video_id)["state"] == "processing")
    own.finished(video_id)
    own.idle()

    last = own.get(f"/v1/videos/{video_id}/history")["events"][-1]
    assert (last["stage"], last["outcome"], last["cause"]) == ("fetch", "failed", own.video(video_id)["cause"])


def test_one_trace_runs_from_the_callers_request_to_the_index(own):
    trace_id, caller = "ab" * 16, "cd" * 8
    files, headers = {"file": media.fresh("guest")}, {"traceparent": f"00-{trace_id}-{caller}-01"}
    video_id = own.http.post("/v1/videos", files=files, headers=headers).json()["id"]

    def path_to_the_index():
        exports = [ExportTraceServiceRequest.FromString(request.body) for request in own.collector.requests]
        every = [
            span for one in exports for of in one.resource_spans for scope in of.scope_spans for span in scope.spans
        ]
        spans = {span.span_id.hex(): span for span in every if span.trace_id.hex() == trace_id}
        for span in spans.values():
            path = [span]
            while parent := spans.get(path[0].parent_span_id.hex()):
                path.insert(0, parent)
            if [step.name for step in path] == ["api", "fetch", "detect-language", "transcribe", "enrich", "index"]:
                return path
        return None

    first, *stages = own.eventually(path_to_the_index)

    assert first.parent_span_id.hex() == caller
    assert not any(b"/v1/" in request.body for request in own.collector.requests)
    assert {one.value.string_value for span in stages for one in span.attributes if one.key == "video.id"} == {video_id}
