"""The node annotations that bear on what it can lend. A malformed one counts as absent, with a warning."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from koord.api import names, quantity
from koord.api.amounts import ZERO, Amounts
from koord.api.core import Node, parse_ratio
from koord.api.meta import decode
from koord.api.quantity import ResourceList
from koord.config import third_parties
from koord.config.node_reservation import NodeReservation

T = TypeVar("T")


@dataclass(frozen=True)
class NodeAnnotations:
    reservation: Amounts
    allocatable: Amounts  # Before any amplification, which would hide the kubelet's reservation.
    third_party: Amounts
    cpu_ratio: Fraction
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, node: Node) -> "NodeAnnotations":
        warnings = []

        def read(key: str, parse: Callable[[str], T], absent: T) -> T:
            try:
                return parse(text) if (text := node.metadata.annotations.get(key)) else absent
            except ValueError as error:
                warnings.append(f"annotation {key} is ignored: {error}")
                return absent

        read(names.NETWORK_BANDWIDTH, quantity.canonical, "")  # For the NodeSLO, but reported here with the rest.
        return cls(
            reservation=read(names.NODE_RESERVATION, _reservation, ZERO),
            allocatable=read(
                names.RAW_ALLOCATABLE, lambda _: node.true_allocatable(), Amounts.of(node.status.allocatable)
            ),
            third_party=read(names.THIRD_PARTY_ALLOCATIONS, third_parties.batch_held, ZERO),
            cpu_ratio=read(names.CPU_NORMALIZATION_RATIO, lambda _: node.cpu_normalization_ratio(), Fraction(1)),
            warnings=tuple(warnings),
        )


def _reservation(text: str) -> Amounts:
    return NodeReservation.parse(text).amounts


# Each raises ValueError for a bad value.
PARSERS: dict[str, Callable[[str], object]] = {
    names.NODE_RESERVATION: _reservation,
    names.RAW_ALLOCATABLE: lambda text: Amounts.of(decode(text, ResourceList)).checked(),
    names.THIRD_PARTY_ALLOCATIONS: third_parties.batch_held,
    names.CPU_NORMALIZATION_RATIO: parse_ratio,
    names.NETWORK_BANDWIDTH: quantity.canonical,
}
