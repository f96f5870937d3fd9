"""The addon's components in a cluster: their names, their Leases, and their workloads."""

from koord.api import names, workloads
from koord.api.meta import Object, Struct
from koord.api.placement import Constraints
from koord.api.references import Condition

WEBHOOK, MANAGER, AGENT, DESCHEDULER = "koord-webhook", "koord-manager", "koordlet", "koord-descheduler"
SCHEDULER = names.SCHEDULER
EXTENDER = "koord-extender"  # It runs in the scheduler's pods.
COMPONENTS = (WEBHOOK, MANAGER, AGENT, SCHEDULER, DESCHEDULER)
MANAGER_LEASE = "koordinator-manager"  # The others' Leases have their own names.
LEASES = {MANAGER: (MANAGER_LEASE,), SCHEDULER: (SCHEDULER, EXTENDER), DESCHEDULER: (DESCHEDULER,)}


class _Container(Struct, frozen=True, kw_only=True):
    name: str = ""
    image: str = ""
    args: tuple[str, ...] = ()


class PodSpec(Constraints, frozen=True, kw_only=True):
    containers: tuple[_Container, ...] = ()
    node_name: str = ""


class _Template(Struct, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()


class _WorkloadSpec(Struct, frozen=True, kw_only=True):
    replicas: int | None = None
    template: _Template = _Template()


class _WorkloadStatus(Struct, frozen=True, kw_only=True):
    ready_replicas: int = 0
    desired_number_scheduled: int = 0
    number_ready: int = 0
    conditions: tuple[Condition, ...] = ()


class Workload(Object, frozen=True, kw_only=True):
    spec: _WorkloadSpec = _WorkloadSpec()
    status: _WorkloadStatus = _WorkloadStatus()

    @property
    def wanted(self) -> int:
        return self.status.desired_number_scheduled if self.spec.replicas is None else self.spec.replicas

    @property
    def ready(self) -> int:
        return self.status.ready_replicas or self.status.number_ready

    @property
    def image(self) -> str:
        """That of its first container, without any digest."""
        return next((each.image.partition("@")[0] for each in self.spec.template.spec.containers), "")

    @property
    def tag(self) -> str:
        return self.image.rpartition("/")[2].partition(":")[2]

    @property
    def flags(self) -> dict[str, str]:
        given = (each.partition("=") for container in self.spec.template.spec.containers for each in container.args)
        return {name: value if has_value else "true" for name, has_value, value in given}


class Deployment(Workload, frozen=True, kw_only=True):
    KIND = workloads.Deployment.KIND


class DaemonSet(Workload, frozen=True, kw_only=True):
    KIND = workloads.DaemonSet.KIND
