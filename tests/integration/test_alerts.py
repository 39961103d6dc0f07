import base64
import hmac
import io
import json
from datetime import timedelta

import feedparser
import pytest

from app.models import clock
from tests.support import messages
from tests.support.pipeline import Pipeline


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, apart=["alert"]) as own:
        yield own.start("enrich", "index", "alert", "operate", "api")


def finish(pipeline, name, text, **fields):
    now = clock.now()
    pipeline.publish(message := messages.transcribed(messages.video(name, at=now, **fields), text, at=now))
    pipeline.eventually(lambda: message.video.id in pipeline.found(state="done"))
    return message


def entries(pipeline, alert):
    feed = feedparser.parse(io.BytesIO(pipeline.http.get(alert["feed_url"]).raise_for_status().content))
    assert (feed.version, feed.bozo) == ("atom10", False)
    return feed.entries


def test_a_match_reaches_the_feed_and_the_webhook_once_whatever_is_replayed(own, site):
    finish(own, "earlier", "the harbour bridge is closed")
    answers = [500, 503, 500, 500, 204]
    hook = site.put("/hook", lambda _: answers.pop(0) if answers else 204)
    alert = json.loads(own.cli("alerts", "add", "harbour NEAR/2 bridges", "-toll", "--webhook", hook, "--json").stdout)

    finish(own, "other", "the harbour toll bridge")
    match = finish(own, "match", "today the harbour bridge opens", title="<b>Open</b> & shut")
    own.eventually(lambda: not answers)
    own.publish(messages.transcribed(match.video, "today the harbour bridge reopens", at=clock.now()))
    for stage in ("enrich", "alert"):
        own.post("/v1/replays", stage=stage, execute=True)
    own.idle()

    *failed, posted = site.asked_for("/hook")
    body, headers = json.loads(posted.body), posted.headers
    assert len(failed) == 4
    assert {request.headers["webhook-id"] for request in failed} == {headers["webhook-id"]}
    assert (body["video"]["id"], body["moments"][0]["quote"], body["moments"][0]["start_s"]) == (
        match.video.id,
        "harbour bridge",
        1,
    )
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + posted.body
    expected = hmac.digest(base64.b64decode(alert["secret"][6:]), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(expected).decode()}"
    (entry,) = own.eventually(lambda: entries(own, alert))
    assert (entry.title, entry.title_detail.type, entry.link[-7:]) == ("<b>Open</b> & shut", "text/plain", "&t=1.00")
    assert own.dead_letters() == []
    listed = own.cli("alerts", "list", "--json").stdout
    assert alert["secret"] not in listed
    assert "/hook" not in listed


def test_slack_gets_plain_text_and_a_refusing_webhook_holds_up_no_other(own, site):
    own.post("/v1/alerts", query="comet", webhook_url=site.put("/gone", 410))
    own.post("/v1/alerts", query="comets~", name="Sky", webhook_url=site.put("/slack", 200), webhook_format="slack")

    video = finish(own, "sky", "a comet is coming", title="<!channel> look").video

    (posted,) = own.eventually(lambda: site.asked_for("/slack"))
    assert json.loads(posted.body)["text"].startswith("Sky: &lt;!channel&gt; look\n“a comet is coming”\nhttp")
    assert [letter["cause"] for letter in own.eventually(lambda: own.dead_letters(stage="alert"))] == ["not_found"]
    assert own.video(video.id)["state"] == "done"


def test_a_removed_alert_stops_and_a_feed_needs_its_own_address(own, site):
    alert = own.post("/v1/alerts", query="glacier", webhook_url=site.put("/hook", 200))
    finish(own, "first", "a glacier")
    own.eventually(lambda: site.requests)
    assert own.http.get(alert["feed_url"][:-1] + "x").status_code == 404

    own.cli("alerts", "remove", alert["id"])
    finish(own, "second", "another glacier")
    own.idle()

    assert (len(site.requests), own.http.get(alert["feed_url"]).status_code) == (1, 404)


def test_an_alert_keeps_its_filters_and_through_an_edit_its_feed_and_secret(own, site):
    hook, long = site.put("/hook", 200), "a geyser " * 30
    finish(own, "before", long)
    alert = own.post("/v1/alerts", query="geyser", min_duration_s=20, since="7d", webhook_url=hook)
    assert "matched 1 video " in own.cli("alerts", "preview", alert["id"]).stdout

    finish(own, "short", "a geyser")
    finish(own, "stale", long, published_at=clock.now() - timedelta(days=8))
    finish(own, "long", long)
    own.eventually(lambda: site.requests)
    assert [entry.title for entry in entries(own, alert)] == ["long"]
    edited = json.loads(own.cli("alerts", "edit", alert["id"], "fumarole", "--clear-filters", "--json").stdout)
    finish(own, "unwanted", long)
    finish(own, "wanted", "a fumarole")
    own.idle()

    assert [json.loads(request.body)["video"]["title"] for request in site.requests] == ["long", "wanted"]
    assert (edited["feed_url"], edited["name"], edited["filters"]) == (alert["feed_url"], "fumarole", {})
    last = site.requests[-1]
    signed = f"{last.headers['webhook-id']}.{last.headers['webhook-timestamp']}.".encode() + last.body
    expected = hmac.digest(base64.b64decode(alert["secret"][6:]), signed, "sha256")
    assert last.headers["webhook-signature"] == f"v1,{base64.b64encode(expected).decode()}"


def test_a_test_is_marked_and_the_last_delivery_and_failure_are_shown(own, site):
    alert = own.post("/v1/alerts", query="quasar", webhook_url=site.put("/hook", 200))
    own.cli("alerts", "test", alert["id"])
    site.put("/hook", 403)

    refusal = own.cli("alerts", "test", alert["id"], check=False)

    shown = next(one for one in own.get("/v1/alerts")["alerts"] if one["id"] == alert["id"])
    assert json.loads(site.requests[0].body)["type"] == "alert.test"
    assert (refusal.returncode, shown["last_delivery"]["error"]) == (1, None)
    assert "answered 403" in shown["last_failure"]["error"]


def test_the_guard_covers_webhooks(own, site):
    refused = own.http.post(
        "/v1/alerts", json={"query": "x", "webhook_url": site.url.replace("127.0.0.1", "localhost")}
    )
    own.post("/v1/alerts", query="volcano", webhook_url=site.put("/hook", 200))
    own.restart("alert", fetch={"allow_hosts": ""})

    finish(own, "volcano", "a volcano")

    assert "private address" in refused.json()["detail"]
    own.eventually(lambda: own.dead_letters(cause="private_address"))
    assert site.requests == []
