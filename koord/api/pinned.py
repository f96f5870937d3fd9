"""The annotations in which a bound pod has its CPUs and NUMA nodes. Sets of CPUs are masks here."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from koord.api import names
from koord.api.bits import positions
from koord.api.cpuset import format_mask, mask_of
from koord.api.meta import Struct, decode
from koord.api.quantity import ResourceList
from koord.api.shape import quantities_of, show

_MAX_LENGTH = 2**17
ZoneShare = tuple[int, tuple[tuple[str, int], ...]]  # A NUMA node, and the amounts that are taken of it.


class _Zone(Struct, frozen=True, kw_only=True):
    node: int
    resources: ResourceList = {}


class _Status(Struct, frozen=True, kw_only=True):
    cpuset: str = ""
    numa_node_resources: tuple[_Zone, ...] = ()


class Pinned(NamedTuple):
    cpus: int = 0
    zones: tuple[ZoneShare, ...] = ()  # Only under a NUMA policy.
    containers: tuple[tuple[str, int], ...] = ()  # Only for a pod in ACK's spelling.

    @classmethod
    def of(cls, annotations: Mapping[str, str]) -> "Pinned":
        """Raises ValueError. A pod that ACK's own scheduler placed has only ACK's annotation."""
        status = decode(_text(annotations, names.RESOURCE_STATUS), _Status)
        containers = _containers(annotations) if names.ACK_PINNING in annotations else ()
        cpus = mask_of(status.cpuset)
        for _, own in containers:
            cpus |= own
        zones = ((each.node, tuple(quantities_of(each.resources).items())) for each in status.numa_node_resources)
        return cls(cpus, tuple(zones), containers)

    def annotations(self, zone_of: Mapping[int, int]) -> dict[str, str]:
        """`zone_of` gives each CPU's NUMA node."""
        zones = tuple(
            _Zone(node=node, resources={name: show(name, amount) for name, amount in amounts})
            for node, amounts in self.zones
        )
        written: dict[str, object] = {
            names.RESOURCE_STATUS: _Status(cpuset=format_mask(self.cpus), numa_node_resources=zones)
        }
        if self.containers:
            written[names.ACK_CPUSET] = {name: _by_zone(own, zone_of) for name, own in self.containers}
        return {key: msgspec.json.encode(value).decode() for key, value in written.items()}


def _text(annotations: Mapping[str, str], key: str) -> str:
    if len(text := annotations.get(key, "")) > _MAX_LENGTH:
        raise ValueError(f"it is over {_MAX_LENGTH} characters long")
    return text or "{}"


def _containers(annotations: Mapping[str, str]) -> tuple[tuple[str, int], ...]:
    given = decode(_text(annotations, names.ACK_CPUSET), dict[str, dict[str, dict[str, dict[str, object]]]])
    lists = {name: [cpu for zone in zones.values() for cpu in zone.get("elems", {})] for name, zones in given.items()}
    if (odd := next((cpu for cpus in lists.values() for cpu in cpus if not cpu.isdecimal()), None)) is not None:
        raise ValueError(f"{odd[:64]!r} is not one CPU")  # Ranges would let a short text name millions.
    return tuple((name, mask_of(",".join(cpus))) for name, cpus in lists.items() if cpus)


def _by_zone(cpus: int, zone_of: Mapping[int, int]) -> dict[int, dict[str, dict[int, dict[str, str]]]]:
    found: dict[int, dict[str, dict[int, dict[str, str]]]] = {}
    for cpu in positions(cpus):
        found.setdefault(zone_of.get(cpu, 0), {"elems": {}})["elems"][cpu] = {}
    return found
