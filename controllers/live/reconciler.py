"""Writes each Cgroups object's status. The agents act on the objects themselves, and report in their NodeMetrics."""

import threading
from collections import Counter
from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from controllers.caches.all import Caches
from controllers.caches.reports import SeenMetric
from controllers.live.status import status_of
from koord.api.cgroups import Cgroups, NodeResult, Phase
from koord.api.meta import to_json
from koord.config.live import Request
from koord.kube.client import Client
from koord.kube.errors import NotFoundError
from koord.kube.events import Notice
from koord.kube.queue import Requeue, WorkQueue
from koord.runtime.daemon import Daemon

_GATHER_SECONDS = 0.25  # Every agent is sent each write, so the answers of many nodes should share one.
_RECHECK = Requeue(60.0)  # For the pods of a node whose agent has stopped.


class LiveStatus(Collector):
    def __init__(self, daemon: Daemon, writer: Client, caches: Caches, own_namespace: str, *, is_enabled: bool) -> None:
        self._writer, self._events, self._caches = writer, daemon.events, caches
        self._own_namespace, self._is_enabled = own_namespace, is_enabled
        self.queue = WorkQueue("cgroups")
        self._objects = daemon.informer(Cgroups)
        self._lock = threading.Lock()
        self._nodes: dict[str, set[str]] = {}  # Those that report on each object.
        self._objects.subscribe(self._object_changed)
        caches.metrics.subscribe(self._report_changed)

    def reconcile(self, key: str) -> Requeue | None:
        if (found := self._objects.get(key)) is None:
            return None
        status = status_of(Request.of(found, self._own_namespace), self._results(key), is_enabled=self._is_enabled)
        if status != found.status:
            try:
                self._writer.patch(
                    found, [{"op": "add", "path": "/status", "value": to_json(status)}], subresource="status"
                )
            except NotFoundError:
                return None
        if status.phase != Phase.PENDING:
            is_bad = status.phase in (Phase.DISABLED, Phase.REFUSED, Phase.FAILED)
            self._events.report(
                found, "status", [Notice(f"LiveChange{status.phase}", status.message)] if is_bad else []
            )
        return _RECHECK

    def collect(self) -> Iterator[Metric]:
        counts = Counter(each.status.phase for each in self._objects.all())
        family = GaugeMetricFamily("koord_live_changes", "Cgroups objects.", labels=["phase"])
        for phase in Phase:
            family.add_metric([phase], counts[phase])
        yield family

    def _results(self, key: str) -> Iterator[NodeResult]:
        with self._lock:
            nodes = list(self._nodes.get(key, ()))
        for metric in filter(None, map(self._caches.metrics.get, nodes)):
            for each in (each for each in metric.live_changes if each.source == key):
                # An agent speaks only for the pods of its own node.
                if (pod := self._caches.pods.get(f"{each.namespace}/{each.name}")) and pod.node_name == metric.name:
                    yield each

    def _object_changed(self, _old: Cgroups | None, new: Cgroups | None) -> None:
        if new is not None:
            self.queue.add(new.key, after_seconds=_GATHER_SECONDS)

    def _report_changed(self, old: SeenMetric | None, new: SeenMetric | None) -> None:
        before, after = (set(each.live_changes) if each else set() for each in (old, new))
        if before == after or (metric := new or old) is None:
            return
        with self._lock:
            for key in {each.source for each in before}:
                self._nodes[key].discard(metric.name)
                if not self._nodes[key]:
                    del self._nodes[key]
            for each in after:
                self._nodes.setdefault(each.source, set()).add(metric.name)
        for each in before ^ after:
            self.queue.add(each.source, after_seconds=_GATHER_SECONDS)
