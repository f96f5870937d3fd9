"""The caches that the controllers for nodes share."""

from dataclasses import dataclass

from controllers.caches.hardware import SeenDevice, SeenTopology, SlimDevice, SlimTopology
from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad
from controllers.caches.reports import SeenMetric, SlimMetric
from koord.api.core import Node
from koord.api.meta import Json, Object, ObjectMeta
from koord.api.nodeslo import NodeSLO
from koord.api.pod import LIVE_AND_BOUND, Pod
from koord.kube.informer import Cache
from koord.runtime.daemon import Daemon


class StoredSLO(Object, frozen=True, kw_only=True):
    """Untyped, so that whatever someone has put in it can be read, and so put right."""

    KIND = NodeSLO.KIND

    spec: Json = {}

    @classmethod
    def of(cls, slo: "StoredSLO", _before: "StoredSLO | None") -> "StoredSLO":
        return cls(metadata=ObjectMeta(name=slo.name, uid=slo.metadata.uid), spec=slo.spec)


@dataclass(frozen=True)
class Caches:
    nodes: Cache[Node, SeenNode]
    metrics: Cache[SlimMetric, SeenMetric]
    slos: Cache[StoredSLO, StoredSLO]
    pods: Cache[Pod, PodLoad]  # The live ones that have a node, indexed by that.
    devices: Cache[SlimDevice, SeenDevice]
    topologies: Cache[SlimTopology, SeenTopology]

    @classmethod
    def of(cls, daemon: Daemon) -> "Caches":
        return cls(
            daemon.cache(Node, SeenNode.of),
            daemon.cache(SlimMetric, SeenMetric.of),
            daemon.cache(StoredSLO, StoredSLO.of),
            daemon.cache(Pod, PodLoad.of, fields=LIVE_AND_BOUND, index=lambda pod: pod.node_name),
            daemon.cache(SlimDevice, SeenDevice.of),
            daemon.cache(SlimTopology, SeenTopology.of),
        )
