"""A histogram in which old samples fade, for the peak of something over days in a few hundred numbers."""

import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass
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

    def start(self, bucket: float) -> float:
        return self.first_width * (math.pow(_RATIO, bucket) - 1) / (_RATIO - 1)

    def bucket(self, value: float) -> int:
        return min(math.floor(self._position(max(0.0, value))), self.last)

    def _position(self, value: float) -> float:
        return math.log(value * (_RATIO - 1) / self.first_width + 1, _RATIO)


MILLICORES = Scale(25, 1024_000, 12 * 3600)
BYTES = Scale(5 * 2**20, 2 * 2**40, 24 * 3600)


@dataclass(slots=True, init=False)
class Histogram:
    scale: Scale
    reference: float  # The time at which a sample weighs 1. Later ones weigh more.
    _held: "array[float]"  # By bucket, up to the last that has any weight. It takes a seventh of a dict's memory.

    def __init__(self, scale: Scale, reference: float = 0.0, weights: Mapping[int, float] | None = None) -> None:
        self.scale, self.reference = scale, reference
        self._hold(weights or {})

    @property
    def is_empty(self) -> bool:
        return not self._held

    @property
    def weights(self) -> dict[int, float]:
        return {bucket: weight for bucket, weight in enumerate(self._held) if weight}

    def add(self, value: float, *, now: float, weight: float = 1.0) -> None:
        halvings = (now - self.reference) / self.scale.half_life_seconds
        if not self._held or halvings > _MAX_HALVINGS:
            faded = {bucket: held * 2**-halvings for bucket, held in self.weights.items()}
            self._hold({bucket: held for bucket, held in faded.items() if held >= _LEAST_WEIGHT})
            self.reference, halvings = now, 0.0
        if (bucket := self.scale.bucket(value)) >= len(self._held):
            self._held.extend([0.0] * (bucket + 1 - len(self._held)))
        # A clock that was set back must not make every new sample count for nothing.
        self._held[bucket] += weight * 2 ** max(0.0, halvings)

    def percentile(self, share: float) -> float:
        """The upper edge of the bucket in which it lies, so it errs on the high side. 0 with no samples."""
        return self.scale.start(min(self._find(share)[0] + 1, self.scale.last)) if self._held else 0.0

    def estimate(self, share: float) -> float:
        """The percentile if samples are spread evenly within each bucket, so it errs to neither side."""
        return self.scale.start(sum(self._find(share))) if self._held else 0.0

    def mean(self) -> float:
        total = sum(self.scale.start(bucket + 0.5) * weight for bucket, weight in self.weights.items())
        return total / sum(self._held) if self._held else 0.0

    def _hold(self, weights: Mapping[int, float]) -> None:
        self._held = array("d", [weights.get(bucket, 0.0) for bucket in range(max(weights, default=-1) + 1)])

    def _find(self, share: float) -> tuple[int, float]:
        """The bucket, and how far into it."""
        wanted, passed = share * sum(self._held), 0.0
        for bucket, weight in enumerate(self._held):
            if weight and passed + weight >= wanted:
                return bucket, (wanted - passed) / weight
            passed += weight
        return len(self._held) - 1, 1.0
