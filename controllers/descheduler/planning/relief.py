"""Taking pods from nodes that are too full to nodes that have room, by any meter."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from operator import le

from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.census import Rule
from controllers.descheduler.planning.meters import Gauge, Meter, Vector
from controllers.descheduler.planning.sieve import Sieve, needs_of
from controllers.descheduler.planning.turn import Turn
from koord.api.bits import positions

_RANKS = 200  # Nodes whose shares differ by less than one in so many may be tried in either order.


class Targets:
    """The nodes that pods may go to, of which the one with the lowest share by `weights` is tried first."""

    def __init__(
        self, turn: Turn, meter: Meter, gauges: Iterable[Gauge], weights: Sequence[int], *, checks_fit: bool = True
    ) -> None:
        self._turn, self._meter, self._weights, self._checks_fit = turn, meter, weights, checks_fit
        self._gauges = sorted(gauges, key=lambda each: (each.share(weights), each.host.name))
        self._headrooms = [each.headroom() for each in self._gauges]
        self._sieve = Sieve(len(self._gauges), self._room)
        self._barred: dict[bytes, int] = defaultdict(int)
        self._ranks: dict[int, int] = defaultdict(int)
        for position, gauge in enumerate(self._gauges):
            self._ranks[self._rank(gauge)] |= 1 << position

    def __len__(self) -> int:
        return len(self._gauges)

    def take(self, pod: Resident, reason: str) -> str:
        """Moves it, or says why it cannot."""
        turn, habits, vector, places = self._turn, pod.habits, self._meter.vector(pod), self._turn.draft.places
        needs = needs_of([*enumerate(vector), *(habits.requests.items() if self._checks_fit else ())])
        found = self._sieve.candidates(needs) & ~self._barred[habits.constraints_key]
        others = [(each, each.vector(pod)) for each in turn.meters if each is not self._meter]
        rules = turn.draft.census.rules(pod) if self._checks_fit and found else []
        for position in self._in_order(found):
            host = (gauge := self._gauges[position]).host
            if self._checks_fit and places.bar(habits, host):
                self._barred[habits.constraints_key] |= 1 << position
            elif not all(map(le, vector, self._headrooms[position])) or (
                self._checks_fit and not places.has_room(habits, host)
            ):
                self._sieve.strike(position, needs)
            elif host.name != pod.node and not (
                any(rule(host) for rule in rules) or any(meter.objection(host.name, its) for meter, its in others)
            ):
                self._ranks[self._rank(gauge)] &= ~(1 << position)
                turn.move(pod, host.name, reason)
                self._ranks[self._rank(gauge)] |= 1 << position
                self._headrooms[position] = gauge.headroom()
                return ""
        return self._refusal(pod, vector, rules, found)

    def _refusal(self, pod: Resident, vector: Vector, rules: list[Rule], found: int) -> str:
        """By the example of a node that came close."""
        if not self._gauges:
            return "there is no node to take it"
        host = self._gauges[next(positions(found), 0)].host
        why = self._meter.objection(host.name, vector) or self._turn.refusal(pod, host, rules)
        return f"none of the {len(self)} possible nodes takes it; {host.name}, for one, does not, as {why}"

    def _in_order(self, found: int) -> Iterator[int]:
        for rank in sorted(self._ranks) if found else ():
            yield from positions(self._ranks[rank] & found)

    def _rank(self, gauge: Gauge) -> int:
        return math.floor(_RANKS * gauge.share(self._weights) / (sum(map(abs, self._weights)) or 1))

    def _room(self, position: int, name: Hashable) -> int:
        """Of one of the meter's resources, by its position, or of one that pods request, by its name."""
        if isinstance(name, int):
            return self._headrooms[position][name]
        return self._turn.draft.places.free(self._gauges[position].host).get(str(name), 0)


def relieve(
    turn: Turn,
    meter: Meter,
    gauge: Gauge,
    targets: Targets,
    weights: dict[int, int],
    exemption: Callable[[Resident], str],
) -> None:
    """Until it is within its thresholds for the resources in `weights`. Each pod is chosen for the excess left."""
    pods = []
    for pod in (each for each in turn.pods_on(gauge.host.name) if each.is_live):
        if why := exemption(pod) or ("" if meter.is_counted(pod) else "no report has its use yet"):
            turn.stay(pod, why)
        else:
            pods.append((pod, meter.vector(pod)))
    while pods and (excess := {each: over for each in weights if (over := gauge.load[each] - gauge.high[each]) > 0}):
        reason = "node is overutilized, " + ", ".join(_overuse(meter, gauge, each) for each in excess)
        pods.sort(key=lambda each: each[0].order(-_aptness(each[1], excess, weights)), reverse=True)
        while pods:
            pod, vector = pods.pop()
            helps = any(vector[each] for each in excess)
            why = (turn.objection(pod) or targets.take(pod, reason)) if helps else "it has none of what is too high"
            if not why:
                break
            turn.stay(pod, why)
    for pod, _ in pods:
        turn.stay(pod, "its node is within its thresholds without it moving")


def _aptness(vector: Vector, excess: dict[int, int], weights: dict[int, int]) -> float:
    """Highest for the smallest pod that cures the node, and next for the largest that does not."""
    total = 0.0
    for part, over in excess.items():
        share = vector[part] / over
        total += weights[part] * (share if share < 1 else 1 + 1 / share)
    return total


def _overuse(meter: Meter, gauge: Gauge, part: int) -> str:
    used, high = gauge.percent(part, gauge.load[part]), gauge.percent(part, gauge.high[part])
    name = meter.resources[part]
    return f"{'' if name.startswith('prod ') else 'node '}{name} usage({used:.2f}%)>threshold({high:.2f}%)"
