"""The example manifests for GPUs and pinning, on a real node."""

import pytest

from koord.admission.devices import VARIABLE
from koord.api import names
from koord.api.pinned import Pinned
from tests.builders import EXAMPLES, container, pod_in
from tests.cards import eight_cards, raw_device
from tests.cluster.actions import apply, running_pod
from tests.cluster.placement.world import UNLIMITED
from tests.support import eventually, kubectl

pytestmark = pytest.mark.real_nodes


@pytest.fixture(autouse=True)
def _however_busy():
    kubectl("annotate", "--overwrite", "node/node1", f"{names.USAGE_THRESHOLDS}={UNLIMITED[names.USAGE_THRESHOLDS]}")
    yield
    kubectl("annotate", "node/node1", f"{names.USAGE_THRESHOLDS}-")


def test_the_pinned_pods_get_a_cpu_each(namespace):
    try:
        assert not kubectl("create", "-n", namespace, "-f", EXAMPLES / "manifests/pinned.yaml").stderr
        pods = (
            running_pod(namespace, f"--field-selector=metadata.name={each}") for each in ("matching-engine", "gateway")
        )
        own, shared = (Pinned.of(each["metadata"]["annotations"]) for each in pods)

        assert (own.cpus.bit_count(), shared.cpus.bit_count(), own.cpus & shared.cpus) == (1, 1, 0)
        assert (len(own.zones), shared.containers) == (1, (("app", shared.cpus),))
    finally:
        kubectl("delete", "pods", "--all", "--now", "-n", namespace)


def test_each_container_is_told_of_its_own_cards(namespace):
    """The kubelet is real and the cards are made up. A pod that passes the scheduler by sees none."""
    sneak = container(limits={names.GPU: 1}, env=[{"name": VARIABLE, "value": "all"}])
    sneak["command"] = ["sh", "-c", f"echo ${{{VARIABLE}-unset}}.; sleep 3600"]
    forged = {"annotations": {names.GPU_IDS: "all"}, "nodeName": "node1", "terminationGracePeriodSeconds": 0}

    def printed(pod):
        running_pod(namespace, f"--field-selector=metadata.name={pod}")
        return eventually(lambda: kubectl("logs", pod, "-n", namespace).stdout.strip())

    apply(raw_device(eight_cards()))
    try:
        assert not kubectl("create", "-n", namespace, "-f", EXAMPLES / "manifests/gpus.yaml").stderr
        training, inference, notebook = (printed(each).split(",") for each in ("training", "inference", "notebook"))
        warning = kubectl("create", "-f", "-", body=pod_in(namespace, sneak, **forged)).stderr

        assert (len(training), len(inference), len(notebook)) == (2, 1, 1)
        assert {each["id"] for each in eight_cards()} - set(training) >= {*inference, *notebook}
        assert printed("web") == "."
        assert "it has a nodeName" in warning
    finally:
        kubectl("delete", "pods", "--all", "--now", "-n", namespace)
        kubectl("delete", "device/node1")
