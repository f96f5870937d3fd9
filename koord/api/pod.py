"""Pods, and the arithmetic by which Kubernetes sums their containers."""

from collections.abc import Callable
from fractions import Fraction
from typing import TypeVar

from koord.api import quantity
from koord.api.meta import Kind, Object, Struct
from koord.api.names import NATIVE
from koord.api.quantity import ResourceList

# A field selector for the pods that hold resources on some node.
LIVE_AND_BOUND = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"

Number = TypeVar("Number", int, Fraction)


class Resources(Struct, frozen=True, kw_only=True):
    requests: ResourceList = {}
    limits: ResourceList = {}

    def request(self, resource: str) -> Fraction:
        """A missing request equals the limit, as the API server would fill it in."""
        return quantity.parse(self.requests.get(resource, self.limits.get(resource, 0)))

    def limit(self, resource: str) -> Fraction:
        """Zero means unlimited."""
        return quantity.parse(self.limits.get(resource, 0))


class Container(Struct, frozen=True, kw_only=True):
    name: str
    resources: Resources = Resources()
    restart_policy: str = ""


class PodSpec(Struct, frozen=True, kw_only=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: ResourceList = {}
    node_name: str = ""
    scheduler_name: str = ""
    priority: int | None = None

    @property
    def all_containers(self) -> tuple[Container, ...]:
        return self.init_containers + self.containers

    def resource_names(self) -> set[str]:
        """Those that any container has a request or a limit for."""
        found: set[str] = set()
        for container in self.all_containers:
            found.update(container.resources.requests, container.resources.limits)
        return found

    def peak(self, amount: Callable[[Container], Number], zero: Number) -> Number:
        """The most that is held at once: sidecars run beside everything that starts after them."""
        sidecars = peak = zero
        for container in self.init_containers:
            peak = max(peak, sidecars + amount(container))
            if container.restart_policy == "Always":
                sidecars += amount(container)
        return max(peak, sum(map(amount, self.containers), sidecars))

    def request(self, resource: str) -> Fraction:
        """What the scheduler and the kubelet charge the pod for."""
        if resource in NATIVE and resource in self.resources.requests:
            total = self.resources.request(resource)
        else:
            total = self.peak(lambda container: container.resources.request(resource), Fraction(0))
        return total + quantity.parse(self.overhead.get(resource, 0))


class ContainerStatus(Struct, frozen=True, kw_only=True, rename={"container_id": "containerID"}):
    name: str
    container_id: str = ""

    @property
    def runtime_id(self) -> str:
        return self.container_id.rpartition("://")[2]


class PodStatus(Struct, frozen=True, kw_only=True):
    phase: str = "Pending"
    qos_class: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    @property
    def all_containers(self) -> tuple[ContainerStatus, ...]:
        return self.init_container_statuses + self.container_statuses


class Pod(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "Pod", "pods", namespaced=True)

    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def is_live(self) -> bool:
        """Whether the pod holds resources on its node. A terminating pod still does."""
        return self.status.phase not in ("Succeeded", "Failed")
