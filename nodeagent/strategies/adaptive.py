"""The adaptive policy: batch work has every CPU until services wait. It loses them fast and regains them slowly."""

import math
from collections.abc import Mapping
from typing import NamedTuple

SAMPLE_SECONDS = 0.05
FIRST_HOLD_SECONDS = 2.0
LONGEST_HOLD_SECONDS = 128.0
_BETWEEN_CUTS_SECONDS = 0.15
_SURGE = 1.5  # Of a service's usual CPU use, and of the threshold for a wait that lasts.
_WAIT_MEMORY_SECONDS, _USE_MEMORY_SECONDS = 0.5, 5.0


class Reading(NamedTuple):
    """One service, over one sample."""

    wait_percent: float
    millicores: float


class Trend(NamedTuple):
    before: Reading
    last: Reading
    wait_percent: float  # These two are fading means.
    millicores: float


class Allowance(NamedTuple):
    cpus: int
    is_capped: bool = False  # Held to the budget by a quota too.
    why: str = "no service has waited for CPU"
    changed_at: float = -math.inf
    hold_seconds: float = FIRST_HOLD_SECONDS  # Before it grows again.
    grew_from: tuple[int, bool] | None = None  # While the last growth is on trial.


def follow(trends: Mapping[str, Trend], readings: Mapping[str, Reading], seconds: float) -> dict[str, Trend]:
    def advanced(old: Trend | None, new: Reading) -> Trend:
        if old is None:
            return Trend(Reading(0, 0), new, 0, new.millicores)
        wait, use = (min(1.0, seconds / memory) for memory in (_WAIT_MEMORY_SECONDS, _USE_MEMORY_SECONDS))
        return Trend(
            old.last,
            new,
            old.wait_percent + wait * (new.wait_percent - old.wait_percent),
            old.millicores + use * (new.millicores - old.millicores),
        )

    return {name: advanced(trends.get(name), reading) for name, reading in readings.items()}


def harm(trends: Mapping[str, Trend], threshold: float) -> str | None:
    """A short wait with no more work to do is some neighbour's hiccup, which holding back batch work cannot mend."""
    for name, each in trends.items():
        wait = min(each.before.wait_percent, each.last.wait_percent)
        if wait >= threshold and (each.before.millicores + each.last.millicores) / 2 >= _SURGE * each.millicores:
            return f"{name} got busier, and waited for CPU {wait:.0f}% of the time"
        if each.wait_percent >= _SURGE * threshold and wait >= threshold:
            return f"{name} kept waiting for CPU, {each.wait_percent:.0f}% of the time"
    return None


def step(
    old: Allowance, trends: Mapping[str, Trend], threshold: float, *, least: int, most: int, now: float
) -> Allowance:
    """`least` is what the budget would give. Below that, batch work is not what services wait for."""
    old, age = old._replace(cpus=min(old.cpus, most)), now - old.changed_at
    if why := harm(trends, threshold):
        if age < _BETWEEN_CUTS_SECONDS and old.grew_from is None:
            return old
        if old.grew_from and age < old.hold_seconds:  # It was one too many. Each failed try doubles the wait.
            return Allowance(*old.grew_from, why, now, min(LONGEST_HOLD_SECONDS, 2 * old.hold_seconds))
        cpus = min(old.cpus, max(least, old.cpus // 2))
        return Allowance(cpus, old.is_capped or cpus == old.cpus, why, now, old.hold_seconds)
    if age < old.hold_seconds or any(each.wait_percent >= threshold for each in trends.values()):
        return old
    hold = max(FIRST_HOLD_SECONDS, old.hold_seconds / 2) if old.grew_from else old.hold_seconds
    if old.cpus == most and not old.is_capped:
        return Allowance(most)
    cpus = old.cpus if old.is_capped else min(most, old.cpus + math.ceil(most / 20))
    return Allowance(cpus, False, "services have stopped waiting for CPU", now, hold, (old.cpus, old.is_capped))
