"""Writes the NodeMetric's status on its schedule, and at once when the object, its spec or a mechanism is new."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from koord.api.meta import to_json
from koord.api.nodemetric import NodeMetric, NodeMetricStatus
from koord.kube.client import Client
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer
from koord.kube.queue import Requeue
from nodeagent.usage.meter import Meter
from nodeagent.usage.schedule import Schedule

_NO_SAMPLES_SECONDS = 0.25


@dataclass
class Reporter:
    client: Client
    events: Recorder
    metrics: Informer[NodeMetric]
    meter: Meter
    completed: Callable[[NodeMetricStatus], NodeMetricStatus]  # Adds all but the figures of use.
    headline: Callable[[], object]  # What is worth a report of its own when it changes.
    _reported: object = None
    _due_at: float = 0.0

    def reconcile(self, name: str) -> Requeue | None:
        metric = self.metrics.get(name)
        if metric is None:  # The manager creates it.
            return None
        now, asked = time.monotonic(), (metric.metadata.uid, metric.spec, self.headline())
        if asked == self._reported and now < self._due_at:
            return Requeue(self._due_at - now)
        schedule = Schedule.of(metric.spec.metric_collect_policy)
        self.events.report(metric, "spec", [Notice("SettingIgnored", text) for text in schedule.warnings])
        status = self.meter.status(schedule, now=now, timestamp=datetime.now(UTC).replace(microsecond=0))
        if status is None:
            return Requeue(_NO_SAMPLES_SECONDS)
        patch = [{"op": "add", "path": "/status", "value": to_json(self.completed(status))}]
        self.client.patch(metric, patch, subresource="status")
        self._reported, self._due_at = asked, now + schedule.report_seconds
        return Requeue(schedule.report_seconds)
