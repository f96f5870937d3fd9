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
    # By the day since the epoch, for the last KEPT_DAYS. A day with no sample has no entry.
    peaks: dict[int, int] = field(default_factory=dict)
    kills: dict[int, int] = field(default_factory=dict)  # The memory that would have averted that day's OOM kills.

    @classmethod
    def empty(cls, scale: Scale) -> "History":
        return cls(Histogram(scale))

    def add(self, millicores: float, memory_bytes: int, *, at: float, seconds: float) -> None:
        """A sample of one replica, which stands for `seconds`. Replicas' samples may be a little out of order."""
        new_seconds = min(seconds, max(0.0, at - self.last_at) if self.cpu.weights else math.inf)
        self.seen_seconds += new_seconds
        self.cpu.add(millicores, now=at, weight=seconds / 60)
        self.rhythm.add(millicores, at=at, weight=seconds, new_seconds=new_seconds)
        self._note(self.peaks, memory_bytes, at)
        self.last_at = max(self.last_at, at)

    def add_kill(self, limit_bytes: int, *, at: float) -> bool:
        """Whether it is news. A killed container had reached its limit, if it has one, though no sample shows that."""
        day = int(at // DAY)
        used = limit_bytes or max(self.peaks.get(day, 0), self.peaks.get(day - 1, 0))
        return self._note(self.kills, math.ceil(max(used * _KILL_FACTOR, used + _KILL_BYTES)), at)

    def add_memory_of(self, other: "History") -> None:
        for own, theirs in ((self.peaks, other.peaks), (self.kills, other.kills)):
            for day, amount in list(theirs.items()):
                self._note(own, amount, day * DAY)

    @property
    def last_day(self) -> int:
        return max((*self.peaks, *self.kills), default=0)

    def _note(self, by_day: dict[int, int], amount: int, at: float) -> bool:
        day = int(at // DAY)
        if (before := by_day.get(day)) is not None:
            by_day[day] = max(before, amount)
            return amount > before
        by_day[day] = amount
        oldest = self.last_day - KEPT_DAYS
        for days in (self.peaks, self.kills):
            for old in [each for each in days if each <= oldest]:
                del days[old]
        return day in by_day
