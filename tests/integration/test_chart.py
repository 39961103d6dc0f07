"""What can be checked of the deployment without a cluster."""

import base64
import json
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import kubernetes_validate
import pytest
import yaml
from prometheus_client.metrics import MetricWrapperBase

from app.local.ports import free_port
from app.local.process import Process, stop_all
from app.runtime import metrics
from app.topology import STAGES, Names
from tests.support import media, secure
from tests.support.helm import helm, render
from tests.support.pipeline import ROOT, Pipeline
from tests.support.waiting import eventually

EXAMPLES = ("strimzi.yaml", "managed.yaml")


def of_kind(resources, *kinds):
    return {one["metadata"]["labels"]["app.kubernetes.io/component"]: one for one in resources if one["kind"] in kinds}


def pod(resource):
    return resource["spec"]["template"]["spec"]


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_chart_lints_and_renders_valid_locked_down_resources(example):
    linted = helm("lint", "--strict", "--kube-version", "1.33.0", "--values", ROOT / "helm/examples" / example)
    resources = render(example)

    assert linted.returncode == 0, linted.stdout
    for resource in resources:
        if not resource["apiVersion"].startswith(("keda.sh", "monitoring.coreos.com")):
            kubernetes_validate.validate(resource, "1.33", strict=True)
    workloads = of_kind(resources, "Deployment", "Job")
    assert workloads.keys() - {"setup"} == of_kind(resources, "PodDisruptionBudget").keys() == {*STAGES, "api"}
    for name, workload in workloads.items():
        (container,) = pod(workload)["containers"]
        env = {variable["name"]: variable for variable in container["env"]}
        assert pod(workload)["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert pod(workload)["terminationGracePeriodSeconds"] > int(env["SAIDWHEN_WORKER__DRAIN_S"]["value"])
        assert "valueFrom" in env["SAIDWHEN_KAFKA__PASSWORD"]
        assert ("SAIDWHEN_API__ADMIN_KEYS" in env) == (name == "api")
        assert (
            ("nvidia.com/gpu" in container["resources"]["limits"])
            == ("cuda" in container["image"])
            == (name == "transcribe")
        )


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"settings": {"kafka": {"password": "in the clear"}}}, "password"),
        ({"settings": {"store": {"url": "/a/folder"}}}, "store"),
        ({"settings": {"trancribe": {"model": "base"}}}, "trancribe"),
        ({"stages": {"transcibe": {}}}, "transcibe"),
        ({"stages": {"discover": {"minReplicas": 0}}}, "minReplicas"),
        ({"image": {"repository": ""}}, "image.repository"),
    ],
)
def test_unsafe_or_mistaken_values_are_refused(values, words):
    with pytest.raises(AssertionError, match=words):
        render("strimzi.yaml", values)


def test_autoscalers_watch_the_groups_and_topics_of_the_code_and_stop_at_the_partitions():
    scalers, names = (
        of_kind(render("managed.yaml", {"settings": {"prefix": "x.", "kafka": {"partitions": 6}}}), "ScaledObject"),
        Names("x."),
    )

    assert scalers.keys() == set(STAGES)
    for stage, scaler in scalers.items():
        triggers = [trigger["metadata"] for trigger in scaler["spec"]["triggers"]]
        by_kafka = [trigger for trigger in triggers if "topic" in trigger]
        watched = [(trigger["consumerGroup"], trigger["topic"]) for trigger in by_kafka]
        audio = ["saidwhen_audio_waiting_seconds"] if stage == "transcribe" else []
        measures = [trigger["valueLocation"] for trigger in triggers if trigger not in by_kafka]
        assert measures == [*audio, f'saidwhen_stage_lag{{for_stage="{stage}"}}']
        assert all(int(trigger["lagThreshold"]) >= 10**9 for trigger in by_kafka)
        assert watched == [(names.group(stage), topic) for topic in names.inputs(stage)]
        assert scaler["spec"]["maxReplicaCount"] <= 6
        assert (scaler["spec"]["minReplicaCount"] == 0) == (
            stage in ("transcribe", "speakers", "screen", "meaning", "entities")
        )


def test_alert_rules_the_dashboard_and_the_docs_use_the_metrics_and_labels_of_the_code():
    ours = [metric for metric in vars(metrics).values() if isinstance(metric, MetricWrapperBase)]
    endings = {"counter": ["_total"], "gauge": [""], "histogram": ["_bucket", "_sum", "_count"]}
    labels = {m._name + ending: {*m._labelnames, "le", "namespace"} for m in ours for ending in endings[m._type]}
    resources = render("managed.yaml")
    rules = of_kind(resources, "PrometheusRule")["alerts"]["spec"]["groups"][0]["rules"]
    panels = json.loads(of_kind(resources, "ConfigMap")["dashboard"]["data"]["saidwhen.json"])["panels"]

    expressions = [rule["expr"] for rule in rules] + [target["expr"] for panel in panels for target in panel["targets"]]

    # A scalar has no labels, so each side of such a division answers for its own.
    for expression in [operand for whole in expressions for operand in whole.split(" / scalar(")]:
        used = {label for group in re.findall(r"by \((.*?)\)", expression) for label in group.split(", ")}
        used |= set(re.findall(r'(\w+)="', expression))
        assert all(used <= labels[name] for name in re.findall(r"saidwhen_\w+", expression)), expression
    assert all(metric._name in (ROOT / "docs/reference/metrics.md").read_text() for metric in ours)


def test_the_compose_file_runs_every_stage():
    services = yaml.safe_load((ROOT / "gpu-images/compose.yaml").read_text())["services"]

    assert {tuple(service["command"]) for service in services.values() if "command" in service} == {
        ("setup",),
        *(("run", name) for name in (*STAGES, "api")),
    }


def as_process(name, workload, secrets, folder, ca_file):
    """The container's own command and environment. Only what Kubernetes would give each pod apart is replaced."""
    (container,) = pod(workload)["containers"]
    env = {
        one["name"]: one["value"] if "value" in one else secrets[tuple(one["valueFrom"]["secretKeyRef"].values())]
        for one in container["env"]
    }
    env |= {variable: str(ca_file) for variable in env if variable.endswith("CA_FILE")}
    env |= {
        "SAIDWHEN_DATA_DIR": str(folder / name),
        "SAIDWHEN_API__PORT": str(free_port()),
        "SAIDWHEN_WORKER__PORT": str(free_port()),
    }
    env |= {"SAIDWHEN_API__HOST": "127.0.0.1", "SAIDWHEN_WORKER__HOST": "127.0.0.1"}
    return Process(
        name, [Path(sys.executable).with_name(*container["command"]), *container["args"]], folder / "logs", env
    )


def test_the_rendered_containers_do_the_main_job_over_sasl_tls_and_s3_and_log_no_secret(servers, tmp_path):
    secrets = {
        ("admin-keys", "saidwhen-api"): "api-secret-0123456789",
        ("password", "saidwhen"): "kafka-secret",
        ("password", "saidwhen-opensearch"): "search-secret",
        ("access-key-id", "saidwhen-store"): "store-identity",
        ("secret-access-key", "saidwhen-store"): "store-secret",
    }
    ca_file, keystore = secure.certificate(tmp_path)
    with ExitStack() as stack:
        search_url, openings = stack.enter_context(secure.tls_front(urlsplit(servers.opensearch).port, keystore))
        settings = {
            "prefix": "chart.",
            "kafka": {
                "bootstrap_servers": stack.enter_context(
                    secure.secure_kafka(tmp_path, keystore, "saidwhen", "kafka-secret")
                ),
                "partitions": 2,
            },
            "opensearch": {"url": search_url, "shards": 1},
            "store": {
                "endpoint": stack.enter_context(
                    secure.s3_server(tmp_path, "saidwhen", "store-identity", "store-secret")
                )
            },
        }
        on_cpu = {"transcribe": {"settings": {"transcribe": {"device": "cpu", "model": "tiny", "workers": 1}}}}
        workloads = of_kind(render("strimzi.yaml", {"settings": settings, "stages": on_cpu}), "Deployment", "Job")
        processes = {
            name: as_process(name, workload, secrets, tmp_path, ca_file) for name, workload in workloads.items()
        }
        stack.callback(stop_all, list(processes.values()), 0)
        for process in processes.values():
            process.start()
        url, key = (
            f"http://127.0.0.1:{processes['api'].env['SAIDWHEN_API__PORT']}",
            {"X-API-Key": "api-secret-0123456789"},
        )
        api = stack.enter_context(httpx.Client(base_url=url, headers=key, trust_env=False, timeout=60))

        def logs():
            return "\n".join(process.last_words(200) for process in processes.values())

        for name in (*STAGES, "api"):
            probe, env = pod(workloads[name])["containers"][0]["readinessProbe"]["httpGet"], processes[name].env
            port = env["SAIDWHEN_API__PORT" if probe["port"] == "http" else "SAIDWHEN_WORKER__PORT"]
            eventually(lambda address=f"http://127.0.0.1:{port}{probe['path']}": api.get(address).is_success, 180, logs)
        large = media.encode(media.join("markets", media.silence(200)), "wav", "pcm_s16le")  # S3 takes it in parts.
        video_id = api.post("/v1/videos", files={"file": large}).raise_for_status().json()["id"]
        eventually(
            lambda: api.get("/v1/search", params={"q": '"central bank"', "state": "done"}).json().get("hits"), 120, logs
        )
        assert api.get(f"/v1/videos/{video_id}/media?original=true").content == large
        assert (media.samples_of(api.get(f"/v1/videos/{video_id}/media").content) == media.samples_of(large)).all()
        doctor = api.get("/v1/doctor").json()
        api.delete(f"/v1/videos/{video_id}").raise_for_status()
        eventually(
            lambda: not [file for file in (tmp_path / "s3").glob(f"*/*/{video_id}/**/*") if file.is_file()], 60, logs
        )

        assert all(check["ok"] for check in doctor), doctor
        assert all(base64.b64encode(b"saidwhen:search-secret") in opening for opening in openings if opening)
        assert (
            "saidwhen_stage_lag"
            in api.get(f"http://127.0.0.1:{processes['api'].env['SAIDWHEN_WORKER__PORT']}/metrics").text
        )
        said = logs() + json.dumps(doctor) + api.get("/v1/status").text + api.get("/asyncapi.json").text
        assert "-secret" not in said


def test_requests_to_opensearch_can_be_signed_with_sigv4(servers, tmp_path):
    ca_file, keystore = secure.certificate(tmp_path)
    with Pipeline(servers) as own, secure.tls_front(urlsplit(servers.opensearch).port, keystore) as (url, openings):
        env = own.environment(opensearch={"url": url, "ca_file": ca_file, "aws_region": "eu-west-1"})

        own.cli(
            "setup", **env, AWS_ACCESS_KEY_ID="AKIDTEST", AWS_SECRET_ACCESS_KEY="test", AWS_EC2_METADATA_DISABLED="true"
        )

    assert re.search(rb"AWS4-HMAC-SHA256 Credential=AKIDTEST/\d{8}/eu-west-1/es/aws4_request", openings[0])
