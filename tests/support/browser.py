"""Chromium: the one on the path, or else the system's package when running as root, or else Playwright's own."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--autoplay-policy=no-user-gesture-required"]
_AXE = "npm:axe-core@4.14.1"
WIDTHS = {"phone": {"width": 360, "height": 640}, "desktop": {"width": 1200, "height": 800}}
expect.set_options(timeout=30_000)


def _on_path():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def _executable():
    if not _on_path() and os.geteuid() == 0 and shutil.which("apt-get"):
        subprocess.run("apt-get update -qq && apt-get install -y -qq chromium", shell=True, check=True)
    if not _on_path():
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return _on_path()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=_executable(), args=_QUIET)


def with_back_forward_cache(browser):
    """Another Chromium. Playwright turns that cache off, and users' browsers have it on."""
    switch = "--disable-back-forward-cache"
    return closing(
        browser.browser_type.launch(executable_path=_executable(), args=_QUIET, ignore_default_args=[switch])
    )


@contextmanager
def watched_page(browser, url, width="desktop"):
    """It fails on any script error, and on any request to another host."""
    permissions = ["clipboard-read", "clipboard-write"]
    context = browser.new_context(
        base_url=url, permissions=permissions, viewport=WIDTHS[width], locale="en-US", timezone_id="America/New_York"
    )
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on(
        "request",
        lambda request: request.url.startswith(("http://127.0.0.1:", "data:", "blob:")) or faults.append(request.url),
    )
    yield page
    context.close()
    assert faults == []


def reach(control):
    """With the Tab key alone."""
    expect(control).to_be_attached()
    element = control.element_handle()
    is_behind = element.evaluate(
        "one => one.compareDocumentPosition(document.activeElement) === Node.DOCUMENT_POSITION_FOLLOWING"
    )
    for _ in range(400):
        if element.evaluate("one => one === document.activeElement"):
            return
        control.page.keyboard.press("Shift+Tab" if is_behind else "Tab")
    raise AssertionError(f"The keyboard does not reach {control}")


def press(control, key="Enter"):
    reach(control)
    control.page.keyboard.press(key)


def write(field, text):
    press(field, "Control+a")
    field.page.keyboard.insert_text(text)


def choose_files(picker, files):
    with picker.page.expect_file_chooser() as chooser:
        press(picker, "Space")
    chooser.value.set_files(files)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


# A link within a sentence is the size of its words.
_SMALL_TARGETS = """[...document.querySelectorAll("a[href], button, input, select, summary, textarea")].filter((one) => {
  const { width, height } = one.getBoundingClientRect();
  const isInline = getComputedStyle(one).display === "inline";
  return one.checkVisibility() && !isInline && width > 1 && Math.min(width, height) < 43.5;
}).map((one) => `${one.parentElement.className} > ${one.outerHTML.slice(0, 150)}`)"""


@cache
def _axe_source():
    script = f"import axe from '{_AXE}'; console.log(axe.source)"
    command = [Path(sys.executable).with_name("deno"), "eval", "--no-config", "--no-lock", script]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def assert_usable(page):
    """axe-core finds nothing serious, nothing lies beyond the screen's edge, and on a phone a finger fits."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {_axe_source()} }}")
    violations = page.evaluate("axe.run({ resultTypes: ['violations'] }).then(found => found.violations)")
    serious = [one for one in violations if one["impact"] in ("serious", "critical")]
    assert [(one["id"], node["html"], node["failureSummary"]) for one in serious for node in one["nodes"]] == []
    assert page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('dialog')].every(one => one.scrollWidth <= one.clientWidth)"
    )
    if page.viewport_size == WIDTHS["phone"]:
        assert page.evaluate(_SMALL_TARGETS) == []


def loudest(page):
    """Of the sound that the page's player really decodes, from its start until it has played something or ended."""
    return page.evaluate(
        """async () => {
          const video = document.querySelector("video"), context = new AudioContext();
          const meter = new AnalyserNode(context, { fftSize: 32768 }), samples = new Float32Array(32768);
          context.createMediaElementSource(video).connect(meter).connect(context.destination);
          await context.resume();
          video.currentTime = 0;
          await video.play();
          let peak = 0;
          while (peak < 0.01 && !video.ended) {
            await new Promise((resolve) => setTimeout(resolve, 100));
            meter.getFloatTimeDomainData(samples);
            peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), peak);
          }
          return peak;
        }"""
    )
