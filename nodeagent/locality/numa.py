"""Reading the NUMA nodes, and on which of them a container's CPUs and memory are. Raises OSError or ValueError."""

import mmap
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from koord.api.cpuset import parse_cpuset
from nodeagent.cgroups import knobs
from nodeagent.cgroups.hierarchy import Hierarchy

_ZONE = re.compile(
    r"^Node (\d+), zone.*?^ +pages free +(\d+).*?^ +high +(\d+).*?^ +protection: \(([\d, ]+)\)", re.M | re.S
)


class Memory(NamedTuple):
    """Bytes by node."""

    held: Counter[int]
    mapped: Counter[int]  # Only these can be moved: the rest is page cache that no process maps.


def cpus_by_node(sys: Path) -> dict[int, frozenset[int]]:
    """The nodes that have CPUs. A kernel without NUMA lists none."""
    files = (sys / "devices/system/node").glob("node[0-9]*/cpulist")
    found = {int(each.parent.name.removeprefix("node")): parse_cpuset(each.read_text()) for each in files}
    return {node: cpus for node, cpus in found.items() if cpus}


def local_nodes(hierarchy: Hierarchy, directory: str, nodes: Mapping[int, frozenset[int]]) -> frozenset[int]:
    cpus = knobs.effective_cpus(hierarchy, directory)
    return frozenset(node for node, its in nodes.items() if not its.isdisjoint(cpus))


def allowed_nodes(hierarchy: Hierarchy, directory: str) -> frozenset[int]:
    name = "cpuset.mems.effective" if hierarchy.version == 2 else "cpuset.effective_mems"
    return parse_cpuset(hierarchy.read(directory, name))


def memory_of(hierarchy: Hierarchy, directory: str) -> Memory:
    rows: dict[str, Counter[int]] = {}
    unit = 1 if hierarchy.version == 2 else mmap.PAGESIZE
    for name, *figures in map(str.split, hierarchy.read(directory, "memory.numa_stat").splitlines()):
        pairs = (each.removeprefix("N").split("=") for each in figures)
        rows[name.partition("=")[0]] = Counter({int(node): int(amount) * unit for node, amount in pairs})
    try:
        if hierarchy.version == 2:
            return Memory(rows["anon"] + rows["file"], rows["anon"] + rows["file_mapped"])
        # v1 does not say on which nodes the mapped files are, so each may have them all.
        most = int(dict(map(str.split, hierarchy.read(directory, "memory.stat").splitlines()))["total_mapped_file"])
        files = Counter({node: min(amount, most) for node, amount in rows["hierarchical_file"].items()})
        return Memory(+rows["hierarchical_total"], rows["hierarchical_anon"] + rows["hierarchical_unevictable"] + files)
    except KeyError as error:
        raise ValueError(f"its memory figures lack {error}") from None


def room(proc: Path) -> Counter[int]:
    """The bytes that each node can give before the kernel reclaims there, and so takes from other pods."""
    found: Counter[int] = Counter()
    for node, free, high, protection in _ZONE.findall((proc / "zoneinfo").read_text()):
        found[int(node)] += max(0, int(free) - int(high) - max(map(int, protection.split(",")))) * mmap.PAGESIZE
    return found
