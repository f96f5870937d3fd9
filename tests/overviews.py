"""What `koordctl status` finds, with defaults, so that a test shows only what matters to it."""

from dataclasses import replace

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad
from controllers.descheduler.facts.jobs import Job, Record
from koord.api import names
from koord.api.core import ConfigMap, Node
from koord.api.lifecycle import Phase
from koord.api.meta import convert
from koord.api.migration import PodMigrationJob
from koord.api.times import format_time
from koordctl.installed import Deployment
from koordctl.status.facts import Addon, Event, Facts, Lease
from koordctl.status.overview import Scope, overview
from koordctl.status.reports import AgentMetric, AgentReport
from tests.builders import BE, batch, container, pod

NOW = 1_900_000_000


def settings(text='{"enable": true}'):
    metadata = {"name": "slo-controller-config", "namespace": names.DEFAULT_NAMESPACE}
    return convert({"metadata": metadata, "data": {"colocation-config": text}}, ConfigMap), None


def node(name="a", lends=None, **metadata):
    """10 cores and 100 GiB."""
    capacity = {"cpu": "10", "memory": "100Gi"}
    status = {"capacity": capacity, "allocatable": capacity | (batch("4000", "45Gi") if lends is None else lends)}
    return SeenNode.of(convert({"metadata": {"name": name, **metadata}, "status": status}, Node))


def report(name="a", cpu="2", memory="20Gi", age=0, interval=60, features=()):
    """All of the use is the system's."""
    use = {"resources": {"cpu": cpu, "memory": memory}}
    status = {"updateTime": format_time(NOW - age), "nodeMetric": {"nodeUsage": use, "systemUsage": use}}
    spec = {"metricCollectPolicy": {"reportIntervalSeconds": interval}}
    raw = {"metadata": {"name": name}, "spec": spec, "status": status | {"features": features}}
    return AgentReport.of(convert(raw, AgentMetric))


def held_to(millicores):
    return [{"name": "BECPUSuppress", "mechanism": "cfsQuota", "message": f"why; batch work gets {millicores}m"}]


def load(requests, name="web", on="a", **fields):
    return PodLoad.of(pod(container(requests=requests), name=name, nodeName=on, **fields))


def borrower(millicores, memory="1Gi", **fields):
    return load(batch(str(millicores), memory), name="job", labels=BE, **fields)


def agent(on="a"):
    return load({}, name=f"koordlet-{on}", on=on, metadata={"namespace": names.DEFAULT_NAMESPACE})


def event(reason="evictPodSuccess", name="job", age=0, on="a", message="memory is short", namespace="default"):
    about = {"namespace": namespace, "name": name, "uid": f"uid-{name}"}
    fields = {"reason": reason, "message": message, "reportingInstance": f"koordlet-{on}"}
    return convert({"involvedObject": about, "lastTimestamp": format_time(NOW - age), **fields}, Event)


def job(name="web", phase="Succeeded", age=0):
    """From a to b."""
    record = Record(version=1, pod=f"uid-{name}", job="uid", key=f"default/{name}", node="a").encode()
    metadata = {"name": f"move-{name}", "uid": "uid", "creationTimestamp": format_time(NOW - age)}
    raw = {
        "metadata": metadata | {"annotations": {names.MIGRATION: record}},
        "status": {"phase": phase, "nodeName": "b"},
    }
    return Job.of(convert(raw, PodMigrationJob))


def deployment(name="koord-manager", ready=2, wanted=2):
    raw = {"metadata": {"name": name}, "spec": {"replicas": wanted}, "status": {"readyReplicas": ready}}
    return convert(raw, Deployment)


def lease(name="koordinator-manager", holder="koord-manager-5d9c7b-x2x8k_1234", age=0):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": format_time(NOW - age, micro=True)}
    return convert({"metadata": {"name": name}, "spec": spec}, Lease)


def seen(scope=None, addon=None, **fields):
    """By default, one node that reports and has no pods."""
    usual = Addon(phase=Phase.ACTIVE, settings=settings(), workloads=[deployment()], leases=[lease()])
    facts = Facts(replace(usual, **addon or {}), [node()], [report()], [], [], [])
    return overview(replace(facts, **fields), scope or Scope(), now=NOW)
