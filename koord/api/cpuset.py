"""Linux's list format for sets of CPUs, such as 0-3,8."""

import re
from functools import lru_cache

from koord.api.bits import positions

MAX_CPUS = 8192
_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def mask_of(text: str) -> int:
    """A bit for each CPU. A set of thousands would take a thousand times the room. Raises ValueError."""
    mask = 0
    for part in text.split(",") if text.strip() else ():
        found = _RANGE.fullmatch(part.strip())
        if found is None or not (first := int(found[1])) <= (last := int(found[2] or found[1])) < MAX_CPUS:
            raise ValueError(f"{text[:64]!r} is not a list of CPUs below {MAX_CPUS}, such as 0-3,8")
        mask |= (2 << last) - (1 << first)
    return mask


@lru_cache(maxsize=64)
def parse_cpuset(text: str) -> frozenset[int]:
    return frozenset(positions(mask_of(text)))


def format_mask(mask: int) -> str:
    return format_cpuset(frozenset(positions(mask)))


def format_cpuset(cpus: frozenset[int]) -> str:
    """As the kernel prints it."""
    firsts, lasts = (sorted(cpu for cpu in cpus if cpu + step not in cpus) for step in (-1, 1))
    return ",".join(
        f"{first}-{last}" if last > first else str(first) for first, last in zip(firsts, lasts, strict=True)
    )
