"""Pinned pods through the real webhook and scheduler, on nodes of two sockets with 12 CPUs each."""

import json
from collections import Counter

from koord.api import names
from koord.api.cpuset import parse_cpuset
from koord.api.pod import Pod
from tests.cluster.placement.world import OWNER, UNLIMITED, drawn_on
from tests.support import koordctl

LSE = {names.QOS_CLASS: "LSE"}
ONE_ZONE = {names.NUMA_SPEC: '{"numaTopologyPolicy": "SingleNUMANode"}'}


def cpuset(annotations):
    return json.loads(annotations[names.RESOURCE_STATUS])["cpuset"]


def cpus_of(world, pod):
    world.node_of(pod)
    return cpuset(world.get(pod)["metadata"]["annotations"])


def test_a_pod_waits_for_the_topology_and_then_for_a_zone(world):
    node = world.node(cpu=24, annotations=UNLIMITED)
    world.waits(first := world.pod("first", "8", labels=LSE, annotations=ONE_ZONE), "no CPU topology")
    world.topology(node)
    assert cpus_of(world, first) == "0-7"
    assert cpus_of(world, world.pod("second", "8", labels=LSE, annotations=ONE_ZONE)) == "12-19"

    world.waits(third := world.pod("third", "6", labels=LSE, annotations=ONE_ZONE), "could not align")
    assert "zone 0 has 4 of cpu" in " ".join(koordctl("explain", "pod", third, "-n", world.namespace).stdout.split())

    world.delete(Pod, "second")
    assert cpus_of(world, third) == "12-17"


def test_a_crowd_and_a_reservation_share_no_cpu(world):
    world.topology(world.node(cpu=100, annotations=UNLIMITED))
    kept = world.reserved("4", annotations={names.ACK_PINNING: "required"})
    held = cpuset(world.reservation(kept)["status"]["assigned"])

    world.crowd(14, "2", labels=LSE)
    bound = [each["metadata"]["annotations"] for each in world.settled() if "nodeName" in each["spec"]]

    given = Counter(cpu for each in (held, *map(cpuset, bound)) for cpu in parse_cpuset(each))
    assert given == Counter(range(24))
    assert cpus_of(world, owner := world.pod("owner", "4", labels=LSE | OWNER)) == held
    assert drawn_on(world.get(owner)) == kept
