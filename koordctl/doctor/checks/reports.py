"""Whether the agents report, and what they say that their nodes cannot do."""

import math
from collections.abc import Iterator

from controllers.caches.reports import SeenMetric
from koord.api.meta import Json, decode
from koord.api.times import format_duration
from koord.config import scheduling
from koord.config.scheduling import SchedulingConfig
from koord.config.strategy import DEFAULTS
from koordctl.doctor.checks.components import STARTING_SECONDS, agent_nodes
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Finding, failure, kubectl, warning
from koordctl.doctor.objects import Node
from koordctl.installed import SCHEDULER
from nodeagent.usage.schedule import Schedule

_LATE_INTERVALS, _SLACK_SECONDS, _CLOCK_SECONDS = 3, 30, 120
_LOOK = "See whether its agent runs, whether the node has the Event CannotMeasure, and whether its clock is right"


def _expiry_seconds(facts: Facts) -> float:
    if (found := facts.scheduler_settings()) is None:
        return math.inf
    load = SchedulingConfig.of(decode(found.data.get(scheduling.KEY, "{}"), Json)).load
    refuses = load.filter_expired_node_metrics and not load.enable_schedule_when_node_metrics_expired
    return load.node_metric_expiration_seconds if refuses else math.inf


def freshness(facts: Facts) -> Iterator[Finding]:
    if not facts.is_acting:
        return
    colocation, expiry = facts.config[0].colocation, _expiry_seconds(facts)
    for node in agent_nodes(facts):
        strategy = colocation.for_node(node).strategy if colocation else DEFAULTS
        limit = min((expiry, f"{SCHEDULER} refuses it"), (strategy.degrade_time_minutes * 60, "it lends nothing"))
        if found := _about(facts, node, facts.metrics().get(node.name), *limit):
            yield found.about("node", node.name)


def _about(facts: Facts, node: Node, metric: SeenMetric | None, patience: float, effect: str) -> Finding | None:
    describe = kubectl("describe", f"node/{node.name}")
    if metric and metric.fault:
        fix = "Have only the agent write that NodeMetric; its next report replaces this one"
        return failure("ReportRefused", f"the manager refuses its report: {metric.fault}", fix)
    if metric is None or metric.report is None:
        if min(facts.age(each) for each in (node, facts.marker()) if each) < STARTING_SECONDS:
            return warning("ReportAwaited", "it is new, or the addon is, and it has not reported yet", "Wait a minute")
        if metric is None:
            return failure("ReportMissing", "it has no NodeMetric to report in", "See whether the manager leads")
        return failure("ReportMissing", "its agent has never reported, so it lends nothing", _LOOK, describe)
    age, interval = facts.now - metric.report.measured_at, Schedule.of(metric.spec.metric_collect_policy).report_seconds
    if age > max(patience, interval + _SLACK_SECONDS):
        cause = f"its report is over {format_duration(patience)} old, so {effect}"
        return failure("ReportStale", cause, _LOOK, describe)
    if interval >= patience:
        cause = f"it reports every {format_duration(interval)}, but after {format_duration(patience)} {effect}"
        return warning("ReportsTooRare", cause, "Lower metricReportIntervalSeconds in colocation-config")
    if age > _LATE_INTERVALS * interval + _SLACK_SECONDS:
        cause = f"it has missed {_LATE_INTERVALS} reports, and after {format_duration(patience)} {effect}"
        return warning("ReportLate", cause, _LOOK, describe)
    if age < -_CLOCK_SECONDS:
        cause = "its report is dated in the future, so it will be trusted for too long, or not at all"
        return warning("ClockAhead", cause, "Set the node's clock")
    return None


def features(facts: Facts) -> Iterator[Finding]:
    for name, status in facts.agents().items():
        for each in (each for each in status.features if each.problem):
            fix = "Give the node what that names, or switch the setting off there. For all that it supports"
            command = ("koordctl", "explain", "node", name)
            yield warning("SettingWithoutEffect", f"{each.name}: {each.problem}", fix, command).about("node", name)
