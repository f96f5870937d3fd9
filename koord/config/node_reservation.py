"""The node annotation that sets resources aside for processes outside Kubernetes."""

from typing import NamedTuple

from msgspec import field

from koord.api.amounts import ZERO, Amounts
from koord.api.cpuset import parse_cpuset
from koord.api.meta import Struct
from koord.api.quantity import ResourceList
from koord.config import lenient


class _Written(Struct, frozen=True, kw_only=True):
    resources: ResourceList = {}
    reserved_cpus: str = field(default="", name="reservedCPUs")
    apply_policy: str = ""


class NodeReservation(NamedTuple):
    amounts: Amounts = ZERO
    cpus: frozenset[int] = frozenset()

    @classmethod
    def parse(cls, text: str) -> "NodeReservation":
        """Raises ValueError."""
        written = lenient.parse_annotation(text, _Written)
        cpus = parse_cpuset(written.reserved_cpus)
        return cls(Amounts.of(written.resources | ({"cpu": len(cpus)} if cpus else {})).checked(), cpus)
