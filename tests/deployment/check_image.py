"""Builds the CPU image with buildah, and transcribes a clip in it. It needs root, buildah, and debootstrap if no base can be pulled."""

import json
import os
import shutil
import ssl
import subprocess

import pytest

from tests.support.pipeline import ROOT

BASE, CERTIFICATES = "docker.io/library/python:3.12-slim", "/etc/ssl/builder.pem"
TRANSCRIBE = """
import asyncio, json, os, socket
from app.local import demo
from benchmarks import corpus, stages

async def main():
    async with stages.our_stages("") as run:
        _, heard = await run([corpus.Clip("council", "en", "", corpus.decoded(demo.FOLDER / "council.mp4"))])
    links = [name for _, name in socket.if_nameindex()]
    print(json.dumps({"user": os.getuid(), "links": links, "app": demo.__file__, "text": stages.texts(heard)[0]}))

asyncio.run(main())
"""


@pytest.fixture
def buildah(tmp_path):
    """With a store of its own."""
    store, env = tmp_path / "store", os.environ | {"BUILDAH_ISOLATION": "chroot"}

    def run(*arguments, within=(), check=True):
        command = [*within, "buildah", "--root", store, "--runroot", tmp_path / "run", "--storage-driver", "overlay"]
        done = subprocess.run([*command, *arguments], env=env, cwd=ROOT, input="", capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr
        return done

    yield run
    run("rm", "--all")
    run("rmi", "--all", "--force")


def make_base(buildah):
    """Debian with its own Python, which trusts the certificates that this machine does."""
    container = buildah("from", "scratch").stdout.strip()
    root = buildah("mount", container).stdout.strip()
    packages = "--include=python3-venv,python3-dev,python-is-python3"
    subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", root], check=True)
    shutil.copyfile(ssl.get_default_verify_paths().cafile, root + CERTIFICATES)
    trusting = (f"--env={name}={CERTIFICATES}" for name in ("PIP_CERT", "SSL_CERT_FILE"))
    buildah("config", *trusting, "--env=PATH=/usr/sbin:/usr/bin", "--env=HF_HUB_DISABLE_XET=1", container)
    buildah("commit", "--rm", container, BASE)


def test_the_cpu_image_transcribes_as_its_own_user_with_no_network(buildah):
    if buildah("pull", "--retry=0", BASE, check=False).returncode:
        make_base(buildah)
    recipe = ("--file=gpu-images/Dockerfile", "--ignorefile=gpu-images/Dockerfile.dockerignore", "--target=cpu")
    buildah("build", *recipe, "--pull=never", "--build-arg=MODELS=parakeet small", "--tag=saidwhen", ".")
    container = buildah("from", "--pull=never", "saidwhen").stdout.strip()
    buildah("copy", container, "benchmarks", "/check/benchmarks")

    ran = buildah("run", "--workingdir=/check", container, "python", "-c", TRANSCRIBE, within=("unshare", "--net"))

    seen = json.loads(ran.stdout.splitlines()[-1])
    assert (seen["user"], seen["links"], seen["app"].startswith("/opt/saidwhen/")) == (10001, ["lo"], True)
    assert "old stone bridge" in seen["text"]
