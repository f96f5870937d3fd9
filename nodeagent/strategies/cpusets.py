"""CPU pinning: a pinned pod runs on its own CPUs, and every other pod in a pool that lacks them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from koord.api import names
from koord.api.classes import QoS, Tier
from koord.api.cpuset import format_cpuset
from koord.api.nodemetric import Feature
from koord.api.topology import STATIC_POLICY
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import UNLIMITED, Knob, Wish
from nodeagent.facts.asks import Caps
from nodeagent.facts.kernel import Support
from nodeagent.facts.pools import Pools, kubelet_policy
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision, suppress

_NONE = frozenset[int]()


class Reach(Enum):
    """Which of a pod's cgroups are written."""

    POD = auto()  # Its containers start on the right CPUs.
    CHILDREN = auto()  # Each as soon as it appears.
    NAMED = auto()  # Each once the pod's status names it, and so once it can be told whether the kubelet pinned it.


@dataclass(frozen=True)
class Place:
    cpus: frozenset[int]  # With none, it is left alone.
    why: str
    reach: Reach = Reach.POD
    apart: dict[str, frozenset[int]] = field(default_factory=dict)  # The containers that differ, by directory.
    lifts_quota: bool = False
    news: tuple[Notice, ...] = ()  # To tell once it is in force.


@dataclass(frozen=True)
class Placement:
    feature: Feature
    pools: Pools | None = None
    places: dict[Resident, Place] = field(default_factory=dict)
    notices: dict[Resident, list[Notice]] = field(default_factory=dict)


OFF = Placement(decision.feature(Gate.CPUSET, ()))


def decide(snapshot: Snapshot, caps: Caps, *, is_suppressing: bool) -> Placement:
    """`is_suppressing` is whether CPU Suppress chooses the CPUs of the BestEffort tier."""
    asking = [each for each in snapshot.residents if each.asks.pinned or each.asks.bound or each.asks.zones]
    if why := _obstacle(snapshot):
        ignored = {each: [decision.no_effect(_annotation(each), why)] for each in asking}
        return Placement(decision.feature(Gate.CPUSET, (), "", [why] if asking else ()), notices=ignored)
    pools = Pools.of(snapshot)
    if not (asking or pools.reserved or snapshot.node.system_cpus):
        return Placement(OFF.feature, pools)
    placer = _Placer(snapshot, pools, caps)
    free = (each for each in snapshot.residents if not (each.is_suppressed and is_suppressing))
    places = {each: place for each in free if (place := placer.place(each))}
    notices = {each: found for each in asking if (found := list(placer.notices(each, each in places)))}
    mechanisms = ["cpuset"] if places or pools.reserved else []
    return Placement(
        decision.feature(Gate.CPUSET, mechanisms, summary(pools), placer.problems()), pools, places, notices
    )


def summary(pools: Pools) -> str:
    parts = {
        "shared pool": pools.shared,
        "batch pool": pools.batch,
        "pinned": pools.pinned,
        "pinned by the kubelet": pools.by_kubelet,
        "reserved": pools.reserved,
    }
    return "; ".join(
        f"{name} {format_cpuset(cpus) or 'empty'}" for name, cpus in parts.items() if cpus or "pool" in name
    )


def wishes(resident: Resident, place: Place, children: Iterable[str], version: int) -> Iterator[Wish]:
    """`children` are all the cgroups in the pod's, if its place reaches those."""
    directories = {Reach.POD: [resident.directory], Reach.CHILDREN: children, Reach.NAMED: resident.containers.values()}
    for directory in directories[place.reach]:
        if cpus := place.apart.get(directory, place.cpus):
            yield Wish(directory, Knob.CPUS, cpus, Gate.CPUSET, deep=version == 1)
    for directory, limit in resident.native_limits.items() if place.lifts_quota else ():
        if limit.millicores:
            yield Wish(directory, Knob.CPU_LIMIT, UNLIMITED, Gate.CPUSET)


def _obstacle(snapshot: Snapshot) -> str:
    if Gate.CPUSET not in snapshot.settings.gates:
        return decision.gate_is_off(Gate.CPUSET)
    if Support.CPUSET not in snapshot.kernel.supports or not snapshot.all_cpus:
        return "the kubelet's cgroups have no cpuset controller"
    return ""


def _annotation(resident: Resident) -> str:
    return names.ACK_CPUSET if resident.asks.bound else names.RESOURCE_STATUS


class _Placer:
    def __init__(self, snapshot: Snapshot, pools: Pools, caps: Caps) -> None:
        self._snapshot, self._pools, self._caps = snapshot, pools, caps
        self._is_static = kubelet_policy(snapshot) == STATIC_POLICY
        self._reach = Reach.CHILDREN if suppress.narrows_leaves(snapshot) else Reach.POD
        # An empty set would stop a pod, so an empty pool gives way to the next wider one.
        unreserved = snapshot.all_cpus - pools.reserved
        self._batch = pools.batch or unreserved - pools.by_kubelet or unreserved or snapshot.all_cpus
        self._shared = pools.shared or self._batch
        # Whatever only the kubelet has pinned, it keeps the others off by itself.
        self._untouched = (snapshot.all_cpus, *(() if pools.exclusive or pools.reserved else [self._shared]))

    def place(self, resident: Resident) -> Place | None:
        if resident.asks.opts_out or resident.pinned_by_kubelet:
            return None
        override = self._snapshot.overrides.get(resident.uid)
        changes = override.containers if override else {}
        changed = {name for name, new in changes.items() if new.cpus}
        cpus, why = self._cpus_of(resident)
        bound = {
            name: kept for name, its in resident.asks.bound if (kept := its & self._shared) and name not in changed
        }
        is_own = resident in self._pools.exclusive
        if not is_own and cpus in self._untouched:
            cpus = _NONE
        if not (cpus or bound):
            return None
        apart = bound | dict.fromkeys(changed, _NONE)
        reach = Reach.CHILDREN if apart else self._reach
        if not is_own and self._may_be_the_kubelets(resident):
            reach = Reach.NAMED
        keeps_quota = self._caps.keeps_pinned_quota or resident.limits is not None
        news = {f"container {name}": its for name, its in bound.items() if name in resident.containers}
        news |= {"the pod": cpus} if is_own else {}
        return Place(
            cpus,
            why,
            reach,
            {resident.containers[name]: its for name, its in apart.items() if name in resident.containers},
            is_own and not keeps_quota and not any(new.cpus or new.millicores for new in changes.values()),
            tuple(
                Notice("CPUSetBind", f"{part} runs on CPUs {format_cpuset(its)}", False) for part, its in news.items()
            ),
        )

    def _cpus_of(self, resident: Resident) -> tuple[frozenset[int], str]:
        snapshot, is_batch = self._snapshot, resident.is_suppressed and resident.label is not QoS.LS
        if own := self._pools.exclusive.get(resident):
            return own, "its own CPUs"
        if near := self._near(resident):
            return near, f"the pool of NUMA node {format_cpuset(resident.asks.zones)}"
        if resident.label is QoS.SYSTEM and (system := snapshot.node.system_cpus & snapshot.all_cpus):
            return system - self._pools.pinned or system, "the CPUs of SYSTEM pods"
        if is_batch:
            return self._batch, "the batch pool"
        if self._is_static and resident.label is not QoS.LS:
            return _NONE, "the kubelet's pool"
        return self._shared, "the shared pool"

    def _near(self, resident: Resident) -> frozenset[int]:
        zones, is_batch = resident.asks.zones, resident.qos is QoS.BE
        if not zones or (is_batch and Gate.BATCH_ZONES not in self._snapshot.settings.gates):
            return _NONE
        pool = self._batch if is_batch else self._shared
        return pool.intersection(each.id for each in self._snapshot.topology if each.node in zones)

    def _may_be_the_kubelets(self, resident: Resident) -> bool:
        if resident.tier is not Tier.GUARANTEED or self._snapshot.kubelet.policy or not self._snapshot.kubelet_may_pin:
            return False
        return any(each.resources.request("cpu").denominator == 1 for each in resident.pod.spec.all_containers)

    def notices(self, resident: Resident, is_placed: bool) -> Iterator[Notice]:
        pools, asks, key = self._pools, resident.asks, _annotation(resident)
        if why := pools.refused.get(resident):
            yield decision.no_effect(key, why)
        elif both := asks.pinned & pools.contested:
            yield Notice("CPUSetOverlap", f"another pod is pinned to CPU {format_cpuset(both)} too")
        elif asks.pinned:
            return
        elif asks.opts_out or resident.pinned_by_kubelet:
            yield decision.no_effect(
                key, "the pod has opted out" if asks.opts_out else "the kubelet has pinned the pod"
            )
        elif asks.bound:
            for name, lost in ((name, its - self._shared) for name, its in asks.bound):
                if lost:
                    message = f"container {name} does not get CPU {format_cpuset(lost)}: it is not in the shared pool"
                    yield Notice("CPUSetOverlap", message)
        elif resident.qos is QoS.BE and not (is_placed and Gate.BATCH_ZONES in self._snapshot.settings.gates):
            why = f"batch pods keep to NUMA nodes only with the gate {Gate.BATCH_ZONES}, and no suppression by cpuset"
            yield decision.no_effect(key, why)
        elif not self._near(resident):
            yield decision.no_effect(key, f"its pool has no CPU on NUMA node {min(asks.zones)}")

    def problems(self) -> Iterator[str]:
        pools, snapshot = self._pools, self._snapshot
        for name, pool, instead in (("shared", pools.shared, self._shared), ("batch", pools.batch, self._batch)):
            if not pool:
                yield f"no CPU is left for the {name} pool, so its pods run on CPUs {format_cpuset(instead)}"
        if pools.contested:
            yield f"CPU {format_cpuset(pools.contested)} is pinned to more than one pod"
        if missing := snapshot.node.system_cpus - snapshot.all_cpus:
            yield f"{names.SYSTEM_CPUS} names CPU {format_cpuset(missing)}, which pods cannot use"
        if pools.exclusive and self._is_static:
            yield "under the kubelet's static policy, only LS and BestEffort pods are kept off pinned CPUs"
        if pools.exclusive and any(each.asks.opts_out for each in snapshot.residents):
            yield "pods that have opted out are not kept off pinned CPUs"
