"""Koordinator's scoringStrategy: how full or how empty a place should be."""

from collections.abc import Mapping
from typing import Literal

from koord.api.meta import Struct
from koord.api.slo import Percent


class _Weight(Struct, frozen=True, kw_only=True):
    name: str
    weight: Percent = 1


class Scoring(Struct, frozen=True, kw_only=True):
    type: Literal["LeastAllocated", "MostAllocated"] = "LeastAllocated"
    resources: tuple[_Weight, ...] = ()

    @property
    def packs(self) -> bool:
        return self.type == "MostAllocated"

    def score(self, used: Mapping[str, int], total: Mapping[str, int], default_weights: Mapping[str, int]) -> int:
        """From 0 to 100. A resource that the place lacks does not count."""
        weights = {each.name: each.weight for each in self.resources} or default_weights
        points = count = 0
        for name, weight in weights.items():
            if whole := total.get(name, 0):
                taken = min(whole, used.get(name, 0))
                points += weight * (100 * (taken if self.packs else whole - taken) // whole)
                count += weight
        return points // count if count else 0
