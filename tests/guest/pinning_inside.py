"""test_pinning.py runs these inside the machine. CPUs 0-3 are node 0, CPUs 4-7 node 1, and 0-1, 2-3 and so on siblings.

The agent reads the real sysfs, the scheduler's allocator picks from its report, and the agent writes real cgroups.
"""

import json
from pathlib import Path

import pytest

from benchmarks.tree import THIS_MACHINE
from koord.api import names
from koord.api.cpuset import format_cpuset
from koord.api.pinned import Pinned
from koord.config.pinning import Bind
from koordctl.sandbox import cgroups
from nodeagent.topology.hardware import Hardware
from nodeagent.topology.report import Report
from scheduler.cpus import picking
from scheduler.cpus.layout import parse_layout
from scheduler.cpus.picking import Manner
from tests.builders import MI
from tests.cgroups.node import Node
from tests.cgroups.pinned import allowed, guaranteed
from tests.guest import machine
from tests.support import eventually

pytestmark = pytest.mark.skipif(not machine.is_this_one(), reason="runs only inside the emulated machine")


@pytest.fixture
def node(tmp_path):
    (root := cgroups.current()).delegate()
    yield (node := Node(root, tmp_path, systemd=False))
    node.stop_all()
    node.remove_all()


def report_of(node):
    snapshot = node.tick().plan.snapshot
    return Report.of(snapshot, Hardware.read(THIS_MACHINE, snapshot.topology))


def running(node, directories):
    node.start(directories[1], "sleep", "100")
    return directories[1]


def cpus(node, *directories):
    done = node.tick()
    assert (done.result.failures, done.result.stuck) == ({}, {})
    return [format_cpuset(allowed(node, each)) for each in directories]


def test_the_report_has_the_machines_threads_cores_caches_and_memory(node):
    Path("/sys/devices/system/node/node1/hugepages/hugepages-2048kB/nr_hugepages").write_text("4")

    report = report_of(node)

    assert json.loads(report.annotations[names.CPU_TOPOLOGY])["detail"] == [
        {"id": cpu, "core": cpu // 2 * 2, "socket": cpu // 4, "node": cpu // 4, "l3": cpu // 4 * 4} for cpu in range(8)
    ]
    assert json.loads(report.annotations[names.CPU_BASIC_INFO])["hyperThreadEnabled"]
    zones = {zone.name: {each.name: int(each.allocatable) for each in zone.resources} for zone in report.zones}
    assert all(400 * MI < each.pop("memory") <= 512 * MI for each in zones.values())
    assert zones == {"node-0": {"cpu": 4}, "node-1": {"cpu": 4, "hugepages-2Mi": 8 * MI}}


def test_each_bind_policy_gives_the_right_cpus_and_the_pools_are_what_is_left(node):
    web, job = running(node, node.service()), running(node, node.batch_pod())
    layout = parse_layout(report_of(node).annotations[names.CPU_TOPOLOGY])
    first = picking.pick(layout, layout.cpus, 2, Manner(Bind.FULL))
    db = running(node, guaranteed(node, 2, "LSE", Pinned(first).annotations(layout.zone_of)))
    assert cpus(node, db, web, job) == ["0-1", "2-7", "2-7"]

    for manner, count, own, shared in (
        (Manner(Bind.FULL), 2, "4-5", "2-3,6-7"),
        (Manner(Bind.FULL, packs=True), 2, "2-3", "4-7"),
        (Manner(Bind.FULL, is_required=True), 4, "4-7", "2-3"),
        (Manner(Bind.SPREAD), 2, "4,6", "2-3,5,7"),
        (Manner(Bind.SPREAD, is_required=True), 3, "2,4,6", "3,5,7"),
    ):
        picked = picking.pick(layout, picking.candidates(layout, layout.cpus & ~first, manner), count, manner)
        made = guaranteed(node, count, "LSR", Pinned(picked).annotations(layout.zone_of))
        process = node.start(made[1], "sleep", "100")
        assert cpus(node, made[1], web, job) == [own, shared, "2-7"], manner
        node.stop(process)
        eventually(lambda leaf=made[1]: not list(node.hierarchy.members(leaf)))
        node.remove(made[0])
    assert cpus(node, web) == ["2-7"]


def test_a_pod_keeps_to_its_numa_node_and_acks_burst_gets_whole_cores(node):
    layout = parse_layout(report_of(node).annotations[names.CPU_TOPOLOGY])
    near = running(node, node.service(annotations=Pinned(zones=((1, (("cpu", 10),)),)).annotations({})))
    picked = picking.pick_shared(layout, layout.cpus, 1, {}, is_burst=True)
    written = Pinned(picked, (), (("app", picked),)).annotations(layout.zone_of) | {names.ACK_PINNING: "true"}
    burst, web = running(node, guaranteed(node, 1, None, written)), running(node, node.service())

    assert cpus(node, near, burst, web) == ["4-7", "0-1", "0-7"]
    assert node.quota(burst) == 1000
