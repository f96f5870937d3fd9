"""Each setting that we write, and its file and spelling on v1 and v2."""

import math
import mmap
from dataclasses import dataclass
from enum import StrEnum

from koord.api.quantity import INT64_MAX
from nodeagent.cgroups.hierarchy import Hierarchy

_SHARES = (2, 262_144)
_QUOTA_MICROSECONDS = (1000, 2**44 - 1)  # The kernel refuses all else.
_UNLIMITED_PAGES = INT64_MAX // mmap.PAGESIZE


class Knob(StrEnum):
    CPU_REQUEST = "cpu request"  # Millicores.
    CPU_LIMIT = "cpu limit"  # Millicores.
    MEMORY_LIMIT = "memory limit"  # Bytes.


@dataclass(frozen=True)
class Wish:
    directory: str
    knob: Knob
    amount: int


@dataclass(frozen=True)
class Change:
    wish: Wish
    file: str
    old: str
    new: str  # As the kernel will show it, so that an equal value is never written again.


def write_order(file: str, old: str, new: str) -> tuple[int, int]:
    """v1 refuses a child above its parent, so loosen from the top down, then tighten from the bottom up."""
    depth = file.count("/")
    return (0, depth) if _size(new) > _size(old) else (1, -depth)


def change_for(hierarchy: Hierarchy, wish: Wish) -> Change | None:
    """None if the file already says what is wished. Raises OSError."""
    is_v2 = hierarchy.version == 2
    name = {
        Knob.CPU_REQUEST: "cpu.weight" if is_v2 else "cpu.shares",
        Knob.CPU_LIMIT: "cpu.max" if is_v2 else "cpu.cfs_quota_us",
        Knob.MEMORY_LIMIT: "memory.max" if is_v2 else "memory.limit_in_bytes",
    }[wish.knob]
    old = hierarchy.read(wish.directory, name)
    match wish.knob:
        case Knob.CPU_REQUEST:
            shares = _clamp(wish.amount * 1024 // 1000, *_SHARES)
            # The kubelet's own conversion, so that our pods compare fairly with their siblings.
            new = str(1 + (shares - 2) * 9999 // 262_142 if is_v2 else shares)
        case Knob.CPU_LIMIT:
            period = int(old.split()[1] if is_v2 else hierarchy.read(wish.directory, "cpu.cfs_period_us"))
            quota = _clamp(wish.amount * period // 1000, *_QUOTA_MICROSECONDS)
            new = f"{quota} {period}" if is_v2 else str(quota)
        case Knob.MEMORY_LIMIT:
            pages = _clamp(wish.amount // mmap.PAGESIZE, 1, _UNLIMITED_PAGES - 1)
            new = str(pages * mmap.PAGESIZE)
    return None if new == old else Change(wish, hierarchy.file(wish.directory, name), old, new)


def _clamp(value: int, least: int, most: int) -> int:
    return max(least, min(most, value))


def _size(text: str) -> float:
    first = text.partition(" ")[0]
    return math.inf if first in ("max", "-1") else int(first)
