"""Creates a node's NodeMetric, keeps its spec current, and deletes it with the node."""

from dataclasses import dataclass

from controllers.config.source import ConfigSource
from koord.api.core import Node
from koord.api.meta import to_json
from koord.api.nodemetric import DEFAULT_POLICY, NodeMetric, NodeMetricSpec
from koord.kube.client import Client
from koord.kube.informer import Informer


@dataclass(frozen=True)
class NodeMetrics:
    client: Client
    nodes: Informer[Node]
    metrics: Informer[NodeMetric]
    config: ConfigSource

    def reconcile(self, name: str) -> None:
        node, metric = self.nodes.get(name), self.metrics.get(name)
        if node is None:
            if metric is not None:
                self.client.delete(metric)
            return
        config = self.config.colocation
        strategy = config.for_node(node).strategy if config else None
        policy = strategy.collect_policy() if strategy and strategy.enable else DEFAULT_POLICY
        spec = NodeMetricSpec(metric_collect_policy=policy)
        if metric is None:
            # With the node as its owner, it goes with the node even while no manager runs.
            metadata = {"name": name, "ownerReferences": [to_json(node.as_owner())]}
            self.client.create(NodeMetric, {"metadata": metadata, "spec": to_json(spec)})
        elif config is not None and metric.spec != spec:
            self.client.patch(metric, {"spec": to_json(spec)})
