"""One move through the real descheduler, with the rights that the addon gives it."""

import json

import pytest

from controllers.descheduler.config.document import KEY, NAME
from koord.api import names
from koord.api.migration import PodMigrationJob
from koord.api.nodemetric import NodeMetric
from koord.api.pod import Pod
from tests.builders import container
from tests.cluster.actions import OURS, apply
from tests.cluster.placement.world import drawn_on, soon
from tests.descheduling import raw_config
from tests.support import kubectl

READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
LOAD = {
    "lowThresholds": {"cpu": 30},
    "highThresholds": {"cpu": 50},
    "anomalyCondition": {"consecutiveAbnormalities": 1},
}


@pytest.fixture
def configured(world):
    text = json.dumps(raw_config({}, {"deschedulingInterval": "1s"}, LowNodeLoad=LOAD))
    apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME, "namespace": OURS}, "data": {KEY: text}})
    yield
    kubectl("delete", "configmap", NAME, "-n", OURS)
    kubectl("delete", "replicasets,podmigrationjobs", "--all", "-n", world.namespace)


def two_ready_replicas(world, requests):
    labels = {"app": "web"}
    pod = {"schedulerName": names.SCHEDULER, "terminationGracePeriodSeconds": 0}
    template = {"metadata": {"labels": labels}, "spec": pod | {"containers": [container(requests=requests)]}}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    metadata = {"name": "web", "namespace": world.namespace}
    apply({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})
    soon(lambda: len(pod_names(world)) == 2)
    for name in pod_names(world):
        world.node_of(name)
        world.patch(Pod, name, READY, "status")
    return sorted(pod_names(world))


def pod_names(world):
    return {each["metadata"]["name"] for each in world.pods()}


def report(world, node, cpu_by_pod):
    pods = [
        {"namespace": world.namespace, "name": name, "podUsage": {"resources": {"cpu": cpu}}}
        for name, cpu in cpu_by_pod.items()
    ]
    world.report(node, "6")
    world.patch(NodeMetric, node, {"status": {"podsMetric": pods}}, "status")


@pytest.mark.usefixtures("configured")
@pytest.mark.parametrize("requests", [{"cpu": "1"}, {}], ids=["with requests", "with none"])
def test_the_smallest_pod_that_cools_a_hot_node_moves_into_the_room_that_was_reserved_for_it(world, requests):
    hot = world.node("hot")
    large, small = two_ready_replicas(world, requests)
    cold = world.node("cold")

    report(world, hot, {large: "4", small: "2"})

    (new,) = soon(lambda: pod_names(world) - {large, small})
    assert world.node_of(new) == cold
    world.patch(Pod, new, READY, "status")

    def succeeded():
        (job,) = world.client.each_whole(PodMigrationJob.KIND)
        assert job["status"]["phase"] == "Succeeded", job["status"]
        return job

    job = soon(succeeded)
    assert (job["spec"]["podRef"]["name"], job["status"]["podRef"]["name"]) == (small, new)
    assert drawn_on(world.get(new)) == job["metadata"]["uid"]
    assert pod_names(world) == {large, new}
    assert soon(lambda: world.events(job, "Succeeded")) == [f"pod {world.namespace}/{new} is ready on {cold}"]
