"""Alerts by email, through a real SMTP server."""

import os
import time

import pytest

from tests.support.mail import mail_server
from tests.support.pipeline import Pipeline

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data:DeprecationWarning")


@pytest.fixture(scope="module")
def served(servers, tmp_path_factory):
    with mail_server(tmp_path_factory.mktemp("mail")) as (mailbox, email):
        # The next digest is then always a whole day away, whatever the time.
        email |= {
            "allowed_domains": "example.org",
            "digest_at": time.strftime("%H:%M:%S", time.gmtime(time.time() - 5)),
        }
        with Pipeline(servers, email=email, store={"sweep_interval_s": 0.3}) as own:
            yield own.start("fetch", "detect-language", "enrich", "index", "alert", "operate", "api"), mailbox


def test_a_match_is_mailed_once_even_after_an_outage_and_its_title_stays_text(served):
    own, mailbox = served
    alert = own.post("/v1/alerts", query="harbour", name="Ports", email="desk@example.org")
    mailbox.refusal = "451 Try later"

    video_id = own.written("The harbour is closed.", title="Störung =?utf-8?q?=0ABcc:_x@example.org?=")
    own.eventually(lambda: "451" in str(own.get("/v1/alerts")["alerts"][0]["last_failure"]))
    mailbox.refusal = None

    (message,) = own.eventually(lambda: mailbox.to("desk@example.org"))
    assert (message["Subject"].startswith("Ports: Störung"), message["Bcc"]) == (True, None)
    assert "“The harbour is closed.”" in message.get_content()
    assert f"{own.url}/?video={video_id}&t=0.50" in message.get_content()
    own.edit(video_id, title="Renamed")
    own.idle()
    assert own.post(f"/v1/alerts/{alert['id']}/test")["error"] is None
    assert [one["Subject"][:8] for one in mailbox.to("desk@example.org")] == ["Ports: S", "Test of "]


def test_a_mail_that_was_refused_is_sent_by_a_redrive(served):
    own, mailbox = served
    own.post("/v1/alerts", query="quarry", name="Mines", email="mines@example.org")
    mailbox.refusal = "554 Not today"
    video_id = own.written("The quarry is open.")
    (letter,) = own.eventually(lambda: own.dead_letters(ids=video_id))
    mailbox.refusal = None

    outcome = own.post("/v1/dead-letters/redrive", ids=[video_id])

    assert (letter["alert_name"], outcome["count"], outcome["dropped"]) == ("Mines", 1, 0)
    assert len(own.eventually(lambda: mailbox.to("mines@example.org"))) == 1


def test_a_digest_has_the_days_matches_in_one_mail_and_none_that_was_removed(served):
    own, mailbox = served
    own.cli("alerts", "add", "orchard", "--email", "daily@example.org", "--email-schedule", "daily")
    ids = [own.written(f"The {name} orchard.", title=name) for name in ("apple", "pear", "plum")]
    markers = own.eventually(lambda: len(found := list(own.objects.glob("digests/*/*"))) == 3 and found)
    own.http.delete(f"/v1/videos/{ids[2]}").raise_for_status()
    own.eventually(lambda: not own.stages()["alert"]["lag"])
    assert mailbox.to("daily@example.org") == []

    os.utime(markers[0], (0, time.time() - 86_400))  # As if it had matched yesterday.

    own.eventually(lambda: not list(own.objects.glob("digests/*/*")))
    (message,) = mailbox.to("daily@example.org")
    assert message["Subject"] == "orchard: 2 videos"
    assert [name in message.get_content() for name in ("apple", "pear", "plum")] == [True, True, False]


@pytest.mark.parametrize(
    "address", ["a@example.org, b@example.org", "a@example.org\nBcc: b@example.org", "desk", "a@example.net"]
)
def test_only_one_address_at_an_allowed_domain_is_taken(served, address):
    assert served[0].http.post("/v1/alerts", json={"query": "x", "email": address}).status_code == 400


def test_with_no_server_set_an_address_is_refused(pipeline):
    refused = pipeline.http.post("/v1/alerts", json={"query": "x", "email": "a@example.org"})

    assert (refused.status_code, "email.host" in refused.text) == (409, True)
