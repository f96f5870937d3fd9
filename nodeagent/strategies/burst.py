"""CPU Burst: a limited service may bank quota that it did not use, and have its quota raised while it is throttled."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from random import Random
from statistics import fmean
from typing import NamedTuple

from koord.api import names, slo
from koord.api.classes import QoS
from koord.api.nodemetric import Feature
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.facts.asks import BurstAsk, Caps
from nodeagent.facts.kernel import Support
from nodeagent.facts.residents import Resident
from nodeagent.facts.settings import Settings
from nodeagent.facts.snapshot import Bandwidth, Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision, live

POOL_SECONDS = 5
_BANKING, _SCALING = ("cpuBurstOnly", "auto"), ("cfsQuotaBurstOnly", "auto")
NOT_SHARING = (QoS.LSE, QoS.LSR, QoS.BE)
_NO_BURST_FILE = "this kernel has no CFS burst, which takes Linux 5.14"


class Load(StrEnum):
    IDLE = "idle"
    COOLING = "cooling"
    OVERLOADED = "overloaded"
    UNKNOWN = "unknown"


class Terms(NamedTuple):
    """What holds for one pod."""

    burst_percent: int = 0
    ceiling_percent: int = 100
    period_seconds: int = -1
    capped: tuple[str, ...] = ()  # The fields that the administrator's caps cut.

    @property
    def is_on(self) -> bool:
        return self.burst_percent > 0 or self.ceiling_percent > 100


class Scaled(NamedTuple):
    millicores: int
    base: int
    tokens: float | None
    why: str


@dataclass(frozen=True)
class Bursting:
    feature: Feature
    at: float
    containers: dict[str, Scaled]  # By directory.
    wishes: dict[str, list[Wish]]  # These two by UID.
    notices: dict[str, list[Notice]]


def terms_of(resident: Resident, settings: Settings, caps: Caps) -> Terms:
    if Gate.BURST not in settings.gates or resident.asks.opts_out or resident.is_being_resized:
        return Terms()
    if resident.label in NOT_SHARING or resident.limits is not None or resident.asks.pinned:
        return Terms()
    return _terms(settings.burst, resident.asks.burst, caps)


@lru_cache(maxsize=256)
def _terms(node: slo.BurstStrategy, ask: BurstAsk | None, caps: Caps) -> Terms:
    def field(name: str) -> int:
        return int(getattr(node if ask is None or getattr(ask, name) is None else ask, name))

    policy = (ask and ask.policy) or node.policy
    asked = Terms(
        field("cpu_burst_percent") if policy in _BANKING else 0,
        field("cfs_quota_burst_percent") if policy in _SCALING else 100,
        field("cfs_quota_burst_period_seconds"),
    )
    if ask is None:
        return asked
    given = _terms(node, None, caps)
    periods = [caps.cfs_quota_burst_period_seconds, *([given.period_seconds] if given.ceiling_percent > 100 else [])]
    is_free = -1 in periods or asked.ceiling_percent == 100
    allowed = (
        min(asked.burst_percent, max(caps.cpu_burst_percent, given.burst_percent)),
        min(asked.ceiling_percent, max(caps.cfs_quota_burst_percent, given.ceiling_percent)),
        asked.period_seconds if is_free or 0 <= asked.period_seconds <= max(periods) else max(periods),
    )
    fields = ("cpuBurstPercent", "cfsQuotaBurstPercent", "cfsQuotaBurstPeriodSeconds")
    capped = (
        f"{name} {old} acts as {new}" for name, old, new in zip(fields, asked, allowed, strict=False) if old != new
    )
    return Terms(*allowed, tuple(capped))


def pool_load(snapshot: Snapshot) -> tuple[Load, str]:
    moments, threshold = snapshot.window(POOL_SECONDS), snapshot.settings.burst.share_pool_threshold_percent or 0
    if snapshot.use is None or not moments:
        return Load.UNKNOWN, "there are no fresh measurements"
    apart = (each for each in snapshot.residents if each.label in (QoS.LSE, QoS.LSR) or each.asks.pinned)
    held = sum(each.cpu_request_millicores for each in apart)
    size = snapshot.node.capacity.millicores - held
    percent = 100 * fmean(each.shared_pool for each in moments) / size if size > 0 else 100
    load = Load.OVERLOADED if percent >= threshold else Load.COOLING if percent >= 0.9 * threshold else Load.IDLE
    return load, f"the shared CPUs are {percent:.0f}% used, against a threshold of {threshold}%"


def scale(now: Bandwidth, before: Scaled | None, terms: Terms, load: Load, seconds: float, chance: Random) -> Scaled:
    """One container's next quota. After a restart it goes on from what the file holds."""
    base = now.first
    current = now.current if before is None else before.millicores if before.base == base else base
    tokens = _tokens(now, before.tokens if before else None, terms, seconds, chance)
    if terms.ceiling_percent == 100:
        percent, why = 0, "its policy does not scale the quota"
    elif tokens is not None and tokens <= 0:
        percent, why = 80, "it has used up cfsQuotaBurstPeriodSeconds"
    elif load is Load.OVERLOADED:
        percent, why = 80, "the shared CPUs are overloaded"
    elif not now.is_throttled:
        percent, why = 100, "it is not throttled"
    elif load is Load.IDLE:
        percent, why = 120, "it is throttled, and the shared CPUs are idle"
    else:
        percent, why = 100, f"it is throttled, but the shared CPUs' load is {load}"
    return Scaled(max(base, min(base * terms.ceiling_percent // 100, current * percent // 100)), base, tokens, why)


def _tokens(now: Bandwidth, level: float | None, terms: Terms, seconds: float, chance: Random) -> float | None:
    if terms.period_seconds < 0:
        return None
    capacity = terms.period_seconds * (terms.ceiling_percent - 100)
    if level is None:  # At random, so that containers that start together do not run dry together.
        return chance.random() * capacity / 2
    if now.used is not None and not 60 <= (percent := 100 * now.used / now.first) < 100:
        level += (100 - percent) * seconds
    return max(-capacity, min(capacity, level))


def decide(snapshot: Snapshot, previous: Bursting | None, caps: Caps, chance: Random) -> Bursting:
    settings, (load, figures) = snapshot.settings, pool_load(snapshot)
    can_bank, pins = Support.BURST in snapshot.kernel.supports, snapshot.kubelet_pins
    before, seconds = (previous.containers, snapshot.at - previous.at) if previous else ({}, 0.0)
    containers: dict[str, Scaled] = {}
    wishes, notices, mechanisms = {}, {}, set()
    for resident in snapshot.residents:
        terms = terms_of(resident, settings, caps)
        if resident.asks.burst:
            notices[resident.uid] = list(_notices(resident, snapshot, terms, can_bank))
        if not terms.is_on:
            continue
        terms = terms if can_bank else terms._replace(burst_percent=0)
        bases = _bases(snapshot, resident)
        pod = bases.pop(resident.directory, None)
        if own := {each: scale(now, before.get(each), terms, load, seconds, chance) for each, now in bases.items()}:
            containers |= own
            wishes[resident.uid] = list(
                _wishes(own, resident.directory, pod, terms, snapshot.bandwidths if pins else None)
            )
            mechanisms.update(_mechanisms(terms))
    return Bursting(
        _feature(settings, caps, mechanisms, can_bank, f"{load}: {figures}"), snapshot.at, containers, wishes, notices
    )


def _bases(snapshot: Snapshot, resident: Resident) -> dict[str, Bandwidth]:
    """Of the pod's limited cgroups. A live change takes the place of the kubelet's quota."""
    directories = (resident.directory, *resident.containers.values())
    found = {each: now for each in directories if (now := snapshot.bandwidths.get(each))}
    override = snapshot.overrides.get(resident.uid)
    for wish in live.wishes(resident, override, snapshot.kernel) if override else ():
        if wish.knob is Knob.CPU_LIMIT and isinstance(base := wish.amount, int):
            now = found.get(wish.directory, Bandwidth(0, 0))
            base = now.first and max(now.first, base) if wish.directory == resident.directory else base
            found[wish.directory] = now._replace(first=base, current=base)
    return {each: now for each, now in found.items() if now.first}


def _wishes(
    own: Mapping[str, Scaled],
    directory: str,
    pod: Bandwidth | None,
    terms: Terms,
    within: Mapping[str, Bandwidth] | None,
) -> Iterator[Wish]:
    """A quota at its base is the kubelet's, and not ours to write. A burst cannot exceed its quota.

    With `within` it exceeds neither the base nor the first quota there, so that the runtime can write that again.
    """
    amounts = {
        child: (each.base, each.millicores, each.base * terms.burst_percent // 100) for child, each in own.items()
    }
    if pod is not None:
        extra = sum(each.millicores - each.base for each in own.values())
        amounts[directory] = (pod.first, pod.first + extra, sum(burst for _, _, burst in amounts.values()))
    for target, (base, quota, burst) in amounts.items():
        if quota > base:
            yield Wish(target, Knob.CPU_LIMIT, quota, Gate.BURST)
        if burst:
            most = quota if within is None else min(base, within.get(target, Bandwidth(0, 0)).first or base)
            yield Wish(target, Knob.CPU_BURST, min(burst, most), Gate.BURST)


def _mechanisms(terms: Terms) -> list[str]:
    return [
        name for name, on in (("cfsBurst", terms.burst_percent), ("quotaScaling", terms.ceiling_percent > 100)) if on
    ]


def _notices(resident: Resident, snapshot: Snapshot, terms: Terms, can_bank: bool) -> Iterator[Notice]:
    why, limits = "", live.limits_of(resident, snapshot.overrides.get(resident.uid)).values()
    if resident.asks.burst and resident.asks.burst.policy == "none":
        return
    if Gate.BURST not in snapshot.settings.gates:
        why = decision.gate_is_off(Gate.BURST)
    elif resident.label in NOT_SHARING or resident.limits is not None:
        why = "batch pods, and those labelled LSE or LSR, do not burst"
    elif resident.asks.pinned:
        why = "a pod with CPUs of its own does not burst"
    elif not any(each.millicores for each in limits):
        why = "no container has a CPU limit"
    if why:
        yield decision.no_effect(names.CPU_BURST, why)
        return
    if terms.burst_percent and not can_bank:
        yield decision.no_effect(f"cpuBurstPercent in {names.CPU_BURST}", _NO_BURST_FILE)
    if terms.capped:
        yield decision.capped(names.CPU_BURST, terms.capped)


def _feature(settings: Settings, caps: Caps, in_use: set[str], can_bank: bool, message: str) -> Feature:
    terms, problem = _terms(settings.burst, None, caps), ""
    if Gate.BURST not in settings.gates:
        terms, problem = Terms(), decision.gate_is_off(Gate.BURST) if terms.is_on else ""
    elif terms.burst_percent and not can_bank:
        terms, problem = terms._replace(burst_percent=0), _NO_BURST_FILE
    elif not terms.is_on and settings.burst.policy not in ("none", *_SCALING):
        problem = f"there is no policy {str(settings.burst.policy)[:64]!r}"
    return decision.feature(Gate.BURST, in_use.union(_mechanisms(terms)), message, [problem])
