"""What the machine tells of its caches and of each NUMA node's memory."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from koord.api import quantity
from koord.api.nodemetric import CpuInfo
from nodeagent.facts.host import Host
from nodeagent.facts.topology import Cpu
from nodeagent.usage import cpu_info


class Memory(NamedTuple):
    bytes: int
    huge: dict[str, int]  # The bytes of those that are huge pages, by resource name.


class Hardware(NamedTuple):
    info: CpuInfo
    l3: dict[int, int]  # The first CPU that shares each one's L3 cache.
    memory: dict[int, Memory]  # By NUMA node.

    @classmethod
    def read(cls, host: Host, cpus: Iterable[Cpu]) -> "Hardware":
        """What a machine does not tell is left out."""
        system, cpus = host.sys / "devices/system", tuple(cpus)
        caches = {each.id: _l3(system / f"cpu/cpu{each.id}/cache") for each in cpus}
        zones = {node: _memory(system / f"node/node{node}") for node in {each.node for each in cpus}}
        return cls(
            cpu_info.read(host.proc, host.sys),
            {cpu: first for cpu, first in caches.items() if first is not None},
            {node: its for node, its in zones.items() if its},
        )


def _l3(folder: Path) -> int | None:
    caches = (each for each in sorted(folder.glob("index[0-9]*"), reverse=True) if _number(each / "level") == 3)
    return next((_number(each / "shared_cpu_list") for each in caches), None)


def _memory(folder: Path) -> Memory | None:
    if (total := _number(folder / "meminfo", r"MemTotal:\s*")) is None:
        return None
    huge = {}
    for each in sorted(folder.glob("hugepages/hugepages-*kB")):
        size = each.name.removeprefix("hugepages-").removesuffix("kB")
        if size.isdecimal() and (count := _number(each / "nr_hugepages")):
            huge[f"hugepages-{quantity.canonical(f'{size}Ki')}"] = count * int(size) * 1024
    return Memory(total * 1024, huge)


def _number(file: Path, after: str = "^") -> int | None:
    try:
        found = re.search(f"{after}([0-9]{{1,18}})", file.read_text(errors="replace"))
    except OSError:
        return None
    return int(found[1]) if found else None
