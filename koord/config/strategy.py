"""The fields of colocation-config."""

import math
from collections.abc import Iterator
from enum import StrEnum
from typing import Any

from msgspec import field, structs

from koord.api.meta import Struct
from koord.api.nodemetric import DEFAULT_POLICY, AggregatePolicy, CollectPolicy, MemoryPolicy
from koord.api.quantity import INT64_MAX
from koord.api.times import format_duration, parse_duration

STATIC_MID = "static"


class Policy(StrEnum):
    USAGE = "usage"
    REQUEST = "request"
    MAX_USAGE_REQUEST = "maxUsageRequest"


class Strategy(Struct, frozen=True, kw_only=True):
    """A complete set of values. A layer of configuration is a dict of those that it changes."""

    enable: bool = False
    metric_aggregate_duration_seconds: int = 300
    metric_report_interval_seconds: int = 60
    metric_aggregate_policy: AggregatePolicy | None = None
    metric_memory_collect_policy: str = MemoryPolicy.WITHOUT_PAGE_CACHE.value
    cpu_reclaim_threshold_percent: int = 60
    memory_reclaim_threshold_percent: int = 65
    cpu_calculate_policy: str = Policy.USAGE.value
    memory_calculate_policy: str = Policy.USAGE.value
    batch_cpu_threshold_percent: int | None = field(default=None, name="batchCPUThresholdPercent")
    batch_memory_threshold_percent: int | None = None
    degrade_time_minutes: int = 15
    update_time_threshold_seconds: int = 300
    resource_diff_threshold: float = 0.1
    mid_reclaim_mode: str = ""
    mid_cpu_threshold_percent: int = field(default=100, name="midCPUThresholdPercent")
    mid_memory_threshold_percent: int = 100
    mid_unallocated_percent: int = 0
    mid_static_cpu_reserved_percent: int = field(default=0, name="midStaticCPUReservedPercent")
    mid_static_memory_reserved_percent: int = 0
    extensions: dict[str, Any] | None = None

    @property
    def cpu_policy(self) -> Policy:
        return _CPU_POLICIES.get(self.cpu_calculate_policy, Policy.USAGE)

    @property
    def memory_policy(self) -> Policy:
        return _MEMORY_POLICIES.get(self.memory_calculate_policy, Policy.USAGE)

    def collect_policy(self) -> CollectPolicy:
        durations = [format_duration(parse_duration(text)) for text in self._durations]
        return CollectPolicy(
            aggregate_duration_seconds=self.metric_aggregate_duration_seconds,
            report_interval_seconds=self.metric_report_interval_seconds,
            node_aggregate_policy=(
                AggregatePolicy(durations=tuple(durations)) if durations else DEFAULT_POLICY.node_aggregate_policy
            ),
            node_memory_collect_policy=_COLLECT_POLICIES.get(
                self.metric_memory_collect_policy, MemoryPolicy.WITHOUT_PAGE_CACHE
            ),
        )

    def range_problems(self) -> Iterator[str]:
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                yield f"{_JSON_NAMES[name]} is {value}, but must be " + (
                    f"at least {least}" if value < least else f"at most {most}"
                )
        if not 0 < self.resource_diff_threshold < math.inf:
            yield f"resourceDiffThreshold is {self.resource_diff_threshold}, but must be above 0"
        for text in self._durations:
            try:
                parse_duration(text)
            except ValueError as error:
                yield f"metricAggregatePolicy.durations: {error}"

    def inert_settings(self) -> Iterator[str]:
        """What is accepted but does not do what it says."""
        for name, known in (
            ("cpu_calculate_policy", _CPU_POLICIES),
            ("memory_calculate_policy", _MEMORY_POLICIES),
            ("metric_memory_collect_policy", _COLLECT_POLICIES),
        ):
            if (value := getattr(self, name)) not in known:
                choices, fallback = ", ".join(known), getattr(DEFAULTS, name)
                yield f"{_JSON_NAMES[name]} {value[:64]!r} is not one of {choices}, and acts as {fallback}"
        if self.mid_reclaim_mode not in ("", "dynamic", STATIC_MID):
            yield f"midReclaimMode {self.mid_reclaim_mode[:64]!r} is not {STATIC_MID}, and acts as dynamic"

    @property
    def _durations(self) -> tuple[str, ...]:
        return self.metric_aggregate_policy.durations if self.metric_aggregate_policy else ()


DEFAULTS = Strategy()

_JSON_NAMES = {each.name: each.encode_name for each in structs.fields(Strategy)}
_CPU_POLICIES = {policy.value: policy for policy in (Policy.USAGE, Policy.MAX_USAGE_REQUEST)}
_MEMORY_POLICIES = {policy.value: policy for policy in Policy}
_COLLECT_POLICIES = {policy.value: policy for policy in MemoryPolicy}
_RANGES = {
    "metric_aggregate_duration_seconds": (1, INT64_MAX),
    "metric_report_interval_seconds": (1, INT64_MAX),
    "cpu_reclaim_threshold_percent": (0, INT64_MAX),
    "memory_reclaim_threshold_percent": (0, INT64_MAX),
    "batch_cpu_threshold_percent": (0, INT64_MAX),
    "batch_memory_threshold_percent": (0, INT64_MAX),
    "degrade_time_minutes": (1, INT64_MAX),
    "update_time_threshold_seconds": (1, INT64_MAX),
    "mid_cpu_threshold_percent": (0, 100),
    "mid_memory_threshold_percent": (0, 100),
    "mid_unallocated_percent": (0, 100),
    "mid_static_cpu_reserved_percent": (0, INT64_MAX),
    "mid_static_memory_reserved_percent": (0, INT64_MAX),
}
