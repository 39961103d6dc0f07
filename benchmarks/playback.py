"""Whether each file in a folder is heard from the page, and gives a clip that is.

python -m benchmarks.playback FOLDER

A subfolder with a playlist is served and fetched as HLS.
"""

import sys
from pathlib import Path

import numpy as np

from tests.support import media
from tests.support.browser import chromium, loudest, watched_page
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers
from tests.support.site import Site


def send(pipeline, site, path):
    if path.is_file():
        return pipeline.upload(path.read_bytes(), path.name)
    urls = {file: site.put(f"/{file.relative_to(path.parent)}", file.read_bytes()) for file in path.rglob("*.*")}
    lists = [file for file in urls if file.suffix == ".m3u8"]
    return pipeline.submit(urls[max(lists, key=lambda file: "EXT-X-STREAM-INF" in file.read_text())])


def heard(page):
    page.wait_for_function("() => document.querySelector('video')?.readyState >= 2")
    return loudest(page), page.evaluate("document.querySelector('video').videoWidth > 0")


def measure(pipeline, browser, name, video):
    address = f"/v1/videos/{video['id']}"
    sound = pipeline.http.get(f"{address}/media?audio=true")
    if sound.status_code != 200:
        print(f"{name:32} {video['reason']}")
        return
    clip = f"{address}/clip?start_s=0&end_s={min(5, video['duration_s'])}"
    with watched_page(browser, pipeline.url) as page:
        page.goto(f"/?video={video['id']}")
        played = heard(page)
        page.reload()
        page.locator("video").evaluate("(video, address) => video.src = address", clip)
        clipped = heard(page)
    print(
        f"{name:32} stored: peak {np.abs(media.samples_of(sound.content)).max():.3f} ",
        *(
            f"{what}: peak {peak:.3f}, {'picture' if shows else 'no picture':10}"
            for what, (peak, shows) in (("player", played), ("clip", clipped))
        ),
    )


def main(folder):
    with running_servers() as servers, Pipeline(servers) as pipeline, Site() as site, chromium() as browser:
        pipeline.start()
        ids = {path.name: send(pipeline, site, path) for path in sorted(folder.iterdir()) if path.suffix != ".vtt"}
        for name, video_id in ids.items():
            measure(pipeline, browser, name, pipeline.finished(video_id))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
