"""A histogram in which old samples fade, for the peak of something over days in a few hundred numbers."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

_RATIO = 1.05  # Each bucket is this much wider than the one before.
_MAX_HALVINGS = 100
_LEAST_WEIGHT = 0.0001


class Scale(NamedTuple):
    first_width: float
    largest: float
    half_life_seconds: float

    @property
    def last(self) -> int:
        return math.ceil(self._position(self.largest))

    def start(self, bucket: int) -> float:
        return self.first_width * (_RATIO**bucket - 1) / (_RATIO - 1)

    def bucket(self, value: float) -> int:
        return min(math.floor(self._position(max(0.0, value))), self.last)

    def _position(self, value: float) -> float:
        return math.log(value * (_RATIO - 1) / self.first_width + 1, _RATIO)


MILLICORES = Scale(25, 1024_000, 12 * 3600)
BYTES = Scale(5 * 2**20, 2 * 2**40, 24 * 3600)


@dataclass
class Histogram:
    scale: Scale
    reference: float = 0.0  # The time at which a sample weighs 1. Later ones weigh more.
    weights: dict[int, float] = field(default_factory=dict)

    def add(self, value: float, *, now: float) -> None:
        halvings = (now - self.reference) / self.scale.half_life_seconds
        if not self.weights or halvings > _MAX_HALVINGS:
            faded = {bucket: weight * 2**-halvings for bucket, weight in self.weights.items()}
            self.weights = {bucket: weight for bucket, weight in faded.items() if weight >= _LEAST_WEIGHT}
            self.reference, halvings = now, 0.0
        bucket = self.scale.bucket(value)
        # A clock that was set back must not make every new sample count for nothing.
        self.weights[bucket] = self.weights.get(bucket, 0.0) + 2 ** max(0.0, halvings)

    def percentile(self, share: float) -> float:
        """The upper edge of the bucket in which it lies, so it errs on the high side. 0 with no samples."""
        wanted, passed = share * sum(self.weights.values()), 0.0
        for bucket in (buckets := sorted(self.weights)):
            passed += self.weights[bucket]
            if passed >= wanted or bucket == buckets[-1]:
                return self.scale.start(min(bucket + 1, self.scale.last))
        return 0.0
