"""Each setting that we write: its file and spelling on v1 and v2, and the order in which the kernel accepts writes."""

import math
import mmap
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from koord.api.cpuset import format_cpuset, parse_cpuset
from koord.api.quantity import INT64_MAX
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.gates import Gate

_SHARES = (2, 262_144)
_QUOTA_MICROSECONDS = (1000, 2**44 - 1)  # The kernel refuses all else.
_UNLIMITED_PAGES = INT64_MAX // mmap.PAGESIZE


class Knob(StrEnum):
    CPU_REQUEST = "cpu request"  # Millicores.
    CPU_LIMIT = "cpu limit"  # Millicores.
    MEMORY_LIMIT = "memory limit"  # Bytes.
    CPU_BURST = "cpu burst"  # Millicores.
    CPUS = "cpu set"
    IDLE = "idle flag"
    IDENTITY = "group identity"
    IDENTITY_SWITCH = "group identity switch"  # A sysctl, so its directory is absolute.


_NAMES = {
    Knob.CPU_REQUEST: ("cpu.shares", "cpu.weight"),
    Knob.CPU_LIMIT: ("cpu.cfs_quota_us", "cpu.max"),
    Knob.MEMORY_LIMIT: ("memory.limit_in_bytes", "memory.max"),
    Knob.CPU_BURST: ("cpu.cfs_burst_us", "cpu.max.burst"),
    Knob.CPUS: ("cpuset.cpus",) * 2,
    Knob.IDLE: ("cpu.idle",) * 2,
    Knob.IDENTITY: ("cpu.bvt_warp_ns",) * 2,
    Knob.IDENTITY_SWITCH: ("sched_group_identity_enabled",) * 2,
}
_PERIOD = "cpu.cfs_period_us"
_KNOBS = {name: knob for knob, names in _NAMES.items() for name in names}


class Wish(NamedTuple):
    directory: str
    knob: Knob
    amount: int | frozenset[int]
    owner: str = Gate.BATCH_RESOURCE
    deep: bool = False  # For every cgroup below the directory too.
    period: int | None = None  # Of a CPU limit, in microseconds, if not the cgroup's first.


class Change(NamedTuple):
    wish: Wish | None  # None puts a first value back.
    file: str
    old: str
    new: str  # As the kernel will show it, so that an equal value is never written again.


def file_of(hierarchy: Hierarchy, directory: str, knob: Knob) -> str:
    return hierarchy.file(directory, _NAMES[knob][hierarchy.version - 1])


def knob_of(file: str) -> Knob | None:
    """None for a file that a later version recorded."""
    return _KNOBS.get(file.rpartition("/")[2])


def is_inherited(hierarchy: Hierarchy, file: str) -> bool:
    """Whether a new cgroup starts with a copy of its parent's value, which may be ours."""
    return knob_of(file) is Knob.IDENTITY or (knob_of(file) is Knob.CPUS and hierarchy.version == 1)


def compare(hierarchy: Hierarchy, wish: Wish, first_value: Callable[[str, str], str]) -> list[Change]:
    """What each of the wish's files reads and should read, whether or not they differ. Raises OSError or ValueError.

    `first_value` takes a file and its text, and gives what it held before we wrote it.
    """
    file = file_of(hierarchy, wish.directory, wish.knob)
    old = hierarchy.read_file(file)
    if wish.knob is not Knob.CPU_LIMIT or isinstance(wish.amount, frozenset):
        return [Change(wish, file, old, spell(hierarchy, wish))]
    period_file = file if hierarchy.version == 2 else hierarchy.file(wish.directory, _PERIOD)
    old_period = old if hierarchy.version == 2 else hierarchy.read_file(period_file)
    period = wish.period or int(first_value(period_file, old_period).rpartition(" ")[2])
    quota = _clamp(wish.amount * period // 1000, *_QUOTA_MICROSECONDS)
    if hierarchy.version == 2:
        return [Change(wish, file, old, f"{quota} {period}")]
    return [Change(wish, file, old, str(quota)), Change(wish, period_file, old_period, str(period))]


def spell(hierarchy: Hierarchy, wish: Wish) -> str:
    """What the file should read, for any knob but the CPU limit."""
    amount, is_v2 = wish.amount, hierarchy.version == 2
    if isinstance(amount, frozenset):
        return format_cpuset(amount)
    match wish.knob:
        case Knob.CPU_REQUEST:
            shares = _clamp(amount * 1024 // 1000, *_SHARES)
            # The kubelet's own conversion, so that our pods compare fairly with their siblings.
            return str(1 + (shares - 2) * 9999 // 262_142 if is_v2 else shares)
        case Knob.CPU_BURST:
            return str(amount * period_of(hierarchy, wish.directory) // 1000)
        case Knob.MEMORY_LIMIT:
            return str(_clamp(amount // mmap.PAGESIZE, 1, _UNLIMITED_PAGES - 1) * mmap.PAGESIZE)
    return str(amount)


def period_of(hierarchy: Hierarchy, directory: str) -> int:
    if hierarchy.version == 2:
        return int(hierarchy.read(directory, "cpu.max").rpartition(" ")[2])
    return int(hierarchy.read(directory, _PERIOD))


def quota_millicores(text: str, period: int) -> int | None:
    """None if it is unlimited."""
    return None if (quota := _size(text)) == math.inf else int(quota) * 1000 // period


def effective_cpus(hierarchy: Hierarchy, directory: str) -> frozenset[int]:
    return parse_cpuset(hierarchy.read(directory, "cpuset.cpus.effective" if hierarchy.version == 2 else "cpuset.cpus"))


def first_step(hierarchy: Hierarchy, change: Change) -> Change:
    """v1 keeps a child's CPUs within its parent's, so a set that moves must pass through the union."""
    if hierarchy.version == 1 and knob_of(change.file) is Knob.CPUS:
        old, new = parse_cpuset(change.old), parse_cpuset(change.new)
        if not new <= old:
            return change._replace(new=format_cpuset(old | new))
    return change


def write_order(change: Change) -> tuple[int, int]:
    """v1 refuses a child above its parent, so loosen from the top down, then tighten from the bottom up.

    A burst may never exceed its quota, so it falls before all that, and rises after. A period grows before its quota
    and shrinks after it, so that no limit is looser for a moment.
    """
    depth, knob = change.file.count("/"), knob_of(change.file)
    try:
        if knob is Knob.CPUS:
            grows = not parse_cpuset(change.new) <= parse_cpuset(change.old)
        else:
            grows = _size(change.new) > _size(change.old)
    except ValueError:
        grows = False
    if knob is Knob.IDENTITY_SWITCH:
        return (0 if grows else 5), 0
    if knob is Knob.CPU_BURST:
        return (4 if grows else 1), 0
    if change.file.endswith(_PERIOD):
        return (1, -depth) if grows else (4, depth)
    return (2, depth) if grows else (3, -depth)


def _clamp(value: int, least: int, most: int) -> int:
    return max(least, min(most, value))


def _size(text: str) -> float:
    first = text.partition(" ")[0]
    return math.inf if first in ("max", "-1") else int(first)
