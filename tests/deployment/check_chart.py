"""Installs and upgrades the chart on a real API server, which enforces the restricted Pod Security level."""

import subprocess

import pytest

from app.topology import STAGES
from tests.deployment.cluster import control_plane
from tests.support.helm import executable
from tests.support.pipeline import ROOT
from tests.support.waiting import eventually

SUCCEEDED = ("--subresource=status", "--type=merge", '--patch={"status": {"phase": "Succeeded"}}')


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def restricted(cluster, namespace):
    cluster.kubectl("create", "namespace", namespace)
    cluster.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
    cluster.kubectl("create", "serviceaccount", "saidwhen", "--namespace", namespace)
    eventually(lambda: len(cluster.get("serviceaccounts", namespace)) == 2)
    return namespace


def component(resource):
    return resource["metadata"]["labels"]["app.kubernetes.io/component"]


def deploy(cluster, namespace, chart, example):
    """No pod runs, so this reports that the setup job's has ended, as a kubelet would."""
    command = [executable(), "upgrade", "--install", "my", chart, "--namespace", namespace, "--timeout", "2m"]
    helm = subprocess.Popen(
        [*command, "--values", chart / "examples" / example], env=cluster.env, stderr=subprocess.PIPE
    )
    while helm.poll() is None:
        for pod in cluster.get("pods", namespace):
            if component(pod) == "setup":
                cluster.kubectl(
                    "patch", "pod", pod["metadata"]["name"], "--namespace", namespace, *SUCCEEDED, check=False
                )
    _, complaint = helm.communicate()
    assert helm.returncode == 0, complaint.decode()


def assert_every_pod_is_admitted(cluster, namespace):
    """KEDA would set the replicas."""
    cluster.kubectl("scale", "deployments", "--all", "--replicas=1", "--namespace", namespace)

    def of_this_release():
        pods = cluster.get("pods", namespace)
        return {component(pod) for pod in pods if "SAIDWHEN_STORE__SCRATCH_LIMIT" in str(pod["spec"])}

    eventually(
        lambda: of_this_release() >= {*STAGES, "api"},
        120,
        lambda: cluster.kubectl("events", "--namespace", namespace).stdout,
    )
    assert set(map(component, cluster.get("scaledobjects", namespace))) == set(STAGES)


def test_the_server_refuses_a_pod_that_is_not_locked_down(cluster):
    refused = cluster.kubectl("run", "loose", "--image=none", "--namespace", restricted(cluster, "loose"), check=False)

    assert 'violates PodSecurity "restricted' in refused.stderr


@pytest.mark.parametrize("example", ["strimzi", "managed"])
def test_it_installs(cluster, example):
    namespace = restricted(cluster, example)

    deploy(cluster, namespace, ROOT / "helm", f"{example}.yaml")

    assert_every_pod_is_admitted(cluster, namespace)


@pytest.mark.parametrize("example", ["strimzi", "managed"])
def test_it_upgrades_the_last_release(cluster, example, tmp_path):
    namespace = restricted(cluster, f"old-{example}")
    archive = subprocess.check_output(["git", "archive", "491fdb0", "helm"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=tmp_path, check=True)
    deploy(cluster, namespace, tmp_path / "helm", f"{example}.yaml")

    deploy(cluster, namespace, ROOT / "helm", f"{example}.yaml")

    assert_every_pod_is_admitted(cluster, namespace)
