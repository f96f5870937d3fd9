"""The agent's Prometheus series. Those that Koordinator's dashboards read keep its names."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Counter, Gauge, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from koord.api import names, quantity
from koord.api.core import Node
from koord.api.pod import Pod
from koord.api.quantity import ResourceList
from koord.kube.informer import Informer

START_TIME = Gauge("koordlet_start_time", "Unix time at which the agent started.", ["node"])
USED_CPU = Gauge("koordlet_node_used_cpu_cores", "The node's latest CPU use.", ["node"])
USED_MEMORY = Gauge("koordlet_node_used_memory_bytes", "The node's latest memory use.", ["node"])
CGROUP_VERSION = Gauge("koordlet_cgroup_version", "1 or 2.", ["node"])
WRITES = Counter("koordlet_cgroup_writes", "Cgroup files written.", ["node", "file"])
FAILING = Gauge("koordlet_cgroup_failing_writes", "Settings that cannot be put in place.", ["node"])

_ALLOCATABLE = "koordlet_node_resource_allocatable"
_REQUESTS = "koordlet_container_resource_requests"
_LIMITS = "koordlet_container_resource_limits"
EXTERNAL = (_ALLOCATABLE, _REQUESTS, _LIMITS)

_UNITS = {lent.cpu: "integer" for lent in (names.BATCH, names.MID)} | {
    names.BATCH.memory: "byte",
    names.MID.memory: "byte",
}
_NODE_LABELS = ["node", "resource", "unit"]
_CONTAINER_LABELS = [*_NODE_LABELS, "pod_uid", "pod_name", "pod_namespace", "container_id", "container_name"]


@dataclass(eq=False)
class LentResources(Collector):
    """Built from the caches at each scrape, so no series outlives its pod."""

    node_name: str
    nodes: Informer[Node]
    pods: Informer[Pod]

    def collect(self) -> Iterator[Metric]:
        allocatable = GaugeMetricFamily(_ALLOCATABLE, "Lent resources on offer.", labels=_NODE_LABELS)
        requests = GaugeMetricFamily(_REQUESTS, "Lent resources requested.", labels=_CONTAINER_LABELS)
        limits = GaugeMetricFamily(_LIMITS, "Limits on lent resources.", labels=_CONTAINER_LABELS)
        for node in self.nodes.all():
            self._add(allocatable, node.status.allocatable, [])
        for pod in (pod for pod in self.pods.all() if pod.is_live):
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
