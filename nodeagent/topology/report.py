"""What the node's NodeResourceTopology should say, and the patch that makes it so. It does no I/O."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from koord.api import names
from koord.api.core import Node
from koord.api.cpuset import format_cpuset
from koord.api.meta import Json, to_json
from koord.api.topology import (
    STATIC_POLICY,
    ZONE_PREFIX,
    ZONE_TYPE,
    CpuDetail,
    CpuTopology,
    KubeletPolicy,
    NodeResourceTopology,
    PodCpus,
    Pool,
    Zone,
    ZoneResource,
)
from nodeagent.facts.pools import Pools, kubelet_policy
from nodeagent.facts.snapshot import Snapshot
from nodeagent.facts.topology import Cpu
from nodeagent.topology.hardware import Hardware, Memory

_ANNOTATIONS = (
    *(names.CPU_TOPOLOGY, names.SHARED_POOLS, names.BATCH_POOLS, names.POD_CPU_ALLOCS),
    *(names.CPU_BASIC_INFO, names.KUBELET_CPU_POLICY, names.NODE_RESERVATION, names.SYSTEM_CPUS),
)


class Report(NamedTuple):
    annotations: dict[str, str]
    zones: tuple[Zone, ...] = ()
    policy: str = "None"

    @classmethod
    def of(cls, snapshot: Snapshot, hardware: Hardware) -> "Report":
        cpus, pools, node = snapshot.topology, Pools.of(snapshot), snapshot.node
        detail = (
            CpuDetail(id=each.id, core=each.core, socket=each.socket, node=each.node, l3=hardware.l3.get(each.id))
            for each in sorted(cpus, key=lambda each: each.id)
        )
        reserved = node.reservation.cpus or _first(cpus, node.reservation.amounts.millicores)
        system = {"cpuset": format_cpuset(node.system_cpus), "cpusetExclusive": node.system_cpus_are_exclusive}
        values: dict[str, object] = {
            names.CPU_TOPOLOGY: CpuTopology(detail=tuple(detail)),
            names.SHARED_POOLS: _by_zone(cpus, pools.shared),
            names.BATCH_POOLS: _by_zone(cpus, pools.batch),
            names.POD_CPU_ALLOCS: sorted(_pinned_by_kubelet(snapshot), key=lambda each: each.uid),
            names.CPU_BASIC_INFO: hardware.info,
            names.KUBELET_CPU_POLICY: _kubelet(snapshot),
            names.NODE_RESERVATION: _reservation(snapshot, reserved),
            names.SYSTEM_CPUS: system if node.system_cpus else {},
        }
        annotations = {key: msgspec.json.encode(value).decode() for key, value in values.items()}
        return cls(annotations, tuple(_zones(snapshot, hardware)), snapshot.kubelet.topology_policy)

    def body(self, node: Node) -> Json:
        metadata = {
            "name": node.name,
            "labels": {names.MANAGED_BY: names.MANAGER},
            "annotations": self.annotations,
            "ownerReferences": [to_json(node.as_owner()) | {"controller": True}],
        }
        return {"metadata": metadata, "topologyPolicies": [self.policy], "zones": list(map(to_json, self.zones))}

    def patch(self, found: NodeResourceTopology, node: Node) -> Json | None:
        """A merge patch of what differs, if anything does."""
        body, before = self.body(node), found.metadata
        changed = {
            key: new for key in _ANNOTATIONS if (new := self.annotations.get(key)) != before.annotations.get(key)
        }
        metadata: Json = {"annotations": changed} if changed else {}
        if not any(each.uid == node.metadata.uid for each in before.owner_references):
            metadata["ownerReferences"] = body["metadata"]["ownerReferences"]
        differs = {"zones": found.zones != self.zones, "topologyPolicies": found.topology_policies != (self.policy,)}
        rest = {key: body[key] for key, is_new in differs.items() if is_new}
        return (
            {"metadata": metadata | {"resourceVersion": before.resource_version}, **rest} if metadata or rest else None
        )


WITHDRAWN = Report({})


def _first(cpus: Sequence[Cpu], millicores: int) -> frozenset[int]:
    """For a reservation that is only an amount: whole cores, the lowest first, as the kubelet takes them."""
    return frozenset(each.id for each in cpus[: math.ceil(millicores / 1000)])


def _reservation(snapshot: Snapshot, cpus: frozenset[int]) -> Json:
    amounts = snapshot.node.reservation.amounts
    resources = {"cpu": f"{amounts.millicores}m"} if amounts.millicores else {}
    resources |= {"memory": str(amounts.bytes)} if amounts.bytes else {}
    return {key: value for key, value in (("resources", resources), ("reservedCPUs", format_cpuset(cpus))) if value}


def _kubelet(snapshot: Snapshot) -> KubeletPolicy:
    if (policy := kubelet_policy(snapshot)) != STATIC_POLICY:
        return KubeletPolicy(policy=policy)
    kubelet, node = snapshot.kubelet, snapshot.node
    reserved = kubelet.reserved_cpus or _first(snapshot.topology, (node.capacity - node.allocatable).millicores)
    return KubeletPolicy(policy=policy, options=kubelet.options, reserved_cpus=format_cpuset(reserved))


def _pinned_by_kubelet(snapshot: Snapshot) -> Iterator[PodCpus]:
    for each in snapshot.residents:
        if each.pinned_by_kubelet:
            cpus, namespace = format_cpuset(each.pinned_by_kubelet), each.pod.metadata.namespace
            yield PodCpus(namespace=namespace, name=each.pod.name, uid=each.uid, cpuset=cpus, managed_by_kubelet=True)


def _by_zone(cpus: Sequence[Cpu], pool: frozenset[int]) -> list[Pool]:
    found = defaultdict(set)
    for each in cpus:
        if each.id in pool:
            found[each.socket, each.node].add(each.id)
    return [
        Pool(socket=socket, node=node, cpuset=format_cpuset(frozenset(its)))
        for (socket, node), its in sorted(found.items())
    ]


def _zones(snapshot: Snapshot, hardware: Hardware) -> Iterator[Zone]:
    """A node that is a container sees the whole machine's memory, so the zones are scaled down to its capacity."""
    counts, capacity = Counter(each.node for each in snapshot.topology), snapshot.node.capacity.bytes
    memory = {node: hardware.memory.get(node) or Memory(capacity // len(counts), {}) for node in counts}
    total = sum(each.bytes for each in memory.values())
    for node, count in sorted(counts.items()):
        size, huge = memory[node]
        plain = max(0, size - sum(huge.values()))
        if 0 < capacity < total:
            size, plain = size * capacity // total, plain * capacity // total
        amounts = {"cpu": (count, count), "memory": (size, plain)} | {name: (its, its) for name, its in huge.items()}
        resources = (
            ZoneResource(name=name, capacity=str(whole), allocatable=str(usable), available=str(usable))
            for name, (whole, usable) in sorted(amounts.items())
        )
        yield Zone(name=f"{ZONE_PREFIX}{node}", type=ZONE_TYPE, resources=tuple(resources))
