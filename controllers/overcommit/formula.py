"""How much a node can lend to batch and mid pods, and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from controllers.caches.pods import PodLoad
from controllers.caches.reports import BORROWERS, Report
from controllers.overcommit.annotations import NodeAnnotations
from controllers.overcommit.terms import BatchTerms, MidTerms, percent_of
from koord.api import names
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority
from koord.api.core import Node
from koord.api.quantity import INT64_MAX
from koord.api.times import format_time
from koord.config.strategy import STATIC_MID, Policy, Strategy


class Reason(StrEnum):
    LENDING = "Lending"
    NODE_BUSY = "NodeBusy"
    DISABLED = "ColocationDisabled"
    NO_METRICS = "NoMetrics"
    STALE_METRICS = "StaleMetrics"


@dataclass(frozen=True, slots=True)
class Offer:
    reason: Reason
    message: str
    total: Amounts = ZERO  # For all batch work on the node.
    for_pods: Amounts | None = None  # Less what third parties hold. None means withdrawn.
    mid: Amounts = ZERO
    # For CPU, then memory.
    terms: tuple[BatchTerms, ...] = ()
    mid_terms: tuple[MidTerms, ...] = ()
    expires_at: float = math.inf

    def figures(self) -> dict[str, dict[str, int]]:
        """The terms of each resource, by name."""
        terms: list[BatchTerms | MidTerms] = [*self.terms, *self.mid_terms]
        figures = {name: each.figures() for name, each in zip((*names.BATCH, *names.MID), terms, strict=False)}
        if self.for_pods is not None:  # The two steps after the sum, where they change it.
            third_parties = (self.total - self.for_pods).named(names.BATCH)
            for name, total in self.total.named(names.BATCH).items():
                figures[name] |= {"normalized": total} if total != figures[name]["spare"] else {}
                figures[name] |= {"thirdParties": third_parties[name]} if third_parties[name] else {}
        return figures


@dataclass(frozen=True)
class NodeFacts:
    node: Node
    annotations: NodeAnnotations
    report: Report | None
    pods: Sequence[PodLoad]  # The live pods bound to the node.


@dataclass(frozen=True)
class _Protected:
    """What the pods that batch work must not disturb count for."""

    by_policy: dict[Policy, Amounts]
    unmeasured: Amounts  # The part that is only a request, until the next report.
    gone: Amounts  # The part that pods used which have ended since.
    prod_requests: Amounts


def offer(facts: NodeFacts, strategy: Strategy, *, now: float) -> Offer:
    if not strategy.enable:
        return Offer(Reason.DISABLED, "colocation is off for this node")
    if (report := facts.report) is None:
        return Offer(Reason.NO_METRICS, "the node's agent has not reported its use")
    patience = strategy.degrade_time_minutes * 60
    if now > report.measured_at + patience:  # A silent node may be an overloaded one.
        when = format_time(report.measured_at)
        return Offer(
            Reason.STALE_METRICS, f"the last report, of {when}, is over {strategy.degrade_time_minutes} min old"
        )
    if report.measured_at > now + patience:  # It would never go stale.
        when = format_time(report.measured_at)
        return Offer(Reason.STALE_METRICS, f"the last report is dated {when}; check the node's clock")

    capacity, protected = Amounts.of(facts.node.status.capacity), _protected(facts.pods, report)
    reserved = (capacity - facts.annotations.allocatable).at_least(facts.annotations.reservation).at_least(ZERO)
    cpu, memory = _batch_terms(capacity, reserved, protected, report, strategy)
    mid_cpu, mid_memory = _mid_terms(capacity, reserved, protected, report, strategy)
    ratio, third_party = facts.annotations.cpu_ratio, facts.annotations.third_party
    total = Amounts(min(math.ceil(cpu.spare * ratio), INT64_MAX), memory.spare)
    for_pods = (total - third_party).at_least(ZERO)
    message = f"CPU {cpu.describe('m', 1)}; memory {memory.describe('Mi', 2**20)}"
    if ratio > 1:
        message += f"; CPU is normalized by {float(ratio):g}"
    if third_party != ZERO:
        message += f"; third parties hold {third_party.millicores}m and {third_party.bytes // 2**20}Mi"
    return Offer(
        Reason.LENDING if for_pods.millicores and for_pods.bytes else Reason.NODE_BUSY,
        message,
        total,
        for_pods,
        Amounts(mid_cpu.spare, mid_memory.spare),
        (cpu, memory),
        (mid_cpu, mid_memory),
        report.measured_at + patience,
    )


def _batch_terms(
    capacity: Amounts, reserved: Amounts, protected: _Protected, report: Report, strategy: Strategy
) -> tuple[BatchTerms, BatchTerms]:
    measured = report.system + report.prod_applications + report.mid_applications

    def terms(unit: str, policy: Policy, threshold: int, cap: int | None) -> BatchTerms:
        whole, by_request = getattr(capacity, unit), policy is Policy.REQUEST
        return BatchTerms(
            capacity=whole,
            margin=percent_of(whole, 100 - threshold),
            measured_system=0 if by_request else getattr(measured, unit),
            reserved=getattr(reserved, unit),
            protected=getattr(protected.by_policy[policy], unit),
            unmeasured=0 if by_request else getattr(protected.unmeasured, unit),
            gone=0 if by_request else getattr(protected.gone, unit),
            cap=None if cap is None else percent_of(whole, cap),
        )

    s = strategy
    return (
        terms("millicores", s.cpu_policy, s.cpu_reclaim_threshold_percent, s.batch_cpu_threshold_percent),
        terms("bytes", s.memory_policy, s.memory_reclaim_threshold_percent, s.batch_memory_threshold_percent),
    )


def _mid_terms(
    capacity: Amounts, reserved: Amounts, protected: _Protected, report: Report, strategy: Strategy
) -> tuple[MidTerms, MidTerms]:
    system = (report.system + report.prod_applications).at_least(reserved)
    unallocated = (capacity - system - protected.prod_requests).at_least(ZERO)
    unused = ZERO if report.node is None else capacity - report.node

    def terms(unit: str, cap: int, static: int) -> MidTerms:
        whole = getattr(capacity, unit)
        return MidTerms(
            reclaimable=getattr(report.reclaimable, unit),
            unused=getattr(unused, unit),
            unallocated=getattr(unallocated, unit),
            unallocated_percent=strategy.mid_unallocated_percent,
            static=percent_of(whole, static) if strategy.mid_reclaim_mode == STATIC_MID else None,
            cap=percent_of(whole, cap),
        )

    s = strategy
    return (
        terms("millicores", s.mid_cpu_threshold_percent, s.mid_static_cpu_reserved_percent),
        terms("bytes", s.mid_memory_threshold_percent, s.mid_static_memory_reserved_percent),
    )


def _protected(pods: Sequence[PodLoad], report: Report) -> _Protected:
    unclaimed = dict(report.services)
    used = requested = larger = unmeasured = prod_requests = ZERO
    for pod in pods:
        demand, usage = pod.demand, unclaimed.pop(pod.key, None) or report.borrowers.get(pod.key)
        if demand.priority in BORROWERS:
            continue
        request = demand.native + demand.mid
        if usage is None:
            usage, unmeasured = request, unmeasured + request
        used += Amounts(request.millicores, usage.bytes) if demand.exclusive else usage
        requested += request
        larger += request.at_least(usage)
        if demand.priority is Priority.PROD:
            prod_requests += demand.native
    gone = sum(unclaimed.values(), ZERO)
    by_policy = {Policy.USAGE: used + gone, Policy.REQUEST: requested, Policy.MAX_USAGE_REQUEST: larger + gone}
    return _Protected(by_policy, unmeasured, gone, prod_requests)
