"""CPU Suppress: holding the whole BestEffort tier to what services leave over."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from koord.api.classes import QoS, Tier
from koord.api.cpuset import format_cpuset
from koord.api.nodemetric import Feature
from koord.api.nodeslo import HostApplication
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.facts.kernel import Support
from nodeagent.facts.pools import Pools
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.facts.topology import Cpu
from nodeagent.gates import Gate
from nodeagent.strategies import cpu_choice, decision
from nodeagent.strategies.adaptive import Allowance
from nodeagent.usage.meter import Use

LEAST_QUOTA_MILLICORES = 20
_NEEDS = {"cpuset": Support.CPUSET, "adaptive": Support.CPUSET, "cfsQuota": Support.QUOTA}


class Budget(NamedTuple):
    millicores: int
    services_millicores: int
    batch_millicores: int
    message: str


@dataclass(frozen=True)
class Suppression:
    feature: Feature
    cpus: frozenset[int] | None = None
    quota_millicores: int | None = None
    budget: Budget | None = None


OFF = Suppression(Feature(name=Gate.SUPPRESS, mechanism="off"))


def budget(snapshot: Snapshot, use: Use) -> Budget:
    """A pod that has no sample counts as the system, which errs towards less for batch work."""
    given, capacity = snapshot.settings.thresholds, snapshot.node.capacity.millicores
    held_back = {each.uid for each in snapshot.residents if each.is_suppressed}
    parts = [
        *((uid in held_back, sample.millicores) for uid, sample in use.pods.items()),
        *((_is_batch(each), sample.millicores) for each, sample in use.applications),
    ]
    batch, services = (round(sum(used for is_batch, used in parts if is_batch is wanted)) for wanted in (True, False))
    ceiling = capacity * (given.cpu_suppress_threshold_percent or 0) // 100
    system = max(round(use.system.millicores), snapshot.node.reserved_millicores)
    spare, least = ceiling - services - system, capacity * (given.cpu_suppress_min_percent or 0) // 100
    message = f"a ceiling of {ceiling}m, less {services}m for services and {system}m for the system, leaves {spare}m"
    if given.cpu_suppress_min_percent is not None and spare < least:
        spare, message = least, f"{message}, raised to the minimum of {least}m"
    return Budget(spare, services + system, batch, message)


def _is_batch(application: HostApplication) -> bool:
    path = application.cgroup_path
    return application.qos == QoS.BE and path is not None and path.base == "KubepodsBesteffort"


def effective_policy(snapshot: Snapshot) -> tuple[str | None, str]:
    """The policy that this node can run, and why if that is not the one asked for."""
    policy, supports = snapshot.settings.suppress_policy, snapshot.kernel.supports
    if policy is None:
        return None, decision.gate_is_off(Gate.SUPPRESS) if snapshot.settings.thresholds.enable else ""
    if Tier.BEST_EFFORT not in snapshot.layout.tiers:
        return None, "the kubelet has no cgroup for BestEffort pods"
    if policy not in _NEEDS:
        return None, f"there is no cpuSuppressPolicy {policy[:64]!r}"
    if _NEEDS[policy] not in supports:
        return None, f"the BestEffort tier has no {_NEEDS[policy]} controller"
    if policy == "adaptive" and supports.isdisjoint((Support.PRESSURE, Support.SCHEDSTAT)):
        return "cpuset", "adaptive needs cpu.pressure, or schedstat and agent.hostPID, so the policy cpuset stands in"
    return policy, ""


def eligible(snapshot: Snapshot) -> list[Cpu]:
    barred = _barred(snapshot)
    return [cpu for cpu in snapshot.cpus if cpu.id not in barred]


def _barred(snapshot: Snapshot) -> frozenset[int]:
    return snapshot.all_cpus - Pools.of(snapshot).batch


def _pinned(snapshot: Snapshot) -> frozenset[int]:
    """The CPUs that one pod has to itself."""
    pools = Pools.of(snapshot)
    return pools.by_kubelet | (pools.pinned - pools.batch)


def decide(snapshot: Snapshot, previous: Suppression, allowance: Allowance | None = None) -> Suppression:
    """`allowance` is the adaptive policy's. Without figures, what is in force stays."""
    policy, problem = effective_policy(snapshot)
    if policy is None:
        return Suppression(Feature(name=Gate.SUPPRESS, mechanism="off", problem=problem))

    def outcome(message: str, trouble: str = "") -> Suppression:
        feature = Feature(name=Gate.SUPPRESS, mechanism=policy, message=message, problem=trouble or problem)
        return replace(previous, feature=feature, budget=found)

    found = budget(snapshot, snapshot.use) if snapshot.use else None
    if found is None or (policy == "adaptive" and allowance is None):
        kept = previous.cpus and previous.cpus - _barred(snapshot)
        return replace(outcome("there are no fresh measurements, so nothing changes"), cpus=kept or previous.cpus)
    if policy == "cfsQuota":
        quota = _quota(found.millicores, previous.quota_millicores, snapshot.node.capacity.millicores)
        return replace(outcome(f"{found.message}; batch work gets {quota}m"), cpus=None, quota_millicores=quota)
    if not (pool := eligible(snapshot)):
        return outcome("nothing changes", "every CPU is reserved or pinned, so none can be chosen for batch work")
    count, why, cap = cpu_count(snapshot, found, previous.cpus), found.message, None
    if allowance and policy == "adaptive":
        count, why = allowance.cpus, allowance.why
        if allowance.is_capped and found.millicores < count * 1000 and Support.QUOTA in snapshot.kernel.supports:
            cap = _quota(found.millicores, previous.quota_millicores, snapshot.node.capacity.millicores)
    cpus = cpu_choice.choose(count, pool, Pools.of(snapshot).pinned)
    trouble = "with one CPU, a cpuset holds nothing back; use cfsQuota" if len(snapshot.cpus) == 1 else ""
    message = f"{why}; batch work gets {len(cpus)} of {len(snapshot.cpus)} CPUs ({format_cpuset(cpus)})"
    return replace(outcome(message + (f", and {cap}m" if cap else ""), trouble), cpus=cpus, quota_millicores=cap)


def cpu_count(snapshot: Snapshot, found: Budget, current: frozenset[int] | None) -> int:
    total = len(snapshot.cpus)
    count = max(1 if total < 4 else 2, math.ceil(found.millicores / 1000))
    if current is not None:
        count = min(count, len(current) + math.ceil(total / 10))
    if not (
        all(each.is_suppressed for each in snapshot.residents)
        and all(map(_is_batch, snapshot.settings.host_applications))
    ):
        pinned = _pinned(snapshot)
        count = min(count, max(1, sum(cpu.id not in pinned for cpu in snapshot.cpus) - 1))
    return count


def _quota(spare: int, current: int | None, capacity: int) -> int:
    target = max(spare, LEAST_QUOTA_MILLICORES)
    if current is None:
        return target
    if abs(target - current) < capacity / 100 and target != LEAST_QUOTA_MILLICORES:
        return current
    return min(target, current + capacity // 10)


def narrows_leaves(snapshot: Snapshot) -> bool:
    """On v1 a container cannot start with CPUs that its parent lacks, and a pinning kubelet asks for just those."""
    return snapshot.kernel.version == 1 and snapshot.kubelet_may_pin


def wishes(snapshot: Snapshot, decided: Suppression, leaves: list[str]) -> Iterator[Wish]:
    """`leaves` are the cgroups of the tier's containers, if `narrows_leaves`."""
    if (tier := snapshot.layout.tiers.get(Tier.BEST_EFFORT)) is None:
        return
    if decided.quota_millicores is not None:
        yield Wish(tier, Knob.CPU_LIMIT, decided.quota_millicores, Gate.SUPPRESS)
    if decided.cpus is not None:
        for directory in leaves if narrows_leaves(snapshot) else [tier]:
            yield Wish(directory, Knob.CPUS, decided.cpus, Gate.SUPPRESS, deep=snapshot.kernel.version == 1)


def notices(resident: Resident, decided: Suppression) -> list[Notice]:
    """One with batch resources hears of it in any case."""
    if decided.feature.mechanism == "off" or resident.label is not QoS.BE or resident.is_suppressed or resident.limits:
        return []
    message = (
        f"native cpu or memory makes this BE pod {resident.tier}, so it is not suppressed, and counts as a service"
    )
    return [Notice("BatchPodNotBestEffort", message)]
