"""What is left to take back."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from controllers.caches.pods import PodLoad, held_by
from controllers.devices.publication import still_ours
from controllers.overcommit.publication import RESOURCES, lent_in
from koord.api import device, lifecycle, names
from koord.api.core import ConfigMap, Node
from koord.api.meta import Json, Object
from koord.api.pod import Pod
from koord.kube.client import Client
from koord.kube.errors import NotFoundError
from koord.kube.events import Notice

_PARALLEL_WRITES = 8
LEFT_RUNNING = Notice(
    "BatchPodLeftRunning",
    "koordinator was removed. This pod keeps its limits and the capacity that it holds, but a container that "
    "restarts gets only the pod's limits. Run `koordctl cleanup` once it has ended",
)


@dataclass(frozen=True)
class NodeChange:
    node: Node
    resources: dict[str, int | None]  # The new amount of each that changes. None removes it.
    annotations: tuple[str, ...]  # To remove.
    labels: tuple[str, ...] = ()  # Likewise.

    def describe(self) -> str:
        parts = [f"remove {name}" if new is None else f"leave {new} of {name}" for name, new in self.resources.items()]
        parts += [f"remove label {name}" for name in self.labels]
        return ", ".join([*parts, *(f"remove annotation {name}" for name in self.annotations)])

    def apply(self, client: Client) -> None:
        amounts = {name: None if new is None else str(new) for name, new in self.resources.items()}
        metadata: Json = {
            "resourceVersion": self.node.metadata.resource_version,
            "annotations": dict.fromkeys(self.annotations),
            "labels": dict.fromkeys(self.labels),
        }
        patch = {"metadata": metadata, "status": {"capacity": amounts, "allocatable": amounts}}
        try:
            client.patch(self.node, patch, subresource="status")
        except NotFoundError:
            return


@dataclass(frozen=True)
class Plan:
    nodes: list[NodeChange]
    generated: list[Object]  # To delete.
    borrowers: list[Pod]  # The live pods that hold lent resources.

    def change_nodes(self, client: Client) -> None:
        """Tries every node, and then raises the first failure."""
        with ThreadPoolExecutor(_PARALLEL_WRITES) as pool:
            attempts = [pool.submit(change.apply, client) for change in self.nodes]
        for attempt in attempts:
            attempt.result()

    def delete_generated(self, client: Client) -> None:
        with ThreadPoolExecutor(_PARALLEL_WRITES) as pool:
            list(pool.map(client.delete, self.generated))


def plan(nodes: Iterable[Node], pods: Iterable[PodLoad], generated: Iterable[Object], *, keep_held: bool) -> Plan:
    """With `keep_held`, a node goes on advertising what its live pods hold, so that they outlast its kubelet."""
    borrowers = sorted((pod for pod in pods if pod.demand.borrows), key=lambda each: each.key)
    by_node = defaultdict(list)
    for pod in borrowers if keep_held else ():
        by_node[pod.node_name].append(pod)
    changes = (_change(node, held_by(by_node[node.name])) for node in sorted(nodes, key=lambda each: each.name))
    return Plan(
        [change for change in changes if change.resources or change.annotations],
        sorted(generated, key=lambda each: (each.KIND.name, each.name)),
        [pod.reference() for pod in borrowers],
    )


def _change(node: Node, held: dict[str, int]) -> NodeChange:
    found = (lent_in(node.status.capacity), lent_in(node.status.allocatable))
    wanted = {name: held[name] or None for name in RESOURCES}
    resources = {name: amount for name, amount in wanted.items() if any(each.get(name) != amount for each in found)}
    # These go even if pods hold them: a kubelet overlooks an extended resource that its node lacks altogether.
    devices = still_ours(node)
    resources |= dict.fromkeys(devices.resources)
    if node.status.capacity.get(names.DSA_QUEUE) == "0":  # As a kubelet leaves it, once our device plugin has gone.
        resources[names.DSA_QUEUE] = None
    # Without the last two, the kubelet puts the true amounts back.
    ours = [device.PUBLISHED, names.ORIGIN_ALLOCATABLE, names.AMPLIFICATION_RATIO, names.RAW_ALLOCATABLE]
    if names.CPU_BASIC_INFO in node.metadata.annotations:
        ours += [names.CPU_NORMALIZATION_RATIO, names.CPU_BASIC_INFO]
    annotations = tuple(name for name in ours if name in node.metadata.annotations)
    return NodeChange(node, resources, annotations, tuple(devices.labels))


def set_finalizer(client: Client, marker: ConfigMap, *, held: bool) -> None:
    others = [each for each in marker.metadata.finalizers if each != lifecycle.FINALIZER]
    if held != (lifecycle.FINALIZER in marker.metadata.finalizers):
        finalizers = [*others, lifecycle.FINALIZER] if held else others
        try:
            client.patch(
                marker, {"metadata": {"resourceVersion": marker.metadata.resource_version, "finalizers": finalizers}}
            )
        except NotFoundError:
            return
