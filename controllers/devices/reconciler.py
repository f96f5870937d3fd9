"""Keeps one node's device resources as its Device says."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from controllers.caches.all import Caches
from controllers.caches.pods import devices_held_by
from controllers.devices.publication import decide, status_patch
from koord.api import device, names
from koord.kube.client import Client
from koord.kube.events import Notice, Recorder

log = logging.getLogger(__name__)

_CONTESTED = Notice(
    "DeviceResourceTaken",
    f"{names.ACK_GPU} is left as it is, as something else put it on this node. If that device plugin has gone, "
    "remove the resource from the node's status",
    warning=False,
)


@dataclass(frozen=True, eq=False)
class NodeDevices(Collector):
    client: Client
    events: Recorder
    caches: Caches

    def reconcile(self, name: str) -> None:
        node, seen = self.caches.nodes.get(name), self.caches.devices.get(name)
        if node is None or (seen is None and device.PUBLISHED not in node.metadata.annotations):
            return

        decision = decide(node, seen, devices_held_by(self.caches.pods.indexed(name)))

        notices = [_CONTESTED] if decision.is_contested else []
        if decision.floored:
            message = f"pods hold more {', '.join(decision.floored)} than healthy devices have; it falls as they end"
            notices.append(Notice("DevicesOverdrawn", message))
        self.events.report(node, "devices", notices)
        if seen is not None:
            refusal = Notice("DeviceIgnored", f"{seen.fault}; that entry offers nothing")
            self.events.report(seen, "spec", [refusal] if seen.fault else [])
        if patch := status_patch(node, decision.wanted):
            self.client.patch(node, patch, subresource="status")
            verb = "would publish devices" if self.client.dry_run else "published devices"
            log.info(verb, extra={"node": name, "resources": decision.wanted.resources})

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily("koord_manager_node_gpus", "The cards in its Device.", labels=["node", "healthy"])
        for seen in (each for each in self.caches.devices.all() if each.cards):
            family.add_metric([seen.name, "true"], seen.healthy_cards)
            family.add_metric([seen.name, "false"], seen.cards - seen.healthy_cards)
        yield family
