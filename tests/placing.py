"""Pods, nodes, reports and Reservations for the extender, and a ledger that is filled by hand."""

import json

from koord.api import names
from koord.api.core import Node
from koord.api.meta import convert
from koord.api.report import Report, SeenMetric
from koord.api.reservation import Reservation
from koord.api.times import format_time
from koord.config.scheduling import SchedulingConfig
from scheduler.commit import commit
from scheduler.judge import Judge, modules
from scheduler.ledger.holds import Hold
from scheduler.ledger.ledger import Ledger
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


def raw_node(name="node1", cpu=10, memory="100Gi", *, more=None, annotations=None):
    allocatable = {"cpu": str(cpu), "memory": memory, "pods": "110", **(more or {})}
    metadata = {"name": name, "uid": name, "annotations": as_text(annotations)}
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


def hold_of(raw):
    return Hold.of(convert(raw, Reservation))


class Site:
    """The extender's core, with these arguments for load-aware scheduling."""

    def __init__(self, *nodes, ledger=None, **load):
        config = SchedulingConfig.of({"pluginConfig": [{"name": "LoadAwareScheduling", "args": load}]})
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
