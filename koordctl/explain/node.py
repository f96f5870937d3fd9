"""What a node lends, term by term, and where each setting came from."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import structs

from controllers.caches.nodes import SeenNode
from controllers.overcommit.decision import Decision, decide
from controllers.overcommit.formula import Reason
from controllers.overcommit.publication import published
from controllers.ratios import reconciler as ratios
from koord.api.meta import Json, to_json
from koord.api.nodemetric import NodeMetricStatus
from koord.api.times import format_time
from koord.config.cluster import ClusterConfig
from koord.config.colocation import ColocationConfig
from koord.config.strategy import DEFAULTS, Strategy
from koordctl.explain.node_scene import NodeScene

NO_REPORT = NodeMetricStatus()
# Shown whatever their value. The others are shown once something sets them.
_MAIN_SETTINGS = (
    *("enable", "cpuReclaimThresholdPercent", "memoryReclaimThresholdPercent"),
    *("cpuCalculatePolicy", "memoryCalculatePolicy", "degradeTimeMinutes"),
)


@dataclass(frozen=True)
class NodeExplanation:
    node: SeenNode
    decision: Decision
    remarks: tuple[str, ...]
    is_live: bool
    agent: NodeMetricStatus = NO_REPORT  # Only what it says of its kernel and its features is shown.

    def settings(self) -> Iterator[tuple[str, object, str]]:
        """Each with its value and its origin."""
        layered = self.decision.settings
        for each in structs.fields(Strategy):
            value, origin = getattr(layered.strategy, each.name), layered.origin_of(each.encode_name)
            is_set = value != getattr(DEFAULTS, each.name) or origin != "the default"
            if each.encode_name in _MAIN_SETTINGS or (is_set and isinstance(value, int | float | str)):
                yield each.encode_name, value, origin

    def reasons(self) -> Iterator[str]:
        offer = self.decision.offer
        yield f"{offer.reason}: {offer.message}"
        if offer.mid_terms:
            cpu, memory = offer.mid_terms
            yield f"mid CPU {cpu.describe('m', 1)}; mid memory {memory.describe('Mi', 2**20)}"
        yield from self.remarks
        yield from (f"{name} is {show_setting(value)}, from {origin}" for name, value, origin in self.settings())

    def as_json(self) -> Json:
        offer = self.decision.offer
        result: Json = {
            "name": self.node.name,
            "resources": self.decision.publication.resources,
            "reasons": list(self.reasons()),
        }
        if not self.is_live:
            return result
        return result | {
            "kernel": self.agent.kernel and to_json(self.agent.kernel),
            "features": [to_json(each) for each in self.agent.features],
            "reason": offer.reason,
            "published": published(self.node),
            "held": self.decision.publication.held,
            "terms": offer.figures(),
            "settings": {name: {"value": value, "origin": origin} for name, value, origin in self.settings()},
        }


def show_setting(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def explain_node(
    name: str, scene: NodeScene, config: ClusterConfig, colocation: ColocationConfig, *, now: float, is_live: bool
) -> NodeExplanation:
    node, metric = scene.nodes[name], scene.metrics.get(name)
    report = metric.report if metric else None
    changes, problem = ratios.normalization(config.normalization, node, report.cpu if report else None)
    decision = decide(ratios.annotated(node, changes), metric, list(scene.pods[name].values()), colocation, now=now)
    publication, offer = decision.publication, decision.offer
    remarks = [*decision.warnings, *filter(None, [problem])]
    if offer.reason is Reason.STALE_METRICS and not is_live and report:
        remarks.append(f"to see the node as it was then, give --now {format_time(report.measured_at)}")
    remarks += (
        f"{resource} stays at {publication.held[resource]}, or a restart of the kubelet would fail its pods"
        for resource in sorted(publication.floored)
    )
    if is_live and (current := published(node)) != publication.resources:
        strategy = decision.settings.strategy
        due = publication.is_due(node, strategy, was_floored=frozenset(), refresh=False)
        why = f"so small a change waits up to {strategy.update_time_threshold_seconds} s (resourceDiffThreshold)"
        if (metric and metric.fault) or decision.settings.has_bad_value or decision.annotations.warnings:
            why = "in place of what is bad, the manager may go by a last good value that cannot be seen from here"
        elif due:
            why = "the manager has yet to catch up; if this lasts, see whether it runs"
        remarks.append(f"it now advertises {', '.join(f'{k} {v}' for k, v in current.items()) or 'nothing'}: {why}")
    return NodeExplanation(node, decision, tuple(remarks), is_live)
