"""Memory QoS: keeping a service's memory from reclaim, and reclaiming a container's before it reaches its limit."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from koord.api import classes, names
from koord.api.classes import QoS, Tier
from koord.api.nodemetric import Feature
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Bound, Knob, Wish
from nodeagent.facts.asks import Caps
from nodeagent.facts.kernel import Kernel, Support
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision, live
from nodeagent.strategies.decision import Decision
from nodeagent.strategies.memory_terms import JSON_NAMES, Terms, Values, terms_of, written

NAME = "MemoryQoS"
_OFF_SCALE_PERMILL = 50
_V2, _VENDOR = "cgroup v2", "Alibaba's kernel"
# Each field's file, and what has that file.
_FILES = {
    "min_limit_percent": (Knob.MEMORY_MIN, _V2),
    "low_limit_percent": (Knob.MEMORY_LOW, _V2),
    "throttling_percent": (Knob.MEMORY_HIGH, _V2),
    "oom_kill_group": (Knob.OOM_GROUP, _V2),
    "wmark_ratio": (Knob.WATERMARK_RATIO, f"{_V2} on Linux 5.19"),
    "wmark_min_adj": (Knob.WATERMARK_SHIFT, _VENDOR),
    "priority_enable": (Knob.OOM_BY_PRIORITY, _VENDOR),
    "priority": (Knob.OOM_PRIORITY, _VENDOR),
    "page_cache_enable": (Knob.PAGE_CACHE_SWITCH, _VENDOR),
    "page_cache_limit_percent": (Knob.PAGE_CACHE_SIZE, _VENDOR),
    "page_cache_limit_size": (Knob.PAGE_CACHE_SIZE, _VENDOR),
}
_PRIORITIES = ("priority_enable", "priority")
_MECHANISMS = {
    Knob.MEMORY_MIN: "protection",
    Knob.MEMORY_LOW: "protection",
    Knob.MEMORY_HIGH: "throttling",
    Knob.SOFT_LIMIT: "softLimit",
    Knob.OOM_GROUP: "groupKill",
}
_Sums = Counter[tuple[str, Knob]]


class Watermarks(NamedTuple):
    """In bytes. Above the first, a container's cold page cache is reclaimed down to the second."""

    start: int
    stop: int


@dataclass(frozen=True)
class MemoryDecision(Decision):
    watermarks: dict[str, Watermarks] = field(default_factory=dict)  # By directory, where the kernel has none.


def decide(snapshot: Snapshot, caps: Caps) -> MemoryDecision:
    settings, kernel = snapshot.settings, snapshot.kernel
    if Gate.MEMORY not in settings.gates:
        why = decision.gate_is_off(Gate.MEMORY)
        ignored = {each: [decision.no_effect(names.MEMORY_QOS, why)] for each in snapshot.residents if each.asks.memory}
        return MemoryDecision(decision.feature(NAME, (), problems=[why] if settings.memory_qos else []), [], ignored)
    wishes: list[Wish] = []
    watermarks: dict[str, Watermarks] = {}
    notices = {}
    sums: _Sums = Counter()
    kept: Counter[bool] = Counter()  # By whether the pod is in the BestEffort tier.
    for resident in (each for each in snapshot.residents if not each.asks.opts_out):
        given = settings.memory_qos.get(resident.qos)
        terms = terms_of(resident.qos, given, resident.asks.memory, caps.memory_protection_percent)
        if resident.asks.memory:
            notices[resident] = list(_notices(terms, kernel))
        if terms.values:
            wishes += _pod_wishes(snapshot, resident, terms.values, watermarks)
            protection = _protection(resident.memory_requests[""], terms.values)
            kept[resident.is_suppressed] += max(protection.values(), default=0)
            for directory in _lineage(resident.directory):  # No cgroup is protected further than its ancestors.
                sums.update({(directory, knob): amount for knob, amount in protection.items()})
    wishes += (Wish(directory, knob, amount, NAME, bound=Bound.AT_LEAST) for (directory, knob), amount in sums.items())
    wishes += _tier_wishes(snapshot, services_bytes=kept[False], batch_bytes=kept[True])
    wishes = [each for each in wishes if each.knob in kernel.knobs]
    return MemoryDecision(_feature(snapshot, wishes, sums, reclaims=bool(watermarks)), wishes, notices, watermarks)


def _feature(snapshot: Snapshot, wishes: list[Wish], sums: _Sums, *, reclaims: bool) -> Feature:
    enabled, kernel = snapshot.settings.memory_qos, snapshot.kernel
    mechanisms = {_MECHANISMS.get(each.knob, "vendorFiles") for each in wishes}
    if reclaims or any(_reclaims(kernel, _class_values(snapshot, each)) for each in enabled):
        mechanisms.add("backgroundReclaim")
    problems = [each for given in enabled.values() for each in _lacking(written(given), kernel)]
    if enabled and not mechanisms:
        if Knob.MEMORY_MIN in kernel.knobs:
            mechanisms.add("protection")
        elif not problems:
            unless = " unless a service's class has lowLimitPercent" if Knob.SOFT_LIMIT in kernel.knobs else ""
            problems.append(f"on cgroup v1 it does nothing{unless}")
    root = snapshot.layout.tiers.get(Tier.GUARANTEED, "")
    summary = _summary(sums[root, Knob.MEMORY_MIN], sums[root, Knob.MEMORY_LOW])
    return decision.feature(NAME, mechanisms, summary, problems)


def _class_values(snapshot: Snapshot, qos: QoS) -> Values:
    return terms_of(qos, snapshot.settings.memory_qos.get(qos), None, 0).values


def _protection(request: int, values: Values) -> dict[Knob, int]:
    least, low = (request * values.get(name, 0) // 100 for name in ("min_limit_percent", "low_limit_percent"))
    amounts = {Knob.MEMORY_MIN: least, Knob.MEMORY_LOW: low and max(low, least)}
    return {knob: amount for knob, amount in amounts.items() if amount}


def _lineage(directory: str) -> Iterator[str]:
    while directory:
        yield directory
        directory = directory.rpartition("/")[0]


def _reclaims(kernel: Kernel, values: Values) -> bool:
    by_us = Support.RECLAIM in kernel.supports and Knob.WATERMARK_RATIO not in kernel.knobs
    return by_us and 0 < values.get("wmark_ratio", 0) < 100


def _pod_wishes(
    snapshot: Snapshot, resident: Resident, values: Values, watermarks: dict[str, Watermarks]
) -> Iterator[Wish]:
    """Adds to `watermarks`. The pod's own protection is one of the sums."""
    limits = live.limits_of(resident, snapshot.overrides.get(resident.uid))
    for directory in (resident.directory, *resident.containers.values()):
        yield from _plain(directory, values, (*_PRIORITIES, "oom_kill_group", "wmark_ratio", "wmark_min_adj"))
        if values.get("wmark_ratio"):
            yield Wish(directory, Knob.WATERMARK_SCALE, values.get("wmark_scale_permill", _OFF_SCALE_PERMILL), NAME)
    for name, directory in resident.containers.items():
        request, ceiling = resident.memory_requests.get(name, 0), limits[name].bytes if name in limits else 0
        protection = _protection(request, values)
        yield from (Wish(directory, knob, amount, NAME, bound=Bound.AT_LEAST) for knob, amount in protection.items())
        most = ceiling or snapshot.node.allocatable.bytes
        # With no room between the request and the limit, throttling would only delay the end.
        if (percent := values.get("throttling_percent")) and most > request:
            ceiling = request + (most - request) * percent // 100
            yield Wish(directory, Knob.MEMORY_HIGH, ceiling, NAME, bound=Bound.AT_MOST)
        if ceiling and _reclaims(snapshot.kernel, values):
            start, kept = ceiling * values["wmark_ratio"] // 100, max(protection.values(), default=0)
            stop = start - ceiling * values.get("wmark_scale_permill", _OFF_SCALE_PERMILL) // 1000
            watermarks[directory] = Watermarks(max(start, kept), max(stop, kept))
    yield from _page_cache(resident.directory, live.pod_total(resident, limits).bytes, values)


def _plain(directory: str, values: Values, fields: tuple[str, ...]) -> Iterator[Wish]:
    """A zero is never written: it would undo the kubelet's own group kill, for one."""
    return (Wish(directory, _FILES[name][0], values[name], NAME) for name in fields if values.get(name))


def _page_cache(directory: str, limit: int, values: Values) -> Iterator[Wish]:
    size = max(0, values.get("page_cache_limit_size", 0)) or limit * values.get("page_cache_limit_percent", 0) // 100
    if values.get("page_cache_enable", size > 0):
        yield Wish(directory, Knob.PAGE_CACHE_SWITCH, 1, NAME)
        if size > 0:
            yield Wish(directory, Knob.PAGE_CACHE_SIZE, min(size, limit or size), NAME)
        if values.get("page_cache_reclaim_sync"):
            yield Wish(directory, Knob.PAGE_CACHE_SYNC, 1, NAME)


def _tier_wishes(snapshot: Snapshot, *, services_bytes: int, batch_bytes: int) -> Iterator[Wish]:
    """Not oomKillGroup: on a tier, one pod's leak would end every pod in it."""
    tiers = snapshot.layout.tiers
    for tier, directory in tiers.items():
        yield from _plain(directory, _class_values(snapshot, classes.QOS_BY_TIER[tier]), _PRIORITIES)
    # v1 can protect nothing, but when the machine is short it first reclaims from whoever is over a soft limit.
    if services_bytes and Knob.MEMORY_LOW not in snapshot.kernel.knobs and Tier.BEST_EFFORT in tiers:
        yield Wish(tiers[Tier.BEST_EFFORT], Knob.SOFT_LIMIT, batch_bytes, NAME)


def _lacking(values: Values, kernel: Kernel) -> Iterator[str]:
    honoured = kernel.knobs | ({Knob.WATERMARK_RATIO} if Support.RECLAIM in kernel.supports else set())
    for name, (knob, needs) in _FILES.items():
        if values.get(name) and knob not in honoured:
            is_hinted = knob in (Knob.MEMORY_MIN, Knob.MEMORY_LOW) and Knob.SOFT_LIMIT in kernel.knobs
            yield f"{JSON_NAMES[name]} takes {needs}{', so it only has batch work reclaimed first' * is_hinted}"


def _notices(terms: Terms, kernel: Kernel) -> Iterator[Notice]:
    lacking = list(_lacking({name: terms.values[name] for name in terms.asked}, kernel))
    if not terms.asked and Knob.WATERMARK_RATIO not in kernel.knobs:  # Then it asks for no more than the default.
        lacking = list(_lacking({"wmark_ratio": terms.values.get("wmark_ratio", 0)}, kernel))
    if lacking:
        yield Notice("AnnotationIgnored", f"this node cannot honour all of {names.MEMORY_QOS}: {'; '.join(lacking)}")
    if terms.capped:
        yield decision.capped(names.MEMORY_QOS, terms.capped)


def _summary(least: int, low: int) -> str:
    if not (least or low):
        return "no memory is protected, as no pod with a request has minLimitPercent or lowLimitPercent"
    return f"pods ask for {least // 2**20}Mi as their minimum, and {low // 2**20}Mi as their low mark"
