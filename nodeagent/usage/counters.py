"""Reading the kernel's counters. Each function raises OSError or ValueError if it cannot."""

import os
from dataclasses import dataclass
from pathlib import Path

from nodeagent.cgroups.hierarchy import Hierarchy

_NANOSECONDS_PER_TICK = 10**9 // os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True, slots=True)
class Counters:
    cpu_nanoseconds: int  # Since the cgroup was made, or the machine started.
    memory_bytes: int
    memory_with_cache_bytes: int


def read_cgroup(hierarchy: Hierarchy, directory: str) -> Counters:
    if hierarchy.version == 2:
        cpu, prefix = _sum(_table(hierarchy.read(directory, "cpu.stat")), "usage_usec") * 1000, ""
    else:
        cpu, prefix = int(hierarchy.read(directory, "cpuacct.usage")), "total_"
    stat = _table(hierarchy.read(directory, "memory.stat"))
    memory = _sum(stat, f"{prefix}inactive_anon", f"{prefix}active_anon", f"{prefix}unevictable")
    return Counters(cpu, memory, memory + _sum(stat, f"{prefix}active_file", f"{prefix}inactive_file"))


def read_node(hierarchy: Hierarchy, proc: Path) -> Counters:
    if hierarchy.is_container:  # Then /proc describes the whole machine, with the other nodes on it.
        return read_cgroup(hierarchy, "")
    with (proc / "stat").open() as stat:
        user, nice, system, _idle, _iowait, irq, softirq = map(int, stat.readline().split()[1:8])
    info = _table((proc / "meminfo").read_text())
    total = _sum(info, "MemTotal:")
    return Counters(
        (user + nice + system + irq + softirq) * _NANOSECONDS_PER_TICK,
        (total - _sum(info, "MemAvailable:")) * 1024,
        (total - _sum(info, "MemFree:")) * 1024,
    )


def _table(text: str) -> dict[str, str]:
    return {words[0]: words[1] for line in text.splitlines() if len(words := line.split()) > 1}


def _sum(table: dict[str, str], *keys: str) -> int:
    try:
        return sum(int(table[key]) for key in keys)
    except KeyError as missing:
        raise ValueError(f"the kernel reports no {missing}") from None
