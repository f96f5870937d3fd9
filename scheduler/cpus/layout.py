"""How a node's CPUs are grouped."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import TypeVar

from koord.api.bits import positions
from koord.api.cpuset import MAX_CPUS
from koord.api.meta import decode
from koord.api.topology import CpuDetail, CpuTopology

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Layout:
    cpus: int
    cores: tuple[int, ...]  # By socket and id.
    width: int  # The most threads that a core has.
    zones: dict[int, int]
    sockets: dict[int, int]
    caches: tuple[int, ...]  # Those that are only a part of their zone, as on AMD.
    zone_of: dict[int, int]

    @classmethod
    def of(cls, detail: Iterable[CpuDetail]) -> "Layout":
        """Raises ValueError."""
        listed = sorted(detail, key=lambda each: (each.socket, each.core, each.id))
        if not listed or len({each.id for each in listed if 0 <= each.id < MAX_CPUS}) < len(listed):
            raise ValueError(f"it must list each CPU once, by a number below {MAX_CPUS}")

        def grouped(key: Callable[[CpuDetail], Key]) -> dict[Key, int]:
            groups: dict[Key, int] = {}
            for each in listed:
                groups[key(each)] = groups.get(key(each), 0) | 1 << each.id
            return groups

        # A machine that tells of no NUMA node says -1.
        zones = dict(sorted(grouped(lambda each: max(0, each.node)).items()))
        cores = tuple(grouped(lambda each: (each.socket, each.core, max(0, each.node))).values())
        caches = grouped(lambda each: (each.socket, max(0, each.node), each.l3))
        return cls(
            cpus=sum(cores),
            cores=cores,
            width=max(each.bit_count() for each in cores),
            zones=zones,
            sockets=grouped(lambda each: each.socket),
            caches=tuple(its for (_, zone, l3), its in caches.items() if l3 is not None and its != zones[zone]),
            zone_of={each.id: max(0, each.node) for each in listed},
        )

    def whole_cores(self, cpus: int, least_width: int = 1) -> int:
        """The cores that have all of their threads among these."""
        return sum(each for each in self.cores if each & cpus == each and each.bit_count() >= least_width)

    def one_of_each_core(self, cpus: int) -> int:
        return sum(its & -its for each in self.cores if (its := each & cpus))

    def first(self, cpus: int, count: int) -> int:
        """Core by core."""
        return sum(1 << cpu for cpu in islice(self.in_order(cpus), max(0, count)))

    def in_order(self, cpus: int) -> Iterator[int]:
        return (cpu for each in self.cores if each & cpus for cpu in positions(each & cpus))


def around(groups: Iterable[int], cpus: int) -> int:
    """All of each group that has one of the CPUs."""
    return sum(each for each in groups if each & cpus)


@lru_cache(maxsize=64)
def parse_layout(text: str) -> Layout:
    """Nodes of one model share one. Raises ValueError."""
    return Layout.of(decode(text, CpuTopology).detail)
