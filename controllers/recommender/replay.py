"""A history from samples that were recorded elsewhere, and may be in any order, repeated or unevenly spaced."""

from collections.abc import Iterable
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from controllers.recommender.history import History

_LONE_SECONDS = 60.0  # What a sample stands for when there is no other to go by.


class Sample(NamedTuple):
    at: float
    millicores: float
    memory_bytes: int


def replay(samples: Iterable[Sample], history: History) -> History:
    """Each stands for the time since the one before, but not for a gap. Those of one moment are replicas."""
    ordered = sorted(set(samples))
    moments = list(dict.fromkeys(each.at for each in ordered))
    steps = [later - earlier for earlier, later in pairwise(moments)]
    usual = _usual_step(steps)
    seconds = dict(zip(moments, (min(step, usual) for step in (usual, *steps)), strict=False))
    for each in ordered:
        history.add(each.millicores, each.memory_bytes, at=each.at, seconds=seconds[each.at])
    return history


def _usual_step(steps: list[float]) -> float:
    """The median, if a burst of close samples counts for its length of time and not for their number."""
    if not steps:
        return _LONE_SECONDS
    ordered = sorted(steps)
    # The longest twentieth may be gaps, which would otherwise count for most of the time.
    ordered = ordered[: max(len(ordered) // 2, len(ordered) * 19 // 20, 1)]
    left = sum(ordered) / 2
    for step in ordered:
        if (left := left - step) <= 0:
            return step
    return median_low(ordered)
