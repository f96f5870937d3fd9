"""Renders the ConfigMap's strategies into a node's NodeSLO, and deletes that with the node."""

from dataclasses import dataclass

from controllers.caches.all import Caches, StoredSLO
from controllers.config.source import ConfigSource
from controllers.orphans import delete_if_orphan
from koord.api import names, quantity
from koord.api.core import Node
from koord.api.meta import Json, to_json
from koord.config import strategies
from koord.config.cluster import ClusterConfig
from koord.kube.client import Client
from koord.kube.queue import Requeue


def render(node: Node, config: ClusterConfig, stored: Json) -> Json:
    """What is stored stays for `extensions`, and for a key that has had no good value since the start."""
    labels, spec = node.metadata.labels, dict(stored)
    for key, parsed in config.strategies.items():
        spec[strategies.KEYS[key].field] = parsed.for_node(labels)
    if "systemStrategy" in spec and (bandwidth := _bandwidth(node)):
        spec["systemStrategy"] = spec["systemStrategy"] | {"totalNetworkBandwidth": bandwidth}
    if config.host_applications is not None:
        spec["hostApplications"] = config.host_applications.for_node(labels)
    return {field: value for field, value in spec.items() if value != []}


def _bandwidth(node: Node) -> str:
    try:
        return quantity.canonical(node.metadata.annotations.get(names.NETWORK_BANDWIDTH, ""))
    except ValueError:  # It is absent, or the overcommit controller reports it.
        return ""


@dataclass(frozen=True)
class NodeSLOs:
    client: Client
    caches: Caches
    config: ConfigSource

    def reconcile(self, name: str) -> Requeue | None:
        node, slo = self.caches.nodes.get(name), self.caches.slos.get(name)
        if node is None:
            return delete_if_orphan(self.client, slo)
        spec = render(node, self.config.current, slo.spec if slo else {})
        if slo is None:
            metadata = {"name": name, "ownerReferences": [to_json(node.as_owner())]}
            self.client.create(StoredSLO, {"metadata": metadata, "spec": spec})
        elif spec != slo.spec:
            self.client.patch(slo, {"spec": merge_patch(slo.spec, spec)})
        return None


def merge_patch(old: Json, new: Json) -> Json:
    """It names only what differs, so that it cannot undo a change that the cache has yet to see."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            patch[key] = (
                merge_patch(old[key], value) if isinstance(value, dict) and isinstance(old.get(key), dict) else value
            )
    return patch
