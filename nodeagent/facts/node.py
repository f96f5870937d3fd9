"""What the Node object says. An annotation that cannot be read counts as absent; the manager reports most."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from koord.api import names
from koord.api.amounts import ZERO, Amounts
from koord.api.core import Node, NodeStatus, OriginAllocatable
from koord.api.meta import Struct, decode
from koord.api.quantity import ResourceList
from koord.config.node_reservation import NodeReservation, SystemCpus
from koord.kube.events import Notice

T = TypeVar("T")

_NO_RESERVATION = NodeReservation()


class _Endpoint(Struct, frozen=True, kw_only=True, rename={"port": "Port"}):
    port: int = 10250


class _Endpoints(Struct, frozen=True, kw_only=True):
    kubelet_endpoint: _Endpoint = _Endpoint()


class _Status(NodeStatus, frozen=True, kw_only=True):
    daemon_endpoints: _Endpoints = _Endpoints()


class LocalNode(Node, frozen=True, kw_only=True):
    status: _Status = _Status()


@dataclass(frozen=True)
class NodeFacts:
    capacity: Amounts = ZERO
    allocatable: Amounts = ZERO  # Before any amplification.
    reserved_millicores: int = 0
    reservation: NodeReservation = _NO_RESERVATION
    system_cpus: frozenset[int] = frozenset()  # Those of SYSTEM pods.
    system_cpus_are_exclusive: bool = True
    withheld_cpus: frozenset[int] = frozenset()  # They are in no pool.
    pins_every_pod: bool = False  # It has a bind policy.
    batch: Amounts = ZERO  # What it lends, however much its pods hold.
    mid: Amounts = ZERO
    cpu_ratio: Fraction = Fraction(1)
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(cls, node: Node) -> "NodeFacts":
        notices = []

        def read(key: str, parse: Callable[[str], T], absent: T) -> T:
            try:
                return parse(text) if (text := node.metadata.annotations.get(key)) else absent
            except ValueError as error:
                if key == names.SYSTEM_CPUS:
                    notices.append(Notice("SettingIgnored", f"annotation {key} is ignored: {error}"))
                return absent

        capacity, offered = Amounts.of(node.status.capacity), node.status.allocatable
        # Capacity is never amplified.
        allocatable = read(
            names.RAW_ALLOCATABLE, lambda _: node.true_allocatable(), Amounts.of(offered).at_most(capacity)
        )
        reservation = read(names.NODE_RESERVATION, NodeReservation.parse, _NO_RESERVATION)
        system, is_exclusive = read(names.SYSTEM_CPUS, SystemCpus.parse, SystemCpus())
        origin = read(names.ORIGIN_ALLOCATABLE, _origin, offered)
        return cls(
            capacity=capacity,
            allocatable=allocatable,
            reserved_millicores=max((capacity - allocatable).millicores, reservation.amounts.millicores),
            reservation=reservation,
            system_cpus=system,
            system_cpus_are_exclusive=is_exclusive,
            withheld_cpus=reservation.cpus | system if is_exclusive else reservation.cpus,
            pins_every_pod=node.metadata.labels.get(names.CPU_BIND_POLICY) in ("FullPCPUsOnly", "SpreadByPCPUs"),
            batch=_lent(offered, origin, names.BATCH),
            mid=_lent(offered, origin, names.MID),
            cpu_ratio=read(names.CPU_NORMALIZATION_RATIO, lambda _: node.cpu_normalization_ratio(), Fraction(1)),
            notices=tuple(notices),
        )

    @property
    def kubelet_may_pin(self) -> bool:
        """The static CPU policy refuses to start unless some CPU is reserved."""
        return self.allocatable.millicores < self.capacity.millicores


def _lent(offered: ResourceList, origin: ResourceList, lent: names.ResourceNames) -> Amounts:
    """A kubelet that registers again zeroes what is advertised for a moment, which says nothing of the load."""
    advertised, own = Amounts.of(offered, lent), Amounts.of(origin, lent)
    return own.at_most(Amounts(advertised.millicores or own.millicores, advertised.bytes or own.bytes))


def _origin(text: str) -> ResourceList:
    resources = decode(text, OriginAllocatable).resources
    for lent in (names.BATCH, names.MID):
        Amounts.of(resources, lent).checked()
    return resources
