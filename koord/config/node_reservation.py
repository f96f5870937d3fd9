"""The node annotations that set resources aside for processes outside Kubernetes."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec import field

from koord.api import names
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


class _WrittenSystemCpus(Struct, frozen=True, kw_only=True):
    cpuset: str = ""
    cpuset_exclusive: bool = True


class SystemCpus(NamedTuple):
    cpus: frozenset[int] = frozenset()
    is_exclusive: bool = True

    @classmethod
    def parse(cls, text: str) -> "SystemCpus":
        """Raises ValueError."""
        written = lenient.parse_annotation(text, _WrittenSystemCpus)
        return cls(parse_cpuset(written.cpuset), written.cpuset_exclusive)


def withheld_cpus(annotations: Mapping[str, str]) -> frozenset[int]:
    """Those that no pod is pinned to. A malformed annotation counts as absent."""
    cpus = frozenset[int]()
    with suppress(ValueError):
        if text := annotations.get(names.NODE_RESERVATION):
            cpus = NodeReservation.parse(text).cpus
    with suppress(ValueError):
        if (text := annotations.get(names.SYSTEM_CPUS)) and (system := SystemCpus.parse(text)).is_exclusive:
            cpus |= system.cpus
    return cpus
