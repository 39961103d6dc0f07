"""Loopback ports that stay the same from one start to the next, so that subscribers keep their address."""

import json
import random
import socket
from pathlib import Path

# Below the range that Linux hands to outgoing connections.
_RANGE = (20000, 32000)
_given: set[int] = set()


def is_free(port: int, host: str = "127.0.0.1") -> bool:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError:
        return False
    return True


def answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    while True:
        port = random.SystemRandom().randrange(*_RANGE)
        if port not in _given and is_free(port):
            _given.add(port)
            return port


def lasting_port(data_dir: Path, name: str) -> int:
    """The port that `name` had last time, or another if that is taken."""
    file = data_dir / "ports.json"
    ports: dict[str, int] = json.loads(file.read_text()) if file.exists() else {}
    _given.update(ports.values())
    if name not in ports or not is_free(ports[name]):
        ports[name] = free_port()
        unfinished = file.with_suffix(".new")
        unfinished.write_text(json.dumps(ports, indent=2))
        unfinished.replace(file)
    return ports[name]
