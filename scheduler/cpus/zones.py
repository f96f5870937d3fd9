"""The sets of NUMA nodes that a pod might be given, and how it is divided among them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

_MAX_SEARCHED = 8  # Of more zones there are too many sets.


def sets_by_size(zones: Sequence[int], most: int) -> Iterator[list[tuple[int, ...]]]:
    """Give the zones with the most room first: of many, only runs of them are tried."""
    for size in range(1, min(most, len(zones)) + 1):
        if len(zones) <= _MAX_SEARCHED or size <= 2:
            yield list(combinations(sorted(zones), size))
        else:
            yield [tuple(sorted(zones[start : start + size])) for start in range(len(zones) - size + 1)]


def split(amount: int, free: Mapping[int, int], unit: int = 1) -> dict[int, int]:
    """Evenly, with the zones that have more making up for the others. They must have enough, in whole units."""
    left, parts = amount // unit, {}
    for position, zone in enumerate(sorted(free, key=lambda each: (free[each], each))):
        parts[zone] = min(free[zone] // unit, left // (len(free) - position))
        left -= parts[zone]
    return {zone: parts[zone] * unit for zone in free}
