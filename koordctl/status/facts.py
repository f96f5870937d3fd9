"""All that one look at the cluster finds. None stands for what the user may not read."""

from dataclasses import dataclass, field

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad
from controllers.descheduler.facts.jobs import Job
from koord.api import core, workloads
from koord.api.core import ConfigMap
from koord.api.lifecycle import Phase
from koord.api.meta import Object, Struct
from koord.api.names import DEFAULT_NAMESPACE
from koord.api.references import ObjectReference, Time
from koordctl.status.reports import AgentReport


class _Container(Struct, frozen=True, kw_only=True):
    args: tuple[str, ...] = ()


class _PodSpec(Struct, frozen=True, kw_only=True):
    containers: tuple[_Container, ...] = ()


class _Template(Struct, frozen=True, kw_only=True):
    spec: _PodSpec = _PodSpec()


class _WorkloadSpec(Struct, frozen=True, kw_only=True):
    replicas: int = 0
    template: _Template = _Template()


class _WorkloadStatus(Struct, frozen=True, kw_only=True):
    ready_replicas: int = 0
    number_ready: int = 0
    desired_number_scheduled: int = 0


class Workload(Object, frozen=True, kw_only=True):
    spec: _WorkloadSpec = _WorkloadSpec()
    status: _WorkloadStatus = _WorkloadStatus()

    @property
    def ready(self) -> int:
        return self.status.ready_replicas or self.status.number_ready

    @property
    def wanted(self) -> int:
        return self.spec.replicas or self.status.desired_number_scheduled

    def flag(self, name: str) -> str | None:
        given = (each.partition("=") for container in self.spec.template.spec.containers for each in container.args)
        return next((value for flag, _, value in given if flag == name), None)


class Deployment(Workload, frozen=True, kw_only=True):
    KIND = workloads.Deployment.KIND


class DaemonSet(Workload, frozen=True, kw_only=True):
    KIND = workloads.DaemonSet.KIND


class _LeaseSpec(core.LeaseSpec, frozen=True, kw_only=True):
    renew_time: Time | None = None


class Lease(core.Lease, frozen=True, kw_only=True):
    spec: _LeaseSpec = _LeaseSpec()


class Event(core.Event, frozen=True, kw_only=True):
    involved_object: ObjectReference = ObjectReference()
    reason: str = ""
    message: str = ""
    reporting_instance: str = ""
    last_timestamp: Time | None = None


@dataclass(frozen=True)
class Addon:
    namespace: str = DEFAULT_NAMESPACE
    phase: Phase | None = None
    marker: ConfigMap | None = None
    workloads: list[Workload] = field(default_factory=list)
    leases: list[Lease] = field(default_factory=list)
    settings: tuple[ConfigMap | None, ConfigMap | None] | None = None  # Ours, and ACK's.
    sees_workloads: bool = False  # Not without the rights, nor when every component runs outside the cluster.

    @property
    def expects_agents(self) -> bool:
        return self.phase in (Phase.ACTIVE, None) and not (self.marker and self.marker.data.get("agent") == "false")


@dataclass(frozen=True)
class Facts:
    addon: Addon
    nodes: list[SeenNode] | None
    reports: list[AgentReport] | None
    pods: list[PodLoad] | None
    events: list[Event] | None
    jobs: list[Job] | None
    denied: tuple[str, ...] = ()  # What the user may not read.
    failed: tuple[str, ...] = ()  # Why each list failed that the screen can do without.
    behind: tuple[str, ...] = ()  # What is not being kept current.
