"""Turns counters into histories of use, and those into a NodeMetric's status."""

import threading
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from koord.api import classes
from koord.api.nodemetric import AggregatedUsage, NodeMetricStatus, NodeUsage, PodUsage, Usage
from koord.api.pod import Pod
from koord.api.times import format_duration
from nodeagent.cgroups.discovery import Layout
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.usage import counters
from nodeagent.usage.counters import Counters
from nodeagent.usage.history import History, Sample
from nodeagent.usage.schedule import Schedule

_NODE_BUCKETS = 3600
_POD_BUCKETS = 60
FRESH_SECONDS = 10.0
FIRST_REPORT_SAMPLES = 2


@dataclass
class _Series:
    history: History
    last: tuple[float, Counters] | None = None

    def advance(self, reading: Counters, *, now: float, span_seconds: float) -> Sample | None:
        """The first reading gives no sample, and nor does one from a cgroup that was made again."""
        previous, self.last = self.last, (now, reading)
        if previous is None or now <= previous[0] or reading.cpu_nanoseconds < previous[1].cpu_nanoseconds:
            return None
        millicores = (reading.cpu_nanoseconds - previous[1].cpu_nanoseconds) / (now - previous[0]) / 1e6
        sample = Sample(millicores, reading.memory_bytes, reading.memory_with_cache_bytes)
        self.history.add(sample, now=now, span_seconds=span_seconds)
        return sample


class Meter:
    """One thread samples and another reports. `now` is monotonic time."""

    def __init__(self, hierarchy: Hierarchy, proc: Path) -> None:
        self._hierarchy, self._proc = hierarchy, proc
        self._lock = threading.Lock()
        self._node = _Series(History(_NODE_BUCKETS))
        self._system = History(_NODE_BUCKETS)
        self._pods: dict[str, tuple[Pod, _Series]] = {}
        self._samples, self._sampled_at = 0, 0.0

    def sample(self, pods: list[Pod], layout: Layout, schedule: Schedule, *, now: float) -> Sample | None:
        """Returns the node's latest use. Raises OSError or ValueError if the node itself cannot be read."""
        with self._lock:
            reading = counters.read_node(self._hierarchy, self._proc)
            node = self._node.advance(reading, now=now, span_seconds=schedule.longest_seconds)
            parts = self._sample_pods(pods, layout, schedule, now)
            if node is not None:
                rest = (max(0.0, whole - sum(shares)) for whole, *shares in zip(node, *parts, strict=True))
                self._system.add(Sample(*rest), now=now, span_seconds=schedule.longest_seconds)
                self._samples, self._sampled_at = self._samples + 1, now
            return node

    def status(self, schedule: Schedule, *, now: float, timestamp: datetime) -> NodeMetricStatus | None:
        """None without fresh samples: a new timestamp on old figures would hide that they are stale."""

        def usage(sample: Sample) -> Usage:
            return Usage.of(sample.amounts(with_cache=schedule.with_cache))

        def aggregated(history: History) -> tuple[AggregatedUsage, ...]:
            return tuple(
                AggregatedUsage(
                    duration=format_duration(seconds),
                    usage={name: usage(value) for name, value in history.statistics(seconds, now=now).items()},
                )
                for seconds in schedule.percentile_seconds
            )

        with self._lock:
            node = self._node.history.mean(schedule.mean_seconds, now=now)
            system = self._system.mean(schedule.mean_seconds, now=now)
            if not (node and system) or self._samples < FIRST_REPORT_SAMPLES or now - self._sampled_at > FRESH_SECONDS:
                return None
            pods = [
                PodUsage(
                    namespace=pod.metadata.namespace,
                    name=pod.name,
                    pod_usage=usage(mean),
                    priority=classes.effective_priority(pod).value,
                    qos=classes.effective_qos(pod).value,
                )
                for pod, series in self._pods.values()
                if (mean := series.history.mean(schedule.mean_seconds, now=now))
            ]
            return NodeMetricStatus(
                update_time=timestamp,
                node_metric=NodeUsage(
                    node_usage=usage(node),
                    system_usage=usage(system),
                    aggregated_node_usages=aggregated(self._node.history),
                    aggregated_system_usages=aggregated(self._system),
                ),
                pods_metric=tuple(sorted(pods, key=lambda each: (each.namespace, each.name))),
            )

    def _sample_pods(self, pods: list[Pod], layout: Layout, schedule: Schedule, now: float) -> list[Sample]:
        known, self._pods = self._pods, {}
        directories = {directory: pod for pod in pods if pod.is_live and (directory := layout.directory_of(pod))}
        samples = []
        for directory, pod in directories.items():
            series = known[directory][1] if directory in known else _Series(History(_POD_BUCKETS))
            self._pods[directory] = (pod, series)
            try:
                reading = counters.read_cgroup(self._hierarchy, directory)
            except (OSError, ValueError):
                continue  # Its use then counts as the system's, which errs towards lending less.
            if sample := series.advance(reading, now=now, span_seconds=schedule.mean_seconds):
                samples.append(sample)
        return samples
