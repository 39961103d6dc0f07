"""A Kubernetes control plane on loopback, with the resources of KEDA and the Prometheus operator. It has no node."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

from app.local.install import conda_install, install_once
from app.local.ports import free_port
from app.local.process import Process, stop_all
from tests.support import secure
from tests.support.servers import CACHE
from tests.support.waiting import eventually

# Their makers publish the definitions in their Go modules.
_DEFINITIONS = {
    "github.com/kedacore/keda/v2@v2.17.2": "config/crd/bases/keda.sh_*.yaml",
    "github.com/prometheus-operator/prometheus-operator@v0.85.0": "example/prometheus-operator-crd/*_p*.yaml",
}


def program(name, spec):
    return (
        install_once(CACHE, spec.split()[0], spec, lambda folder: conda_install(folder, spec, solve=True))
        / "bin"
        / name
    )


def _definitions(folder):
    for module, pattern in _DEFINITIONS.items():
        downloaded = subprocess.check_output(["go", "mod", "download", "-json", module], cwd=folder)
        yield from Path(json.loads(downloaded)["Dir"]).glob(pattern)


class Cluster:
    def __init__(self, config):
        self.env = os.environ | {"KUBECONFIG": str(config)}
        self._kubectl = program("kubectl", "kubernetes-client 1.34.*")

    def kubectl(self, *arguments, check=True):
        done = subprocess.run([self._kubectl, *arguments], env=self.env, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done

    def get(self, kind, namespace):
        return json.loads(self.kubectl("get", kind, "--namespace", namespace, "--output", "json").stdout)["items"]


def _write_config(file, port, ca_file, token):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": "own", "cluster": {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(ca_file)}}
        ],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "own", "context": {"cluster": "own", "user": "admin"}}],
        "current-context": "own",
    }
    file.write_text(json.dumps(config))
    file.chmod(0o600)


@contextmanager
def control_plane(folder):
    (ca_file, key), config, token = secure.certificate(folder), folder / "kubeconfig", secrets.token_hex()
    port, store, peers = free_port(), f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    _write_config(config, port, ca_file, token)
    flags = {
        "etcd": f"--data-dir={folder}/etcd --listen-client-urls={store} --advertise-client-urls={store} --listen-peer-urls={peers}",
        "kube-apiserver": f"--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} "
        f"--endpoint-reconciler-type=none --tls-cert-file={ca_file} --tls-private-key-file={key} --cert-dir={folder} "
        f"--token-auth-file={folder}/tokens.csv --service-account-issuer=test --service-account-key-file={key} "
        f"--service-account-signing-key-file={key} --service-cluster-ip-range=10.0.0.0/24 --authorization-mode=RBAC",
        "kube-controller-manager": f"--kubeconfig={config} --secure-port=0 --leader-elect=false "
        "--controllers=deployment,replicaset,job,serviceaccount,garbagecollector,disruption",
    }
    specs = {name: "etcd" if name == "etcd" else "kubernetes-server 1.34.*" for name in flags}
    processes = [
        Process(name, [program(name, specs[name]), *own.split()], folder / "logs") for name, own in flags.items()
    ]
    cluster = Cluster(config)
    try:
        for process in processes[:2]:
            process.start()
        processes[1].wait_until(lambda: cluster.kubectl("get", "--raw", "/readyz", check=False).returncode == 0)
        processes[2].start()
        cluster.kubectl("create", *(f"--filename={file}" for file in _definitions(folder)))
        eventually(
            lambda: cluster.kubectl("wait", "--for=condition=established", "--all", "crd", check=False).returncode == 0
        )
        yield cluster
    finally:
        stop_all(processes, 0)
