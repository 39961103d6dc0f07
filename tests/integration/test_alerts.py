import base64
import hmac
import io
import json

import feedparser
import pytest

from app.models import clock
from tests.support import messages
from tests.support.pipeline import Pipeline


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers) as own:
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
    assert (entry.title, entry.title_detail.type, entry.link[-7:]) == ("<b>Open</b> & shut", "text/plain", "#t=1.00")
    assert own.dead_letters() == []
    listed = own.cli("alerts", "list", "--json").stdout
    assert alert["secret"] not in listed
    assert "/hook" not in listed


def test_slack_gets_plain_text_and_a_refusing_webhook_holds_up_no_other(own, site):
    own.post("/v1/alerts", query="comet", webhook_url=site.put("/gone", 410))
    own.post("/v1/alerts", query="comets~", name="Sky", webhook_url=site.put("/slack", 200), webhook_format="slack")

    video = finish(own, "sky", "a comet is coming", title="<!channel> look").video

    (posted,) = own.eventually(lambda: site.asked_for("/slack"))
    assert json.loads(posted.body)["text"].startswith("Sky: &lt;!channel&gt; look\n“a comet is coming”\n<http")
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
