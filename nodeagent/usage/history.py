"""Recent samples of one thing, in bounded memory."""

from collections import deque
from dataclasses import dataclass
from operator import add
from typing import NamedTuple

from koord.api.amounts import Amounts


class Sample(NamedTuple):
    millicores: float
    memory_bytes: float
    memory_with_cache_bytes: float

    def amounts(self, *, with_cache: bool) -> Amounts:
        return Amounts(round(self.millicores), round(self.memory_with_cache_bytes if with_cache else self.memory_bytes))


@dataclass(slots=True)
class _Bucket:
    first_at: float
    last_at: float
    count: int
    total: Sample

    @property
    def mean(self) -> Sample:
        return Sample(*(value / self.count for value in self.total))


class History:
    """Keeps about `buckets` entries. Where the span holds more samples than that, neighbours share one."""

    def __init__(self, buckets: int) -> None:
        self._limit = buckets
        self._buckets: deque[_Bucket] = deque()

    def __len__(self) -> int:
        return len(self._buckets)

    def add(self, sample: Sample, *, now: float, span_seconds: float) -> None:
        last = self._buckets[-1] if self._buckets else None
        if last and now - last.first_at < span_seconds / self._limit:
            last.last_at, last.count = now, last.count + 1
            last.total = Sample._make(map(add, last.total, sample))
        else:
            self._buckets.append(_Bucket(now, now, 1, sample))
        while self._buckets[0].last_at <= now - span_seconds:
            self._buckets.popleft()

    def mean(self, seconds: float, *, now: float) -> Sample | None:
        window = self._window(seconds, now)
        count = sum(bucket.count for bucket in window)
        if not count:
            return None
        return Sample(*(sum(column) / count for column in zip(*(bucket.total for bucket in window), strict=True)))

    def statistics(self, seconds: float, *, now: float) -> dict[str, Sample]:
        """The mean and percentiles. Empty until the samples span half of the window."""
        window, mean = self._window(seconds, now), self.mean(seconds, now=now)
        if mean is None or window[-1].last_at - window[0].first_at < seconds / 2:
            return {}
        columns = [sorted(column) for column in zip(*(bucket.mean for bucket in window), strict=True)]
        return {"avg": mean} | {
            f"p{percent}": Sample(*(column[max(0, len(window) * percent // 100 - 1)] for column in columns))
            for percent in (50, 90, 95, 99)
        }

    def _window(self, seconds: float, now: float) -> list[_Bucket]:
        return [bucket for bucket in self._buckets if bucket.last_at > now - seconds]
