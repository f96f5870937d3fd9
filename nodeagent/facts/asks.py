"""What a pod's labels and annotations ask of the agent. A malformed one counts as absent, and is reported."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypeVar

from msgspec import Meta, field

from koord.api import classes, names, slo, slo_checks
from koord.api.bits import positions
from koord.api.cgroups import MAX_ITEMS
from koord.api.classes import QoS
from koord.api.meta import Struct, decode
from koord.api.pinned import Pinned
from koord.api.pod import Pod
from koord.config import lenient, pinning
from koord.config.live import Containers, parse_change
from koord.kube.events import Notice
from nodeagent.facts.pods import LocalPod
from nodeagent.gates import Gate

T = TypeVar("T")

_MAX_LENGTH = 8192
_CPU_NAMES = (names.NATIVE.cpu, names.BATCH.cpu, names.MID.cpu)
_EVICTORS = [gate for gate in Gate if gate.endswith("Evict")]


@dataclass(frozen=True)
class Caps:
    """The most that the administrator lets a pod ask for, beyond what its node's settings give it anyway."""

    cpu_burst_percent: int = 10_000
    cfs_quota_burst_percent: int = 1000
    cfs_quota_burst_period_seconds: int = -1
    group_identity: int = 2
    eviction_exemption: bool = True
    memory_protection_percent: int = 100
    least_disk_bps: int = 65_536
    keeps_pinned_quota: bool = False


class BurstAsk(Struct, frozen=True, kw_only=True):
    policy: str | None = None
    cpu_burst_percent: Annotated[int, Meta(ge=0, le=10_000)] | None = None
    cfs_quota_burst_percent: slo.QuotaBurstPercent | None = None
    cfs_quota_burst_period_seconds: slo.BurstPeriodSeconds | None = None


class MemoryAsk(slo.MemoryQoS, frozen=True, kw_only=True):
    policy: str = ""


class _Portion(Struct, frozen=True, kw_only=True):
    percent: slo.Percent = 0
    span: tuple[slo.Percent, slo.Percent] | None = field(default=None, name="range")


class _CachePortion(_Portion, frozen=True, kw_only=True):
    cache_id: int = field(default=0, name="cacheID")


class _Portions(Struct, frozen=True, kw_only=True):
    schemata: _Portion = _Portion()
    schemata_per_cache: tuple[_CachePortion, ...] = ()

    @property
    def is_given(self) -> bool:
        return self != _Portions()

    def of(self, cache: int) -> _Portion:
        return next((each for each in self.schemata_per_cache if each.cache_id == cache), self.schemata)


class CacheAsk(Struct, frozen=True, kw_only=True):
    llc: _Portions = _Portions()
    mb: _Portions = _Portions()


class _Placement(NamedTuple):
    pinned: frozenset[int] = frozenset()
    bound: tuple[tuple[str, frozenset[int]], ...] = ()
    zones: frozenset[int] = frozenset()


@dataclass(frozen=True, slots=True)
class Asks:
    opts_out: bool = False
    burst: BurstAsk | None = None
    cpu_qos: slo.CpuQoS | None = None
    core_policy: str = ""
    evictors: frozenset[str] | None = None  # The only ones that may take the pod.
    eviction_priority: int = 0
    pinned: frozenset[int] = frozenset()  # CPUs of its own.
    bound: tuple[tuple[str, frozenset[int]], ...] = ()  # Or some containers' CPUs, which others may use too.
    zones: frozenset[int] = frozenset()  # The NUMA nodes on which it was given CPU.
    memory: MemoryAsk | None = None
    blocks: tuple[slo.Block, ...] = ()
    cache: CacheAsk | None = None
    live: Containers | str | None = None  # Text says why it cannot be read.
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of(cls, pod: Pod, caps: Caps, *, is_batch: bool, pins_every_pod: bool = False) -> "Asks":
        notices, given = [], pod.metadata.annotations

        def read(key: str, parse: Callable[[str], T], absent: T, place: dict[str, str] = given) -> T:
            try:
                return _parsed(place.get(key, ""), parse, absent)
            except ValueError as error:
                notices.append(Notice("AnnotationIgnored", f"{key} is ignored, so the node's settings hold: {error}"))
                return absent

        label, placement = classes.declared_qos(pod), _Placement()
        if key := next((each for each in (names.RESOURCE_STATUS, names.ACK_CPUSET) if given.get(each, "").strip()), ""):
            try:
                placement = _placement(pod, pins_every_pod)
            except ValueError as error:
                notices.append(Notice("AnnotationIgnored", f"{key} is ignored, so the pod is not pinned: {error}"))
        return cls(
            opts_out=read(names.OPT_OUT, lambda text: _opt_out(text, is_batch), False),
            burst=read(names.CPU_BURST if names.CPU_BURST in given else names.OLD_CPU_BURST, _burst, None),
            cpu_qos=read(names.CPU_QOS, lambda text: _cpu_qos(text, label), None),
            core_policy=read(names.CORE_SCHED_POLICY, _core_policy, "", pod.metadata.labels),
            evictors=read(names.EVICTION_POLICY, lambda text: _evictors(text, caps), None),
            eviction_priority=read(names.EVICTION_PRIORITY, _integer, 0),
            pinned=placement.pinned,
            bound=placement.bound,
            zones=placement.zones,
            memory=read(names.MEMORY_QOS if names.MEMORY_QOS in given else names.OLD_MEMORY_QOS, _memory, None),
            blocks=read(names.DISK_QOS, _blocks, ()),
            cache=read(names.CACHE_QOS, _cache, None),
            live=_live(given.get(names.LIVE_CHANGE, "")),
            notices=tuple(notices),
        )


def _parsed(text: str, parse: Callable[[str], T], absent: T) -> T:
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"it is over {_MAX_LENGTH} characters long")
    return parse(text) if text.strip() else absent


def _live(text: str) -> Containers | str | None:
    """A malformed one does not count as absent, which would undo its earlier form."""
    try:
        return _parsed(text, parse_change, None)
    except ValueError as error:
        return str(error)


def _memory(text: str) -> MemoryAsk:
    if (ask := lenient.parse_annotation(text, MemoryAsk)).policy not in ("", "default", "auto", "none"):
        raise ValueError(f"policy {ask.policy[:64]!r} is not one of default, auto, none")
    if ask.enable is not None and ask == MemoryAsk(enable=ask.enable):
        raise ValueError("a pod switches it with policy auto or none, and not with enable")
    return ask


def _blocks(text: str) -> tuple[slo.Block, ...]:
    given = lenient.parse_annotation(text, slo.DiskQoS)
    if len(blocks := given.blocks or ()) > MAX_ITEMS:
        raise ValueError(f"it has over {MAX_ITEMS} blocks")
    return () if given.enable is False else blocks


def _cache(text: str) -> CacheAsk | None:
    ask = lenient.parse_annotation(text, CacheAsk)
    for each in (ask.llc.schemata, *ask.llc.schemata_per_cache):
        if each.percent or (each.span and each.span[0] >= each.span[1]):
            raise ValueError("llc takes a range from one percentage to a higher one, such as [0, 30]")
    if any(each.span for each in (ask.mb.schemata, *ask.mb.schemata_per_cache)):
        raise ValueError("mb takes a percent, and no range")
    return None if ask == CacheAsk() else ask


def _opt_out(text: str, is_batch: bool) -> bool:
    if (word := text.strip().lower()) not in ("true", "false"):
        raise ValueError(f"{text[:64]!r} is neither true nor false")
    if word == "true" and is_batch:
        raise ValueError("a batch pod cannot opt out")
    return word == "true"


def _burst(text: str) -> BurstAsk:
    ask = lenient.parse_annotation(text, BurstAsk)
    if problem := next(slo_checks.unknown_choices(slo.BurstStrategy(policy=ask.policy), ""), None):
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


def _placement(pod: Pod, pins_every_pod: bool) -> _Placement:
    """Anyone can write the annotations, so a pod gets no more CPUs to itself than it was charged for."""
    found = Pinned.of(pod.metadata.annotations)
    zones = frozenset(node for node, amounts in found.zones if any(its for name, its in amounts if name in _CPU_NAMES))
    if pinning.is_shared(pod):
        wanted = {each.name for each in pod.spec.all_containers}
        bound = tuple((name, frozenset(positions(its))) for name, its in found.containers if name in wanted)
        return _Placement(bound=bound, zones=zones)
    if not found.cpus:
        return _Placement(zones=zones)
    if not (pins_every_pod or pinning.is_exclusive(pod) or classes.declared_qos(pod) in (QoS.LSE, QoS.LSR)):
        raise ValueError("only LSE and LSR pods, and those on a node with a bind policy, have CPUs of their own")
    if found.cpus.bit_count() > pod.spec.request("cpu") - (pod.unmet_cpu_request if isinstance(pod, LocalPod) else 0):
        raise ValueError("it names more CPUs than the pod requests")
    return _Placement(frozenset(positions(found.cpus)), zones=zones)
