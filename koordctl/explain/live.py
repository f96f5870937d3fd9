"""The users' objects that an explanation needs, read from a cluster."""

from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction

from koord.admission.editing import updated
from koord.api.core import Namespace, Node, PriorityClass
from koord.api.meta import Json, Kind
from koord.api.profile import ClusterColocationProfile
from koord.api.reservation import Phase, Reservation
from koord.kube.client import Client
from koord.kube.errors import ApiError, NotFoundError
from koordctl.explain.scene import Scene, Subject

# The kinds that own pods, and are mostly owned in turn.
_GO_BETWEENS = {
    kind.name: kind
    for kind in (Kind("apps/v1", "ReplicaSet", "replicasets", True), Kind("batch/v1", "Job", "jobs", True))
}


def scene_of(client: Client, namespace: str = "") -> Scene:
    """With one Namespace, if it is named: the user may have no right to the others."""
    scene = Scene(origin="cluster")
    try:
        scene.profiles = {each.name: each for each in client.list_all(ClusterColocationProfile).items}
    except NotFoundError:
        scene = Scene.built_in()
        scene.warnings.append("the addon is not installed, so this is what would hold once it is")
    except ApiError as error:
        scene.warnings.append(f"no profile is known: {error}")
    spaces = [client.get(Namespace, namespace)] if namespace else client.list_all(Namespace).items
    scene.namespaces = {each.name: each.metadata.labels for each in spaces if each}
    try:
        scene.priority_classes |= {each.name: each for each in client.list_all(PriorityClass).items}
    except ApiError as error:
        scene.priority_classes = Scene.built_in().priority_classes
        scene.warnings.append(f"only the built-in PriorityClasses are known: {error}")
    with suppress(ApiError):
        ended = (Phase.SUCCEEDED, Phase.FAILED)
        scene.reservations = [each for each in client.list_all(Reservation).items if each.status.phase not in ended]
    return scene


def subject_of(pod: Json) -> Subject:
    pod = updated({"apiVersion": "v1", "kind": "Pod", **pod}, "metadata", values={"managedFields": None})
    return Subject("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], pod)


def cpu_ratio_of(client: Client, node_name: str) -> Fraction:
    with suppress(ApiError, ValueError):
        if node_name and (node := client.get(Node, node_name)):
            return node.cpu_normalization_ratio()
    return Fraction(1)


@dataclass
class Workloads:
    client: Client
    _owners: dict[tuple[str, str, str], tuple[str, str]] = field(default_factory=dict)

    def of(self, subject: Subject) -> tuple[str, str]:
        """The kind and name of what a person would edit to change this pod."""
        kind, name = _controller(subject.pod) or (subject.kind, subject.name)
        if kind in _GO_BETWEENS and (key := (subject.namespace, kind, name)) not in self._owners:
            owner = None
            with suppress(ApiError):
                owner = self.client.get_whole(_GO_BETWEENS[kind], name, subject.namespace)
            self._owners[key] = (owner and _controller(owner)) or (kind, name)
        return self._owners.get((subject.namespace, kind, name), (kind, name))


def _controller(owned: Json) -> tuple[str, str] | None:
    owners = owned["metadata"].get("ownerReferences") or ()
    return next(((each["kind"], each["name"]) for each in owners if each.get("controller")), None)
