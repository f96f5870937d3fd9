"""Writes the NodeMetric's status on its schedule, and at once when the object or its spec is new."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec import structs

from koord.api.meta import to_json
from koord.api.nodemetric import CgroupState, CpuInfo, NodeMetric, NodeMetricSpec, Prediction, Usage
from koord.kube.client import Client
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer
from koord.kube.queue import Requeue
from nodeagent.prediction.models import Forecast
from nodeagent.usage.meter import Meter
from nodeagent.usage.schedule import Schedule

_NO_SAMPLES_SECONDS = 0.25


@dataclass
class Reporter:
    client: Client
    events: Recorder
    metrics: Informer[NodeMetric]
    meter: Meter
    cgroups: Callable[[], CgroupState]
    forecast: Callable[[], Forecast | None]
    cpu_info: Callable[[], CpuInfo]
    _reported: tuple[str, NodeMetricSpec, str] | None = None
    _due_at: float = 0.0

    def reconcile(self, name: str) -> Requeue | None:
        metric = self.metrics.get(name)
        if metric is None:  # The manager creates it.
            return None
        now, cgroups = time.monotonic(), self.cgroups()
        asked = (metric.metadata.uid, metric.spec, cgroups.cleaned_for)
        if asked == self._reported and now < self._due_at:
            return Requeue(self._due_at - now)
        schedule = Schedule.of(metric.spec.metric_collect_policy)
        self.events.report(metric, "spec", [Notice("SettingIgnored", text) for text in schedule.warnings])
        status = self.meter.status(schedule, now=now, timestamp=datetime.now(UTC).replace(microsecond=0))
        if status is None:
            return Requeue(_NO_SAMPLES_SECONDS)
        status = structs.replace(status, cgroups=cgroups, cpu_info=self.cpu_info())
        if forecast := self.forecast():
            reclaimable, peak = (Prediction(resource=Usage.of(each)) for each in (forecast.reclaimable, forecast.peak))
            status = structs.replace(status, prod_reclaimable_metric=reclaimable, prod_peak_metric=peak)
        self.client.patch(metric, [{"op": "add", "path": "/status", "value": to_json(status)}], subresource="status")
        self._reported, self._due_at = asked, now + schedule.report_seconds
        return Requeue(schedule.report_seconds)
