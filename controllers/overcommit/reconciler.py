"""Gathers one node's facts, asks the formula, and writes the Node if it differs enough."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from controllers.caches.all import Caches
from controllers.caches.pods import held_by
from controllers.config.source import ConfigSource
from controllers.overcommit.decision import Decision, decide
from controllers.overcommit.formula import Offer, Reason
from controllers.overcommit.metrics import Standing
from controllers.overcommit.publication import floor_alone, published
from koord.api.core import Node
from koord.kube.client import Client
from koord.kube.events import Notice, Recorder
from koord.kube.queue import Requeue

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 3600.0


@dataclass(frozen=True, slots=True)
class _Written:
    at: float = -float("inf")
    floored: frozenset[str] = frozenset()
    over_version: str | None = None  # While the cache still has this one, it has not seen the write.


@dataclass
class NodeCapacity:
    client: Client
    events: Recorder
    caches: Caches
    config: ConfigSource
    clock: Callable[[], float]
    standings: dict[str, Standing] = field(default_factory=dict)
    _written: dict[str, _Written] = field(default_factory=dict)

    def reconcile(self, name: str) -> Requeue | None:
        node, config = self.caches.nodes.get(name), self.config.current.colocation
        if node is None:
            self._written.pop(name, None)
            self.standings.pop(name, None)
            return None
        last = self._written.get(name, _Written())
        if node.metadata.resource_version == last.over_version:  # Our own write will bring us back here.
            return None
        if config is None:  # With no good configuration since the start, nodes stay as they are, if their pods can.
            if raised := floor_alone(node, held_by(self.caches.pods.indexed(name))):
                self.client.patch(node, raised.status_patch(node), subresource="status")
            return None
        now, metric = self.clock(), self.caches.metrics.get(name)

        decision = decide(node, metric, self.caches.pods.indexed(name), config, now=now)

        self.events.report(node, "settings", [Notice("SettingIgnored", text) for text in decision.warnings])
        if metric is not None:
            refusal = Notice("ReportRefused", f"{metric.fault}; the last good report holds until it is stale")
            self.events.report(metric, "status", [refusal] if metric.fault else [])
        wanted, strategy = decision.publication, decision.settings.strategy
        refresh = now >= last.at + strategy.update_time_threshold_seconds
        advertised = published(node)
        if wanted.is_due(node, strategy, was_floored=last.floored, refresh=refresh):
            last, advertised = self._write(node, decision, now), wanted.resources
        elif wanted.resources:  # With no write of ours yet, it is just as an earlier leader left it.
            at = last.at if name in self._written else now
            last = self._written[name] = _Written(at, last.floored | wanted.floored)
        self._announce(node, decision.offer)
        self.standings[name] = Standing(decision.offer, advertised, wanted.held)
        if not wanted.resources:
            return None
        # Going stale sends no event, and nor does a small change that has waited long enough.
        deadlines = (decision.offer.expires_at + 0.01, last.at + strategy.update_time_threshold_seconds)
        return Requeue(min([_LONGEST_WAIT_SECONDS, *(each - now for each in deadlines if each > now)]))

    def _write(self, node: Node, decision: Decision, now: float) -> _Written:
        wanted, version = decision.publication, node.metadata.resource_version
        after = self.client.patch(node, wanted.status_patch(node), subresource="status")
        changed = after.metadata.resource_version != version and not self.client.dry_run
        self._written[node.name] = _Written(now, wanted.floored, version if changed else None)
        verb = "would publish" if self.client.dry_run else "published"
        log.info(verb, extra={"node": node.name, "resources": wanted.resources, "why": decision.offer.message})
        return self._written[node.name]

    def _announce(self, node: Node, offer: Offer) -> None:
        """One Event for each change of reason. A node that was found as it should be is no news."""
        before = self.standings.get(node.name)
        found_as = Reason.LENDING if published(node) else Reason.DISABLED
        if offer.reason is not (before.offer.reason if before else found_as):
            trouble = offer.reason in (Reason.NO_METRICS, Reason.STALE_METRICS)
            self.events.emit(node, Notice(offer.reason.value, offer.message, warning=trouble))
