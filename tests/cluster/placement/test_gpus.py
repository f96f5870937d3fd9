"""GPUs through the real webhook, manager and scheduler. The nodes and their eight cards are made up."""

import json

import pytest

from koord.api import names
from koord.api.bits import positions
from koord.api.core import Node
from koord.api.cpuset import mask_of
from koord.api.device import Device
from koord.api.names import GPU, GPU_CORE, GPU_MEMORY, GPU_RATIO, GPU_SHARED
from koord.api.pod import Pod
from koord.kube.errors import ApiError
from scheduler.devices import choice
from tests.builders import QOS, container
from tests.cards import LINKED, eight_cards, raw_device, table
from tests.cluster.placement.world import OWNER, UNLIMITED, drawn_on, soon

SINGLE = '{"numaTopologyPolicy": "SingleNUMANode"}'
ACK_NODE = {names.ACK_GPU_SCHEDULE: "topology"}


def gpu_node(world, name="gpus", labels=None, **fields):
    """Cards 0-3 and CPUs 0-11 are in one NUMA node, and the rest in the other."""
    node = world.node(name, cpu=24, labels=labels, annotations=UNLIMITED)
    world.topology(node)
    world.client.create(Device, raw_device(eight_cards(), node, **fields))
    soon(lambda: world.client.get(Node, node).status.allocatable.get(GPU_RATIO) == "800")
    return node


def ask(world, name, resources, **fields):
    """It names no scheduler."""
    return world.pod(name, resources=resources, schedulerName=None, **fields)


def given(world, pod):
    world.node_of(pod)
    return world.get(pod)["metadata"]["annotations"]


def cards(world, pod):
    return [int(each) for each in given(world, pod)[names.GPU_MINORS].split(",")]


def cpus(world, pod):
    return set(positions(mask_of(json.loads(given(world, pod)[names.RESOURCE_STATUS])["cpuset"])))


def test_whole_cards_and_parts_of_one(world):
    world.node("plain")
    node = gpu_node(world)

    assert cards(world, ask(world, "half", {GPU: 50})) == [0]
    assert cards(world, ask(world, "bytes", {GPU_MEMORY: "12Gi"})) == [1]
    assert cards(world, ask(world, "pair", {"kubernetes.io/gpu": 200})) == [2, 3]
    assert cards(world, ask(world, "two-parts", {GPU_RATIO: 60, GPU_SHARED: 2})) == [4, 5]

    half = {"minor": 0, "id": "GPU-0", "resources": {GPU_CORE: "50", GPU_RATIO: "50", GPU_MEMORY: "8Gi"}}
    assert json.loads(given(world, "half")[names.DEVICE_ALLOCATED]) == {"gpu": [half]}
    assert (world.node_of("pair"), given(world, "pair")[names.GPU_IDS]) == (node, "GPU-2,GPU-3")
    with pytest.raises(ApiError, match="gpu is 150, but above 100 it must be a multiple of 100"):
        ask(world, "impossible", {GPU: 150})


def test_a_crowd_fills_two_nodes_and_the_pod_that_waits_gets_the_card_that_frees(world):
    """Each card has 40% left, so the nodes' totals have room, and only the extender can refuse."""
    nodes = [gpu_node(world, each) for each in "ab"]

    crowd = world.crowd(17, "1", resources={GPU: 60}, schedulerName=None)

    (waiting,) = (each["metadata"]["name"] for each in world.settled() if "nodeName" not in each["spec"])
    held = {(world.node_of(each), *cards(world, each)): each for each in crowd if each != waiting}
    assert held.keys() == {(node, minor) for node in nodes for minor in range(8)}
    assert world.waits(waiting, "Insufficient gpu devices")

    world.delete(Pod, held[nodes[1], 5])

    assert (world.node_of(waiting), cards(world, waiting)) == (nodes[1], [5])


def test_a_node_that_honours_its_partitions(world):
    gpu_node(world, partitions=table(LINKED | {"2": [[0, 4], [1, 5], [2, 6], [3, 7]]}), policy="Honor")

    assert cards(world, ask(world, "pair", {GPU: 200})) == [0, 4]
    assert world.waits(ask(world, "four", {GPU: 400}), choice.NO_PARTITION)

    world.delete(Pod, "pair")

    assert cards(world, "four") == [0, 1, 2, 3]


def test_cards_and_cpus_are_in_one_numa_node(world):
    gpu_node(world)
    pinned = {"labels": {QOS: "LSE"}, "annotations": {names.NUMA_SPEC: SINGLE}}
    assert cards(world, ask(world, "first", {GPU: 200})) == [0, 1]

    ask(world, "aligned", {GPU: 300, "cpu": 8}, **pinned)

    assert cards(world, "aligned") == [4, 5, 6]
    assert cpus(world, "aligned") == set(range(12, 20))
    assert world.waits(ask(world, "split", {GPU: 300, "cpu": 2}, **pinned), "NUMA")
    assert cards(world, ask(world, "unaligned", {GPU: 300})) == [2, 3, 7]


def test_acks_spelling(world):
    gpu_node(world, "unlabelled")
    node = gpu_node(world, labels=ACK_NODE)
    annotations = {names.ACK_PINNING: "required", names.ACK_NUMA_SPEC: SINGLE}
    assert cards(world, ask(world, "first", {names.ACK_GPU: 1})) == [0]

    ask(world, "aligned", {names.ACK_GPU: 4, "cpu": 2}, annotations=annotations)

    assert (world.node_of("aligned"), cards(world, "aligned"), cpus(world, "aligned")) == (node, [4, 5, 6, 7], {12, 13})
    assert json.loads(given(world, "aligned")[names.ACK_CPUSET]) == {"app": {"1": {"elems": {"12": {}, "13": {}}}}}


def test_a_device_plugin_keeps_its_node_and_its_pods(world):
    node, served = gpu_node(world), {"nvidia.com/gpu": "8"}
    world.patch(Node, node, {"status": {"capacity": served, "allocatable": served}}, "status")

    world.pod("theirs", resources={"nvidia.com/gpu": 1})

    assert world.node_of("theirs") == node
    assert not world.get("theirs")["metadata"].get("annotations", {}).get(names.GPU_IDS)
    assert world.waits(ask(world, "ours", {GPU: 100}), choice.PLUGIN)


def test_a_reservation_keeps_its_cards_for_its_owner(world):
    gpu_node(world)
    app = container(limits={GPU: 200, "cpu": 1})
    room = world.reserved(template={"containers": [app]})

    assert cards(world, ask(world, "other", {GPU: 600})) == [2, 3, 4, 5, 6, 7]
    assert world.waits(ask(world, "late", {GPU: 100}), "0/1 nodes")
    assert cards(world, ask(world, "owner", {GPU: 200, "cpu": 1}, labels=OWNER)) == [0, 1]
    assert drawn_on(world.get("owner")) == room
