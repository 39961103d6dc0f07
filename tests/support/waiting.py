import time

import httpx


def eventually(condition, timeout_s=60, explain=lambda: ""):
    """Returns the first truthy value of `condition`. The deadline only stops a hang; it is no speed target."""
    deadline, last = time.monotonic() + timeout_s, None
    while time.monotonic() < deadline:
        try:
            if last := condition():
                return last
        except httpx.TransportError as error:
            last = error
        time.sleep(0.1)
    raise AssertionError(f"Still not so after {timeout_s} s. Last: {last!r}\n{explain()}")
