"""Taking pods from nodes that are too full to nodes that have room, by any meter."""

from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import ge, le

from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.meters import Gauge, Meter, Vector
from controllers.descheduler.planning.turn import Turn

_MAX_MISFITS = 32


class Targets:
    """In the order in which they are tried. They only ever fill up, so what fitted none will never fit."""

    def __init__(
        self, turn: Turn, meter: Meter, gauges: Iterable[Gauge], weights: Sequence[int], *, checks_fit: bool = True
    ) -> None:
        """The lowest share by `weights` comes first."""
        self._turn, self._meter, self._weights, self._checks_fit = turn, meter, weights, checks_fit
        self._order = sorted(map(self._entry, gauges))
        self._misfits: dict[object, list[Vector]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._order)

    def take(self, pod: Resident, reason: str) -> str:
        """Moves it, or says why it cannot."""
        turn, habits, vector = self._turn, pod.habits, self._meter.vector(pod)
        others = [(each, each.vector(pod)) for each in turn.meters if each is not self._meter]
        needs = (*vector, *habits.requests.values(), *(part for _, its in others for part in its))
        misfits = self._misfits[habits.constraints_key, habits.ports, *habits.requests]
        rules, places = turn.draft.census.rules(pod) if self._checks_fit else [], turn.draft.places
        is_known = any(all(map(ge, needs, each)) for each in misfits)
        is_general = not is_known
        for position, (_, name, headroom, gauge) in enumerate(() if is_known else self._order):
            if not all(map(le, vector, headroom)):
                continue
            if self._checks_fit and (places.bar(habits, gauge.host) or not places.has_room(habits, gauge.host)):
                continue
            if any(meter.objection(name, its) for meter, its in others):
                continue
            if name == pod.node or any(rule(gauge.host) for rule in rules):
                is_general = False
                continue
            turn.move(pod, name, reason)
            del self._order[position]
            insort(self._order, self._entry(gauge))
            return ""
        if is_general:
            misfits[:] = [needs, *(each for each in misfits if not all(map(ge, each, needs)))][:_MAX_MISFITS]
        if not self._order:
            return "there is no node to take it"
        first = self._order[0][-1].host
        why = self._meter.objection(first.name, vector) or turn.refusal(pod, first, rules)
        return f"no node takes it; {first.name}, the first of {len(self._order)}, does not, as {why}"

    def _entry(self, gauge: Gauge) -> tuple[float, str, Vector, Gauge]:
        return gauge.share(self._weights), gauge.host.name, gauge.headroom(), gauge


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
