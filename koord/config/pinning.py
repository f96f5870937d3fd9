"""What a pod asks of CPUs and NUMA nodes, in Koordinator's spellings or in ACK's."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Literal, NamedTuple

from msgspec import field

from koord.api import classes, names, quantity
from koord.api.classes import Priority, QoS
from koord.api.cpuset import MAX_CPUS
from koord.api.meta import Struct
from koord.api.pod import Pod
from koord.config import lenient

ANNOTATIONS = (names.RESOURCE_SPEC, names.NUMA_SPEC, names.ACK_NUMA_SPEC, names.ACK_PINNING, names.ACK_CPU_POLICY)
_Bind = Literal["", "Default", "FullPCPUs", "SpreadByPCPUs", "ConstrainedBurst"]


class Bind(StrEnum):
    DEFAULT = "Default"
    FULL = "FullPCPUs"
    SPREAD = "SpreadByPCPUs"
    BURST = "ConstrainedBurst"  # It pins nothing.


class Apart(StrEnum):
    """What a pod would rather not share with others that have the same policy."""

    NONE = "None"
    CORE = "PCPULevel"
    ZONE = "NUMANodeLevel"


class Numa(StrEnum):
    NONE = "None"
    BEST_EFFORT = "BestEffort"
    RESTRICTED = "Restricted"
    SINGLE = "SingleNUMANode"


class ResourceSpec(Struct, frozen=True, kw_only=True):
    required: _Bind = field(default="", name="requiredCPUBindPolicy")
    preferred: _Bind = field(default="", name="preferredCPUBindPolicy")
    exclusive: Literal["", "None", "PCPULevel", "NUMANodeLevel"] = field(default="", name="preferredCPUExclusivePolicy")


class _NumaSpec(Struct, frozen=True, kw_only=True):
    policy: Literal["", "None", "BestEffort", "Restricted", "SingleNUMANode"] = field(
        default="", name="numaTopologyPolicy"
    )
    exclusive: Literal["", "Required", "Preferred"] = field(default="", name="singleNUMANodeExclusive")


class Pinning(NamedTuple):
    is_pinned: bool = False  # To as many CPUs of its own as it requests.
    shared: tuple[tuple[str, int], ...] = ()  # Or each of these containers, to so many that others may use too.
    is_burst: bool = False  # Those are rounded up to all the CPUs of one cache.
    bind: Bind = Bind.DEFAULT
    is_required: bool = False
    apart: Apart = Apart.NONE
    numa: Numa = Numa.NONE
    keeps_zones_apart: bool = False  # Pods in one zone, from those that span several.
    # The containers that ACK's annotation names, if it has CPUs of its own in that spelling.
    listed: tuple[str, ...] = ()

    @classmethod
    def of(cls, pod: Pod) -> "Pinning":
        """Raises ValueError, which says what is malformed or contradictory."""
        given = pod.metadata.annotations
        spec, numa = lenient.annotation(given, names.RESOURCE_SPEC, ResourceSpec) or ResourceSpec(), _numa_spec(given)
        if len({spec.required, spec.preferred} - {"", Bind.DEFAULT}) > 1:
            raise ValueError(
                f"annotation {names.RESOURCE_SPEC} requires {spec.required}, which contradicts "
                f"its preference for {spec.preferred}"
            )
        bind = Bind(next((each for each in (spec.required, spec.preferred) if each not in ("", "Default")), "Default"))
        is_pinned = is_exclusive(pod) and bind is not Bind.BURST
        if is_pinned and (not (cpu := pod.spec.request("cpu")) or cpu.denominator != 1):
            raise ValueError(f"a pinned pod must request whole CPUs in all, not {requested_cpu(pod)}")
        shared = _shared(pod) if is_shared(pod) else ()
        policy = Numa(numa.policy or Numa.NONE)
        return cls(
            is_pinned,
            shared,
            bool(shared) and given.get(names.ACK_CPU_POLICY) == "static-burst",
            bind,
            bool(spec.required),
            Apart(spec.exclusive or Apart.NONE),
            policy,
            policy is not Numa.NONE and numa.exclusive != "Preferred",
            tuple(each.name for each in pod.spec.containers if is_pinned and names.ACK_PINNING in given),
        )


def requested_cpu(pod: Pod) -> str:
    """For a message."""
    text, overhead = quantity.format_decimal(pod.spec.request("cpu")), pod.spec.overhead.get("cpu")
    return f"{text}, of which {overhead} is its RuntimeClass's overhead" if overhead else text


def is_exclusive(pod: Pod) -> bool:
    """Whether its class, or ACK's spelling for pods with GPUs, gives it CPUs of its own on any node."""
    if classes.declared_qos(pod) in (QoS.LSE, QoS.LSR):
        return classes.effective_priority(pod) is Priority.PROD
    return pod.metadata.annotations.get(names.ACK_PINNING) == "required"


def is_shared(pod: Pod) -> bool:
    """Whether it is pinned in ACK's way, which keeps no one else off its CPUs."""
    return pod.metadata.annotations.get(names.ACK_PINNING) == "true" and not is_exclusive(pod)


def _shared(pod: Pod) -> tuple[tuple[str, int], ...]:
    """A container with no limit, or a fraction, runs in the shared pool: it may be a sidecar that a mesh put in."""
    limits = {each.name: each.resources.limit("cpu") for each in pod.spec.containers}
    whole = tuple((name, min(int(each), MAX_CPUS)) for name, each in limits.items() if each and each.denominator == 1)
    if not whole:
        found = ", ".join(quantity.format_decimal(each) if each else "none" for each in list(limits.values())[:8])
        raise ValueError(f"annotation {names.ACK_PINNING} needs a container with a limit of whole CPUs, not {found}")
    return whole


def _numa_spec(given: Mapping[str, str]) -> _NumaSpec:
    keys = (names.NUMA_SPEC, names.ACK_NUMA_SPEC)
    own, ack = (lenient.annotation(given, each, _NumaSpec) or _NumaSpec() for each in keys)
    if own.policy and ack.policy and own != ack:
        raise ValueError(f"annotation {names.NUMA_SPEC} contradicts {names.ACK_NUMA_SPEC}")
    return own if own.policy else ack
