"""How full each node is, against its thresholds, by whatever a plugin measures."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import add, sub
from typing import NamedTuple

from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident

Vector = tuple[int, ...]  # One figure for each of a meter's resources.

_ANY = 2**63  # The threshold for a resource that a node does not have.


@dataclass(slots=True, eq=False)
class Gauge:
    """Only what is measured makes a node too full. What is expected there as well keeps more pods away."""

    host: Host
    size: Vector
    load: Vector
    expected: Vector
    low: Vector = ()
    high: Vector = ()
    before: Vector = ()  # These two as the round began.
    expected_before: Vector = ()

    def begin(self) -> None:
        self.before, self.expected_before = self.load, self.expected

    @property
    def after(self) -> Vector:
        """Its load once the round's moves are made."""
        return plus(self.load, minus(self.expected, self.expected_before))

    def is_over(self, parts: Iterable[int]) -> bool:
        return any(self.load[each] > self.high[each] for each in parts)

    def is_under(self, parts: Iterable[int]) -> bool:
        return all(self.load[each] + self.expected[each] <= self.low[each] for each in parts)

    def headroom(self) -> Vector:
        return tuple(map(sub, map(sub, self.high, self.load), self.expected))

    def share(self, weights: Sequence[int]) -> float:
        figures = zip(weights, self.load, self.expected, self.size, strict=True)
        return sum(weight * (load + more) / size for weight, load, more, size in figures if weight and size)

    def percent(self, part: int, amount: int) -> float:
        return 100 * amount / self.size[part] if self.size[part] else 0.0


class Band(NamedTuple):
    """For one resource, in percent."""

    low: float
    high: float

    @classmethod
    def of(cls, name: str, low: Mapping[str, float], high: Mapping[str, float], mean: float | None) -> "Band":
        """With a mean, the thresholds are distances from it."""
        above = high.get(name, 100)
        below = low.get(name, high.get(name, 100 if mean is None else 0))
        if mean is None:
            return cls(below, above)
        return cls(max(0.0, mean - below), min(100.0, mean + above)) if below else cls(100, 100)


def set_thresholds(gauges: Sequence[Gauge], band: Callable[[int, float], Band]) -> None:
    """`band` gets a resource's position and its mean.

    That is weighted by size and counts what is expected, so that no move changes it, even while half done.
    """
    sizes = map(sum, zip(*(each.size for each in gauges), strict=True))
    loads = map(sum, zip(*(its for each in gauges for its in (each.load, each.expected)), strict=True))
    bands = [band(part, 100 * load / (size or 1)) for part, (load, size) in enumerate(zip(loads, sizes, strict=True))]
    known: dict[Vector, tuple[Vector, Vector]] = {}
    for gauge in gauges:
        if gauge.size not in known:
            pairs = list(zip(bands, gauge.size, strict=True))
            known[gauge.size] = (
                tuple(int(each.low * size / 100) if size else _ANY for each, size in pairs),
                tuple(int(each.high * size / 100) if size else _ANY for each, size in pairs),
            )
        gauge.low, gauge.high = known[gauge.size]


@dataclass(eq=False)
class Meter:
    resources: Sequence[str]  # As they are shown.
    vector: Callable[[Resident], Vector]  # What a pod would add to a node.
    is_counted: Callable[[Resident], bool]  # Whether that is part of its node's load, or only expected.
    gauges: dict[str, Gauge] = field(default_factory=dict)
    _gone: set[str] = field(default_factory=set, init=False)

    def shift(self, pod: Resident, target: str) -> None:
        """A pod is taken off its node only once."""
        vector = self.vector(pod)
        if (source := self.gauges.get(pod.node)) and pod.is_live and pod.uid not in self._gone:
            self._gone.add(pod.uid)
            if self.is_counted(pod):
                source.load = minus(source.load, vector)
            else:
                source.expected = minus(source.expected, vector)
                source.expected_before = source.expected_before and minus(source.expected_before, vector)
        self.expect(target, vector)

    def expect(self, node: str, vector: Vector) -> None:
        if gauge := self.gauges.get(node):
            gauge.expected = plus(gauge.expected, vector)

    def objection(self, node: str, vector: Vector | None = None) -> str:
        """Why the node cannot take that much more. A node that it does not measure can."""
        if (gauge := self.gauges.get(node)) is None:
            return ""
        for part, room in enumerate(gauge.headroom()):
            if (more := vector[part] if vector else 0) > room:
                reached, high = (
                    gauge.percent(part, gauge.high[part] - room + more),
                    gauge.percent(part, gauge.high[part]),
                )
                return f"its {self.resources[part]} would be at {reached:.1f}%, over the threshold of {high:.1f}%"
        return ""


def plus(first: Vector, second: Vector) -> Vector:
    return tuple(map(add, first, second))


def minus(first: Vector, second: Vector) -> Vector:
    return tuple(map(sub, first, second))
