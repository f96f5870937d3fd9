"""What is remembered of one container's use: about two kilobytes, whatever its age and number of replicas.

A sample weighs as much as the time that it stands for, so neither a gap nor a burst of samples shifts a percentile.
"""

import math
from array import array
from dataclasses import dataclass, field

from koord.api.histogram import Histogram, Scale

HOUR, DAY = 3600, 86400
KEPT_DAYS = 14
_LEAST_OF_AN_HOUR = HOUR / 2  # Less of it says little about the whole.
_KILL_FACTOR, _KILL_BYTES = 1.2, 100 * 2**20
_LEAP_FACTOR, _LEAP_BYTES = 4, 2**30  # The most that use is taken to have leapt between two samples.


def cpu_scale(half_life_seconds: float) -> Scale:
    return Scale(10, 1024_000, half_life_seconds)


@dataclass(slots=True)
class Rhythm:
    """CPU use by the hour of the day, to tell a rise from the daily cycle."""

    usual: "array[float]" = field(default_factory=lambda: array("d", [-1.0] * 24))  # Negative until it is seen.
    hour: int = 0  # The one under way, since the epoch.
    total: float = 0.0
    weight: float = 0.0
    covered_seconds: float = 0.0
    # Sums over the hours that have ended, each worth half of the next.
    lately: float = 0.0
    usually: float = 0.0

    def add(self, millicores: float, *, at: float, weight: float, new_seconds: float) -> None:
        if (hour := int(at // HOUR)) > self.hour:
            self.lately, self.usually = self._sums()
            if self.covered_seconds >= _LEAST_OF_AN_HOUR:
                before, mean = self.usual[self.hour % 24], self.total / self.weight
                self.usual[self.hour % 24] = mean if before < 0 else (before + mean) / 2
            self.hour, self.total, self.weight, self.covered_seconds = hour, 0.0, 0.0, 0.0
        self.total += millicores * weight
        self.weight += weight
        self.covered_seconds += new_seconds

    def trend(self) -> float:
        """The last hours' use, as a multiple of what is usual at those hours. 1 on the first day."""
        lately, usually = self._sums()
        return (lately + 1) / (usually + 1)

    def _sums(self) -> tuple[float, float]:
        usual = self.usual[self.hour % 24]
        if self.covered_seconds < _LEAST_OF_AN_HOUR or usual < 0:
            return self.lately, self.usually
        return self.lately / 2 + self.total / self.weight, self.usually / 2 + usual


@dataclass(slots=True)
class History:
    cpu: Histogram
    rhythm: Rhythm = field(default_factory=Rhythm)
    seen_seconds: float = 0.0  # For how long at least one replica was measured.
    last_at: float = 0.0
    # By the day since the epoch, for the last KEPT_DAYS that have any. So a gap, however long, costs no peak.
    peaks: dict[int, int] = field(default_factory=dict)
    kills: dict[int, int] = field(default_factory=dict)  # The memory that would have averted that day's OOM kills.
    killed_at: float = 0.0

    @classmethod
    def empty(cls, scale: Scale) -> "History":
        return cls(Histogram(scale))

    def add(self, millicores: float, memory_bytes: int, *, at: float, seconds: float, is_alone: bool = False) -> None:
        """A sample of one replica, which stands for `seconds`. Replicas' samples may be a little out of order.

        With `is_alone`, no other sample stands for the same time.
        """
        new_seconds = seconds if is_alone or self.cpu.is_empty else min(seconds, max(0.0, at - self.last_at))
        self.seen_seconds += new_seconds
        self.cpu.add(millicores, now=at, weight=seconds / 60)
        self.rhythm.add(millicores, at=at, weight=seconds, new_seconds=new_seconds)
        self._note(self.peaks, memory_bytes, int(at // DAY))
        self.last_at = max(self.last_at, at)

    def add_kill(self, limit_bytes: int, *, at: float) -> bool:
        """Whether it is news. A pod goes on showing a kill, even beside a limit that has been raised since."""
        if at <= self.killed_at:
            return False
        self.killed_at, used = at, self._used_at_kill(limit_bytes)
        return self._note(self.kills, math.ceil(max(used * _KILL_FACTOR, used + _KILL_BYTES)), int(at // DAY))

    def add_memory_of(self, other: "History") -> None:
        self.killed_at = max(self.killed_at, other.killed_at)
        for own, theirs in ((self.peaks, other.peaks), (self.kills, other.kills)):
            for day, amount in list(theirs.items()):
                self._note(own, amount, day)

    @property
    def last_day(self) -> int:
        return max((*self.peaks, *self.kills), default=0)

    def _used_at_kill(self, limit_bytes: int) -> int:
        """Its limit, though no sample shows that. Far below the limit, it was more likely the node that ran out."""
        peak = max((self.peaks[day] for day in sorted(self.peaks)[-2:]), default=0)
        if not (peak and limit_bytes):
            return peak or limit_bytes
        return min(limit_bytes, max(peak * _LEAP_FACTOR, peak + _LEAP_BYTES))

    def _note(self, by_day: dict[int, int], amount: int, day: int) -> bool:
        if (before := by_day.get(day)) is not None:
            by_day[day] = max(before, amount)
            return amount > before
        by_day[day] = amount
        for old in sorted({*self.peaks, *self.kills})[:-KEPT_DAYS]:
            self.peaks.pop(old, None)
            self.kills.pop(old, None)
        return day in by_day
