"""All that one look at the cluster finds. None stands for what the user may not read."""

from dataclasses import dataclass, field

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad
from controllers.descheduler.facts.jobs import Job
from koord.api import core
from koord.api.core import ConfigMap
from koord.api.lifecycle import Phase
from koord.api.names import DEFAULT_NAMESPACE
from koord.api.references import ObjectReference, Time
from koordctl.installed import Workload
from koordctl.status.reports import AgentReport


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
