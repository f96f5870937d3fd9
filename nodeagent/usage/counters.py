"""Reading the kernel's counters. Each function raises OSError or ValueError if it cannot."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from nodeagent.cgroups.hierarchy import Hierarchy

_NANOSECONDS_PER_TICK = 10**9 // os.sysconf("SC_CLK_TCK")
_MEMORY_ROWS = {
    version: re.compile(rf"\n{prefix}(?:(?:in)?active_(anon|file)|unevictable) (\d+)")
    for version, prefix in ((1, "total_"), (2, ""))
}


@dataclass(frozen=True, slots=True)
class Counters:
    cpu_nanoseconds: int  # Since the cgroup was made, or the machine started.
    memory_bytes: int
    memory_with_cache_bytes: int


def read_cgroup(hierarchy: Hierarchy, directory: str) -> Counters:
    rows = _MEMORY_ROWS[hierarchy.version].findall("\n" + hierarchy.read(directory, "memory.stat"))
    if len(rows) != 5:
        raise ValueError("memory.stat lacks the sizes of the page lists")
    memory = whole = 0
    for kind, size in rows:
        whole += int(size)
        memory += 0 if kind == "file" else int(size)
    return Counters(cpu_nanoseconds(hierarchy, directory), memory, whole)


def cold_cache(hierarchy: Hierarchy, directory: str) -> int:
    return _figure(hierarchy.read(directory, "memory.stat"), f"{'total_' * (hierarchy.version == 1)}inactive_file")


def memory_held(hierarchy: Hierarchy, directory: str) -> int:
    return int(hierarchy.read(directory, "memory.current" if hierarchy.version == 2 else "memory.usage_in_bytes"))


def working_set(hierarchy: Hierarchy, directory: str) -> int:
    """What `kubectl top` shows."""
    return memory_held(hierarchy, directory) - cold_cache(hierarchy, directory)


def cpu_nanoseconds(hierarchy: Hierarchy, directory: str) -> int:
    if hierarchy.version == 2:
        return _figure(hierarchy.read(directory, "cpu.stat"), "usage_usec") * 1000
    return int(hierarchy.read(directory, "cpuacct.usage"))


def throttling(hierarchy: Hierarchy, directory: str) -> tuple[int, int]:
    """The CFS periods in which the cgroup ran, and those in which it ran out of quota."""
    stat = hierarchy.read(directory, "cpu.stat")
    return _figure(stat, "nr_periods"), _figure(stat, "nr_throttled")


def read_node(hierarchy: Hierarchy, proc: Path) -> Counters:
    if hierarchy.is_container:  # Then /proc describes the whole machine, with the other nodes on it.
        return read_cgroup(hierarchy, "")
    with (proc / "stat").open() as stat:
        user, nice, system, _idle, _iowait, irq, softirq = map(int, stat.readline().split()[1:8])
    info = (proc / "meminfo").read_text()
    total = _figure(info, "MemTotal:")
    return Counters(
        (user + nice + system + irq + softirq) * _NANOSECONDS_PER_TICK,
        (total - _figure(info, "MemAvailable:")) * 1024,
        (total - _figure(info, "MemFree:")) * 1024,
    )


def _figure(table: str, key: str) -> int:
    """From rows that are a key and a number. Most rows are not wanted, so it does not split them."""
    table = f"\n{table}\n"
    if (start := table.find(f"\n{key} ")) < 0:
        raise ValueError(f"the kernel reports no {key!r}")
    start += len(key) + 2
    return int(table[start : table.find("\n", start)].removesuffix(" kB"))
