"""A Device and a NodeResourceTopology, as far as the manager reads them."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from koord.api import device, names, quantity
from koord.api.device import Device
from koord.api.meta import Object, ObjectMeta, Struct
from koord.api.quantity import INT64_MAX, ResourceList
from koord.api.topology import NodeResourceTopology
from koord.config.device_asks import OLD_NAMES

OURS = f"{names.MANAGED_BY}={names.MANAGER}"
_SUMMED = {
    device.GPU: (names.GPU_CORE, names.GPU_RATIO, names.GPU_MEMORY),
    device.RDMA: (names.RDMA,),
    device.FPGA: (names.FPGA,),
}


class _Entry(Struct, frozen=True, kw_only=True):
    type: str = ""
    minor: int | None = None
    id: str = ""
    health: bool = False
    resources: ResourceList = {}


class _Spec(Struct, frozen=True, kw_only=True):
    devices: tuple[_Entry, ...] = ()


class SlimDevice(Object, frozen=True, kw_only=True):
    KIND = Device.KIND

    spec: _Spec = _Spec()


class SeenDevice(Object, frozen=True, kw_only=True):
    KIND = Device.KIND

    is_ours: bool = False
    totals: dict[str, int] = {}  # Of the healthy entries. What only unhealthy ones list is 0.
    cards: int = 0
    healthy_cards: int = 0
    labels: dict[str, str] = {}
    fault: str = ""  # Why an entry counts as unhealthy although it does not say so.

    @classmethod
    def of(cls, found: SlimDevice, _before: "SeenDevice | None" = None) -> "SeenDevice":
        totals, cards, fault = Counter[str](), Counter[bool](), ""
        for position, entry in _distinct(found.spec.devices):
            if (amounts := _amounts(entry)) is None:
                fault = fault or f"spec.devices[{position}].resources must hold quantities from 0 to 2^63"
            is_offered = entry.health and amounts is not None
            cards[is_offered] += entry.type == device.GPU
            totals.update({name: amount * is_offered for name, amount in (amounts or {}).items()})
        if cards.total():
            totals.update(dict.fromkeys((names.GPU, names.GPU_SHARED), 100 * cards[True]))
        labels = found.metadata.labels
        return cls(
            metadata=_identity(found),
            is_ours=_is_ours(found),
            totals={name: min(amount, INT64_MAX) for name, amount in totals.items()},
            cards=cards.total(),
            healthy_cards=cards[True],
            labels={key: _shared(labels[key]) for key in device.LABELS if key in labels},
            fault=fault,
        )


class SlimTopology(Object, frozen=True, kw_only=True):
    KIND = NodeResourceTopology.KIND


class SeenTopology(SlimTopology, frozen=True, kw_only=True):
    is_ours: bool = False
    cpus: str = ""  # As JSON.

    @classmethod
    def of(cls, found: SlimTopology, _before: "SeenTopology | None" = None) -> "SeenTopology":
        cpus = _shared(found.metadata.annotations.get(names.CPU_TOPOLOGY, ""))
        return cls(metadata=_identity(found), is_ours=_is_ours(found), cpus=cpus)


def _distinct(entries: tuple[_Entry, ...]) -> Iterator[tuple[int, _Entry]]:
    """As for the scheduler, an entry with an earlier one's minor or ID is the same device."""
    seen: set[tuple[str, int | str]] = set()
    for position, entry in enumerate(entries):
        keys = {(entry.type, each) for each in (entry.minor, entry.id) if each is not None and each != ""}
        if seen.isdisjoint(keys):
            seen |= keys
            yield position, entry


def _amounts(entry: _Entry) -> dict[str, int] | None:
    try:
        given = {OLD_NAMES.get(name, name): each for name, each in entry.resources.items()}
        amounts = {name: quantity.whole(given[name]) for name in _SUMMED.get(entry.type, ()) if name in given}
    except ValueError:
        return None
    return amounts if all(0 <= each <= INT64_MAX for each in amounts.values()) else None


def _identity(found: Object) -> ObjectMeta:
    return ObjectMeta(name=found.name, uid=found.metadata.uid)


def _is_ours(found: Object) -> bool:
    return found.metadata.labels.get(names.MANAGED_BY) == names.MANAGER


@lru_cache(maxsize=256)
def _shared(text: str) -> str:
    """Nodes of one model keep one copy."""
    return text
