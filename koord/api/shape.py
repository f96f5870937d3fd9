"""What a pod takes of its node: resources, as integers, and host ports."""

import math
from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from msgspec.structs import replace

from koord.api import names, quantity
from koord.api.meta import Struct
from koord.api.pod import Container, PodSpec
from koord.api.quantity import INT64_MAX, ResourceList

Quantities = Mapping[str, int]  # CPU in millicores, and the rest in their own units.
Port = tuple[str, int]

PODS = "pods"


class _Port(Struct, frozen=True, kw_only=True):
    host_port: int = 0
    container_port: int = 0
    protocol: str = "TCP"


class _Container(Container, frozen=True, kw_only=True):
    ports: tuple[_Port, ...] = ()


class Shape(PodSpec, frozen=True, kw_only=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    host_network: bool = False
    preemption_policy: str = ""
    scheduling_gates: tuple[Struct, ...] = ()

    def host_ports(self) -> frozenset[Port]:
        running = (*self.containers, *(each for each in self.init_containers if each.restart_policy == "Always"))
        ports = (port for each in running for port in each.ports)
        found = ((each.protocol, each.host_port or each.container_port * self.host_network) for each in ports)
        return frozenset(each for each in found if each[1])

    def requests(self) -> dict[str, int]:
        """Each is summed over only the containers that name it, as a pod may have thousands of both."""
        parts: dict[str, tuple[list[_Container], list[_Container]]] = defaultdict(lambda: ([], []))
        for position, containers in enumerate((self.containers, self.init_containers)):
            for each in containers:
                for name in each.resources.requests.keys() | each.resources.limits.keys():
                    parts[name][position].append(each)
        amounts = {}
        for name in sorted({*parts, *self.overhead, *self.resources.requests}):
            own = replace(self, containers=tuple(parts[name][0]), init_containers=tuple(parts[name][1]))
            amounts[name] = in_units(name, own.request(name))
        return {name: amount for name, amount in amounts.items() if amount > 0}

    def limit(self, resource: str) -> Fraction:
        return self.resources.limit(resource) or self.peak(lambda each: each.resources.limit(resource), Fraction(0))


def in_units(resource: str, amount: Fraction) -> int:
    return min(INT64_MAX, math.ceil(amount * 1000 if resource == names.NATIVE.cpu else amount))


def quantities_of(given: ResourceList) -> dict[str, int]:
    """Raises ValueError."""
    return {name: in_units(name, quantity.parse(each)) for name, each in given.items()}


@lru_cache(maxsize=16_384)
def show(resource: str, amount: int) -> str:
    """As a quantity."""
    if resource == names.NATIVE.cpu:
        return quantity.format_millicores(amount)
    return quantity.canonical(f"{amount // 1024}Ki") if amount % 1024 == 0 and "cpu" not in resource else str(amount)
