"""A NodeMetric, as far as the formulas read it."""

import math
from datetime import datetime

from msgspec import structs

from koord.api import names
from koord.api.amounts import ZERO, Amounts
from koord.api.cgroups import NodeResult
from koord.api.classes import Priority
from koord.api.meta import Object, ObjectMeta, Struct
from koord.api.nodemetric import CpuInfo, HostApplicationUsage, NodeMetric, NodeMetricSpec, Prediction, Usage

BORROWERS = frozenset((Priority.BATCH, Priority.FREE))


class _Use(Struct, frozen=True, kw_only=True):
    node_usage: Usage = Usage()
    system_usage: Usage = Usage()


class _Pod(Struct, frozen=True, kw_only=True):
    namespace: str = ""
    name: str = ""
    pod_usage: Usage = Usage()
    priority: str = ""


class _Status(Struct, frozen=True, kw_only=True):
    update_time: str | None = None  # As text, so that a bad one is ours to report.
    node_metric: _Use | None = None
    pods_metric: tuple[_Pod, ...] = ()
    host_application_metric: tuple[HostApplicationUsage, ...] = ()
    prod_reclaimable_metric: Prediction | None = None
    cpu_info: CpuInfo | None = None
    live_changes: tuple[NodeResult, ...] = ()


class SlimMetric(Object, frozen=True, kw_only=True):
    """Without the percentiles, which are a good part of each."""

    KIND = NodeMetric.KIND

    spec: NodeMetricSpec = NodeMetricSpec()
    status: _Status = _Status()


class Report(Struct, frozen=True, kw_only=True):
    measured_at: float = -math.inf
    node: Amounts | None = None  # None if either figure is missing.
    system: Amounts = ZERO
    services: dict[str, Amounts] = {}  # By the pod's key.
    borrowers: dict[str, Amounts] = {}
    prod_applications: Amounts = ZERO
    mid_applications: Amounts = ZERO
    reclaimable: Amounts = ZERO
    cpu: CpuInfo | None = None


class SeenMetric(Object, frozen=True, kw_only=True):
    KIND = NodeMetric.KIND

    spec: NodeMetricSpec = NodeMetricSpec()
    report: Report | None = None
    fault: str = ""  # Why the latest report is refused. `report` is then the last good one.
    live_changes: tuple[NodeResult, ...] = ()

    @classmethod
    def of(cls, metric: SlimMetric, before: "SeenMetric | None" = None) -> "SeenMetric":
        metadata = ObjectMeta(name=metric.name, uid=metric.metadata.uid)
        seen = cls(metadata=metadata, spec=metric.spec, live_changes=metric.status.live_changes)
        try:
            return structs.replace(seen, report=_report(metric.status))
        except ValueError as error:
            return structs.replace(seen, report=before.report if before else None, fault=str(error))


def _report(status: _Status) -> Report | None:
    if not status.update_time or status.node_metric is None:
        return None
    use = status.node_metric
    services: dict[str, Amounts] = {}
    borrowers: dict[str, Amounts] = {}
    for position, pod in enumerate(status.pods_metric):
        amounts = _amounts(pod.pod_usage, "podsMetric[{}].podUsage", position)
        (borrowers if pod.priority in BORROWERS else services)[f"{pod.namespace}/{pod.name}"] = amounts
    applications = dict.fromkeys(map(str, Priority), ZERO)
    for position, each in enumerate(status.host_application_metric):
        amounts = _amounts(each.usage, "hostApplicationMetric[{}].usage", position)
        applications[each.priority] = applications.get(each.priority, ZERO) + amounts
    node = _amounts(use.node_usage, "nodeMetric.nodeUsage")
    return Report(
        measured_at=_time(status.update_time),
        node=node if use.node_usage.resources.keys() >= set(names.NATIVE) else None,
        system=_amounts(use.system_usage, "nodeMetric.systemUsage"),
        services=services,
        borrowers=borrowers,
        prod_applications=applications[Priority.PROD],
        mid_applications=applications[Priority.MID],
        reclaimable=_amounts(
            (status.prod_reclaimable_metric or Prediction()).resource, "prodReclaimableMetric.resource"
        ),
        cpu=status.cpu_info,
    )


def _amounts(usage: Usage, field: str, position: int = 0) -> Amounts:
    """The message has no figure in it, so that an agent that goes on in the same way raises one Event."""
    try:
        return usage.amounts.checked()
    except ValueError:
        raise ValueError(f"status.{field.format(position)}.resources must hold quantities from 0 to 2^63") from None


def _time(text: str) -> float:
    try:
        if (moment := datetime.fromisoformat(text.upper())).tzinfo is not None and 1970 < moment.year < 9999:
            return moment.timestamp()
    except (ValueError, OverflowError):
        pass
    raise ValueError("status.updateTime must be a time such as 2030-01-01T10:00:00Z")
