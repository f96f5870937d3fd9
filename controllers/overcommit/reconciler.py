"""Gathers one node's facts, asks the formula, and writes the Node if it differs enough."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from prometheus_client import Gauge

from controllers.config.source import ConfigSource
from controllers.overcommit.annotations import NodeAnnotations
from controllers.overcommit.formula import NodeFacts, Offer, Reason, offer
from controllers.overcommit.publication import RESOURCES, Publication, held_by, published
from koord.api import names
from koord.api.core import Node
from koord.api.nodemetric import NodeMetric, NodeMetricStatus
from koord.api.pod import Pod
from koord.kube.client import Client
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer
from koord.kube.queue import Requeue

log = logging.getLogger(__name__)

PUBLISHED = Gauge(
    "koord_manager_node_published", "What a node advertises, in millicores or bytes.", ["node", "resource"]
)
TERM = Gauge("koord_manager_node_batch_term", "One term of a node's batch formula.", ["node", "resource", "term"])
STATE = Gauge("koord_manager_node_state", "1 for the reason behind a node's offer.", ["node", "reason"])
_TERMS = ("capacity", "margin", "system", "protected", "spare")
_LONGEST_WAIT_SECONDS = 3600.0


@dataclass(frozen=True)
class _Written:
    at: float
    floored: frozenset[str]


@dataclass
class BatchCapacity:
    client: Client
    events: Recorder
    nodes: Informer[Node]
    metrics: Informer[NodeMetric]
    pods: Informer[Pod]  # Indexed by node.
    config: ConfigSource
    clock: Callable[[], float]
    _written: dict[str, _Written] = field(default_factory=dict)
    _reasons: dict[str, Reason] = field(default_factory=dict)

    def reconcile(self, name: str) -> Requeue | None:
        node, config = self.nodes.get(name), self.config.colocation
        if node is None:
            self._written.pop(name, None)
            self._reasons.pop(name, None)
            _export(name, None, {})
            return None
        if config is None:  # With no good configuration since the start, nodes stay as they are.
            return None
        now, metric = self.clock(), self.metrics.get(name)
        layered, annotations = config.for_node(node), NodeAnnotations.of(node)
        strategy = layered.strategy
        pods = [pod for pod in self.pods.indexed(name) if pod.is_live]

        decision = offer(
            NodeFacts(node, annotations, metric.status if metric else NodeMetricStatus(), pods), strategy, now=now
        )
        wanted = Publication.of(decision, held_by(pods))

        warnings = (*layered.warnings, *annotations.warnings)
        self.events.report(node, "settings", [Notice("SettingIgnored", text) for text in warnings])
        last = self._written.get(name, _Written(-float("inf"), frozenset()))
        refresh_at = last.at + strategy.update_time_threshold_seconds
        advertised = bool(published(node))
        if wanted.is_due(node, strategy, was_floored=last.floored, refresh=now >= refresh_at):
            node = self.client.patch(node, wanted.status_patch(node), subresource="status")
            self._written[name] = _Written(now, wanted.floored)
            refresh_at = now + strategy.update_time_threshold_seconds
            verb = "would publish" if self.client.dry_run else "published"
            log.info(verb, extra={"node": name, "resources": wanted.resources, "why": decision.message})
        self._announce(node, decision, advertised)
        _export(name, decision, published(node))
        if not wanted.resources:
            return None
        # Going stale sends no event, so a timer has to notice it.
        return Requeue(min(refresh_at - now, decision.expires_at - now + 0.01, _LONGEST_WAIT_SECONDS))

    def _announce(self, node: Node, decision: Offer, advertised: bool) -> None:
        """One Event for each change of reason. A node that was found as it should be is no news."""
        found_as = Reason.LENDING if advertised else Reason.DISABLED
        if decision.reason is not self._reasons.get(node.name, found_as):
            trouble = decision.reason in (Reason.NO_METRICS, Reason.STALE_METRICS)
            self.events.emit(node, Notice(decision.reason.value, decision.message, warning=trouble))
        self._reasons[node.name] = decision.reason


def _export(node: str, decision: Offer | None, resources: dict[str, int]) -> None:
    for resource in RESOURCES:
        _set(PUBLISHED, (node, resource), resources.get(resource))
    for reason in Reason:
        _set(STATE, (node, reason), 1 if decision and decision.reason is reason else None)
    terms = dict(zip(names.BATCH, decision.terms if decision else (), strict=False))
    for resource in names.BATCH:
        for term in _TERMS:
            _set(TERM, (node, resource, term), getattr(terms.get(resource), term, None))


def _set(gauge: Gauge, labels: tuple[str, ...], value: int | None) -> None:
    if value is not None:
        gauge.labels(*labels).set(value)
        return
    with suppress(KeyError):
        gauge.remove(*labels)
