"""A NodeMetric, as far as it bears on where pods should be."""

import math
from datetime import datetime
from typing import NamedTuple

from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority
from koord.api.meta import Object, Struct
from koord.api.nodemetric import NodeMetric, NodeMetricSpec, NodeUsage, PodUsage
from koord.api.times import parse_duration

_REPORT_SECONDS = 60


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
                (statistic, parse_duration(window.duration or "0")): its.amounts.checked()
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
