"""The agent's Prometheus series. Those that Koordinator's dashboards read keep its names."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Counter, Gauge, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from koord.api import names, quantity
from koord.api.amounts import Amounts
from koord.api.classes import Priority
from koord.api.core import Node
from koord.api.pod import Pod
from koord.api.quantity import ResourceList
from nodeagent.prediction.models import Forecast
from nodeagent.usage.meter import Latest

START_TIME = Gauge("koordlet_start_time", "Unix time at which the agent started.", ["node"])
CGROUP_VERSION = Gauge("koordlet_cgroup_version", "1 or 2.", ["node"])
WRITES = Counter("koordlet_cgroup_writes", "Cgroup files written.", ["node", "file"])
FAILING = Gauge("koordlet_cgroup_failing_writes", "Settings that cannot be put in place.", ["node"])

_ALLOCATABLE = "koordlet_node_resource_allocatable"
_REQUESTS = "koordlet_container_resource_requests"
_LIMITS = "koordlet_container_resource_limits"
EXTERNAL: tuple[str, ...] = (_ALLOCATABLE, _REQUESTS, _LIMITS, "koordlet_pod_psi", "koordlet_container_psi")
EXTERNAL += ("koordlet_resctrl_llc_occupancy", "koordlet_resctrl_memory_bandwidth")

_UNITS = {lent.cpu: "integer" for lent in (names.BATCH, names.MID)} | {
    names.BATCH.memory: "byte",
    names.MID.memory: "byte",
}
_PREDICTORS = ("podReclaimablePredictor", "priorityReclaimablePredictor", "minPredictor")
_NODE_LABELS = ["node", "resource", "unit"]
_CONTAINER_LABELS = [*_NODE_LABELS, "pod_uid", "pod_name", "pod_namespace", "container_id", "container_name"]


@dataclass(eq=False)
class LentResources(Collector):
    """Built from the caches at each scrape, so no series outlives its pod."""

    node_name: str
    nodes: Callable[[], Iterable[Node]]
    pods: Callable[[], Iterable[Pod]]

    def collect(self) -> Iterator[Metric]:
        allocatable = GaugeMetricFamily(_ALLOCATABLE, "Lent resources on offer.", labels=_NODE_LABELS)
        requests = GaugeMetricFamily(_REQUESTS, "Lent resources requested.", labels=_CONTAINER_LABELS)
        limits = GaugeMetricFamily(_LIMITS, "Limits on lent resources.", labels=_CONTAINER_LABELS)
        for node in self.nodes():
            self._add(allocatable, node.status.allocatable, [])
        for pod in (pod for pod in self.pods() if pod.is_live):
            ids = {status.name: status.container_id for status in pod.status.all_containers}
            for container in pod.spec.all_containers:
                labels = [
                    pod.metadata.uid,
                    pod.name,
                    pod.metadata.namespace,
                    ids.get(container.name, ""),
                    container.name,
                ]
                self._add(requests, container.resources.requests, labels)
                self._add(limits, container.resources.limits, labels)
        yield from (allocatable, requests, limits)

    def _add(self, family: GaugeMetricFamily, amounts: ResourceList, labels: list[str]) -> None:
        for resource, unit in _UNITS.items():
            with suppress(KeyError, quantity.QuantityError):
                value = min(quantity.whole(amounts[resource]), quantity.INT64_MAX)
                family.add_metric([self.node_name, resource, unit, *labels], value)


@dataclass(eq=False)
class Measurements(Collector):
    node_name: str
    forecast: Callable[[], Forecast | None]
    latest: Latest | None = None

    def collect(self) -> Iterator[Metric]:
        if (latest := self.latest) is not None:
            yield self._family(
                "node_used_cpu_cores", "The node's latest CPU use.", [], [([], latest.node.millicores / 1000)]
            )
            yield self._family("node_used_memory_bytes", "The node's latest memory use.", [], [([], latest.node.bytes)])
            yield self._family(
                "host_application_resource_usage",
                "A host application's latest use.",
                ["host_application_name", "priority_class", "qos", "resource"],
                [
                    ([each.name, each.effective_priority, each.qos, resource], value)
                    for each, amounts in latest.applications
                    for resource, _, value in _by_resource(amounts)
                ],
            )
        if (forecast := self.forecast()) is not None:
            yield from self._predictions(forecast)

    def _predictions(self, forecast: Forecast) -> Iterator[Metric]:
        def family(name: str, text: str, label: str, figures: Iterable[tuple[str, Amounts]]) -> Metric:
            rows = [
                ([value, resource, unit], amount)
                for value, amounts in figures
                for resource, unit, amount in _by_resource(amounts)
            ]
            return self._family(name, text, [label, "resource", "unit"], rows)

        spare = zip(_PREDICTORS, (forecast.by_pod, forecast.by_class, forecast.reclaimable), strict=True)
        peaks = zip(_PREDICTORS, (forecast.pod_peaks, forecast.class_peak, forecast.peak), strict=True)
        for_mid = [(Priority.PROD.value, forecast.reclaimable)]
        yield family("node_predicted_resource_reclaimable", "Requested, and never used.", "predictor", spare)
        yield family("node_predicted_resource_peak", "The most that services will use.", "predictor", peaks)
        yield family("node_priority_resource_reclaimable", "What mid pods may have of it.", "priority", for_mid)

    def _family(self, name: str, text: str, labels: list[str], rows: list[tuple[list[str], float]]) -> Metric:
        family = GaugeMetricFamily(f"koordlet_{name}", text, labels=["node", *labels])
        for values, amount in rows:
            family.add_metric([self.node_name, *values], amount)
        return family


def _by_resource(amounts: Amounts) -> tuple[tuple[str, str, float], ...]:
    return ("cpu", "core", amounts.millicores / 1000), ("memory", "byte", amounts.bytes)
