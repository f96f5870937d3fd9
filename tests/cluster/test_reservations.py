"""The scheduler as the addon installs it: two replicas, behind the webhook's routing."""

import json

import pytest

from koord.api import quantity
from tests.builders import EXAMPLES, container, pod_in
from tests.cluster.actions import admitted, apply, our_pods, running_pod
from tests.support import eventually, get, koordctl, kubectl

pytestmark = pytest.mark.real_nodes

USE_OURS = {"koordinator.sh/use-koord-scheduler": "true"}
ALLOCATED = "scheduling.koordinator.sh/reservation-allocated"
ON_NODE2 = {"nodeSelector": {"kubernetes.io/hostname": "node2"}}


def free_millicores(node):
    pods = get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={node}")["items"]
    containers = (each for pod in pods for each in pod["spec"]["containers"])
    requested = sum(quantity.milli(each["resources"].get("requests", {}).get("cpu", "0")) for each in containers)
    return quantity.milli(get("node", node)["status"]["allocatable"]["cpu"]) - requested


def asking(millicores):
    return container(requests={"cpu": f"{millicores}m"}, command=["sleep", "600"])


def status_of(name):
    return get("reservation", name).get("status", {})


@pytest.fixture
def reserved(namespace):
    """All the CPU that is free on node2, for the pod named owner."""
    free = free_millicores("node2")
    spec = {
        "template": {"spec": {"containers": [asking(free)], "nodeName": "node2"}},
        "owners": [{"object": {"namespace": namespace, "name": "owner"}}],
    }
    kind = {"apiVersion": "scheduling.koordinator.sh/v1alpha1", "kind": "Reservation"}
    apply(kind | {"metadata": {"name": namespace}, "spec": spec})
    eventually(lambda: status_of(namespace).get("phase") == "Available")
    yield free
    kubectl("delete", "reservation", namespace)


def test_on_a_node_reserved_in_full_a_stranger_waits_and_the_owner_runs(namespace, reserved):
    assert len(our_pods("koord-scheduler")) == 2
    apply(pod_in(namespace, asking(10), name="stranger", labels=USE_OURS, **ON_NODE2))
    (verdict,) = eventually(lambda: get("pod/stranger", "-n", namespace)["status"].get("conditions"))
    assert verdict["reason"] == "Unschedulable"
    assert "reserv" in verdict["message"].lower()

    owner = pod_in(namespace, asking(reserved), name="owner")
    eventually(lambda: admitted(owner)["spec"]["schedulerName"] == "koord-scheduler")
    apply(owner)

    running = running_pod(namespace)
    assert (running["metadata"]["name"], running["spec"]["nodeName"]) == ("owner", "node2")
    assert json.loads(running["metadata"]["annotations"][ALLOCATED])["name"] == namespace
    assert eventually(lambda: status_of(namespace)["phase"] == "Succeeded")
    assert "nodeName" not in get("pod/stranger", "-n", namespace)["spec"]


def test_the_reservation_examples_replica_takes_half_of_its_room():
    rendered = koordctl("addon", "render", "-f", EXAMPLES / "reservation.yaml").stdout
    kubectl("apply", "-f", "-", feed=rendered)
    try:
        pod = running_pod("default", "--selector=app=checkout")

        status = eventually(lambda: (now := status_of("checkout-room")).get("allocated") and now)
        assert (status["phase"], status["nodeName"]) == ("Available", pod["spec"]["nodeName"])
        assert status["allocated"] == {"cpu": "50m", "memory": "32Mi"}
    finally:
        kubectl("delete", "-f", "-", feed=rendered)
        kubectl("delete", "pods", "--selector=app=checkout", "--now")


def test_the_load_aware_example_is_routed_and_runs():
    kubectl("apply", "-f", EXAMPLES / "manifests/load-aware.yaml")
    try:
        kubectl("rollout", "status", "deployment/storefront", "-n", "load-aware", "--timeout=120s")

        pods = get("pods", "-n", "load-aware")["items"]
        assert [pod["spec"]["schedulerName"] for pod in pods] == ["koord-scheduler"] * 2
    finally:
        kubectl("delete", "deployments,pods", "--all", "--now", "-n", "load-aware")
        kubectl("delete", "namespace/load-aware", "--wait=false")
