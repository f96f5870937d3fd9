"""The manager's own formula, fed with metrics-server's figures in place of our agent's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad
from controllers.caches.reports import Report, SeenMetric
from controllers.overcommit.decision import decide
from koord.api.amounts import ZERO, Amounts
from koord.api.meta import Json
from koord.config.colocation import ColocationConfig


@dataclass(frozen=True)
class Estimate:
    name: str
    capacity: Amounts
    requested: Amounts
    used: Amounts | None  # None if the node is not measured.
    lendable: Amounts

    def as_json(self) -> Json:
        figures = {"capacity": self.capacity, "requested": self.requested, "used": self.used, "lendable": self.lendable}
        return {
            resource: {name: None if amounts is None else getattr(amounts, unit) for name, amounts in figures.items()}
            for resource, unit in (("cpu", "millicores"), ("memory", "bytes"))
        }


def estimate(
    node: SeenNode,
    pods: Sequence[PodLoad],
    used: Amounts | None,
    by_pod: Mapping[str, Amounts],
    config: ColocationConfig,
) -> Estimate:
    capacity, requested = Amounts.of(node.status.capacity), sum((pod.demand.native for pod in pods), ZERO)
    if used is None:
        return Estimate(node.name, capacity, requested, None, ZERO)
    measured = {pod.key: by_pod[pod.key] for pod in pods if pod.key in by_pod}
    system = (used - sum(measured.values(), ZERO)).at_least(ZERO)
    metric = SeenMetric(report=Report(measured_at=0, node=used, system=system, services=measured))
    return Estimate(
        node.name, capacity, requested, used, decide(node, metric, pods, config, now=0).offer.for_pods or ZERO
    )


def total(estimates: Iterable[Estimate]) -> Estimate:
    """Of the nodes that are measured."""
    capacity = requested = used = lendable = ZERO
    for each in estimates:
        if each.used is not None:
            capacity, requested = capacity + each.capacity, requested + each.requested
            used, lendable = used + each.used, lendable + each.lendable
    return Estimate("total", capacity, requested, used, lendable)
