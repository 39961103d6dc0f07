"""Keeps processes running."""

import json
import time
from collections import Counter
from dataclasses import dataclass, field

import httpx

from app.local.console import console
from app.local.process import Process

_STEADY_S = 60
_LONGEST_PAUSE_S = 30
_PROBE_EVERY_S = 10
_MISSED_PROBES = 6


@dataclass
class Supervisor:
    """Restarts what dies, after a pause that grows while it keeps dying, and what stays unhealthy for a minute."""

    processes: list[Process]
    health_urls: dict[str, str]
    _deaths: Counter[str] = field(default_factory=Counter)
    _misses: Counter[str] = field(default_factory=Counter)
    _restart_at: dict[str, float] = field(default_factory=dict)
    _probed_at: float = field(default_factory=time.monotonic)

    def tend(self) -> None:
        now = time.monotonic()
        for process in self.processes:
            if process.running:
                continue
            if process.name not in self._restart_at:
                self._plan_restart(process, now)
                console.print(f"{process.name} stopped, and is being restarted. Its log is {process.log}")
            elif now >= self._restart_at[process.name]:
                try:
                    process.start()
                except OSError as error:
                    console.print(f"{process.name} could not be started: {error}")
                del self._restart_at[process.name]
        if now - self._probed_at > _PROBE_EVERY_S:
            self._probe()
            self._probed_at = time.monotonic()

    def failing(self) -> Process | None:
        """One that has died three times running."""
        for process in self.processes:
            if self._deaths[process.name] >= 3 and not process.running:
                return process
        return None

    def _plan_restart(self, process: Process, now: float) -> None:
        was_steady = now - process.started_at > _STEADY_S
        deaths = 0 if was_steady else self._deaths[process.name] + 1
        self._deaths[process.name] = deaths
        pause_s = 2 ** min(deaths, 10) / 4
        self._restart_at[process.name] = now + min(pause_s, _LONGEST_PAUSE_S)

    def _probe(self) -> None:
        # Loopback HTTP needs no certificates loaded.
        with httpx.Client(trust_env=False, timeout=2, verify=False) as client:
            for process in self.processes:
                process.rotate_log()
                if process.running and process.name in self.health_urls:
                    try:
                        client.get(self.health_urls[process.name]).raise_for_status()
                        self._misses[process.name] = 0
                    except httpx.HTTPError:
                        self._misses[process.name] += 1
                    if self._misses[process.name] >= _MISSED_PROBES:
                        self._misses[process.name] = 0
                        reason = f"{process.name} has failed its health check for a minute, so it is being stopped."
                        console.print(reason)
                        with process.log.open("a") as log:
                            print(json.dumps({"event": reason, "level": "error"}), file=log)
                        process.kill()
