"""From one node's facts to what goes on it. The manager and `koordctl explain node` both show this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad, held_by
from controllers.caches.reports import SeenMetric
from controllers.overcommit.annotations import NodeAnnotations
from controllers.overcommit.formula import NodeFacts, Offer, Reason, offer
from controllers.overcommit.publication import Publication
from koord.config.colocation import ColocationConfig, NodeStrategy


@dataclass(frozen=True)
class Decision:
    settings: NodeStrategy
    annotations: NodeAnnotations
    offer: Offer
    publication: Publication
    warnings: tuple[str, ...]


def decide(
    node: SeenNode, metric: SeenMetric | None, pods: Sequence[PodLoad], config: ColocationConfig, *, now: float
) -> Decision:
    settings, annotations = config.for_node(node), NodeAnnotations.of(node)
    result = offer(NodeFacts(node, annotations, metric.report if metric else None, pods), settings.strategy, now=now)
    if result.reason is Reason.NO_METRICS and metric and metric.fault:
        result = replace(result, message=f"its report is refused: {metric.fault}")
    warnings = (*node.faults.values(), *settings.warnings, *annotations.warnings)
    return Decision(settings, annotations, result, Publication.of(result, held_by(pods)), warnings)
