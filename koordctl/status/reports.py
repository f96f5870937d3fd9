"""What an agent's report says: the figures that the manager reads, and how the node is being protected."""

import re
from typing import NamedTuple

from controllers.caches import reports
from controllers.caches.reports import SeenMetric, SlimMetric
from koord.api.nodemetric import Feature
from nodeagent.gates import Gate
from nodeagent.strategies.adaptive import Allowance
from nodeagent.usage.schedule import Schedule

_MISSED_REPORTS, _LEAST_PATIENCE_SECONDS = 3, 30
_COUNT = "[0-9]{1,12}"
# How `nodeagent.strategies.suppress.decide` ends its message.
_GETS = re.compile(rf"batch work gets (?:({_COUNT}) of ({_COUNT}) CPUs \([-,0-9]*\)(?:, and )?)?(?:({_COUNT})m)?$")
_UNHARMED = Allowance(0).why


class _Status(reports._Status, frozen=True, kw_only=True):
    features: tuple[Feature, ...] = ()


class AgentMetric(SlimMetric, frozen=True, kw_only=True):
    status: _Status = _Status()


class Suppression(NamedTuple):
    policy: str
    millicores: int  # What the BestEffort tier is held to.
    message: str

    @classmethod
    def of(cls, feature: Feature) -> "Suppression | None":
        """None while batch work has every CPU that it could have, or the agent only observes."""
        found = _GETS.search(feature.message)
        if found is None or feature.name != Gate.SUPPRESS or feature.mechanism.endswith("(observing)"):
            return None
        cpus, total, quota = found.groups()
        if quota is None and (cpus == total or feature.message.startswith(_UNHARMED)):
            return None
        limits = (int(amount) * size for amount, size in ((cpus, 1000), (quota, 1)) if amount)
        return cls(feature.mechanism, min(limits), feature.message)


class AgentReport(NamedTuple):
    metric: SeenMetric
    patience_seconds: float  # After so long without a report, the agent counts as silent.
    suppression: Suppression | None
    problems: tuple[str, ...]

    @classmethod
    def of(cls, given: AgentMetric, before: "AgentReport | None" = None) -> "AgentReport":
        metric, features = SeenMetric.of(given, before.metric if before else None), given.status.features
        interval = Schedule.of(given.spec.metric_collect_policy).report_seconds
        problems = [f"its report is refused: {metric.fault}"] if metric.fault else []
        problems += (f"{each.name}: {each.problem}" for each in features if each.problem)
        suppression = next(filter(None, map(Suppression.of, features)), None)
        return cls(metric, max(_MISSED_REPORTS * interval, _LEAST_PATIENCE_SECONDS), suppression, tuple(problems))
