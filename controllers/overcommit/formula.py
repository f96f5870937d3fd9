"""How much a node can lend to batch pods, and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from controllers.overcommit.annotations import NodeAnnotations
from koord.api import classes, names
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority, QoS
from koord.api.core import Node
from koord.api.nodemetric import NodeMetricStatus
from koord.api.pod import Pod
from koord.api.quantity import INT64_MAX
from koord.api.times import format_time
from koord.config.strategy import Policy, Strategy

_BORROWERS = (Priority.BATCH, Priority.FREE)


class Reason(StrEnum):
    LENDING = "Lending"
    NODE_BUSY = "NodeBusy"
    DISABLED = "ColocationDisabled"
    NO_METRICS = "NoMetrics"
    STALE_METRICS = "StaleMetrics"


@dataclass(frozen=True)
class Terms:
    """The formula for one resource, in millicores or bytes."""

    capacity: int
    margin: int
    system: int
    protected: int
    cap: int | None

    @property
    def spare(self) -> int:
        spare = max(0, self.capacity - self.margin - self.system - self.protected)
        return min(spare, INT64_MAX if self.cap is None else self.cap, INT64_MAX)

    def describe(self, unit: str, size: int) -> str:
        def show(value: int) -> str:
            return f"{value // size}{unit}"

        return (
            f"{show(self.spare)} = capacity {show(self.capacity)} - margin {show(self.margin)}"
            f" - system {show(self.system)} - services {show(self.protected)}"
        ) + ("" if self.cap is None else f", at most {show(self.cap)}")


@dataclass(frozen=True)
class Offer:
    reason: Reason
    message: str
    total: Amounts = ZERO  # For all batch work on the node.
    for_pods: Amounts | None = None  # Less what third parties hold. None means withdrawn.
    terms: tuple[Terms, ...] = ()  # For CPU, then memory.
    expires_at: float = math.inf


@dataclass(frozen=True)
class NodeFacts:
    node: Node
    annotations: NodeAnnotations
    report: NodeMetricStatus
    pods: Sequence[Pod]  # The live pods bound to the node.


@dataclass(frozen=True)
class _Protected:
    """What the pods that batch work must not disturb count for, under each policy."""

    used: Amounts
    requested: Amounts
    larger: Amounts

    def under(self, policy: Policy) -> Amounts:
        return {Policy.USAGE: self.used, Policy.REQUEST: self.requested}.get(policy, self.larger)


def offer(facts: NodeFacts, strategy: Strategy, *, now: float) -> Offer:
    if not strategy.enable:
        return Offer(Reason.DISABLED, "colocation is off for this node")
    report = facts.report
    if report.update_time is None or report.node_metric is None:
        return Offer(Reason.NO_METRICS, "the node's agent has not reported its use")
    expires_at = report.update_time.timestamp() + strategy.degrade_time_minutes * 60
    if now > expires_at:  # A silent node may be an overloaded one.
        when = format_time(report.update_time.timestamp())
        return Offer(
            Reason.STALE_METRICS, f"the last report, of {when}, is over {strategy.degrade_time_minutes} min old"
        )
    if report.update_time.timestamp() > now + strategy.degrade_time_minutes * 60:  # It would never go stale.
        when = format_time(report.update_time.timestamp())
        return Offer(Reason.STALE_METRICS, f"the last report is dated {when}; check the node's clock")
    try:
        cpu, memory = _terms(facts, report.node_metric.system_usage.amounts, strategy)
    except ValueError as error:
        return Offer(Reason.NO_METRICS, f"the node's report cannot be read: {error}")

    ratio, third_party = facts.annotations.cpu_ratio, facts.annotations.third_party
    total = Amounts(min(math.ceil(cpu.spare * ratio), INT64_MAX), memory.spare)
    for_pods = (total - third_party).at_least(ZERO)
    message = f"CPU {cpu.describe('m', 1)}; memory {memory.describe('Mi', 2**20)}"
    if ratio > 1:
        message += f"; CPU is normalized by {float(ratio):g}"
    if third_party != ZERO:
        message += f"; third parties hold {third_party.millicores}m and {third_party.bytes // 2**20}Mi"
    reason = Reason.LENDING if for_pods.millicores and for_pods.bytes else Reason.NODE_BUSY
    return Offer(reason, message, total, for_pods, (cpu, memory), expires_at)


def percent_of(value: int, percent: int) -> int:
    """In double precision and truncated, so that figures equal Koordinator's to the byte."""
    return int(value * (percent / 100))


def _terms(facts: NodeFacts, system_usage: Amounts, strategy: Strategy) -> tuple[Terms, Terms]:
    capacity = Amounts.of(facts.node.status.capacity)
    reserved = (capacity - facts.annotations.allocatable).at_least(facts.annotations.reservation).at_least(ZERO)
    applications = [
        each.usage.amounts.at_least(ZERO)
        for each in facts.report.host_application_metric
        if each.priority in (Priority.PROD, Priority.MID)
    ]
    system = sum(applications, system_usage).at_least(reserved)
    protected = _protected(facts)

    def terms(unit: str, policy: Policy, threshold: int, cap: int | None) -> Terms:
        whole = getattr(capacity, unit)
        return Terms(
            capacity=whole,
            margin=percent_of(whole, 100 - threshold),
            system=getattr(reserved if policy is Policy.REQUEST else system, unit),
            protected=getattr(protected.under(policy), unit),
            cap=None if cap is None else percent_of(whole, cap),
        )

    s = strategy
    return (
        terms("millicores", s.cpu_policy, s.cpu_reclaim_threshold_percent, s.batch_cpu_threshold_percent),
        terms("bytes", s.memory_policy, s.memory_reclaim_threshold_percent, s.batch_memory_threshold_percent),
    )


def _protected(facts: NodeFacts) -> _Protected:
    reported = {f"{each.namespace}/{each.name}": each for each in facts.report.pods_metric}
    used = requested = larger = ZERO
    for pod in facts.pods:
        sample = reported.pop(pod.key, None)
        if classes.effective_priority(pod) in _BORROWERS:
            continue
        request = Amounts.read(pod.spec.request) + Amounts.read(pod.spec.request, names.MID)
        usage = sample.pod_usage.amounts.at_least(ZERO) if sample else request
        exclusive = classes.effective_qos(pod) is QoS.LSE  # Its cores are never lent.
        used += Amounts(request.millicores, usage.bytes) if exclusive else usage
        requested += request
        larger += request.at_least(usage)
    # What was measured still counts after its pod has gone, until the next report.
    gone = sum((s.pod_usage.amounts.at_least(ZERO) for s in reported.values() if s.priority not in _BORROWERS), ZERO)
    return _Protected(used + gone, requested, larger + gone)
