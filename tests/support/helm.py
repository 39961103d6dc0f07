"""Helm: the one on the path, or conda-forge's, or else one built with Go."""

import json
import os
import shutil
import subprocess
from functools import cache

import yaml

from app.local.install import conda_install, install_once
from tests.support.pipeline import ROOT
from tests.support.servers import CACHE


def _install(folder):
    try:
        conda_install(folder, "kubernetes-helm >=4,<5", solve=True)
    except Exception:  # Not every mirror has it for every processor.
        subprocess.run(
            ["go", "install", "helm.sh/helm/v4/cmd/helm@v4.3.2"],
            env=os.environ | {"GOBIN": str(folder / "bin")},
            check=True,
        )


@cache
def executable():
    return shutil.which("helm") or install_once(CACHE, "helm-4", "Helm", _install) / "bin" / "helm"


def helm(*arguments, values=None):
    """Runs it on the chart, with `values` last."""
    command = [executable(), *arguments, ROOT / "helm", "--values", "-"]
    return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True)


def render(example, values=None):
    done = helm(
        "template", "--kube-version", "1.33.0", "--values", ROOT / "helm/examples" / example, "my", values=values
    )
    assert done.returncode == 0, done.stderr
    return [resource for resource in yaml.safe_load_all(done.stdout) if resource]
