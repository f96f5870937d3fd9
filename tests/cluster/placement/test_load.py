"""Placing pods by what nodes really use. The threshold is 65% of a node's CPU."""

import json
import os
import signal
import time
from collections import Counter
from contextlib import contextmanager

from koord.api import names
from koord.api.core import Node
from koord.api.pod import Pod
from tests.builders import BATCH_CPU, BE, batch
from tests.cluster.actions import process_of, restart
from tests.cluster.placement.extender import filter_calls, scores
from tests.cluster.placement.world import UNLIMITED, soon

TOO_BUSY = "cpu usage exceed threshold"


@contextmanager
def paused(service):
    pid = process_of(service)
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_of_two_nodes_with_equal_requests_the_idle_one_wins(world):
    nodes = [world.node("a", annotations=UNLIMITED), world.node("b", annotations=UNLIMITED)]
    for node in nodes:
        world.pod(node, "2", nodeName=node)

    for idle, busy in (nodes, nodes[::-1]) * 2:
        world.report(idle, "500m")
        world.report(busy, "4")
        soon(lambda idle=idle, busy=busy: (found := scores(*nodes))[idle] > found[busy])
        assert world.node_of(world.pod("new")) == idle
        world.delete(Pod, "new")


def test_a_burst_between_two_reports_fills_each_node_to_its_threshold_and_no_further(world):
    nodes = [world.node(f"uses-{used}", used=str(used)) for used in (0, 2, 4, 6)]

    world.crowd(200, "100m")

    # Each counts as 85m, and 6,549m is the most that rounds to 65%. By requests, all 200 would fit.
    def counts():
        assert Counter(each["spec"].get("nodeName") for each in world.settled()) == wanted
        return True

    wanted = dict(zip(nodes, (77, 53, 29, 6), strict=True)) | {None: 35}
    assert soon(counts)


def test_a_waiting_pod_is_left_alone_until_the_report_that_makes_room(world):
    node = world.node(used="7")
    world.waits(world.pod("web"), TOO_BUSY)
    told = soon(lambda: world.events(world.get("web"), "NoRoom"))
    assert f"{node}: cpu would be at 79% of 10000m, over the threshold of 65%" in told[0]

    before = filter_calls()
    for used in range(7100, 7900, 100):
        world.report(node, f"{used}m")
        time.sleep(0.2)
    assert filter_calls() - before <= 1  # The scheduler's own note on the pod may wake it once.

    world.report(node, "5")
    assert world.node_of("web") == node


def test_pods_that_the_last_extender_refused_or_vetoed_are_woken_by_the_next(world):
    busy, full = world.node("busy", used="7"), world.node("full", used="6")
    world.pod("victim", "8", nodeName=full)
    world.waits(world.pod("web", nodeSelector={"kubernetes.io/hostname": busy}), TOO_BUSY)
    urgent = world.pod("urgent", "4", nodeSelector={"kubernetes.io/hostname": full}, priorityClassName="koord-prod")
    world.waits(urgent, "Insufficient cpu")

    restart("koord-extender")
    world.report(busy, "5")
    world.report(full, "1")

    assert (world.node_of("web"), world.node_of("urgent")) == (busy, full)


def test_batch_pods_fit_against_the_formula_and_not_the_floor_that_the_node_advertises(world, settings):
    settings(colocation={"enable": True, "cpuReclaimThresholdPercent": 60, "degradeTimeMinutes": 15})
    node = world.node(annotations=UNLIMITED)

    def lends(by_formula, advertised):
        found = world.client.get_whole(Node.KIND, node)
        origin = json.loads(found["metadata"]["annotations"].get(names.ORIGIN_ALLOCATABLE, "{}"))
        assert origin.get("resources", {}).get(BATCH_CPU) == by_formula
        return found["status"]["allocatable"].get(BATCH_CPU) == advertised

    def job(name, cpu):
        return world.pod(name, resources=batch(cpu, "1Gi"), labels=BE)

    soon(lambda: lends("6k", "6k"))
    assert [world.node_of(job(name, "2k")) for name in ("first", "second")] == [node, node]
    world.report(node, "5", system="5")
    soon(lambda: lends("1k", "4k"))

    with paused("koord-manager"):  # Or it would lower the floor as the pod ends.
        world.delete(Pod, "second")
        world.waits(job("third", "2k"), f"lent too little {BATCH_CPU}")
    world.report(node, "0")

    assert world.node_of("third") == node
