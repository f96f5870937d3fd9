"""A Node and its NodeMetric, as far as they bear on placement."""

import math
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from koord.api import names
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority
from koord.api.core import Node, OriginAllocatable
from koord.api.meta import Object, Struct, decode
from koord.api.nodemetric import NodeMetric, NodeMetricSpec, NodeUsage, PodUsage
from koord.config import lenient, third_parties
from koord.config.scheduling import NodeThresholds, seconds_in, unmeasured
from scheduler.ledger.tenants import Quantities, quantities_of

_REPORT_SECONDS = 60
_LENT = (*names.BATCH, *names.MID)


class Room(NamedTuple):
    name: str
    uid: str
    allocatable: Quantities  # Of lent resources, no more than the formula gives.
    advertised: Quantities
    size: Amounts  # What its use is a share of.
    thresholds: NodeThresholds = NodeThresholds()
    remarks: tuple[str, ...] = ()

    @classmethod
    def of(cls, node: Node, _before: "Room | None" = None) -> "Room":
        """Raises ValueError. A malformed annotation counts as absent."""
        advertised, size = quantities_of(node.status.allocatable), Amounts.of(node.status.allocatable)
        with suppress(ValueError):
            size = node.true_allocatable()
        thresholds, remarks = NodeThresholds(), []
        try:
            if text := node.metadata.annotations.get(names.USAGE_THRESHOLDS):
                thresholds = lenient.parse_annotation(text, NodeThresholds)
        except ValueError as error:
            remarks.append(f"annotation {names.USAGE_THRESHOLDS} is ignored: {error}")
        maps = (
            thresholds.usage_thresholds,
            thresholds.prod_usage_thresholds,
            thresholds.aggregated_usage.usage_thresholds,
        )
        remarks += (f"annotation {names.USAGE_THRESHOLDS}: {each}" for each in unmeasured(*maps))
        allocatable = advertised | lent if (lent := _lent(node, advertised)) else advertised
        return cls(node.name, node.metadata.uid, allocatable, advertised, size, thresholds, tuple(remarks))


def _lent(node: Node, advertised: Quantities) -> dict[str, int]:
    """A node advertises at least what its pods hold, which as they end would let new ones take their place."""
    given = node.metadata.annotations
    try:
        origin = quantities_of(decode(given[names.ORIGIN_ALLOCATABLE], OriginAllocatable).resources)
    except (KeyError, ValueError):
        return {}
    taken = ZERO.named(names.BATCH)
    with suppress(KeyError, ValueError):
        taken = third_parties.batch_held(given[names.THIRD_PARTY_ALLOCATIONS]).named(names.BATCH)
    offered = {name: max(0, origin.get(name, 0) - taken.get(name, 0)) for name in _LENT}
    return {name: amount for name, amount in offered.items() if amount < advertised.get(name, 0)}


class _Status(Struct, frozen=True, kw_only=True):
    update_time: datetime | None = None
    node_metric: NodeUsage | None = None
    pods_metric: tuple[PodUsage, ...] = ()


class SeenMetric(Object, frozen=True, kw_only=True):
    KIND = NodeMetric.KIND

    spec: NodeMetricSpec = NodeMetricSpec()
    status: _Status = _Status()


class Report(NamedTuple):
    name: str
    at: float = -math.inf
    interval_seconds: int = _REPORT_SECONDS
    node: Amounts | None = None
    system: Amounts = ZERO
    pods: dict[str, Amounts] = {}  # By key.
    others: frozenset[str] = frozenset()  # Those of them that are not prod.
    statistics: dict[tuple[str, float], Amounts] = {}  # By type, and by the seconds that they span.

    @classmethod
    def of(cls, metric: SeenMetric, _before: "Report | None" = None) -> "Report":
        """Raises ValueError."""
        status, use = metric.status, metric.status.node_metric or NodeUsage()
        pods = {f"{each.namespace}/{each.name}": each for each in status.pods_metric if each.pod_usage.resources}
        return cls(
            metric.name,
            status.update_time.timestamp() if status.update_time else -math.inf,
            metric.spec.metric_collect_policy.report_interval_seconds or _REPORT_SECONDS,
            use.node_usage.amounts.checked() if use.node_usage.resources else None,
            use.system_usage.amounts.checked(),
            {key: each.pod_usage.amounts.checked() for key, each in pods.items()},
            frozenset(key for key, each in pods.items() if each.priority != Priority.PROD),
            {
                (statistic, seconds_in(window.duration)): its.amounts.checked()
                for window in use.aggregated_node_usages
                for statistic, its in window.usage.items()
                if its.resources
            },
        )

    def statistic(self, name: str, seconds: float) -> Amounts | None:
        """With no window named, that of the longest, or else the mean."""
        if seconds:
            return self.statistics.get((name, seconds))
        longest = max((key for key in self.statistics if key[0] == name), default=None)
        return self.statistics[longest] if longest else self.node
