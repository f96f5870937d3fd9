"""A Node, as far as it bears on placement."""

from contextlib import suppress
from typing import NamedTuple

from koord.api import names
from koord.api.amounts import ZERO, Amounts
from koord.api.core import Node, OriginAllocatable
from koord.api.meta import decode
from koord.api.shape import Quantities, quantities_of
from koord.config import lenient, third_parties
from koord.config.scheduling import NodeThresholds, unmeasured
from scheduler.ledger.machines import Policies

_LENT = (*names.BATCH, *names.MID)


class Room(NamedTuple):
    name: str
    uid: str
    allocatable: Quantities  # Of lent resources, no more than the formula gives.
    advertised: Quantities
    size: Amounts  # What its use is a share of.
    thresholds: NodeThresholds = NodeThresholds()
    remarks: tuple[str, ...] = ()
    policies: Policies = Policies()
    is_amplified: bool = False  # It states more CPU than it has.
    cards: Quantities = {}  # Its capacity under vendors' names, which outlasts a device plugin's restart.

    @classmethod
    def of(cls, node: Node, _before: "Room | None" = None) -> "Room":
        """Raises ValueError. A malformed annotation counts as absent."""
        advertised, size = quantities_of(node.status.allocatable), Amounts.of(node.status.allocatable)
        with suppress(ValueError):
            size = node.true_allocatable()
        thresholds, remarks = NodeThresholds(), []
        try:
            if text := node.metadata.annotations.get(names.USAGE_THRESHOLDS):
                thresholds = lenient.parse_annotation(text, NodeThresholds)
        except ValueError as error:
            remarks.append(f"annotation {names.USAGE_THRESHOLDS} is ignored: {error}")
        maps = (
            thresholds.usage_thresholds,
            thresholds.prod_usage_thresholds,
            thresholds.aggregated_usage.usage_thresholds,
        )
        remarks += (f"annotation {names.USAGE_THRESHOLDS}: {each}" for each in unmeasured(*maps))
        allocatable = advertised | lent if (lent := _lent(node, advertised)) else advertised
        policies = Policies.of(node, remarks)
        is_amplified = 0 < size.millicores < advertised.get("cpu", 0)
        return cls(
            node.name,
            node.metadata.uid,
            allocatable,
            advertised,
            size,
            thresholds,
            tuple(remarks),
            policies,
            is_amplified,
            quantities_of({name: each for name, each in node.status.capacity.items() if name in names.VENDOR_GPUS}),
        )


def _lent(node: Node, advertised: Quantities) -> dict[str, int]:
    """A node advertises at least what its pods hold, which as they end would let new ones take their place."""
    given = node.metadata.annotations
    try:
        origin = quantities_of(decode(given[names.ORIGIN_ALLOCATABLE], OriginAllocatable).resources)
    except (KeyError, ValueError):
        return {}
    taken = ZERO.named(names.BATCH)
    with suppress(KeyError, ValueError):
        taken = third_parties.batch_held(given[names.THIRD_PARTY_ALLOCATIONS]).named(names.BATCH)
    offered = {name: max(0, origin.get(name, 0) - taken.get(name, 0)) for name in _LENT}
    return {name: amount for name, amount in offered.items() if amount < advertised.get(name, 0)}
