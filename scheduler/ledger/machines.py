"""A node's CPUs and NUMA zones, and the policies that its labels set for them."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from koord.api import names, topology
from koord.api.core import Node
from koord.api.cpuset import mask_of
from koord.api.device import Published
from koord.api.meta import decode
from koord.api.shape import Quantities, quantities_of
from koord.api.topology import KubeletPolicy, NodeResourceTopology, PodCpus
from koord.config.node_reservation import withheld_cpus
from koord.config.pinning import Bind, Numa
from scheduler.cpus.layout import Layout, parse_layout

T = TypeVar("T")

_BINDS = {"None": None, "FullPCPUsOnly": Bind.FULL, "SpreadByPCPUs": Bind.SPREAD}
_PACKS = {"MostAllocated": True, "LeastAllocated": False, "DistributeEvenly": False}
_NUMAS = {each.value: each for each in Numa}
_KUBELET_NUMAS = _NUMAS | {"SingleNUMANodePodLevel": Numa.SINGLE}
_DEVICE_LABELS = (names.ACK_GPU_SCHEDULE, names.GPU_PARTITION_POLICY)


class Policies(NamedTuple):
    bind: Bind | None = None  # Every pod that requests CPU is pinned, and so.
    packs: bool | None = None
    numa: Numa | None = None
    withheld: int = 0
    for_devices: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, node: Node, remarks: list[str]) -> "Policies":
        labels, annotations = node.metadata.labels, node.metadata.annotations

        def read(key: str, known: Mapping[str, T]) -> T | None:
            if (text := labels.get(key, "")) and text not in known:
                remarks.append(f"label {key} is ignored: {text!r} is none of {', '.join(known)}")
            return known.get(text)

        for_devices = {key: labels[key] for key in _DEVICE_LABELS if key in labels}
        if names.ACK_GPU_SCHEDULE in labels and names.ACK_GPU not in Published.of(node).resources:
            del for_devices[names.ACK_GPU_SCHEDULE]  # Then the resource is a device plugin's.
        return cls(
            read(names.CPU_BIND_POLICY, _BINDS),
            read(names.NUMA_STRATEGY, _PACKS),
            read(names.NUMA_POLICY, _NUMAS),
            sum(1 << each for each in withheld_cpus(annotations)),
            tuple(for_devices.items()),
        )


class Machine(NamedTuple):
    """It leaves out the pools, which change with every pod that is pinned."""

    name: str
    layout: Layout | None = None
    problem: str = ""  # Why it has none.
    zones: Mapping[int, Quantities] = {}
    withheld: int = 0  # Reserved, or pinned by the kubelet.
    numa: Numa = Numa.NONE
    kubelet_pins: bool = False
    wants_whole_cores: bool = False

    @classmethod
    def of(cls, given: NodeResourceTopology, _before: "Machine | None" = None) -> "Machine":
        """With a part unreadable nothing is pinned, as that part may name CPUs that are taken."""
        annotations = given.metadata.annotations
        numa = next((_KUBELET_NUMAS[each] for each in given.topology_policies if each in _KUBELET_NUMAS), Numa.NONE)

        def read(key: str, parse: Callable[[str], T]) -> T:
            try:
                return parse(annotations.get(key, ""))
            except ValueError as error:
                raise ValueError(
                    f"annotation {key} is {f'malformed: {error}' if key in annotations else 'missing'}"
                ) from None

        try:
            layout = read(names.CPU_TOPOLOGY, parse_layout)
            kubelet, reserved = read(names.KUBELET_CPU_POLICY, _kubelet)
            withheld = reserved | read(names.POD_CPU_ALLOCS, _kubelet_pinned)
            zones = _zones(given, layout)
        except ValueError as error:
            return cls(given.name, problem=f"its NodeResourceTopology cannot be used: {error}")
        is_static = kubelet.policy == topology.STATIC_POLICY
        wants_whole = is_static and kubelet.options.get(topology.FULL_CORES_OPTION) == "true"
        withheld |= sum(1 << each for each in withheld_cpus(annotations))
        return cls(given.name, layout, "", zones, withheld, numa, is_static, wants_whole)


def _kubelet(text: str) -> tuple[KubeletPolicy, int]:
    policy = decode(text or "{}", KubeletPolicy)
    return policy, mask_of(policy.reserved_cpus)


def _kubelet_pinned(text: str) -> int:
    pods = decode("[]" if text in ("", "null") else text, list[PodCpus])
    return mask_of(",".join(each.cpuset for each in pods if each.managed_by_kubelet and each.cpuset))


def _zones(given: NodeResourceTopology, layout: Layout) -> dict[int, Quantities]:
    """Only those with CPUs. Their other resources count if every one of them reports them."""
    listed = {each.name: each.resources for each in given.zones if each.type == topology.ZONE_TYPE}
    found = {
        zone: quantities_of({each.name: each.allocatable for each in listed.get(f"{topology.ZONE_PREFIX}{zone}", ())})
        for zone in layout.zones
    }
    kinds = [name for name in next(iter(found.values())) if all(name in each for each in found.values())]
    kinds = [name for name in kinds if name in names.NATIVE or name.startswith("hugepages-")]
    return {
        zone: {"cpu": 1000 * layout.zones[zone].bit_count()} | {name: its[name] for name in kinds}
        for zone, its in found.items()
    }
