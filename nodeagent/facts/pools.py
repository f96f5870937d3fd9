"""Who has which CPUs, and what that leaves for everyone else."""

from collections import Counter
from dataclasses import dataclass

from koord.api.classes import QoS
from koord.api.cpuset import format_cpuset
from koord.api.topology import STATIC_POLICY
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot


@dataclass(frozen=True)
class Pools:
    shared: frozenset[int]
    batch: frozenset[int]  # It keeps the CPUs of all pinned pods but LSE ones.
    reserved: frozenset[int]  # By the node's annotations.
    by_kubelet: frozenset[int]
    exclusive: dict[Resident, frozenset[int]]
    refused: dict[Resident, str]  # Why each of these does not get the CPUs in its annotation.
    contested: frozenset[int]  # More than one pod has these.

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Pools":
        kubelet, reserved = snapshot.kubelet, snapshot.node.withheld_cpus & snapshot.all_cpus
        by_kubelet = frozenset[int]().union(*(each.pinned_by_kubelet for each in snapshot.residents))
        closed = reserved | by_kubelet
        if kubelet.has_option("strict-cpu-reservation"):
            closed |= kubelet.reserved_cpus
        asking = {each: _refusal(each, snapshot.all_cpus, closed) for each in snapshot.residents if each.asks.pinned}
        exclusive = {each: each.asks.pinned for each, why in asking.items() if not why}
        holders = Counter(cpu for its in exclusive.values() for cpu in its)
        left = snapshot.all_cpus - closed
        return cls(
            left.difference(holders),
            left.difference(*(its for each, its in exclusive.items() if each.label is QoS.LSE)),
            reserved,
            by_kubelet,
            exclusive,
            {each: why for each, why in asking.items() if why},
            frozenset(cpu for cpu, count in holders.items() if count > 1),
        )

    @property
    def pinned(self) -> frozenset[int]:
        return frozenset[int]().union(*self.exclusive.values())


def kubelet_policy(snapshot: Snapshot) -> str:
    """Without its folder, a static policy shows only once it has pinned a pod."""
    return snapshot.kubelet.policy or (STATIC_POLICY if snapshot.kubelet_pins else "none")


def _refusal(resident: Resident, present: frozenset[int], closed: frozenset[int]) -> str:
    """Part of a set would starve the pod, so it gets all or none."""
    if resident.asks.opts_out:
        return "the pod has opted out"
    if resident.pinned_by_kubelet:
        return f"the kubelet has pinned the pod to CPUs {format_cpuset(resident.pinned_by_kubelet)}"
    if missing := resident.asks.pinned - present:
        return f"this node has no CPU {min(missing)} for pods, only {format_cpuset(present)}"
    if taken := resident.asks.pinned & closed:
        return f"CPU {format_cpuset(taken)} is reserved, or pinned by the kubelet"
    return ""
