"""Which optional mechanisms this kernel has, and the agent can reach. Probing writes nothing."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from koord.api.nodemetric import KernelInfo
from nodeagent.cgroups import core_sched, knobs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob


class Support(StrEnum):
    CPUSET = "cpuset"
    QUOTA = "cfsQuota"
    BURST = "cfsBurst"
    IDLE = "cpuIdle"
    IDENTITY = "groupIdentity"
    CORE_SCHED = "coreSched"
    PRESSURE = "pressure"
    SCHEDSTAT = "schedstat"  # Of other pods' threads.
    PROCESSES = "hostPID"


_FILES = {
    Support.CPUSET: Knob.CPUS,
    Support.QUOTA: Knob.CPU_LIMIT,
    Support.BURST: Knob.CPU_BURST,
    Support.IDLE: Knob.IDLE,
    Support.IDENTITY: Knob.IDENTITY,
}


@dataclass(frozen=True)
class Kernel:
    version: int  # Of cgroups.
    supports: frozenset[Support]
    identity_switch: str | None = None  # The folder of the vendor's sysctl, if it has one.

    @classmethod
    def probe(cls, hierarchy: Hierarchy, tier: str, proc: Path, sysctls: Path, *, host_pids: bool) -> "Kernel":
        """`tier` is any cgroup that the kubelet made."""
        found = {each: hierarchy.has(knobs.file_of(hierarchy, tier, knob)) for each, knob in _FILES.items()}
        found[Support.PRESSURE] = _is_readable(hierarchy, hierarchy.file(tier, "cpu.pressure"))
        found[Support.PROCESSES] = host_pids
        found[Support.SCHEDSTAT] = host_pids and _is_readable(hierarchy, f"{proc.absolute()}/self/schedstat")
        found[Support.CORE_SCHED] = core_sched.is_supported()
        folder = f"{sysctls.absolute()}/kernel"
        switch = folder if hierarchy.has(knobs.file_of(hierarchy, folder, Knob.IDENTITY_SWITCH)) else None
        return cls(hierarchy.version, frozenset(each for each, present in found.items() if present), switch)

    def info(self) -> KernelInfo:
        supports = tuple(each.value for each in Support if each in self.supports)
        return KernelInfo(release=os.uname().release, cgroup_version=self.version, supports=supports)


def _is_readable(hierarchy: Hierarchy, file: str) -> bool:
    """A pressure file is there but refuses to be read when the kernel was booted without psi."""
    try:
        return bool(hierarchy.read_file(file))
    except OSError:
        return False
