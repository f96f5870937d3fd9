"""Who may be evicted, in which order, and how many of them it takes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from koord.api import names
from koord.api.classes import QoS
from nodeagent.facts.residents import Resident
from nodeagent.gates import Gate

_CRITICAL_PRIORITY = 2_000_000_000


@dataclass(frozen=True)
class Demand:
    evictor: Gate
    amount: int  # Bytes or millicores.
    why: str
    candidates: tuple[Resident, ...]  # In order.
    frees: Mapping[Resident, int]  # By any pod, so that another evictor's victim counts too.

    @property
    def is_memory(self) -> bool:
        return "Memory" in self.evictor

    @property
    def is_urgent(self) -> bool:
        """Whether memory is really running out, and not only overbooked."""
        return self.evictor in (Gate.BE_MEMORY_EVICT, Gate.MEMORY_EVICT)


def labelled_be(residents: Iterable[Resident], evictor: Gate) -> Iterator[Resident]:
    return (each for each in residents if each.label is QoS.BE and _may_take(each, evictor))


def opted_in(residents: Iterable[Resident], evictor: Gate, priority: int) -> Iterator[Resident]:
    return (
        each
        for each in residents
        if each.pod.metadata.labels.get(names.EVICTION_ENABLED) == "true"
        and (each.pod.spec.priority or 0) <= priority
        and _may_take(each, evictor)
    )


def _may_take(resident: Resident, evictor: Gate) -> bool:
    """Evicting a static pod's mirror would stop nothing."""
    pod, allowed = resident.pod, resident.asks.evictors
    has_own_cgroup = pod.metadata.uid in resident.directory.replace("_", "-")
    is_static = names.STATIC_POD_UID in pod.metadata.annotations and not has_own_cgroup
    return not is_static and (pod.spec.priority or 0) < _CRITICAL_PRIORITY and (allowed is None or evictor in allowed)


def in_order(
    candidates: Iterable[Resident], size: Mapping[Resident, float], *, by_label: bool = False
) -> tuple[Resident, ...]:
    """Pods that are ending anyway, then by priority, then the largest. Losing a Spark driver loses its whole job."""

    def rank(each: Resident) -> tuple[float, ...]:
        metadata = each.pod.metadata
        label = metadata.labels.get(names.SUB_PRIORITY, "") if by_label else ""
        return (
            metadata.deletion_timestamp is None,
            each.asks.eviction_priority,
            each.pod.spec.priority or 0,
            int(label) if label.removeprefix("-").isdecimal() else 0,
            metadata.labels.get("spark-role") == "driver",
            -size.get(each, -1),
        )

    return tuple(sorted(sorted(candidates, key=lambda each: (each.pod.name, each.pod.key), reverse=True), key=rank))


def meet(demand: Demand, leaving: Collection[str], evict: Callable[[Resident], bool]) -> int:
    """Tries candidates until the demand is met, and returns what is still lacking.

    `leaving` has the UIDs of pods that were evicted before. `evict` says whether it succeeded.
    """
    lacking = demand.amount - sum(amount for each, amount in demand.frees.items() if each.uid in leaving)
    for candidate in demand.candidates:
        if lacking <= 0:
            break
        if candidate.uid not in leaving and evict(candidate):
            lacking -= demand.frees.get(candidate, 0)
    return max(0, lacking)
