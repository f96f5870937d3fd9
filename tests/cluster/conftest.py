"""These tests share one sandbox: `koordctl sandbox run -- pytest tests/cluster`. Each leaves it as it found it."""

import json
import os
from pathlib import Path

import pytest

from koord.kube.client import Client
from koord.kube.transport import Transport
from tests.builders import BATCH_CPU, EXAMPLES, raw_pod, raw_profile
from tests.cluster.actions import (
    FAST_REPORTS,
    OURS,
    STRATEGY,
    allocatable,
    apply,
    new_namespace,
    webhook_replicas_agree,
)
from tests.support import eventually, kubectl, require

# Each folder needs a sandbox of its own, so it runs only when it is named.
collect_ignore = [each.name for each in Path(__file__).parent.iterdir() if each.is_dir()]


@pytest.fixture(autouse=True)
def _sandbox(request):
    if "KOORD_SANDBOX" not in os.environ:
        pytest.exit("these tests change the cluster that they run against; use `make test-cluster`", 2)
    if request.node.get_closest_marker("real_nodes"):
        require(os.environ["KOORD_SANDBOX_NODES"] == "real", "real nodes, and so root")


@pytest.fixture(scope="session")
def client():
    return Client(Transport(agent="tests"))


@pytest.fixture
def namespace():
    with new_namespace() as name:
        yield name


@pytest.fixture
def profile(namespace):
    """Creates a profile for the test's namespace, and returns once the webhook has it."""

    def create(**spec):
        selector = {"namespaceSelector": {"matchLabels": {"test": namespace}}}
        apply(raw_profile(namespace, **selector | spec))
        webhook_replicas_agree(raw_pod(name="probe", metadata={"namespace": namespace}))
        return namespace

    yield create
    kubectl("delete", "clustercolocationprofile", namespace, "--ignore-not-found")


@pytest.fixture
def lending():
    kubectl("annotate", "nodes", "--all", "--overwrite", f"{STRATEGY}={FAST_REPORTS}")
    kubectl("apply", "-f", EXAMPLES / "manifests/ack-slo-config.yaml")
    eventually(lambda: all(BATCH_CPU in allocatable(name) for name in ("node1", "node2")))
    yield
    kubectl("delete", "configmap/ack-slo-config", "-n", "kube-system", "--ignore-not-found")
    kubectl("annotate", "nodes", "--all", f"{STRATEGY}-")


@pytest.fixture
def settings():
    """Writes our ConfigMap. The argument resource_qos is the key resource-qos-config."""

    def write(**data):
        texts = {f"{key.replace('_', '-')}-config": json.dumps(value) for key, value in data.items()}
        metadata = {"name": "slo-controller-config", "namespace": OURS}
        apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": texts})

    yield write
    kubectl("delete", "configmap/slo-controller-config", "-n", OURS)
