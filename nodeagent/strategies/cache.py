"""Cache QoS: a share of the L3 cache and of memory bandwidth for each class, and for single pods."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from koord.api import names, slo
from koord.api.classes import QoS
from koord.kube.events import Notice
from nodeagent.cgroups.resctrl import Schemata
from nodeagent.facts.asks import CacheAsk
from nodeagent.facts.cache import CacheHardware, Throttle, Ways
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision
from nodeagent.strategies.decision import Decision

NAME = "CacheQoS"
POD_GROUP_PREFIX = "koordlet-"


class Share(NamedTuple):
    """In percent."""

    start: int = 0
    end: int = 100
    bandwidth: int = 100


class Group(NamedTuple):
    schemata: Schemata
    members: dict[str, Resident | None]  # By directory. None is a host application.
    fallback: str = ""  # The group that takes them if the kernel refuses this one.


@dataclass(frozen=True)
class CacheDecision(Decision):
    groups: dict[str, Group] = field(default_factory=dict)  # The classes' come first.


def mask(ways: Ways, start: int, end: int) -> int:
    """A range too narrow for the hardware grows upwards, and then downwards."""
    low, high = (math.ceil(ways.total * percent / 100) for percent in (start, end))
    high = min(ways.total, max(high, low + ways.least))
    return (1 << high) - (1 << max(0, min(low, high - ways.least)))


def bandwidth(throttle: Throttle, percent: int) -> int:
    """As the kernel will show it. Intel takes a percentage in steps, and AMD an absolute rate."""
    if percent >= 100:
        return throttle.unlimited
    steps = math.ceil(max(throttle.least, throttle.full * percent // 100) / throttle.step)
    return min(throttle.unlimited, steps * throttle.step)


def decide(snapshot: Snapshot) -> CacheDecision:
    hardware = snapshot.cache
    problems: list[str] = []
    shares = dict(_class_shares(snapshot, problems))
    groups = {str(name): Group(_schemata(hardware, share, CacheAsk())[0], {}) for name, share in shares.items()}
    notices: dict[Resident, list[Notice]] = {}
    # The hardware has few groups. The pods that came first keep theirs.
    for resident in sorted(snapshot.residents, key=_seniority):
        name = "" if resident.asks.opts_out else _group_of(resident.qos)
        if (ask := resident.asks.cache) and name:
            if why := _refusal(snapshot, ask, len(groups)):
                notices[resident] = [decision.no_effect(names.CACHE_QOS, why)]
            else:
                schemata, is_capped = _schemata(hardware, shares.get(name, Share()), ask)
                own = Group(schemata, {}, fallback=name if name in shares else "")
                groups[name := POD_GROUP_PREFIX + resident.uid] = own
                notices[resident] = [
                    decision.capped(names.CACHE_QOS, ["it stays within its class's share"])
                ] * is_capped
        if name in groups:
            groups[name].members[resident.directory] = resident
    for directory, application in snapshot.applications.items():
        if (name := _group_of(application.qos)) in shares:
            groups[name].members[directory] = None
    mechanisms = [*["l3"] * bool(hardware.ways), *["bandwidth"] * bool(hardware.throttle)] if groups else []
    parts = [
        f"{name} has {each.start}-{each.end}% of the cache and {each.bandwidth}% of the bandwidth"
        for name, each in shares.items()
    ]
    parts += [f"pods with a group of their own: {len(groups) - len(shares)}"] * (len(groups) > len(shares))
    return CacheDecision(decision.feature(NAME, mechanisms, "; ".join(parts), problems), [], notices, groups)


def _group_of(qos: str) -> str:
    return QoS.LSR if qos == QoS.LSE else qos


def _seniority(resident: Resident) -> tuple[float, str]:
    created = resident.pod.metadata.creation_timestamp
    return created.timestamp() if created else 0.0, resident.uid


def _unavailable(snapshot: Snapshot, gate: Gate) -> str:
    if gate not in snapshot.settings.gates:
        return decision.gate_is_off(gate)
    return snapshot.cache.problem and f"resctrl is unavailable: {snapshot.cache.problem}"


def _class_shares(snapshot: Snapshot, problems: list[str]) -> Iterator[tuple[str, Share]]:
    hardware, enabled = snapshot.cache, snapshot.settings.cache_qos
    if enabled and (why := _unavailable(snapshot, Gate.CACHE)):
        problems.append(why)
        return
    room = hardware.most_groups
    for name in (each for each in (QoS.BE, QoS.LS, QoS.LSR, QoS.SYSTEM) if each in enabled):
        share = _share(name, enabled[name])
        if share.start >= share.end:
            problems.append(f"the cache range of {name} starts at {share.start}%, and ends at {share.end}%")
        elif (room := room - 1) < 0:
            problems.append(f"this CPU has no group left for {name}")
        else:
            if share.bandwidth < 100 and hardware.throttle is None:
                problems.append(f"mbaPercent has no effect: {hardware.no_throttle}")
            if share.end - share.start < 100 and not hardware.ways:
                problems.append("this CPU cannot divide its L3 cache")
            yield name, share


def _share(name: QoS, given: slo.CacheQoS) -> Share:
    end = given.cat_range_end_percent
    usual_end = 30 if name is QoS.BE else 100
    return Share(given.cat_range_start_percent or 0, usual_end if end is None else end, given.mba_percent or 100)


def _refusal(snapshot: Snapshot, ask: CacheAsk, taken: int) -> str:
    hardware = snapshot.cache
    if why := _unavailable(snapshot, Gate.POD_CACHE):
        return why
    for part, caches, lack in (
        (ask.llc, hardware.ways[0].caches if hardware.ways else (), "this CPU cannot divide its L3 cache"),
        (ask.mb, hardware.throttle.caches if hardware.throttle else (), hardware.no_throttle),
    ):
        if part.is_given and not caches:
            return lack
        if unknown := [each.cache_id for each in part.schemata_per_cache if each.cache_id not in caches]:
            return f"this node has no cache {unknown[0]}"
    return f"all {hardware.most_groups} groups of this CPU are taken" if taken >= hardware.most_groups else ""


def _schemata(hardware: CacheHardware, allowed: Share, ask: CacheAsk) -> tuple[Schemata, bool]:
    """With whether the pod asks for more than its class has."""
    schemata: Schemata = {}
    is_capped = False
    for ways in hardware.ways:
        most = mask(ways, allowed.start, allowed.end)
        for cache in ways.caches:
            span = ask.llc.of(cache).span
            asked = mask(ways, *span) if span else most
            is_capped |= bool(asked & ~most)
            schemata.setdefault(ways.name, {})[cache] = (
                asked & most if (asked & most).bit_count() >= ways.least else most
            )
    if throttle := hardware.throttle:
        percents = {cache: ask.mb.of(cache).percent or allowed.bandwidth for cache in throttle.caches}
        is_capped |= max(percents.values()) > allowed.bandwidth
        schemata["MB"] = {cache: bandwidth(throttle, min(each, allowed.bandwidth)) for cache, each in percents.items()}
    return schemata, is_capped
