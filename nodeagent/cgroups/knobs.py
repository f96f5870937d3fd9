"""Each setting that we write: its file and spelling on v1 and v2."""

import math
import mmap
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from koord.api.cpuset import format_cpuset, parse_cpuset
from koord.api.quantity import INT64_MAX
from nodeagent.cgroups import rows
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.gates import Gate

_SHARES = (2, 262_144)
_QUOTA_MICROSECONDS = (1000, 2**44 - 1)  # The kernel refuses all else.
_UNLIMITED_PAGES = INT64_MAX // mmap.PAGESIZE
UNLIMITED = "max"  # As the amount of a CPU limit.


class Knob(StrEnum):
    CPU_REQUEST = "cpu request"  # Millicores.
    CPU_LIMIT = "cpu limit"  # Millicores.
    CPU_BURST = "cpu burst"  # Millicores.
    CPUS = "cpu set"
    IDLE = "idle flag"
    IDENTITY = "group identity"

    # Sizes are in bytes.
    MEMORY_LIMIT = "memory limit"
    SWAP_LIMIT = "limit on memory and swap"
    SOFT_LIMIT = "soft memory limit"
    MEMORY_MIN = "memory minimum"
    MEMORY_LOW = "low memory mark"
    MEMORY_HIGH = "high memory mark"
    OOM_GROUP = "group kill"
    OOM_BY_PRIORITY = "kill by priority"
    OOM_PRIORITY = "kill priority"
    WATERMARK_RATIO = "reclaim watermark"
    WATERMARK_SCALE = "reclaim gap"
    WATERMARK_SHIFT = "shift of the global watermark"
    PAGE_CACHE_SWITCH = "page cache switch"
    PAGE_CACHE_SIZE = "page cache limit"
    PAGE_CACHE_SYNC = "page cache reclaim mode"

    # The key of these is a disk's number.
    READ_BPS = "read rate"
    WRITE_BPS = "write rate"
    READ_IOPS = "rate of read operations"
    WRITE_IOPS = "rate of write operations"
    BFQ_WEIGHT = "bfq weight"
    COST_WEIGHT = "iocost weight"
    COST_QOS = "iocost targets"
    COST_MODEL = "iocost model"

    # These belong to no cgroup, so their directories are absolute.
    IDENTITY_SWITCH = "group identity switch"
    MIN_FREE = "vm.min_free_kbytes"
    KSWAPD_SCALE = "vm.watermark_scale_factor"
    CGROUP_REAPER = "memcg reaper"
    PAGE_CACHE_LIMITS = "page cache limits"
    IDLE_SAVER = "idle saver watermark"
    SCHEDULER_FEATURE = "scheduler feature"  # Its name is the key.
    OLD_SCHEDULER_FEATURE = "scheduler feature before Linux 5.13"


_NAMES = {
    Knob.CPU_REQUEST: ("cpu.shares", "cpu.weight"),
    Knob.CPU_LIMIT: ("cpu.cfs_quota_us", "cpu.max"),
    Knob.CPU_BURST: ("cpu.cfs_burst_us", "cpu.max.burst"),
    Knob.MEMORY_LIMIT: ("memory.limit_in_bytes", "memory.max"),
    Knob.READ_BPS: ("blkio.throttle.read_bps_device", "io.max"),
    Knob.WRITE_BPS: ("blkio.throttle.write_bps_device", "io.max"),
    Knob.READ_IOPS: ("blkio.throttle.read_iops_device", "io.max"),
    Knob.WRITE_IOPS: ("blkio.throttle.write_iops_device", "io.max"),
    Knob.BFQ_WEIGHT: ("blkio.bfq.weight_device", "io.bfq.weight"),
    Knob.COST_WEIGHT: ("blkio.cost.weight", "io.weight"),
    Knob.COST_QOS: ("blkio.cost.qos", "io.cost.qos"),
    Knob.COST_MODEL: ("blkio.cost.model", "io.cost.model"),
} | {
    knob: (name, name)  # Where the kernel has it at all.
    for knob, name in {
        Knob.CPUS: "cpuset.cpus",
        Knob.IDLE: "cpu.idle",
        Knob.IDENTITY: "cpu.bvt_warp_ns",
        Knob.SWAP_LIMIT: "memory.memsw.limit_in_bytes",
        Knob.SOFT_LIMIT: "memory.soft_limit_in_bytes",
        Knob.MEMORY_MIN: "memory.min",
        Knob.MEMORY_LOW: "memory.low",
        Knob.MEMORY_HIGH: "memory.high",
        Knob.OOM_GROUP: "memory.oom.group",
        Knob.OOM_BY_PRIORITY: "memory.use_priority_oom",
        Knob.OOM_PRIORITY: "memory.priority",
        Knob.WATERMARK_RATIO: "memory.wmark_ratio",
        Knob.WATERMARK_SCALE: "memory.wmark_scale_factor",
        Knob.WATERMARK_SHIFT: "memory.wmark_min_adj",
        Knob.PAGE_CACHE_SWITCH: "memory.pagecache_limit.enable",
        Knob.PAGE_CACHE_SIZE: "memory.pagecache_limit.size",
        Knob.PAGE_CACHE_SYNC: "memory.pagecache_limit.sync",
        Knob.IDENTITY_SWITCH: "sched_group_identity_enabled",
        Knob.MIN_FREE: "min_free_kbytes",
        Knob.KSWAPD_SCALE: "watermark_scale_factor",
        Knob.CGROUP_REAPER: "reap_background",
        Knob.PAGE_CACHE_LIMITS: "enabled",
        Knob.IDLE_SAVER: "sched_idle_saver_wmark",
        Knob.SCHEDULER_FEATURE: rows.SCHEDULER_FEATURES[0],
        Knob.OLD_SCHEDULER_FEATURE: rows.SCHEDULER_FEATURES[1],
    }.items()
}
PERIOD = "cpu.cfs_period_us"
_KNOBS = {name: knob for knob, names in _NAMES.items() for name in names}
# Each throttle's field in io.max, and the most that does not read as unlimited.
_THROTTLES = {
    Knob.READ_BPS: ("rbps", INT64_MAX),
    Knob.WRITE_BPS: ("wbps", INT64_MAX),
    Knob.READ_IOPS: ("riops", 2**32 - 2),
    Knob.WRITE_IOPS: ("wiops", 2**32 - 2),
}
_IN_PAGES = (Knob.SOFT_LIMIT, Knob.MEMORY_MIN, Knob.MEMORY_LOW, Knob.MEMORY_HIGH, Knob.PAGE_CACHE_SIZE)
_INHERITED = (Knob.IDENTITY, Knob.WATERMARK_RATIO, Knob.WATERMARK_SCALE, Knob.WATERMARK_SHIFT)


class Bound(StrEnum):
    """How a wish stands to what the file held first. The kubelet or systemd may have set that for a reason too."""

    EXACTLY = "exactly"
    AT_LEAST = "at least"
    AT_MOST = "at most"


class Wish(NamedTuple):
    directory: str
    knob: Knob
    amount: int | str | frozenset[int]
    owner: str = Gate.BATCH_RESOURCE
    deep: bool = False  # For every cgroup below the directory too.
    period: int | None = None  # Of a CPU limit, in microseconds, if not the cgroup's first.
    key: str = ""  # In a file of many values.
    bound: Bound = Bound.EXACTLY

    @property
    def place(self) -> tuple[str, Knob, str]:
        """No two wishes may share one."""
        return self.directory, self.knob, self.key


class Change(NamedTuple):
    wish: Wish | None  # None puts a first value back.
    file: str
    old: str
    new: str  # As the kernel will show it, so that an equal value is never written again.


def file_of(hierarchy: Hierarchy, directory: str, knob: Knob, key: str = "") -> str:
    file = hierarchy.file(directory, _NAMES[knob][hierarchy.version - 1])
    if key and hierarchy.version == 2 and knob in _THROTTLES:
        key = f"{key} {_THROTTLES[knob][0]}"
    return f"{file}{rows.MARK}{key}" if key else file


def name_of(file: str) -> str:
    return rows.split(file)[0].rpartition("/")[2]


def knob_of(file: str) -> Knob | None:
    """None for a file that a later version recorded."""
    return _KNOBS.get(name_of(file))


def is_inherited(hierarchy: Hierarchy, file: str) -> bool:
    """Whether a new cgroup starts with a copy of its parent's value, which may be ours."""
    return knob_of(file) in _INHERITED or (knob_of(file) is Knob.CPUS and hierarchy.version == 1)


def compare(hierarchy: Hierarchy, wish: Wish, first_value: Callable[[str, str], str]) -> list[Change]:
    """What each of the wish's files reads and should read, whether or not they differ. Raises OSError or ValueError.

    `first_value` takes a file and its text, and gives what it held before we wrote it.
    """
    file = file_of(hierarchy, *wish.place)
    old = hierarchy.read_file(file)

    def change(new: str) -> Change:
        choose = {Bound.AT_LEAST: max, Bound.AT_MOST: min}.get(wish.bound)
        return Change(wish, file, old, choose(first_value(file, old), new, key=size_in) if choose else new)

    if wish.knob is Knob.CPU_LIMIT and wish.amount == UNLIMITED:
        return [change(f"{UNLIMITED} {old.rpartition(' ')[2]}" if hierarchy.version == 2 else "-1")]
    if wish.knob is not Knob.CPU_LIMIT or not isinstance(wish.amount, int):
        return [change(spell(hierarchy, wish))]
    period_file = file if hierarchy.version == 2 else hierarchy.file(wish.directory, PERIOD)
    old_period = old if hierarchy.version == 2 else hierarchy.read_file(period_file)
    period = wish.period or int(first_value(period_file, old_period).rpartition(" ")[2])
    quota = _clamp(wish.amount * period // 1000, *_QUOTA_MICROSECONDS)
    if hierarchy.version == 2:
        return [change(f"{quota} {period}")]
    return [change(str(quota)), Change(wish, period_file, old_period, str(period))]


def spell(hierarchy: Hierarchy, wish: Wish) -> str:
    """What the file should read, for any knob but the CPU limit."""
    amount, is_v2 = wish.amount, hierarchy.version == 2
    if isinstance(amount, frozenset):
        return format_cpuset(amount)
    if isinstance(amount, str):
        return amount
    match wish.knob:
        case Knob.CPU_REQUEST:
            shares = _clamp(amount * 1024 // 1000, *_SHARES)
            # The kubelet's own conversion, so that our pods compare fairly with their siblings.
            return str(1 + (shares - 2) * 9999 // 262_142 if is_v2 else shares)
        case Knob.CPU_BURST:
            return str(amount * period_of(hierarchy, wish.directory) // 1000)
        case Knob.MEMORY_LIMIT | Knob.SWAP_LIMIT:
            return str(_clamp(amount // mmap.PAGESIZE, 1, _UNLIMITED_PAGES - 1) * mmap.PAGESIZE)
        case knob if knob in _IN_PAGES:
            return str(_clamp(amount // mmap.PAGESIZE, 0, _UNLIMITED_PAGES - 1) * mmap.PAGESIZE)
        case knob if knob in _THROTTLES:  # v2 refuses 1.
            return str(_clamp(amount, 2, _THROTTLES[knob][1])) if amount else "max" if is_v2 else "0"
    return str(amount)


def period_of(hierarchy: Hierarchy, directory: str) -> int:
    if hierarchy.version == 2:
        return int(hierarchy.read(directory, "cpu.max").rpartition(" ")[2])
    return int(hierarchy.read(directory, PERIOD))


def quota_millicores(text: str, period: int) -> int | None:
    """None if it is unlimited."""
    return None if (quota := size_in(text)) == math.inf else int(quota) * 1000 // period


def effective_cpus(hierarchy: Hierarchy, directory: str) -> frozenset[int]:
    return parse_cpuset(hierarchy.read(directory, "cpuset.cpus.effective" if hierarchy.version == 2 else "cpuset.cpus"))


def lifts_quota(wish: Wish) -> bool:
    return wish.knob is Knob.CPU_LIMIT and wish.amount == UNLIMITED


def _clamp(value: int, least: int, most: int) -> int:
    return max(least, min(most, value))


def size_in(text: str) -> float:
    first = text.partition(" ")[0]
    return math.inf if first in ("max", "-1") else int(first)
