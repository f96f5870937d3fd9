"""The evictors. Each says how much must be released and by whom, or why nothing need be."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import NamedTuple

from koord.api.nodemetric import Feature
from nodeagent.facts.residents import Resident
from nodeagent.facts.settings import MAX_WINDOW_SECONDS
from nodeagent.facts.snapshot import Moment, Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision, victims
from nodeagent.strategies.victims import Demand
from nodeagent.usage.meter import Use

_HYSTERESIS_PERCENT = 2
_SATISFACTION_LOWER, _SATISFACTION_UPPER = range(1, 61), range(2, 100)


class _Resource(NamedTuple):
    name: str  # As the settings' fields begin.
    title: str
    amount: str  # The field of Amounts.
    sample: str  # The field of Sample.
    scale: int
    unit: str

    def show(self, amount: float) -> str:
        return f"{int(amount) // self.scale}{self.unit}"


CPU = _Resource("cpu", "CPU", "millicores", "millicores", 1, "m")
MEMORY = _Resource("memory", "memory", "bytes", "memory_bytes", 2**20, "Mi")


@dataclass(frozen=True)
class Finding:
    message: str
    demands: list[Demand] = field(default_factory=list)
    problem: str = ""
    is_on: bool = True


def decide(snapshot: Snapshot) -> Iterator[tuple[Feature, list[Demand]]]:
    """In the order in which they act."""
    settings = snapshot.settings
    for gate, (switch, judge) in _EVICTORS.items():
        is_set = bool(settings.thresholds.enable) and getattr(settings.thresholds, switch) is not None
        if not is_set or gate not in settings.gates:
            # The default threshold of memory is no request for the evictor that shares it.
            is_asked = is_set and (
                gate is not Gate.MEMORY_EVICT or settings.thresholds.evict_enabled_priority_threshold is not None
            )
            found = Finding("", problem=decision.gate_is_off(gate) if is_asked else "", is_on=False)
        elif snapshot.use is None:
            found = Finding("there are no fresh measurements, so nothing is evicted")
        else:
            found = judge(snapshot, snapshot.use, gate)
        mechanism = "evictionAPI" if found.is_on else "off"
        yield Feature(name=gate, mechanism=mechanism, message=found.message, problem=found.problem), found.demands


def _unusable(problem: str) -> Finding:
    return Finding("", problem=problem, is_on=False)


def _bounds(snapshot: Snapshot, prefix: str) -> tuple[int, int]:
    """The threshold, and the percentage to release down to."""
    threshold, lower = (
        getattr(snapshot.settings.thresholds, f"{prefix}_evict_{end}_percent") for end in ("threshold", "lower")
    )
    return threshold, max(0, threshold - _HYSTERESIS_PERCENT) if lower is None else lower


def _used(snapshot: Snapshot, use: Use, resource: _Resource) -> dict[Resident, int]:
    return {
        each: round(getattr(use.pods[each.uid], resource.sample)) for each in snapshot.residents if each.uid in use.pods
    }


def _by_use(resource: _Resource, snapshot: Snapshot, use: Use, gate: Gate) -> Finding:
    (threshold, lower), capacity = _bounds(snapshot, resource.name), getattr(snapshot.node.capacity, resource.amount)
    priority = snapshot.settings.thresholds.evict_enabled_priority_threshold
    if lower >= threshold:
        return _unusable(
            f"{resource.name}EvictLowerPercent is {lower}, which is not below the threshold of {threshold}"
        )
    if priority is None and gate is not Gate.BE_MEMORY_EVICT:
        return _unusable("evictEnabledPriorityThreshold is not set")
    if resource is MEMORY:
        amount = use.node.memory_bytes
    elif window := _window(snapshot):
        amount = min(fmean(each.node for each in window), window[-1].node)  # A mean stays high after the load goes.
    else:
        return Finding("samples cover less than a third of cpuEvictTimeWindowSeconds")
    percent = int(amount) * 100 // capacity if capacity else 0
    figures = f"the node uses {resource.show(amount)} of {resource.show(capacity)}, {percent}% of its {resource.title}"
    if percent < threshold:
        return Finding(f"{figures}, under the threshold of {threshold}%")
    used, release = _used(snapshot, use, resource), capacity * (percent - lower) // 100
    if priority is None or gate is Gate.BE_MEMORY_EVICT:
        candidates = victims.in_order(victims.labelled_be(snapshot.residents, gate), used)
    else:
        candidates = victims.in_order(victims.opted_in(used, gate, priority), used, by_label=True)
    why = f"{figures}, against a threshold of {threshold}%; {resource.show(release)} must go to reach {lower}%"
    return Finding(why, [Demand(gate, release, why, candidates, used)])


def _window(snapshot: Snapshot, *, of_batch: bool = False) -> list[Moment]:
    """Empty unless the samples cover a third of it. The tier is measured only while its evictor is on."""
    window = [each for each in snapshot.window(snapshot.settings.window_seconds) if each.batch_limit or not of_batch]
    return window if len(window) * 3 >= snapshot.settings.window_seconds else []


def _by_satisfaction(snapshot: Snapshot, use: Use, gate: Gate) -> Finding:
    """Batch pods that get far less CPU than they asked for are better off on another node."""
    given = snapshot.settings.thresholds
    lower, upper = given.satisfaction_lower_percent or 0, given.satisfaction_upper_percent or 0
    if lower not in _SATISFACTION_LOWER or upper not in _SATISFACTION_UPPER or lower >= upper:
        return _unusable(
            "cpuEvictBESatisfactionLowerPercent must be from 1 to 60, and cpuEvictBESatisfactionUpperPercent above it "
            f"and at most 99; they are {lower} and {upper or 'unset'}"
        )
    if given.cpu_evict_policy not in ("evictByRealLimit", "evictByAllocatable"):
        return _unusable(f"there is no cpuEvictPolicy {str(given.cpu_evict_policy)[:64]!r}")
    too_long = (given.cpu_evict_time_window_seconds or 0) > MAX_WINDOW_SECONDS
    problem = f"cpuEvictTimeWindowSeconds acts as {MAX_WINDOW_SECONDS}" if too_long else ""
    if not (window := _window(snapshot, of_batch=True)):
        return Finding("samples cover less than a third of cpuEvictTimeWindowSeconds", problem=problem)
    if window[-1].at != snapshot.recent[-1].at:
        return Finding("the BestEffort tier could not be measured just now", problem=problem)
    busy = 90 if given.be_usage_threshold_percent is None else given.be_usage_threshold_percent
    releases = []
    for moment in (Moment(*map(fmean, zip(*window, strict=True))), window[-1]):
        limit = (
            max(1, snapshot.node.batch.millicores)
            if given.cpu_evict_policy == "evictByAllocatable"
            else moment.batch_limit
        )
        if not moment.batch_request:
            return Finding("no batch CPU is requested", problem=problem)
        satisfaction = 100 * limit / moment.batch_request
        figures = f"batch pods request {moment.batch_request:.0f}m and may have {limit:.0f}m, or {satisfaction:.0f}%"
        if limit * 100 > moment.batch_request * lower:
            return Finding(f"{figures}, which is over the lower bound of {lower}%", problem=problem)
        if limit >= 1000 and moment.batch * 100 < limit * busy:
            return Finding(f"{figures}, but use only {moment.batch:.0f}m, under {busy}% of that", problem=problem)
        releases.append(int(moment.batch_request * upper / 100 - limit))
    requests = {each: each.batch_request.millicores for each in snapshot.residents if each.batch_request.millicores}
    shares = {each: amount / requests[each] for each, amount in _used(snapshot, use, CPU).items() if each in requests}
    why = f"{figures}, at or under the lower bound of {lower}%; {min(releases)}m of requests must go"
    candidates = victims.in_order(victims.labelled_be(requests, gate), shares)
    return Finding(why, [Demand(gate, min(releases), why, candidates, requests)], problem)


def _by_allocatable(resource: _Resource, snapshot: Snapshot, use: Use, gate: Gate) -> Finding:
    threshold, lower = _bounds(snapshot, f"{resource.name}_allocatable")
    if (priority := snapshot.settings.thresholds.allocatable_evict_priority_threshold) is None:
        return _unusable("allocatableEvictPriorityThreshold is not set")
    if lower >= threshold:
        return _unusable(f"{resource.name}AllocatableEvictLowerPercent is not below the threshold of {threshold}")
    demands, messages = [], []
    for kind in ("batch", "mid"):
        offered = getattr(getattr(snapshot.node, kind), resource.amount)
        requests = {
            each: amount
            for each in snapshot.residents
            if (each.pod.spec.priority or 0) <= priority
            and (amount := getattr(getattr(each, f"{kind}_request"), resource.amount))
        }
        total = sum(requests.values())
        messages.append(f"{kind} pods request {resource.show(total)} of {resource.show(offered)}")
        if total * 100 > offered * threshold:
            release = total - offered * lower // 100
            why = f"{messages[-1]}, over {threshold}%; {resource.show(release)} must go to reach {lower}%"
            sampled = (each for each in requests if each.uid in use.pods)
            candidates = victims.in_order(victims.opted_in(sampled, gate, priority), requests, by_label=True)
            demands.append(Demand(gate, release, why, candidates, requests))
    calm = f"{', and '.join(messages)}, within the threshold of {threshold}%"
    return Finding("; ".join(each.why for each in demands) or calm, demands)


# Each with the field that asks for it.
_EVICTORS: dict[Gate, tuple[str, Callable[[Snapshot, Use, Gate], Finding]]] = {
    Gate.BE_MEMORY_EVICT: ("memory_evict_threshold_percent", partial(_by_use, MEMORY)),
    Gate.BE_CPU_EVICT: ("satisfaction_lower_percent", _by_satisfaction),
    Gate.MEMORY_ALLOCATABLE_EVICT: ("memory_allocatable_evict_threshold_percent", partial(_by_allocatable, MEMORY)),
    Gate.CPU_ALLOCATABLE_EVICT: ("cpu_allocatable_evict_threshold_percent", partial(_by_allocatable, CPU)),
    Gate.MEMORY_EVICT: ("memory_evict_threshold_percent", partial(_by_use, MEMORY)),
    Gate.CPU_EVICT: ("cpu_evict_threshold_percent", partial(_by_use, CPU)),
}
