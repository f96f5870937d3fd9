"""Each container's use since about the last report, for the recommender."""

import math
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import structs

from koord.api.amounts import Amounts
from koord.api.nodemetric import ContainerUsage, PodUsage, Usage
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.usage import counters

_READINGS_PER_WINDOW = 4
_LONGEST_WINDOW_SECONDS = 300.0
_LONGEST_PERIOD_SECONDS = 15.0


class _Reading(NamedTuple):
    at: float
    cpu_nanoseconds: int
    working_set_bytes: int


class ContainerMeter:
    """One thread samples and another reports. `now` is monotonic time."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._lock = hierarchy, threading.Lock()
        # By the pod's key, the container's name and its cgroup. A container that restarts gets another cgroup.
        self._series: dict[tuple[str, str, str], deque[_Reading]] = {}
        self._sampled_at = -math.inf

    def sample(self, pods: Iterable[tuple[str, Mapping[str, str]]], report_seconds: float, *, now: float) -> None:
        """`pods` are their keys, each with its containers' cgroups by name. Most calls read nothing."""
        window = min(report_seconds, _LONGEST_WINDOW_SECONDS)
        period = min(window / _READINGS_PER_WINDOW, _LONGEST_PERIOD_SECONDS)
        if now - self._sampled_at < period - 0.5:  # Ticks come once a second, and not quite evenly.
            return
        self._sampled_at = now
        read = {
            (pod, name, directory): reading
            for pod, containers in pods
            for name, directory in containers.items()
            if (reading := self._read(directory, now))
        }
        with self._lock:
            self._series = {key: self._series.get(key) or deque() for key in read}
            for key, series in self._series.items():
                if series and read[key].cpu_nanoseconds < series[-1].cpu_nanoseconds:
                    series.clear()
                series.append(read[key])
                while len(series) > 2 and series[1].at <= now - window + period / 2:
                    series.popleft()

    def added_to(self, pods: Iterable[PodUsage]) -> tuple[PodUsage, ...]:
        """With each container's mean CPU, and its largest working set."""
        by_pod: dict[str, list[ContainerUsage]] = {}
        with self._lock:
            for (pod, name, _), series in self._series.items():
                if len(series) > 1:
                    first, last = series[0], series[-1]
                    millicores = (last.cpu_nanoseconds - first.cpu_nanoseconds) / (last.at - first.at) / 1e6
                    use = Amounts(round(millicores), max(0, *(each.working_set_bytes for each in series)))
                    by_pod.setdefault(pod, []).append(ContainerUsage(name=name, usage=Usage.of(use).resources))
        return tuple(
            structs.replace(each, containers=tuple(by_pod.get(f"{each.namespace}/{each.name}", ()))) for each in pods
        )

    def _read(self, directory: str, now: float) -> _Reading | None:
        try:
            cpu = counters.cpu_nanoseconds(self._hierarchy, directory)
            return _Reading(now, cpu, counters.working_set(self._hierarchy, directory))
        except (OSError, ValueError):  # It has just ended.
            return None
