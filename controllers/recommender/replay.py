"""A history from samples that were recorded elsewhere, and may be in any order, repeated or unevenly spaced."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from controllers.recommender.history import History

_SLOT_SECONDS = 300


class Sample(NamedTuple):
    at: float
    millicores: float
    memory_bytes: int


def replay(samples: Iterable[Sample], history: History) -> History:
    """The samples of each five minutes share their weight, be they replicas or a burst. A gap has none."""
    slots: dict[float, list[Sample]] = defaultdict(list)
    for each in sorted(set(samples)):
        slots[each.at // _SLOT_SECONDS].append(each)
    steps = [later - earlier for earlier, later in pairwise(slots)]
    usual = median_low(steps) if len(steps) > 2 else 1
    for step, sharing in zip((usual, *steps), slots.values(), strict=False):
        seconds = min(step, usual) * _SLOT_SECONDS / len(sharing)
        for each in sharing:
            history.add(each.millicores, each.memory_bytes, at=each.at, seconds=seconds, is_alone=True)
    return history
