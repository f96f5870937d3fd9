"""Turns counters into histories of use, and those into a NodeMetric's status."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Generic, NamedTuple

from koord.api import classes
from koord.api.amounts import Amounts
from koord.api.meta import T
from koord.api.nodemetric import AggregatedUsage, HostApplicationUsage, NodeMetricStatus, NodeUsage, PodUsage, Usage
from koord.api.nodeslo import HostApplication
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


class _Cgroups(Generic[T]):
    """The series of some cgroups, each with what it belongs to."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._series: dict[str, tuple[T, _Series]] = {}
        self.unreadable: list[tuple[T, str]] = []  # With its directory.

    def sample(self, owners: Mapping[str, T], schedule: Schedule, now: float) -> list[tuple[T, Sample]]:
        known, self._series, self.unreadable = self._series, {}, []
        samples = []
        for directory, owner in owners.items():
            series = known[directory][1] if directory in known else _Series(History(_POD_BUCKETS))
            self._series[directory] = (owner, series)
            try:
                reading = counters.read_cgroup(self._hierarchy, directory)
            except (OSError, ValueError):
                self.unreadable.append((owner, directory))
                continue  # Its use then counts as the system's, which errs towards lending less.
            if sample := series.advance(reading, now=now, span_seconds=schedule.mean_seconds):
                samples.append((owner, sample))
        return samples

    def means(self, schedule: Schedule, now: float) -> list[tuple[T, Sample]]:
        found = (
            (owner, series.history.mean(schedule.mean_seconds, now=now)) for owner, series in self._series.values()
        )
        return [(owner, mean) for owner, mean in found if mean]


class Use(NamedTuple):
    """The latest samples."""

    node: Sample
    system: Sample
    pods: dict[str, Sample]  # By UID.
    applications: tuple[tuple[HostApplication, Sample], ...] = ()


@dataclass(frozen=True)
class Latest:
    """The amounts count page cache if the NodeMetric says so."""

    node: Amounts
    system: Amounts
    pods: list[tuple[Pod, Amounts]]
    applications: list[tuple[HostApplication, Amounts]]
    unreadable: list[tuple[HostApplication, str]]  # With the directory.
    use: Use | None = None


class Meter:
    """One thread samples and another reports. `now` is monotonic time."""

    def __init__(self, hierarchy: Hierarchy, proc: Path) -> None:
        self._hierarchy, self._proc = hierarchy, proc
        self._lock = threading.Lock()
        self._node = _Series(History(_NODE_BUCKETS))
        self._system = History(_NODE_BUCKETS)
        self._pods: _Cgroups[Pod] = _Cgroups(hierarchy)
        self._applications: _Cgroups[HostApplication] = _Cgroups(hierarchy)
        self._samples, self._sampled_at = 0, 0.0

    def sample(
        self,
        pods: Iterable[Pod],
        layout: Layout,
        schedule: Schedule,
        *,
        now: float,
        applications: Mapping[str, HostApplication] | None = None,
    ) -> Latest | None:
        """`applications` are by directory. Raises OSError or ValueError if the node itself cannot be read."""
        with self._lock:
            reading = counters.read_node(self._hierarchy, self._proc)
            node = self._node.advance(reading, now=now, span_seconds=schedule.longest_seconds)
            directories = {directory: pod for pod in pods if pod.is_live and (directory := layout.directory_of(pod))}
            by_pod = self._pods.sample(directories, schedule, now)
            by_application = self._applications.sample(applications or {}, schedule, now)
            if node is None:
                return None
            parts = [sample for _, sample in (*by_pod, *by_application)]
            rest = Sample(*(max(0.0, whole - sum(shares)) for whole, *shares in zip(node, *parts, strict=True)))
            self._system.add(rest, now=now, span_seconds=schedule.longest_seconds)
            self._samples, self._sampled_at = self._samples + 1, now
            cache = schedule.with_cache
            return Latest(
                node.amounts(with_cache=cache),
                rest.amounts(with_cache=cache),
                [(pod, sample.amounts(with_cache=cache)) for pod, sample in by_pod],
                [(application, sample.amounts(with_cache=cache)) for application, sample in by_application],
                list(self._applications.unreadable),
                Use(node, rest, {pod.metadata.uid: sample for pod, sample in by_pod}, tuple(by_application)),
            )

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
                for pod, mean in self._pods.means(schedule, now)
            ]
            applications = [
                HostApplicationUsage(name=each.name, usage=usage(mean), priority=each.effective_priority, qos=each.qos)
                for each, mean in self._applications.means(schedule, now)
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
                host_application_metric=tuple(sorted(applications, key=lambda each: each.name)),
            )
