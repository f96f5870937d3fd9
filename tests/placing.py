"""Pods, nodes, reports and Reservations for the extender, and a ledger that is filled by hand."""

import json
from collections import Counter
from itertools import product

from koord.api import names
from koord.api.core import Node
from koord.api.device import Device
from koord.api.meta import convert
from koord.api.report import Report, SeenMetric
from koord.api.reservation import Reservation
from koord.api.times import format_time
from koord.api.topology import NodeResourceTopology
from koord.config.scheduling import SchedulingConfig
from scheduler.commit import commit
from scheduler.devices.inventory import Inventory
from scheduler.judge import Judge, modules
from scheduler.ledger.holds import Hold
from scheduler.ledger.ledger import Ledger
from scheduler.ledger.machines import Machine
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import Reader, SeenPod
from tests.builders import container, raw_pod

NOW = 1_800_000_000
OWN_NAMESPACE = "koordinator-system"
OWNER = {"app": "db"}


def ago(seconds):
    return format_time(NOW - seconds)


def as_text(annotations):
    return {key: each if isinstance(each, str) else json.dumps(each) for key, each in (annotations or {}).items()}


def amounts(given):
    """A number is that many CPUs."""
    return given if given is None or isinstance(given, dict) else {"cpu": str(given)}


def waiting(name="web", requests=1, limits=None, *, port=None, containers=(), annotations=None, metadata=None, **rest):
    ports = [{"containerPort": 80, "hostPort": port}] if port else []
    return raw_pod(
        *containers or [container("app", amounts(requests), amounts(limits), ports=ports)],
        name=name,
        annotations=as_text(annotations),
        metadata={"namespace": "default", "uid": name, **(metadata or {})},
        **{"schedulerName": names.SCHEDULER, **rest},
    )


def running(name="old", requests=1, limits=None, *, node="node1", age=3600, initialized=None, **rest):
    times = {"PodScheduled": age} | ({} if initialized is None else {"Initialized": initialized})
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": ago(each)} for kind, each in times.items()]
    return waiting(name, requests, limits, nodeName=node, status={"conditions": conditions}, **rest)


def owner(name="db", requests=1, *, affinity=None, labels=None, annotations=None, **rest):
    wanted = {} if affinity is None else {names.RESERVATION_AFFINITY: affinity}
    return waiting(name, requests, labels=OWNER | (labels or {}), annotations=wanted | (annotations or {}), **rest)


def drawing_on(reservation):
    return {names.RESERVATION_ALLOCATED: {"name": reservation, "uid": reservation}}


def probe(reservation, requests, *, name="probe", **rest):
    labels = {names.STANDS_FOR: reservation}
    return waiting(name, requests, labels=labels, metadata={"namespace": OWN_NAMESPACE}, **rest)


def raw_node(name="node1", cpu=10, memory="100Gi", *, more=None, labels=None, annotations=None):
    allocatable = {"cpu": str(cpu), "memory": memory, "pods": "110", **(more or {})}
    metadata = {"name": name, "uid": name, "labels": labels or {}, "annotations": as_text(annotations)}
    return {"metadata": metadata, "status": {"capacity": allocatable, "allocatable": allocatable}}


def use(cpu, memory=0):
    return {"resources": {"cpu": str(cpu), "memory": str(memory)}}


def pod_use(name, cpu, memory=0, priority="koord-prod"):
    return {"namespace": "default", "name": name, "podUsage": use(cpu, memory), "priority": priority}


def raw_report(cpu, memory=0, *, node="node1", age=0, pods=(), system=0, windows=None, interval=None):
    """`windows` gives CPUs by duration and statistic."""
    aggregated = [
        {"duration": duration, "usage": {statistic: use(each) for statistic, each in its.items()}}
        for duration, its in (windows or {}).items()
    ]
    whole = {"nodeUsage": use(cpu, memory), "systemUsage": use(system), "aggregatedNodeUsages": aggregated}
    return {
        "metadata": {"name": node},
        "spec": {"metricCollectPolicy": {"reportIntervalSeconds": interval}},
        "status": {"updateTime": ago(age), "nodeMetric": whole, "podsMetric": list(pods)},
    }


def raw_reservation(name="kept", requests=4, *, node="node1", port=None, age=0, labels=None, annotations=None, **spec):
    """With no node it is pending."""
    metadata = {"name": name, "uid": name, "creationTimestamp": ago(age), "labels": labels or {}}
    template = {"spec": waiting(name, requests, port=port)["spec"]}
    return {
        "metadata": metadata | {"annotations": as_text(annotations)},
        "spec": {"template": template, "owners": [{"labelSelector": {"matchLabels": OWNER}}], **spec},
        "status": {"phase": "Available", "nodeName": node, "allocatable": amounts(requests)} if node else {},
    }


def cpus_of(sockets=2, zones=1, cores=6, threads=2, *, cache=0, adjacent=True):
    """`zones` on each socket, and `cores` in each zone, of which `cache` share one. Siblings may be far apart."""
    count, found = sockets * zones * cores, []
    for core, thread in product(range(count), range(threads)):
        number = core * threads + thread if adjacent else core + thread * count
        place = {"id": number, "core": core % (zones * cores), "socket": core // (zones * cores), "node": core // cores}
        found.append(place | ({"l3": core // cache} if cache else {}))
    return found


def raw_topology(name="node1", cpus=None, *, memory="50Gi", policy=None, annotations=None):
    """By default two sockets of six cores, with CPUs 0-11 and 12-23. `memory` is each zone's."""
    cpus = cpus or cpus_of()
    zones = []
    for zone, count in sorted(Counter(each["node"] for each in cpus).items()):
        sizes = {"cpu": str(count), "memory": memory}.items()
        listed = [{"name": kind, "capacity": each, "allocatable": each, "available": each} for kind, each in sizes]
        zones.append({"name": f"node-{zone}", "type": "Node", "resources": listed})
    given = as_text({names.CPU_TOPOLOGY: {"detail": cpus}} | (annotations or {}))
    return {"metadata": {"name": name, "annotations": given}, "topologyPolicies": [policy or "None"], "zones": zones}


def pinned(name="fast", cpus=4, *, qos="LSE", spec=None, numa=None, labels=None, annotations=None, **rest):
    numa = {"numaTopologyPolicy": numa} if isinstance(numa, str) else numa
    asks = {key: each for key, each in ((names.RESOURCE_SPEC, spec), (names.NUMA_SPEC, numa)) if each}
    classed = {names.QOS_CLASS: qos} if qos else {}
    return waiting(name, cpus, labels=classed | (labels or {}), annotations=asks | (annotations or {}), **rest)


def bound_with(pod, annotations, node="node1"):
    metadata = pod["metadata"] | {"annotations": pod["metadata"]["annotations"] | annotations}
    return pod | {"metadata": metadata, "spec": pod["spec"] | {"nodeName": node}}


def hold_of(raw):
    return Hold.of(convert(raw, Reservation))


class Site:
    """The extender's core, with these arguments for load-aware scheduling."""

    def __init__(self, *nodes, ledger=None, numa=None, **load):
        plugins = {"LoadAwareScheduling": load, "NodeNUMAResource": numa or {}}
        config = SchedulingConfig.of({"pluginConfig": [{"name": name, "args": its} for name, its in plugins.items()]})
        self.ledger, self.now = ledger or Ledger(), NOW
        self.judge, self._reader = Judge(self.ledger, modules(config)), Reader(config.load, OWN_NAMESPACE)
        self.nodes(*nodes)

    def tenant(self, raw):
        return self._reader.tenant(convert(raw, SeenPod), None, now=self.now)

    def nodes(self, *raw):
        for each in raw:
            self.ledger.see_node(each["metadata"]["name"], Room.of(convert(each, Node)))
        return self

    def reports(self, *raw):
        for each in raw:
            self.ledger.see_report(each["metadata"]["name"], Report.of(convert(each, SeenMetric)))
        return self

    def topologies(self, *raw):
        for each in raw:
            self.ledger.see_machine(each["metadata"]["name"], Machine.of(convert(each, NodeResourceTopology)))
        return self

    def devices(self, *raw):
        for each in raw:
            self.ledger.see_inventory(each["metadata"]["name"], Inventory.of(convert(each, Device)))
        return self

    def pods(self, *raw):
        for each in raw:
            self.ledger.see_pod(self.tenant(each))
        return self

    def reservations(self, *raw):
        for each in raw:
            self.ledger.see_reservation(hold_of(each))
        return self

    def trial(self, pod, node="node1"):
        return self.judge.trial(self.judge.case(self.tenant(pod)), node, now=self.now)

    def reason(self, pod, node="node1"):
        """Empty if it passes."""
        objection = self.trial(pod, node).objection
        return objection.reason if objection else ""

    def given(self, pod, node="node1"):
        """The name of the Reservation that it would draw on."""
        standing = self.trial(pod, node).reservation
        return standing.hold.name if standing else None

    def commit(self, pod, node="node1"):
        return commit(self.judge, self.tenant(pod), node, now=self.now)
