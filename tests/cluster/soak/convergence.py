"""What it takes for the cluster to have come to rest, and to work again."""

import time
from collections import Counter
from datetime import datetime

from koord.api import names
from koord.api.cgroups import Cgroups
from koord.api.core import Lease
from koord.api.nodemetric import NodeMetric
from koord.api.reservation import Reservation
from tests.cluster.actions import OURS, cgroup_of
from tests.cluster.migration.observer import app, is_leaving, is_serving, phase
from tests.cluster.placement.world import condition
from tests.cluster.soak import setting
from tests.cluster.soak.churn import only_bound, pinned, translated
from tests.cluster.soak.faults import LEASES
from tests.cluster.soak.invariants import cards_of, cpus_of, is_batch, lent_by, name_of
from tests.cluster.soak.machines import NODES, Limits

FEATURES = ("BatchResource", "BECPUSuppress", "BEMemoryEvict", "BECPUEvict", "MemoryEvict", "CPUEvict")
FEATURES += ("MemoryAllocatableEvict", "CPUAllocatableEvict", "CPUBurst", "CPUQoS", "DiskQoS")
_FRESH_SECONDS = 15


def canaries(namespace, big):
    """Those on the made-up node take all of its cards and CPUs, so they fit only if none has leaked."""
    return [
        translated(namespace, "last-batch"),
        pinned(namespace, "last-pinned", 1, nodeSelector=setting.on("node2")),
        setting.pod(namespace, "last-card", {names.GPU: 100 * setting.CARDS_OF_NODE2}, {"cpu": "10m"}),
        pinned(namespace, "last-cpus", 24, **only_bound(big)),
        setting.pod(namespace, "last-cards", {names.GPU: 800}, **only_bound(big)),
    ]


def _is_stale(moment):
    return not moment or datetime.fromisoformat(moment).timestamp() < time.time() - _FRESH_SECONDS


def unhealthy(client, machines, nodes, pods):
    """What keeps the addon and the standing workloads from working in full."""
    for node in (each for each in nodes if name_of(each) in NODES):
        if condition(node, "Ready").get("status") != "True" or node["spec"].get("taints"):
            yield f"{name_of(node)} is not ready"
        yield from (
            f"{name_of(node)} lends no {each}" for each in (*names.BATCH, *names.MID) if not lent_by(node, each)
        )
    for each in (each for each in pods if each["metadata"]["namespace"] == OURS):
        if names.STANDS_FOR not in each["metadata"].get("labels", {}) and not is_serving(each):
            yield f"{name_of(each)} is not ready"
    serving = Counter(app(each) for each in pods if is_serving(each))
    yield from (f"{each} has {serving[each]} replicas" for each in setting.FLOORS if serving[each] != setting.REPLICAS)
    leases = {name_of(each): each["spec"] for each in client.each_whole(Lease.KIND, OURS)}
    yield from (f"no one holds {each}" for each in LEASES.values() if _is_stale(leases.get(each, {}).get("renewTime")))
    for machine in machines:
        status = client.get_whole(NodeMetric.KIND, machine.name).get("status", {})
        on = {each["name"] for each in status.get("features", ()) if each["mechanism"] != "off"}
        yield from [f"{machine.name} does not report"] if _is_stale(status.get("updateTime")) else []
        yield from (f"{each} is off on {machine.name}" for each in FEATURES if each not in on)
        yield from [] if machine.is_idle() else [f"cpu.idle is not set on {machine.name}"]
    if (live := [phase(each) for each in client.each_whole(Cgroups.KIND)]) != ["Applied"]:
        yield f"the live change is {live}"


def unsettled(client, machines, pods, jobs):
    """What is left of the churn, or lacking for the canaries."""
    yield from (f"{name_of(each)} is still ending" for each in pods if is_leaving(each))
    yield from (
        f"job {name_of(each)} is open: {each.get('status', {}).get('message')}"
        for each in jobs
        if phase(each) not in ("Succeeded", "Failed")
    )
    ended = ("Succeeded", "Failed")
    yield from (
        f"Reservation {name_of(each)} is open"
        for each in client.each_whole(Reservation.KIND)
        if phase(each) not in ended
    )
    yield from (f"{name_of(each)} is left" for each in pods if names.STANDS_FOR in each["metadata"].get("labels", {}))
    by_name, last = {each.name: each for each in machines}, {app(each): each for each in pods}

    def limits(pod, container):
        return by_name[pod["spec"]["nodeName"]].limits(cgroup_of(pod, container).removeprefix("kubepods/"))

    checks = {
        "last-batch": lambda pod: is_serving(pod) and is_batch(pod) and limits(pod, "app") == Limits(300, 48 * 2**20),
        "last-pinned": lambda pod: is_serving(pod) and cpus_of(pod) and limits(pod, "app").millicores is None,
        "last-card": lambda pod: is_serving(pod) and len(cards_of(pod)) == setting.CARDS_OF_NODE2,
        "last-cpus": lambda pod: len(cpus_of(pod)) == 24,
        "last-cards": lambda pod: len(cards_of(pod)) == 8,
        "web": lambda pod: is_serving(pod) and limits(pod, "app").millicores >= setting.LIVE_MILLICORES,
    }
    for name, holds in checks.items():
        if name not in last or not holds(last[name]):
            why = condition(last.get(name, {}), "PodScheduled").get("message") or phase(last.get(name, {}))
            yield f"{name} does not have what it asks for: {why}"
