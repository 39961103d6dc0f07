"""Measuring processes from outside."""

import threading
from contextlib import contextmanager, suppress

import numpy as np
import psutil


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def memory_mb(process):
    with suppress(psutil.NoSuchProcess):
        return sum(member.memory_info().rss for member in family(process)) / 1e6
    return 0


def cpu_s(process):
    return sum(sum(member.cpu_times()[:4]) for member in family(process))


@contextmanager
def watching_memory(*processes, every_s=0.25):
    """Gives a list that fills with the memory, in MB, of the processes and their children."""
    samples, finished = [], threading.Event()

    def watch():
        while not finished.wait(every_s):
            samples.append(sum(map(memory_mb, processes)))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        finished.set()


def thirds(samples):
    return ", ".join(f"{max(part):.0f}" for part in np.array_split(samples, 3)) + " MB in each third of the run"


def percentiles(seconds):
    return f"median {1000 * np.median(seconds):.0f} ms, 95th percentile {1000 * np.percentile(seconds, 95):.0f} ms"
