"""A secret in an address is used for fetching, and is shown to nobody."""

import base64
import json

import pytest

from app.models.messages import Enriched
from tests.support import media
from tests.support.site import item, rss

FEED_TOKEN, FILE_TOKEN, PASSWORD = "feedtoken77", "filetoken88", "letmein99"


def leaks(*texts):
    return [secret for secret in (FEED_TOKEN, FILE_TOKEN, PASSWORD) if any(secret in str(text) for text in texts)]


@pytest.mark.parametrize("path", [f"/a.mp4?token={FILE_TOKEN}", f"/a.mp4?x={FILE_TOKEN}&e=1", f"/u/{FEED_TOKEN}/a.mp4"])
def test_a_private_feeds_video_is_played_from_our_copy_and_nothing_shows_its_tokens(pipeline, site, path):
    clip = media.fresh("lighthouse")
    site.put(path.partition("?")[0], lambda request: clip if request.path == path else 403)
    extra = f'<link>{site.url}/page?p=4&amp;key={FILE_TOKEN}</link><podcast:transcript url="{site.url}/a.vtt?sig={FILE_TOKEN}" type="text/vtt"/>'
    feed = rss(item(f"Members {site.port}", site.url + path.replace("&", "&amp;"), extra=extra))
    site.put("/feed", lambda request: feed if request.query.get("auth") == [FEED_TOKEN] else 403)
    alert = pipeline.post("/v1/alerts", query=f"midnight title:{site.port}", webhook_url=site.put("/hook", 200))
    added = pipeline.cli("sources", "add", f"{site.url}/feed?auth={FEED_TOKEN}").stdout
    source = added.split()[0]

    (hit,) = pipeline.eventually(lambda: pipeline.hits("midnight", source=source))
    (posted,) = pipeline.eventually(lambda: site.asked_for("/hook"))

    exports = [
        pipeline.http.get("/v1/export", params={"q": "midnight", "source": source, "format": form}).text
        for form in ("csv", "jsonl")
    ]
    answers = [pipeline.get("/v1/sources"), pipeline.video(hit["id"]), pipeline.http.get(alert["feed_url"]).text]
    stored = [pipeline.documents()[hit["id"]], pipeline.messages(Enriched, hit["id"])]
    logs = [log.read_text() for log in (pipeline.folder / "logs").glob("*.log")]
    pipeline.http.delete(f"/v1/sources/{source}")
    assert leaks(added, hit, posted.body, *exports, *answers, *stored, *logs) == []
    assert hit["page_url"] == f"{site.url}/page?p=4"
    link = hit["moments"][0]["url"]
    assert link.startswith(f"{pipeline.url}/?video={hit['id']}&t=")
    assert pipeline.http.get(f"/v1/videos/{hit['id']}/media").headers["Content-Type"] == "video/mp4"


def test_a_dead_letter_shows_no_password_and_its_redrive_still_has_it(pipeline, site):
    login = "Basic " + base64.b64encode(f"user:{PASSWORD}".encode()).decode()
    url = site.put("/a.mp4", 404).replace("//", f"//user:{PASSWORD}@") + f"?token={FILE_TOKEN}"
    video = pipeline.finished(pipeline.submit(url))
    pipeline.eventually(lambda: pipeline.dead_letters(ids=video["id"]))

    shown = [pipeline.cli("dlq", "show", video["id"], *more).stdout for more in ([], ["--json"])]

    raw = base64.b64decode(json.loads(shown[1])["value_base64"] or "")
    assert leaks(video, raw, *shown) == []
    site.put("/a.mp4", lambda r: media.encode(media.silence(1)) if r.headers["Authorization"] == login else 401)
    pipeline.post("/v1/dead-letters/redrive", ids=[video["id"]])
    assert pipeline.finished(video["id"])["state"] == "done"


def test_a_token_in_a_feeds_path_is_shown_to_nobody(pipeline, site):
    token = "Xk29fLq0Zr7Tb4Wm8Yc1"
    entry = item("Members", site.put(f"/{token}/a.mp4", media.unique(media.encode(media.silence(1)))))
    added = pipeline.post("/v1/sources", url=site.put(f"/private/{token}/feed.xml", rss(entry, title="")))

    (hit,) = pipeline.eventually(lambda: pipeline.hits(source=added["id"], state="done"))

    shown = [added, pipeline.get("/v1/sources"), pipeline.get("/v1/search", source=added["id"])]
    shown += [pipeline.messages(Enriched, hit["id"]), pipeline.documents()[hit["id"]]]
    pipeline.http.delete(f"/v1/sources/{added['id']}")
    assert (token in str(shown), added["url"]) == (False, f"{site.url}/private/***/feed.xml")
