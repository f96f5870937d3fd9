"""Which core, socket and NUMA node each CPU is on."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Cpu(NamedTuple):
    node: int
    socket: int
    core: int  # The number of its first sibling. The kernel's core_id repeats on each die of some CPUs.
    id: int


def read(sys: Path, cpus: Iterable[int]) -> tuple[Cpu, ...]:
    """Where a machine does not tell, each CPU is a core of its own in one zone."""
    return tuple(sorted(_cpu(sys / f"devices/system/cpu/cpu{each}", each) for each in cpus))


def _cpu(folder: Path, number: int) -> Cpu:
    def first(name: str, absent: int) -> int:
        try:
            found = re.match("[0-9]+", (folder / "topology" / name).read_text())
        except OSError:
            return absent
        return int(found[0]) if found else absent

    node = next((int(each.name.removeprefix("node")) for each in folder.glob("node[0-9]*")), 0)
    return Cpu(node, first("physical_package_id", 0), first("thread_siblings_list", number), number)
