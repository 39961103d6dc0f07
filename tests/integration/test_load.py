"""One kind of work never locks out another."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support import media, messages
from tests.support.indexed import index
from tests.support.pipeline import Pipeline
from tests.support.site import item, rss


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, api={"max_backlog": 5}) as own:
        yield own.start("discover", "index", "api")


def test_what_feeds_have_queued_does_not_lock_out_uploads(own, site):
    entries = (item(f"Episode {n}", f"{site.url}/{n}.mp4") for n in range(20))
    own.watch(site.put("/feed", rss(*entries)))
    own.eventually(lambda: own.get("/v1/search")["covers"]["in_pipeline"] >= 20)

    answer = own.http.post("/v1/videos", files={"file": media.encode(media.silence(1))})

    assert answer.status_code == 202


def test_searches_that_are_slow_hold_up_neither_probes_nor_uploads_and_the_excess_is_refused(own):
    """The processes that find moments are frozen, which is as slow as a search can be."""
    index(own, [messages.transcribed(messages.video("long"), "echo pause " * 500)])
    with ThreadPoolExecutor(12) as clients:
        list(clients.map(own.hits, ["echo"] * 24))  # Until every one of those processes has started.
        finders = psutil.Process(own.workers["api"][0].pid).children()
        for finder in finders:
            os.kill(finder.pid, signal.SIGSTOP)
        try:
            paths = ["/v1/search?q=ech*", "/v1/export?q=echo", f"/v1/videos/{messages.video('long').id}/moments?q=echo"]
            searches = [clients.submit(own.http.get, path) for path in paths * 4]
            refused = own.eventually(lambda: [one.result() for one in searches if one.done()])
            assert {(answer.status_code, answer.headers.get("Retry-After")) for answer in refused} == {(503, "5")}

            assert own.http.get("/healthz").status_code == 200
            assert own.upload(media.encode(media.silence(2)))
            assert not all(one.done() for one in searches)
        finally:
            for finder in finders:
                os.kill(finder.pid, signal.SIGCONT)

    assert {one.result().status_code for one in searches} == {200, 503}
