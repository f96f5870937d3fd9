"""The nodes, pods, reports and settings that the formulas read, from files or from a cluster."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import structs

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad
from controllers.caches.reports import SeenMetric, SlimMetric
from koord.admission import pod_schema
from koord.api import lifecycle
from koord.api.core import ConfigMap, Node, PriorityClass
from koord.api.lifecycle import Lifecycle, Phase
from koord.api.pod import LIVE_AND_BOUND, Pod
from koord.config import sources
from koord.kube.client import Client
from koord.kube.errors import ApiError, NotFoundError
from koordctl.errors import UserError
from koordctl.explain.scene import Scene, named
from koordctl.manifests import Manifest


@dataclass
class NodeScene:
    nodes: dict[str, SeenNode] = field(default_factory=dict)
    metrics: dict[str, SeenMetric] = field(default_factory=dict)
    pods: dict[str, dict[str, PodLoad]] = field(default_factory=lambda: defaultdict(dict))  # By node, and then by key.
    own: ConfigMap | None = None
    ack: ConfigMap | None = None
    written: dict[str, Manifest] = field(default_factory=dict)  # The ConfigMaps, by name, if they come from files.
    warnings: list[str] = field(default_factory=list)
    errors: list[UserError] = field(default_factory=list)  # Each has cost one node its explanation.

    @classmethod
    def of_files(cls, found: list[Manifest], config_name: str) -> "NodeScene":
        """Of two objects with one name the later wins."""
        scene, spoilt = cls(), set()
        priorities = Scene.built_in().priority_classes
        priorities |= {
            (each := named(one, PriorityClass)).name: each for one in found if one.kind == PriorityClass.KIND.name
        }
        for manifest in found:
            try:
                scene._add(manifest, config_name, priorities)
            except UserError as error:
                if not (name := _node_of(manifest)):
                    raise
                spoilt.add(name)
                scene.errors.append(error)
        scene.nodes = {name: node for name, node in scene.nodes.items() if name not in spoilt}
        if scene.own is None and scene.ack is None:
            scene.warnings.append(
                f"no ConfigMap {config_name} or {sources.ACK_NAME} is in the files, so lending is off"
            )
        return scene

    @classmethod
    def of_cluster(cls, client: Client, names: Iterable[str], namespace: str, config_name: str) -> "NodeScene":
        """All nodes, if none is named."""
        scene = cls(
            own=client.get(ConfigMap, config_name, namespace),
            ack=client.get(ConfigMap, sources.ACK_NAME, sources.ACK_NAMESPACE),
        )
        wanted: list[str | None] = [*names] or [None]
        for name in wanted:
            only = {} if name is None else {"fields": f"metadata.name={name}"}
            if name is not None and (not name or client.get(Node, name) is None):
                scene.errors.append(UserError(f"there is no node {name}"))
                continue
            scene.nodes |= {each.name: SeenNode.of(each) for each in client.list_all(Node, **only).items}
            with suppress(NotFoundError):  # The addon is not installed.
                scene.metrics |= {each.name: SeenMetric.of(each) for each in client.list_all(SlimMetric, **only).items}
            scene.add_pods(client, name)
        with suppress(ApiError):
            if (phase := Lifecycle.of(client.get(ConfigMap, lifecycle.NAME, namespace)).phase) is not Phase.ACTIVE:
                scene.warnings.append(f"the addon in {namespace} is {phase.lower()}, so nothing is being published")
        return scene

    def add_pods(self, client: Client, node_name: str | None = None) -> None:
        fields = LIVE_AND_BOUND + ("" if node_name is None else f",spec.nodeName={node_name}")
        for pod in (pod for page in client.pages(Pod, fields=fields) for pod in page.items):
            self.pods[pod.spec.node_name][pod.key] = PodLoad.of(pod)

    def _add(self, manifest: Manifest, config_name: str, priorities: dict[str, PriorityClass]) -> None:
        if manifest.kind == Node.KIND.name:
            node = named(manifest, Node)
            if not node.status.capacity:
                raise manifest.error("it has no status.capacity")
            for part in ("capacity", "allocatable"):
                _check(manifest, getattr(node.status, part), "{}Quantity", f"status.{part}")
            # Left out, it would count as 0, and so the whole node as reserved.
            status = structs.replace(node.status, allocatable=node.status.capacity | node.status.allocatable)
            self.nodes[node.name] = SeenNode.of(structs.replace(node, status=status))
        elif manifest.kind == SlimMetric.KIND.name:
            metric = SeenMetric.of(named(manifest, SlimMetric))
            if metric.fault:
                raise manifest.error(metric.fault)
            self.metrics[metric.name] = metric
        elif manifest.kind == Pod.KIND.name:
            self._add_pod(manifest, priorities)
        elif manifest.kind == ConfigMap.KIND.name and _name_of(manifest) in (config_name, sources.ACK_NAME):
            config_map = named(manifest, ConfigMap)
            self.written[config_map.name] = manifest
            self.own, self.ack = (config_map, self.ack) if config_map.name == config_name else (self.own, config_map)

    def _add_pod(self, manifest: Manifest, priorities: dict[str, PriorityClass]) -> None:
        _check(manifest, manifest.body, "Pod", "")
        pod = named(manifest, Pod)
        if not (pod.is_live and pod.spec.node_name):
            return
        # As the API server would have filled them in.
        given = priorities.get(manifest.body["spec"].get("priorityClassName"))
        spec = structs.replace(pod.spec, priority=given.value) if given and pod.spec.priority is None else pod.spec
        pod = structs.replace(
            pod, spec=spec, metadata=structs.replace(pod.metadata, namespace=pod.metadata.namespace or "default")
        )
        self.pods[spec.node_name][pod.key] = PodLoad.of(pod)


def _check(manifest: Manifest, value: object, type_: str, path: str) -> None:
    if problem := next(pod_schema.type_problems(value, type_, path), None):
        raise manifest.error(problem)


def _name_of(manifest: Manifest) -> object:
    metadata = manifest.body.get("metadata")
    return metadata.get("name") if isinstance(metadata, dict) else None


def _node_of(manifest: Manifest) -> str:
    """The one node on which an object bears, if that can be told."""
    spec = manifest.body.get("spec")
    name = (
        (spec.get("nodeName") if isinstance(spec, dict) else None)
        if manifest.kind == Pod.KIND.name
        else _name_of(manifest)
    )
    return name if isinstance(name, str) and manifest.kind != ConfigMap.KIND.name else ""
