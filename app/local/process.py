"""One supervised process, with its own process group and log file."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from app.errors import UserError

_PR_SET_PDEATHSIG = 1
_MAX_LOG_BYTES = 20_000_000
_libc = ctypes.CDLL(None)


def _die_with_parent() -> None:
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@dataclass
class Process:
    """Start it from the main thread: Linux kills it when the thread that started it ends."""

    name: str
    command: Sequence[str | Path]
    logs: Path
    env: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    started_at: float = field(default=0.0, init=False)
    _popen: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def log(self) -> Path:
        return self.logs / f"{self.name}.log"

    @property
    def _pid_file(self) -> Path:
        return self.logs / f"{self.name}.pid"

    @property
    def pid(self) -> int:
        assert self._popen is not None
        return self._popen.pid

    @property
    def running(self) -> bool:
        return self._popen is not None and self._popen.poll() is None

    def start(self) -> None:
        self.kill()
        self.logs.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self._popen = subprocess.Popen(
                self.command,
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_die_with_parent,
                **self.options,
            )
        self.started_at = time.monotonic()
        created = psutil.Process(self.pid).create_time()
        self._pid_file.write_text(f"{self.pid} {created}")

    def wait_until(self, ready: Callable[[], object], timeout_s: float = 300) -> None:
        deadline = time.monotonic() + timeout_s
        while not ready():
            if not self.running or time.monotonic() > deadline:
                what = f"was not ready after {timeout_s:.0f} s" if self.running else "stopped while starting"
                raise UserError(f"{self.name} {what}. The end of {self.log}:\n{self.last_words()}")
            time.sleep(0.2)

    def last_words(self, lines: int = 15) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-lines:])

    def rotate_log(self) -> None:
        if self.log.exists() and self.log.stat().st_size > _MAX_LOG_BYTES:
            shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
            os.truncate(self.log, 0)

    def terminate(self) -> None:
        if self._popen is not None:
            self._popen.terminate()

    def kill(self) -> None:
        """Ends it and its children at once."""
        if self._popen is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self._popen.wait()
            self._popen = None
            self._pid_file.unlink(missing_ok=True)


def stop_all(processes: Sequence[Process], grace_s: float) -> None:
    try:
        for process in processes:
            process.terminate()
        deadline = time.monotonic() + grace_s
        while any(process.running for process in processes) and time.monotonic() < deadline:
            time.sleep(0.05)
    finally:
        for process in processes:
            process.kill()


def end_leftovers(logs: Path) -> None:
    """Ends what a killed supervisor left running. The start time guards against a reused process ID."""
    for file in logs.glob("*.pid"):
        with suppress(psutil.Error, ValueError, ProcessLookupError):
            pid, created = file.read_text().split()
            process = psutil.Process(int(pid))
            if process.create_time() == float(created):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(5)
        file.unlink()
