"""Whether each file in a folder, and a finished live recording, moves and is heard on the page, and gives such a clip.

python -m benchmarks.playback FOLDER [--firefox]

A subfolder with a playlist is served and fetched as HLS. Firefox is the `firefox-esr` or `firefox` on the path. It is driven
by Marionette, since Playwright needs a build of its own: pip install marionette-driver
"""

import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import media, moving
from tests.support.broadcast import Broadcast
from tests.support.browser import chromium, watched_page
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers
from tests.support.site import Site

WORDS = "WEBVTT\n\n00:00.000 --> 00:00.100\nWords.\n"  # So that no time goes on transcription.
WATCH = """async (clip) => {
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms)), player = () => document.querySelector("video");
  const note = () => document.querySelector(".screen :is(p, .notice)")?.textContent ?? "";
  const isSettled = () => player()?.readyState >= 2 && (player().videoWidth || note());
  for (let tries = 0; tries < 150 && !isSettled(); tries++) await sleep(100);
  if (!isSettled()) return `FAILED ${note()}`;
  const video = clip ? Object.assign(document.createElement("video"), { src: clip }) : player();
  if (clip) player().pause();
  const context = new AudioContext(), meter = new AnalyserNode(context, { fftSize: 32768 });
  const samples = new Float32Array(32768), canvas = new OffscreenCanvas(64, 64).getContext("2d"), seen = new Set();
  context.createMediaElementSource(video).connect(meter).connect(context.destination);
  context.resume();
  video.currentTime = 0;
  await video.play();
  let peak = 0;
  for (let tries = 0; tries < 80 && !video.ended && (peak < 0.01 || (video.videoWidth && seen.size < 3)); tries++) {
    await sleep(40);
    meter.getFloatTimeDomainData(samples);
    peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), peak);
    if (!video.videoWidth) continue;
    canvas.drawImage(video, 0, 0, 64, 64);
    seen.add(canvas.getImageData(0, 0, 64, 64).data.join());
  }
  video.pause();
  context.close();
  const picture = ["no picture", "still"][seen.size] ?? "moves";
  return `${picture}, peak ${peak.toFixed(3)}${video.src.startsWith("blob:") ? ", converted" : ""} ${clip ? "" : note()}`;
}"""


@contextmanager
def in_chromium(url):
    with chromium() as browser, watched_page(browser, url) as page:
        yield page.goto, lambda clip: page.evaluate(WATCH, clip)


@contextmanager
def in_firefox(_):
    from marionette_driver.marionette import Marionette

    binary = shutil.which("firefox-esr") or shutil.which("firefox")
    prefs = {"media.autoplay.default": 0, "media.cubeb.force_mock_context": True}  # A server has no loudspeaker.
    browser = Marionette(bin=binary, headless=True, prefs=prefs, gecko_log="/dev/null")
    browser.start_session()
    script = f"({WATCH})(arguments[0]).then(arguments[1], (error) => arguments[1](`FAILED ${{error}}`))"
    try:
        yield browser.navigate, lambda clip: browser.execute_async_script(script, [clip], sandbox=None)
    finally:
        browser.cleanup()


def send(pipeline, site, path):
    if path.is_file():
        return pipeline.upload(path.read_bytes(), path.name, WORDS)
    urls = {file: site.put(f"/{file.relative_to(path.parent)}", file.read_bytes()) for file in path.rglob("*.*")}
    lists = [file for file in urls if file.suffix == ".m3u8"]
    return pipeline.submit(urls[max(lists, key=lambda file: "EXT-X-STREAM-INF" in file.read_text())])


def record(pipeline, site):
    broadcast = Broadcast(site, moving.brightening_segments(10)).air(2)
    video_id = pipeline.submit(broadcast.url)
    pipeline.eventually(lambda: pipeline.video(video_id)["duration_s"])
    broadcast.air().ends = True
    return video_id


def main(folder, open_browser):
    with running_servers() as servers, Pipeline(servers) as pipeline, Site() as site:
        pipeline.start()
        ids = {"a finished live recording": record(pipeline, site)}
        ids |= {path.name: send(pipeline, site, path) for path in sorted(folder.iterdir()) if path.suffix != ".vtt"}
        with open_browser(pipeline.url) as (go_to, watch):
            for name, video_id in ids.items():
                video = pipeline.finished(video_id)
                if not video["duration_s"]:
                    print(f"{name:32} {video['reason']}")
                    continue
                go_to(f"{pipeline.url}/?video={video_id}")
                played = watch(None)
                clip = f"/v1/videos/{video_id}/clip?start_s=0&end_s={min(3, video['duration_s'])}"
                sound = pipeline.http.get(f"/v1/videos/{video_id}/media?audio=true")
                peak = abs(media.samples_of(sound.content)).max() if sound.is_success else 0
                clipped = "" if "FAILED" in played else watch(clip)
                print(f"{name:26} stored: peak {peak:.3f}  player: {played:44} clip: {clipped}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), in_firefox if "--firefox" in sys.argv else in_chromium)
