"""What a NodeMetric's spec asks for, within what the agent can do."""

from dataclasses import dataclass

from koord.api.nodemetric import DEFAULT_POLICY, CollectPolicy, MemoryPolicy
from koord.api.times import parse_duration

SHORTEST_SECONDS = 5
LONGEST_SECONDS = 24 * 3600
MAX_DURATIONS = 10


@dataclass(frozen=True)
class Schedule:
    report_seconds: float
    mean_seconds: float
    percentile_seconds: tuple[float, ...]
    with_cache: bool
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, policy: CollectPolicy) -> "Schedule":
        warnings = []

        def bounded(name: str, seconds: float) -> float:
            if (allowed := max(SHORTEST_SECONDS, min(LONGEST_SECONDS, seconds))) != seconds:
                warnings.append(f"{name} of {seconds:g} s acts as {allowed:g} s")
            return allowed

        aggregate = policy.node_aggregate_policy or DEFAULT_POLICY.node_aggregate_policy
        texts = aggregate.durations if aggregate else ()
        if len(texts) > MAX_DURATIONS:
            warnings.append(f"only the first {MAX_DURATIONS} of nodeAggregatePolicy.durations are reported")
        durations = []
        for text in texts[:MAX_DURATIONS]:
            try:
                durations.append(bounded("a duration", parse_duration(text)))
            except ValueError as error:
                warnings.append(f"nodeAggregatePolicy.durations: {error}")
        if policy.node_memory_collect_policy is MemoryPolicy.WITH_HOT_PAGE_CACHE:
            warnings.append("usageWithHotPageCache needs a vendor's kernel, and acts as usageWithoutPageCache")
        report = policy.report_interval_seconds or DEFAULT_POLICY.report_interval_seconds or 0
        mean = policy.aggregate_duration_seconds or DEFAULT_POLICY.aggregate_duration_seconds or 0
        return cls(
            report_seconds=bounded("reportIntervalSeconds", report),
            mean_seconds=bounded("aggregateDurationSeconds", mean),
            percentile_seconds=tuple(durations),
            with_cache=policy.node_memory_collect_policy is MemoryPolicy.WITH_PAGE_CACHE,
            warnings=tuple(warnings),
        )

    @property
    def longest_seconds(self) -> float:
        return max((self.mean_seconds, *self.percentile_seconds))
