"""Which optional mechanisms this kernel has, and the agent can reach. Probing writes nothing."""

import os
from dataclasses import dataclass, field
from enum import StrEnum

from koord.api.nodemetric import KernelInfo
from nodeagent.cgroups import core_sched
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob, file_of
from nodeagent.facts.cache import CacheHardware
from nodeagent.facts.host import Host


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
    PROTECTION = "memoryProtection"
    RECLAIM = "memoryReclaim"
    WATERMARKS = "memoryWatermarks"
    THROTTLE = "ioThrottle"
    COST = "ioCost"
    RESCTRL = "resctrl"


_FILES = {
    Support.CPUSET: Knob.CPUS,
    Support.QUOTA: Knob.CPU_LIMIT,
    Support.BURST: Knob.CPU_BURST,
    Support.IDLE: Knob.IDLE,
    Support.IDENTITY: Knob.IDENTITY,
    Support.PROTECTION: Knob.MEMORY_MIN,
    Support.WATERMARKS: Knob.WATERMARK_RATIO,
    Support.THROTTLE: Knob.READ_BPS,
    Support.COST: Knob.COST_QOS,
}
_ROOT_ONLY = (Knob.COST_QOS, Knob.COST_MODEL)
_SYSCTLS = {Knob.MIN_FREE: "vm", Knob.KSWAPD_SCALE: "vm", Knob.IDENTITY_SWITCH: "kernel", Knob.IDLE_SAVER: "kernel"}
_IN_SYS = {
    Knob.CGROUP_REAPER: "kernel/mm/memcg_reaper",
    Knob.PAGE_CACHE_LIMITS: "kernel/mm/pagecache_limit",
    Knob.SCHEDULER_FEATURE: "kernel/debug/sched",
    Knob.OLD_SCHEDULER_FEATURE: "kernel/debug",
}


@dataclass(frozen=True)
class Kernel:
    version: int  # Of cgroups.
    supports: frozenset[Support]
    identity_switch: str | None = None  # The folder of the vendor's sysctl, if it has one.
    knobs: frozenset[Knob] = frozenset()  # Those of cgroups that it has.
    host_folders: dict[Knob, str] = field(default_factory=dict)  # Of the other knobs that we may write.
    is_ours: bool = True  # No other node shares it.

    @classmethod
    def probe(cls, hierarchy: Hierarchy, tier: str, host: Host) -> "Kernel":
        """`tier` is any cgroup that the kubelet made."""
        folders = {knob: f"{host.sysctls.absolute()}/{name}" for knob, name in _SYSCTLS.items()}
        folders |= {knob: str(host.below_sys(name)) for knob, name in _IN_SYS.items()}
        places = {knob: tier for knob in Knob if knob not in (*folders, *_ROOT_ONLY)}
        places |= dict.fromkeys(_ROOT_ONLY, "") | folders if host.owns_kernel else {}
        knobs = {knob for knob, directory in places.items() if hierarchy.has(file_of(hierarchy, directory, knob))}
        found = {each: knob in knobs for each, knob in _FILES.items()}
        found[Support.PRESSURE] = _is_readable(hierarchy, hierarchy.file(tier, "cpu.pressure"))
        found[Support.PROCESSES] = host.shares_pids
        found[Support.SCHEDSTAT] = host.shares_pids and _is_readable(
            hierarchy, f"{host.proc.absolute()}/self/schedstat"
        )
        found[Support.CORE_SCHED] = core_sched.is_supported()
        found[Support.RECLAIM] = hierarchy.version == 2 and hierarchy.has(hierarchy.file(tier, "memory.reclaim"))
        return cls(
            hierarchy.version,
            frozenset(each for each, present in found.items() if present),
            folders[Knob.IDENTITY_SWITCH] if Knob.IDENTITY_SWITCH in knobs else None,
            frozenset(knobs - folders.keys()),
            {
                knob: its
                for knob, its in folders.items()
                if knob in knobs and os.access(file_of(hierarchy, its, knob), os.W_OK)
            },
            host.owns_kernel,
        )

    def supports_with(self, cache: CacheHardware) -> list[Support]:
        """resctrl may be mounted at any time, so it is probed apart."""
        return [each for each in Support if (not cache.problem if each is Support.RESCTRL else each in self.supports)]

    def info(self, cache: CacheHardware) -> KernelInfo:
        return KernelInfo(
            release=os.uname().release,
            cgroup_version=self.version,
            supports=tuple(each.value for each in self.supports_with(cache)),
            unavailable={Support.RESCTRL.value: cache.problem} if cache.problem else {},
        )


def _is_readable(hierarchy: Hierarchy, file: str) -> bool:
    """A pressure file is there but refuses to be read when the kernel was booted without psi."""
    try:
        return bool(hierarchy.read_file(file))
    except OSError:
        return False
