"""Deployments, StatefulSets and DaemonSets, as far as their pods' resources go."""

from koord.api.meta import Kind, Object, ObjectMeta, Struct
from koord.api.pod import PodSpec

API = "apps/v1"


class Template(Struct, frozen=True, kw_only=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: PodSpec = PodSpec()


class _Spec(Struct, frozen=True, kw_only=True):
    replicas: int | None = None
    template: Template = Template()


class _Status(Struct, frozen=True, kw_only=True):
    desired_number_scheduled: int = 0


class Workload(Object, frozen=True, kw_only=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def replicas(self) -> int:
        return self.status.desired_number_scheduled if self.spec.replicas is None else self.spec.replicas


class Deployment(Workload, frozen=True, kw_only=True):
    KIND = Kind(API, "Deployment", "deployments", namespaced=True)


class StatefulSet(Workload, frozen=True, kw_only=True):
    KIND = Kind(API, "StatefulSet", "statefulsets", namespaced=True)


class DaemonSet(Workload, frozen=True, kw_only=True):
    KIND = Kind(API, "DaemonSet", "daemonsets", namespaced=True)


KINDS: dict[str, type[Workload]] = {each.KIND.name: each for each in (Deployment, StatefulSet, DaemonSet)}
