"""What tests do to the sandbox, and read from it."""

import json
import os
import signal
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from koord.api import quantity
from tests.support import eventually, get, kubectl, run

OURS = "koordinator-system"
STRATEGY = "node.koordinator.sh/colocation-strategy"
FAST_REPORTS = '{"metricReportIntervalSeconds": 5}'
MUTATING = "mutatingwebhookconfiguration/koordinator-mutating-webhook-configuration"
VALIDATING = "validatingwebhookconfiguration/koordinator-validating-webhook-configuration"
IS_V2 = Path("/sys/fs/cgroup/cgroup.controllers").exists()


@cache
def kubernetes_minor():
    return int(json.loads(kubectl("get", "--raw", "/version").stdout)["minor"])


def since(minor, feature):
    """For what older versions of Kubernetes do not have."""
    if kubernetes_minor() < minor:
        pytest.skip(f"{feature} came with Kubernetes 1.{minor}")


def apply(*objects):
    kubectl(
        "apply",
        "--server-side",
        "--force-conflicts",
        "-f",
        "-",
        body={"apiVersion": "v1", "kind": "List", "items": objects},
    )


def make_namespace():
    name = f"test-{uuid.uuid4().hex[:8]}"
    apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"test": name}}})
    eventually(lambda: kubectl("get", "serviceaccount/default", "-n", name, check=False).returncode == 0)
    return name


@contextmanager
def new_namespace():
    name = make_namespace()
    try:
        yield name
    finally:
        kubectl("delete", "deployments,pods", "--all", "--now", "-n", name)
        kubectl("delete", "namespace", name, "--wait=false")


def dry_create(pod, *flags):
    return kubectl("create", "--dry-run=server", "-o", "json", "-f", "-", *flags, body=pod, check=False)


def admitted(pod):
    done = dry_create(pod)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def webhook_replicas_agree(pod):
    """Returns once some profile reaches this pod several times running. Only then does the webhook mark it."""

    def reached():
        done = dry_create(pod)
        return "denied the request" in done.stderr or "selfLink" in done.stdout

    eventually(lambda: all(reached() for _ in range(3)))


@contextmanager
def webhook_edited(configuration, name, **fields):
    """The API server takes a moment to notice, both ways."""

    def patch(values):
        hook = {"name": f"{name}.koordinator.sh", **values}
        kubectl("patch", configuration, "--type=strategic", "-p", json.dumps({"webhooks": [hook]}))

    (before,) = (each for each in get(configuration)["webhooks"] if each["name"].startswith(name))
    patch(fields)
    try:
        yield
    finally:
        patch(
            {
                field: {**before[field], "$patch": "replace"} if field.endswith("Selector") else before[field]
                for field in fields
            }
        )


def unchecked(name):
    """As if that validating webhook were down."""
    return webhook_edited(VALIDATING, name, objectSelector={"matchLabels": {"no": "object"}})


def metric(app, name, **labels):
    """Summed over the replicas."""
    families = (each for pod in our_pods(app) for each in text_string_to_metric_families(fetch(pod, 8080, "/metrics")))
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def allocatable(node):
    return {name: quantity.whole(value) for name, value in get("node", node)["status"]["allocatable"].items()}


def colocation_config(value, name="ack-slo-config", namespace="kube-system"):
    data = {} if value is None else {"colocation-config": value if isinstance(value, str) else json.dumps(value)}
    apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": data})


def events(name, reason, namespace=None):
    selector = f"--field-selector=involvedObject.name={name},reason={reason}"
    where = f"--namespace={namespace}" if namespace else "--all-namespaces"
    return [event["message"] for event in get("events", where, selector)["items"]]


def running_pod(namespace, *selection, seconds=120):
    def find():
        return next(
            (pod for pod in get("pods", "-n", namespace, *selection)["items"] if pod["status"]["phase"] == "Running"),
            None,
        )

    return eventually(find, seconds)


def our_pods(app, node=None):
    pods = get("pods", "-n", OURS, f"--selector=app.kubernetes.io/name={app}")["items"]
    return [
        pod
        for pod in pods
        if "deletionTimestamp" not in pod["metadata"] and node in (None, pod["spec"].get("nodeName"))
    ]


def fetch(pod, port, path):
    return kubectl(
        "get", "--raw", f"/api/v1/namespaces/{OURS}/pods/{pod['metadata']['name']}:{port}/proxy{path}"
    ).stdout


def cgroup_of(pod, container=None):
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"]["containerStatuses"]
    ids = {status["name"]: status.get("containerID", "").rpartition("/")[2] for status in statuses}
    tier = {"Guaranteed": "", "Burstable": "/burstable", "BestEffort": "/besteffort"}[pod["status"]["qosClass"]]
    return f"kubepods{tier}/pod{pod['metadata']['uid']}" + (f"/{ids[container]}" if container else "")


def cgroup_files(pod, container=None):
    """The paths of a pod's or a container's CPU weight, CPU quota and memory limit, as its node sees them."""
    directory = cgroup_of(pod, container)
    if IS_V2:
        return [f"/sys/fs/cgroup/{directory}/{name}" for name in ("cpu.weight", "cpu.max", "memory.max")]
    names = ("cpu.shares", "cpu.cfs_quota_us", "memory.limit_in_bytes")
    return [f"/sys/fs/cgroup/{name.partition('.')[0]}/{directory}/{name}" for name in names]


def limits(pod, container=None):
    """CPU quota and memory limit."""
    lines = run("on-node", pod["spec"]["nodeName"], "cat", *cgroup_files(pod, container)[1:]).stdout.splitlines()
    return tuple(line.split()[0] for line in lines)


def tier_file(node, name):
    """One of the BestEffort tier's files."""
    controller = "" if IS_V2 else name.partition(".")[0]
    return run("on-node", node, "cat", f"/sys/fs/cgroup/{controller}/kubepods/besteffort/{name}").stdout.strip()


def features(node):
    return {each["name"]: each for each in get("nodemetric", node)["status"].get("features", [])}


def agent_process(node, container):
    """The ID of a process of the sandbox's own agent."""
    (pod,) = our_pods("koordlet", node)
    folder = Path(cgroup_files(pod, container)[0]).parent
    return int(run("on-node", node, "cat", folder / "cgroup.procs").stdout.split()[0])


def pid_file(service):
    return Path(os.environ["KOORD_SANDBOX"], f"{service}.pid")


def process_of(service):
    return int(pid_file(service).read_text())


def restart(service):
    """The sandbox starts a service again when it exits."""
    file = pid_file(service)
    pid = file.read_text()
    os.kill(int(pid), signal.SIGKILL)
    eventually(lambda: file.read_text() not in (pid, ""))
