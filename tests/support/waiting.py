import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor

import httpx


def run(coroutine):
    """In a thread of its own, since Playwright keeps a loop running in this one."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def eventually(condition, timeout_s=60, explain=lambda: ""):
    """Returns the first truthy value of `condition`. The deadline only stops a hang; it is no speed target."""
    # Asking takes CPU from the work that it waits for, but a benchmark's times are only as fine as its asking.
    longest_pause_s = 0.6 if "PYTEST_CURRENT_TEST" in os.environ else 0.1
    started, last = time.monotonic(), None
    while (waited_s := time.monotonic() - started) < timeout_s:
        try:
            if last := condition():
                return last
        except httpx.TransportError as error:
            last = error
        time.sleep(min(0.1 + waited_s / 8, longest_pause_s))
    raise AssertionError(f"Still not so after {timeout_s} s. Last: {last!r}\n{explain()}")
