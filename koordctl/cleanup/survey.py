"""What a cluster holds that cleaning up is about."""

from contextlib import suppress
from dataclasses import dataclass

from controllers.caches.all import StoredSLO
from controllers.caches.hardware import OURS, SlimDevice, SlimTopology
from controllers.caches.pods import PodLoad
from controllers.cleanup.plan import Plan, plan
from controllers.numainfo import store
from controllers.recommender import store as recommendations
from koord.api import lifecycle
from koord.api.core import ConfigMap, Node
from koord.api.meta import Object
from koord.api.nodemetric import NodeMetric
from koord.api.pod import LIVE_AND_BOUND, Pod
from koord.kube.client import Client
from koord.kube.errors import NotFoundError
from koordctl.errors import UserError


@dataclass(frozen=True)
class Survey:
    nodes: list[Node]
    pods: list[Pod]
    metrics: list[NodeMetric]
    slos: list[StoredSLO]

    @classmethod
    def of(cls, client: Client) -> "Survey":
        nodes, pods = client.list_all(Node).items, client.list_all(Pod, fields=LIVE_AND_BOUND).items
        return cls(nodes, pods, client.list_if_served(NodeMetric), client.list_if_served(StoredSLO))

    def plan(self, *, keep_held: bool) -> Plan:
        return plan(self.nodes, map(PodLoad.of, self.pods), [*self.metrics, *self.slos], keep_held=keep_held)

    def nodes_with_an_agent(self, marker: ConfigMap | None) -> set[str]:
        return {
            pod.spec.node_name
            for pod in self.pods
            if marker is not None
            and (pod.metadata.namespace, pod.status.phase) == (marker.metadata.namespace, "Running")
            and pod.metadata.labels.get("app.kubernetes.io/name") == "koordlet"
        }


def labelled_as_ours(client: Client) -> list[Object]:
    """Devices, NodeResourceTopologies, ConfigMaps about nodes, and Recommendations with their checkpoints."""
    found = recommendations.generated(client)
    for kind in (SlimDevice, SlimTopology):
        with suppress(NotFoundError):
            found += client.list_all(kind, labels=OURS, metadata_only=True).items
    return found + client.list_all(ConfigMap, store.NAMESPACE, labels=store.SELECTOR, metadata_only=True).items


def find_marker(client: Client, namespace: str | None) -> ConfigMap | None:
    """The addon's lifecycle ConfigMap, if it is installed."""
    found = client.list_all(ConfigMap, namespace or "", fields=f"metadata.name={lifecycle.NAME}").items
    if len(found) > 1:
        namespaces = " and ".join(each.metadata.namespace for each in found)
        raise UserError(f"the addon seems to be in {namespaces}; name one with -n")
    return next(iter(found), None)
