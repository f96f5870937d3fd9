"""A node's Device object, read once into integers."""

from collections.abc import Mapping
from typing import NamedTuple

from koord.api import names, quantity
from koord.api.device import GPU, Device, DeviceInfo, Partition
from koord.api.meta import convert
from koord.api.quantity import ResourceList
from koord.config import lenient
from koord.config.device_asks import OLD_NAMES, PERCENT_OF

MAX_DEVICES = 256
_MAX_PARTITIONS = 1024
_MAX_REMARKS = 8

Labels = tuple[tuple[str, str], ...]
Function = tuple[str, int]  # A virtual one: its bus address and its minor.


class Amount(NamedTuple):
    """Of one device. Only a card has cores and bytes, and its `percent` is that of its memory."""

    percent: int = 0
    core: int = 0
    bytes: int = 0

    @classmethod
    def read(cls, kind: str, resources: ResourceList) -> "Amount":
        """Raises ValueError."""
        given = {OLD_NAMES.get(name, name): each for name, each in resources.items()}
        found = [quantity.whole(given.get(name, 0)) for name in _names(kind)]
        if not all(0 <= each <= quantity.INT64_MAX for each in found):
            raise ValueError("an amount is negative or too large")
        return cls(*found)

    def named(self, kind: str) -> dict[str, int]:
        return dict(zip(_names(kind), self, strict=False))

    def plus(self, other: "Amount") -> "Amount":
        return Amount(self[0] + other[0], self[1] + other[1], self[2] + other[2])

    def less(self, other: "Amount") -> "Amount":
        return Amount(max(0, self[0] - other[0]), max(0, self[1] - other[1]), max(0, self[2] - other[2]))

    def covers(self, other: "Amount") -> bool:
        return self[0] >= other[0] and self[1] >= other[1] and self[2] >= other[2]


NOTHING = Amount()


def _names(kind: str) -> tuple[str, ...]:
    return (names.GPU_RATIO, names.GPU_CORE, names.GPU_MEMORY) if kind == GPU else (PERCENT_OF[kind],)


class Unit(NamedTuple):
    type: str
    minor: int
    id: str
    total: Amount  # Nothing, if it is unhealthy.
    zone: int | None = None
    switch: str = ""
    labels: Labels = ()
    functions: tuple[tuple[Labels, tuple[Function, ...]], ...] = ()


class Link(NamedTuple):
    """A partition."""

    minors: frozenset[int]
    score: int = 0
    bandwidth: int = 0


class Inventory(NamedTuple):
    name: str
    units: tuple[Unit, ...] = ()  # By type and minor.
    links: tuple[Link, ...] = ()  # The best score first, then by minors.
    policy: str = ""  # On partitions.
    remarks: tuple[str, ...] = ()  # On what is ignored.

    @classmethod
    def of(cls, device: Device, _before: "Inventory | None" = None) -> "Inventory":
        remarks: list[str] = []
        units: dict[tuple[str, int], Unit] = {}
        ids: set[tuple[str, str]] = set()
        if len(device.spec.devices) > MAX_DEVICES:
            remarks.append(f"devices after the first {MAX_DEVICES} are ignored")
        for position, info in enumerate(device.spec.devices[:MAX_DEVICES]):
            try:
                unit = _unit(info)
                if (unit.type, unit.minor) in units or (unit.id and (unit.type, unit.id) in ids):
                    raise ValueError("an earlier one has its minor or its id")
                units[unit.type, unit.minor] = unit
                ids.add((unit.type, unit.id))
            except ValueError as error:
                remarks.append(f"spec.devices[{position}] is ignored: {error}")
        links = _links(device.metadata.annotations, remarks)
        policy = device.metadata.labels.get(names.GPU_PARTITION_POLICY, "")
        ordered = tuple(units[each] for each in sorted(units))
        return cls(device.name, ordered, links, policy, tuple(remarks[:_MAX_REMARKS]))


def _unit(info: DeviceInfo) -> Unit:
    if info.type not in PERCENT_OF:
        raise ValueError(f"its type is {info.type[:64]!r}, not gpu, rdma or fpga")
    if info.minor is None or info.minor < 0:
        raise ValueError("it has no minor")
    place = info.topology
    groups = (
        (tuple(sorted(group.labels.items())), tuple(sorted((each.bus_id, each.minor) for each in group.vfs)))
        for group in info.vf_groups
    )
    return Unit(
        info.type,
        info.minor,
        info.id,
        Amount.read(info.type, info.resources) if info.health else NOTHING,
        place.node_id if place and place.node_id >= 0 else None,
        place.pcie_id if place else "",
        tuple(sorted(info.labels.items())),
        tuple(groups),
    )


def _links(annotations: Mapping[str, str], remarks: list[str]) -> tuple[Link, ...]:
    try:
        table = convert(lenient.load_object(annotations.get(names.GPU_PARTITIONS) or "{}"), dict[str, list[object]])
        if sum(map(len, table.values())) > _MAX_PARTITIONS:
            raise ValueError(f"it has over {_MAX_PARTITIONS} partitions")
    except ValueError as error:
        remarks.append(f"{names.GPU_PARTITIONS} is ignored: {error}")
        return ()
    links = []
    for size, entries in table.items():
        for entry in entries:
            try:
                given = convert(entry, Partition)
                if not given.minors or str(len(set(given.minors))) != size:
                    raise ValueError(f"it has {len(set(given.minors))} different minors")
                bandwidth = quantity.whole(given.ring_bus_bandwidth or 0)
                links.append(Link(frozenset(given.minors), given.allocation_score, bandwidth))
            except ValueError as error:
                remarks.append(f"a partition of {size[:8]} cards is ignored: {error}")
    return tuple(sorted(links, key=lambda each: (-each.score, sorted(each.minors))))
