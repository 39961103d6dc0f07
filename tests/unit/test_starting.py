"""What happens before any work: installing, and the start of a command."""

import os
import subprocess
import sys

import pytest

from tests.support.pipeline import ROOT


def printed_by(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout


def test_a_client_command_loads_none_of_the_servers_libraries():
    loaded = printed_by("import sys, app.cli; print(*sys.modules)").split()

    assert {"faust", "opensearchpy", "numpy", "av", "fastapi", "confluent_kafka"}.isdisjoint(loaded)


def test_a_stage_may_open_more_files_than_macos_allows_at_first():
    program = """
import contextlib, resource
from app.cli.operators.serve import UserError, run
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000))
with contextlib.suppress(UserError):
    run("none")
print(*resource.getrlimit(resource.RLIMIT_NOFILE))
"""
    assert printed_by(program) == "1000 1000\n"


@pytest.mark.parametrize(
    ("system", "version", "reason"),
    [
        ("Darwin x86_64", (3, 12), "cannot run on an Intel Mac"),
        ("Linux x86_64", (3, 15), "needs Python 3.11 to 3.14"),
        ("Linux x86_64", (3, 10), "needs Python 3.11 to 3.14"),
    ],
)
def test_an_unsupported_system_is_told_why_before_anything_is_installed(tmp_path, system, version, reason):
    scripts = {
        "uname": f"#!/bin/sh\necho {system}",
        "python3": f"#!{sys.executable}\nimport sys\nsys.version_info = {version}\nexec(sys.argv[2])",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)

    command = ["make", "--file", ROOT / "Makefile", ".venv/bin/pip", "PYTHON=python3"]
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    assert done.returncode and reason in done.stdout + done.stderr
    assert not (tmp_path / ".venv").exists()
