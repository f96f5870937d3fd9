"""Creates a node's NodeMetric, keeps its spec current, and deletes it with the node."""

from dataclasses import dataclass

from controllers.caches.all import Caches
from controllers.config.source import ConfigSource
from controllers.orphans import delete_if_orphan
from koord.api.meta import to_json
from koord.api.nodemetric import DEFAULT_POLICY, NodeMetric, NodeMetricSpec
from koord.kube.client import Client
from koord.kube.queue import Requeue


@dataclass(frozen=True)
class NodeMetrics:
    client: Client
    caches: Caches
    config: ConfigSource

    def reconcile(self, name: str) -> Requeue | None:
        node, metric = self.caches.nodes.get(name), self.caches.metrics.get(name)
        if node is None:
            return delete_if_orphan(self.client, metric)
        config = self.config.current.colocation
        strategy = config.for_node(node).strategy if config else None
        policy = strategy.collect_policy() if strategy and strategy.enable else DEFAULT_POLICY
        spec = NodeMetricSpec(metric_collect_policy=policy)
        if metric is None:
            # With the node as its owner, it goes with the node even while no manager runs.
            metadata = {"name": name, "ownerReferences": [to_json(node.as_owner())]}
            self.client.create(NodeMetric, {"metadata": metadata, "spec": to_json(spec)})
        elif config is not None and metric.spec != spec:
            self.client.patch(metric, {"spec": to_json(spec)})
        return None
