"""An installation that nobody uses takes little, and loses nothing by it."""

import time

import psutil

from app.models.messages import Discovered
from tests.support import media, messages
from tests.support.pipeline import Pipeline


def test_after_a_rest_no_model_is_left_and_the_first_search_knows_what_is_waiting(servers):
    with Pipeline(servers, apart=["fetch"], worker={"unload_after_s": 3}, transcribe={"workers": 2}) as own:
        own.start().stop("fetch")
        (stages,) = (psutil.Process(group[0].pid) for names, group in own.workers.items() if "transcribe" in names)
        time.sleep(35)  # The API and the consumers rest after 30 s.
        assert stages.children() == []

        own.publish(Discovered(video=messages.video(1)))
        assert own.get("/v1/search", q="ships")["covers"]["in_pipeline"] == 1

        video_id = own.finished(own.start("fetch").upload(media.fresh("lighthouse")))["id"]
        assert own.found("ships") == [video_id]
