"""What a pod's labels and annotations ask of the agent. A malformed one counts as absent, and is reported."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

from msgspec import Meta

from koord.api import classes, names, slo
from koord.api.classes import QoS
from koord.api.cpuset import parse_cpuset
from koord.api.meta import Struct, decode
from koord.api.pod import Pod
from koord.config import lenient
from koord.kube.events import Notice
from nodeagent.gates import Gate

T = TypeVar("T")

_MAX_LENGTH = 8192
_EVICTORS = [gate for gate in Gate if gate.endswith("Evict")]


@dataclass(frozen=True)
class Caps:
    """The most that the administrator lets a pod ask for, beyond what its node's settings give it anyway."""

    cpu_burst_percent: int = 10_000
    cfs_quota_burst_percent: int = 1000
    cfs_quota_burst_period_seconds: int = -1
    group_identity: int = 2
    eviction_exemption: bool = True


class BurstAsk(Struct, frozen=True, kw_only=True):
    policy: str | None = None
    cpu_burst_percent: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    cfs_quota_burst_percent: slo.QuotaBurstPercent | None = None
    cfs_quota_burst_period_seconds: slo.BurstPeriodSeconds | None = None


class _Placement(Struct, frozen=True, kw_only=True):
    cpuset: str = ""


@dataclass(frozen=True, slots=True)
class Asks:
    opts_out: bool = False
    burst: BurstAsk | None = None
    cpu_qos: slo.CpuQoS | None = None
    core_policy: str = ""
    evictors: frozenset[str] | None = None  # The only ones that may take the pod.
    eviction_priority: int = 0
    pinned: frozenset[int] = frozenset()
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(cls, pod: Pod, caps: Caps, *, is_batch: bool) -> "Asks":
        notices, given = [], pod.metadata.annotations

        def read(key: str, parse: Callable[[str], T], absent: T, place: dict[str, str] = given) -> T:
            try:
                if len(text := place.get(key, "")) > _MAX_LENGTH:
                    raise ValueError(f"it is over {_MAX_LENGTH} characters long")
                return parse(text) if text.strip() else absent
            except ValueError as error:
                notices.append(Notice("AnnotationIgnored", f"{key} is ignored, so the node's settings hold: {error}"))
                return absent

        label = classes.declared_qos(pod)
        return cls(
            opts_out=read(names.OPT_OUT, lambda text: _opt_out(text, is_batch), False),
            burst=read(names.CPU_BURST if names.CPU_BURST in given else names.OLD_CPU_BURST, _burst, None),
            cpu_qos=read(names.CPU_QOS, lambda text: _cpu_qos(text, label), None),
            core_policy=read(names.CORE_SCHED_POLICY, _core_policy, "", pod.metadata.labels),
            evictors=read(names.EVICTION_POLICY, lambda text: _evictors(text, caps), None),
            eviction_priority=read(names.EVICTION_PRIORITY, _integer, 0),
            pinned=read(names.RESOURCE_STATUS, lambda text: _pinned(text, pod, label), frozenset()),
            notices=tuple(notices),
        )


def _opt_out(text: str, is_batch: bool) -> bool:
    if (word := text.strip().lower()) not in ("true", "false"):
        raise ValueError(f"{text[:64]!r} is neither true nor false")
    if word == "true" and is_batch:
        raise ValueError("a batch pod cannot opt out")
    return word == "true"


def _burst(text: str) -> BurstAsk:
    ask = lenient.parse_annotation(text, BurstAsk)
    if problem := next(slo.unknown_choices(slo.BurstStrategy(policy=ask.policy), ""), None):
        raise ValueError(problem.removeprefix("."))
    return ask


def _cpu_qos(text: str, label: QoS | None) -> slo.CpuQoS:
    if label is not QoS.LS:
        raise ValueError(f"it is only for pods labelled {names.QOS_CLASS}: LS")
    return lenient.parse_annotation(text, slo.CpuQoS)


def _core_policy(text: str) -> str:
    if text not in ("none", "exclusive", "default"):
        raise ValueError(f"{text[:64]!r} is neither none nor exclusive")
    return text


def _evictors(text: str, caps: Caps) -> frozenset[str]:
    if not caps.eviction_exemption:
        raise ValueError("the administrator lets no pod choose its evictors")
    chosen = frozenset(decode(text, list[str]))
    if unknown := sorted(chosen.difference(_EVICTORS)):
        raise ValueError(f"{unknown[0][:64]!r} is not one of {', '.join(_EVICTORS)}")
    return chosen


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError(f"{text[:64]!r} is not an integer") from None


def _pinned(text: str, pod: Pod, label: QoS | None) -> frozenset[int]:
    """Anyone can write the annotation, so it counts only for CPUs that the pod was charged for."""
    cpus = parse_cpuset(decode(text, _Placement).cpuset) if label in (QoS.LSE, QoS.LSR) else frozenset()
    if cpus and len(cpus) > math.ceil(pod.spec.request("cpu")):
        raise ValueError("it names more CPUs than the pod requests")
    return cpus
