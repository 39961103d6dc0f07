"""How long the page takes to show each step, with a large index and a three-hour transcript.

python -m benchmarks.page [100000]

Each time runs from the key or the click to the first frame that shows the result.
"""

import json
import sys
import time

import numpy as np

from benchmarks import transcripts
from benchmarks.machine import percentiles
from benchmarks.search import grow
from tests.support import media
from tests.support.browser import chromium, watched_page
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers

_TIMED = """async ([act, shown]) => {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const before = shown(), started = performance.now();
  act();
  do await frame(); while (!shown() || shown() === before);
  return (performance.now() - started) / 1000;
}"""
_FRAMES = """async (step) => {
  const panel = document.querySelector(".transcript"), gaps = [];
  for (let last = await new Promise(requestAnimationFrame); gaps.length < 300;) {
    panel.dispatchEvent(new WheelEvent("wheel"));
    panel.scrollTop += step;
    const now = await new Promise(requestAnimationFrame);
    gaps.push((now - last) / 1000);
    last = now;
  }
  return gaps;
}"""
_FIRST_ROW = "document.querySelector('tbody tr')?.dataset.place"


def timed(page, act, shown):
    return page.evaluate(f"({_TIMED})([() => {{ {act} }}, () => {shown}])")


def clicking(text):
    return f"[...document.querySelectorAll('a, button')].find(one => one.textContent.startsWith({json.dumps(text)})).click()"


def library(page):
    page.goto("/?view=saved")
    print(f"  library opens:   {1000 * timed(page, clicking('Library'), _FIRST_ROW):.0f} ms")
    print(f"  next page:       {percentiles([timed(page, clicking('Next'), _FIRST_ROW) for _ in range(100)])}")
    choose = "const menu = document.querySelector('[aria-label=Order]'); menu.value = '{}'; menu.dispatchEvent(new Event('change'))"
    sorts = ["title", "title-desc", "duration", "duration-asc", "recency-asc", "recency"]
    print(f"  another order:   {percentiles([timed(page, choose.format(sort), _FIRST_ROW) for sort in sorts])}")


def transcript(page, pipeline):
    spoken = transcripts.transcribed(np.random.default_rng(0), 0, 27_000).transcript.words
    words = [{"word": word.text, "start_s": n * 0.4, "end_s": n * 0.4 + 0.3} for n, word in enumerate(spoken)]
    sound = media.encode(media.silence(10_800), "ogg", "libopus", bit_rate=6000)
    video_id = pipeline.finished(
        pipeline.upload(sound, transcript=json.dumps({"words": words}), title="Marathon"), 900
    )["id"]
    pipeline.http.get(f"/v1/videos/{video_id}/media")
    page.goto("/?view=library&q=title:marathon")
    page.get_by_role("link", name="Marathon").wait_for()
    now = "document.querySelector('.now')?.dataset.word"
    print(f"  player opens:    {1000 * timed(page, clicking('Marathon'), now):.0f} ms")
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
    print(f"  frames, playing: {percentiles(page.evaluate(_FRAMES, 0))}")
    print(f"  frames, scrolled: {percentiles(page.evaluate(_FRAMES, 60))}")
    page.evaluate("document.querySelector('video').pause()")
    key = "document.querySelector('.transcript').dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowDown' }))"
    chosen = "document.querySelector('.chosen')?.dataset.word"
    print(f"  next sentence:   {percentiles([timed(page, key, chosen) for _ in range(100)])}")
    page.get_by_role("button", name="Correct", exact=True).click()
    page.get_by_label("What was said").fill("a correction")
    started = time.monotonic()
    page.keyboard.press("Enter")
    page.locator(".corrected").first.wait_for()
    print(f"  a correction is searchable and shown: {time.monotonic() - started:.1f} s")


def main(size):
    with (
        running_servers(heap_mb=2048) as servers,
        Pipeline(servers, opensearch={"refresh_interval_ms": 500}) as pipeline,
    ):
        grow(pipeline, 0, size)
        pipeline.start()
        with chromium() as browser, watched_page(browser, pipeline.url) as page:
            library(page)
            transcript(page, pipeline)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
