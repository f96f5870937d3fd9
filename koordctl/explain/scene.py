"""A cluster as a set of files describes it, alone or laid over a live one."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from koord.admission import advice, pod_schema
from koord.admission.catalog import Catalog
from koord.admission.mutation import Facts
from koord.admission.profiles import Rule
from koord.api import names
from koord.api.classes import PRIORITY_VALUES
from koord.api.core import Namespace, PriorityClass
from koord.api.meta import Json, Object, ObjectMeta, Struct, convert, without_nulls
from koord.api.pod import Pod
from koord.api.profile import ClusterColocationProfile, ProfileSpec
from koord.api.reservation import Reservation
from koord.api.selector import LabelSelector
from koord.kube.client import Obj
from koordctl.addon import application
from koordctl.addon.application import Application
from koordctl.addon.render import is_application
from koordctl.errors import UserError
from koordctl.manifests import Manifest

_BUILT_IN_PRIORITIES = {
    **{priority.value: value for priority, value in PRIORITY_VALUES.items()},
    "system-cluster-critical": 2_000_000_000,
    "system-node-critical": 2_000_001_000,
}
_TEMPLATE = ("spec", "template")
_TEMPLATE_PATHS = {
    **dict.fromkeys(
        ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController"), _TEMPLATE
    ),
    "CronJob": ("spec", "jobTemplate", *_TEMPLATE),
    "PodTemplate": ("template",),
}


_KINDS = {
    kind.lower(): kind for kind in ("Pod", "Namespace", "PriorityClass", "ClusterColocationProfile", *_TEMPLATE_PATHS)
}


class _Limit(Struct, frozen=True, kw_only=True):
    max: Json = {}


class _Limits(Struct, frozen=True, kw_only=True):
    limits: tuple[_Limit, ...] = ()


class _LimitRange(Struct, frozen=True, kw_only=True):
    spec: _Limits = _Limits()


@dataclass(frozen=True)
class Subject:
    kind: str
    name: str
    namespace: str
    pod: Json


@dataclass
class Scene:
    """Of two objects with one name the later wins, as with `kubectl apply`."""

    origin: str = "files"
    subjects: list[Subject] = field(default_factory=list)
    profiles: dict[str, ClusterColocationProfile] = field(default_factory=dict)
    written: dict[str, Manifest] = field(default_factory=dict)  # Each profile that comes from a file.
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    priority_classes: dict[str, PriorityClass] = field(default_factory=dict)
    reservations: list[Reservation] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # Why the webhook would not take a profile.
    unreadable: list[UserError] = field(default_factory=list)  # Pods and workloads; no other depends on one.

    @classmethod
    def built_in(cls) -> "Scene":
        scene = cls()
        for name, value in _BUILT_IN_PRIORITIES.items():
            scene.priority_classes[name] = PriorityClass(metadata=ObjectMeta(name=name), value=value)
        return scene

    def add(self, found: Iterable[Manifest], default_namespace: str) -> None:
        for manifest in found:
            for each in self._expanded(manifest) if is_application(manifest) else [manifest]:
                self._add(each, default_namespace)
        for name, manifest in self.written.items():
            rule = Rule(self.profiles[name])
            self.refusals += map(manifest.describe, rule.problems())
            self.warnings += map(manifest.describe, advice.about_profile(rule, self.priority_classes.get))

    def facts(self, namespace: str, catalog: Catalog) -> Facts:
        """A profile with a probability is shown as winning its draw, unless it never can."""
        return Facts(
            namespace,
            self.namespace_labels(namespace),
            catalog,
            self.priority_classes.get,
            lambda _: 0,
            self.reservations,
        )

    def namespace_labels(self, name: str) -> dict[str, str]:
        return self.namespaces.get(name, {}) | {names.NAMESPACE_NAME: name}

    def _expanded(self, manifest: Manifest) -> list[Manifest]:
        app, objects = manifest.typed(Application), []
        if why := app.spec.obstacle():
            self.warnings.append(f"{manifest.where}: Application: {why}, so that is left out")
        try:
            for component in app.in_order():
                if why := application.obstacle(component):
                    self.warnings.append(f"{manifest.where}: {why}, so it is left out")
                else:
                    where = f"{manifest.where}, component {component.name}"
                    objects += [Manifest(where, body) for body in application.expand(app, component)]
        except UserError as error:
            raise manifest.error(error) from None
        return objects

    def _add(self, manifest: Manifest, default_namespace: str) -> None:
        doubts: Iterable[str] = ()
        if manifest.kind == ClusterColocationProfile.KIND.name:
            profile = named(manifest, ClusterColocationProfile)
            self.profiles[profile.name] = profile
            self.written[profile.name] = manifest
            doubts = _unknown_fields(manifest.body)
        elif manifest.kind == Namespace.KIND.name:
            namespace = named(manifest, Namespace)
            self.namespaces[namespace.name] = namespace.metadata.labels
        elif manifest.kind == PriorityClass.KIND.name:
            priority_class = named(manifest, PriorityClass)
            self.priority_classes[priority_class.name] = priority_class
        elif manifest.kind == "Pod" or manifest.kind in _TEMPLATE_PATHS:
            try:
                self.subjects.append(subject := _subject(manifest, default_namespace))
            except UserError as error:
                self.unreadable.append(error)
                return
            unknown = pod_schema.unknown_fields(subject.pod, path=".".join(_TEMPLATE_PATHS.get(manifest.kind, ())))
            doubts = (f"unknown field {path} is ignored" for path in unknown)
        elif manifest.kind == "LimitRange" and any(each.max for each in manifest.typed(_LimitRange).spec.limits):
            doubts = ["a max on cpu or memory makes Kubernetes refuse translated pods, which is not shown here"]
        elif _plain(manifest.kind) == "application":
            doubts = ["it is left out, as it is not of kind Application and apiVersion core.oam.dev/v1beta1"]
        elif close := difflib.get_close_matches(_plain(manifest.kind), _KINDS, n=1, cutoff=0.9):
            doubts = [f"it is left out; did you mean {_KINDS[close[0]]}?"]
        self.warnings += map(manifest.describe, doubts)


def _plain(kind: str) -> str:
    return unicodedata.normalize("NFKC", kind).lower().rstrip(".")


def named(manifest: Manifest, kind: type[Obj]) -> Obj:
    if not (found := manifest.typed(kind)).name:
        raise manifest.error("it has no metadata.name")
    return found


def _subject(manifest: Manifest, default_namespace: str) -> Subject:
    path = _TEMPLATE_PATHS.get(manifest.kind, ())
    pod = manifest.body
    for key in path:
        if not isinstance(pod := pod.get(key), dict):  # type: ignore[assignment]
            raise manifest.error(f"it has no {'.'.join(path)}")
    if problem := next(pod_schema.type_problems(pod, path=".".join(path)), None):
        raise manifest.error(problem)
    pod, metadata = without_nulls(pod), manifest.typed(Object).metadata
    try:
        convert(pod, Pod)
    except ValueError as error:
        raise manifest.error(str(error).replace("`$", ".".join(("`$", *path)))) from None
    if not pod.get("spec", {}).get("containers"):
        raise manifest.error(f"it has no {'.'.join((*path, 'spec', 'containers'))}")
    if path:
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": pod.get("metadata", {}), "spec": pod["spec"]}
    name = metadata.name or pod.get("metadata", {}).get("generateName", "")
    return Subject(manifest.kind, name, metadata.namespace or default_namespace, pod)


def _unknown_fields(profile: Json) -> Iterator[str]:
    """The API server would drop them, and a selector that loses its keys matches every pod."""
    spec = profile.get("spec") or {}
    top = ("apiVersion", "kind", "metadata", "spec", "status")
    yield from (f"unknown field {key} is ignored; settings go under spec" for key in profile if key not in top)
    for prefix, given, known in (
        ("spec", spec, ProfileSpec),
        ("spec.selector", spec.get("selector"), LabelSelector),
        ("spec.namespaceSelector", spec.get("namespaceSelector"), LabelSelector),
    ):
        fields = {each.encode_name for each in msgspec.structs.fields(known)}
        hint = "; labels go under matchLabels" if known is LabelSelector else ""
        yield from (f"unknown field {prefix}.{key} is ignored{hint}" for key in given or {} if key not in fields)
