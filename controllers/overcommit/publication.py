"""What goes on the Node for an offer, and whether that is worth a write."""

from dataclasses import dataclass

import msgspec

from controllers.overcommit.formula import Offer
from koord.api import names, quantity
from koord.api.core import Node, OriginAllocatable
from koord.api.meta import Json, decode
from koord.api.quantity import ResourceList
from koord.config.strategy import Strategy

RESOURCES = (*names.BATCH, *names.MID)


@dataclass(frozen=True)
class Publication:
    resources: dict[str, int]  # A resource that is absent here is removed from the node.
    origin: dict[str, int]  # The formulas' own figures. A mid one is left out while it is 0.
    held: dict[str, int]  # What live pods have requested.
    floored: frozenset[str]  # The resources that stand higher only because pods hold them.

    @classmethod
    def of(cls, offer: Offer, held: dict[str, int]) -> "Publication":
        """Never less than live pods hold, or a kubelet that restarts would fail them."""
        offered = {} if offer.for_pods is None else offer.for_pods.named(names.BATCH) | offer.mid.named(names.MID)
        floors = {name: amount for name, amount in held.items() if amount > offered.get(name, 0)}
        origin = offer.total.named(names.BATCH) | {k: v for k, v in offer.mid.named(names.MID).items() if v}
        return cls(offered | floors, origin, held, frozenset(floors))

    def is_due(self, node: Node, strategy: Strategy, *, was_floored: frozenset[str], refresh: bool) -> bool:
        """`was_floored` names what the floor has held up since the last write, and `refresh` says that it is old."""
        capacity, allocatable = lent_in(node.status.capacity), lent_in(node.status.allocatable)
        origin = _origin(node)
        if not self.resources:
            return bool(capacity or allocatable or any(origin.values()))
        if capacity != allocatable or allocatable.keys() != self.resources.keys():
            return True
        if refresh:
            return (allocatable, origin) != (self.resources, self.origin)
        # No threshold applies to the floor: it rises and falls with each pod.
        if any(allocatable[name] < self.held[name] for name in allocatable):
            return True
        if any(allocatable[name] > self.resources[name] for name in (was_floored | self.floored) & allocatable.keys()):
            return True
        pairs = [(allocatable[name], new) for name, new in self.resources.items()]
        pairs += [(origin.get(name, 0), self.origin.get(name, 0)) for name in RESOURCES]
        return any(abs(new - old) > old * strategy.resource_diff_threshold for old, new in pairs)

    def status_patch(self, node: Node) -> Json:
        amounts = {name: str(self.resources[name]) if name in self.resources else None for name in RESOURCES}
        origin = OriginAllocatable(
            resources={name: quantity.format_decimal(value) for name, value in self.origin.items()}
        )
        return {
            "metadata": {
                "resourceVersion": node.metadata.resource_version,
                "annotations": {names.ORIGIN_ALLOCATABLE: msgspec.json.encode(origin).decode()},
            },
            "status": {"capacity": amounts, "allocatable": amounts},
        }


def floor_alone(node: Node, held: dict[str, int]) -> Publication | None:
    """What the node has now, raised to what its pods hold. None if that is no change."""
    current = published(node)
    floors = {name: amount for name, amount in held.items() if amount > current.get(name, 0)}
    return Publication(current | floors, _origin(node), held, frozenset(floors)) if floors else None


def published(node: Node) -> dict[str, int]:
    return lent_in(node.status.allocatable)


def lent_in(resources: ResourceList) -> dict[str, int]:
    return {name: quantity.whole(resources[name]) for name in RESOURCES if name in resources}


def _origin(node: Node) -> dict[str, int]:
    try:
        return lent_in(
            decode(node.metadata.annotations.get(names.ORIGIN_ALLOCATABLE, "{}"), OriginAllocatable).resources
        )
    except ValueError:
        return {}
