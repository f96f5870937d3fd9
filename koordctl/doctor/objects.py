"""Built-in kinds, with the fields that only the checks read."""

from datetime import datetime

from koord.api import core
from koord.api.meta import Kind, Object, Struct
from koord.api.names import NATIVE
from koord.api.pod import Pod
from koord.api.quantity import ResourceList
from koord.api.references import Condition
from koord.api.selector import Requirement
from koordctl.installed import PodSpec


def is_ours(found: Object) -> bool:
    return found.metadata.labels.get("app.kubernetes.io/part-of") == "koordinator"


class _NodeInfo(Struct, frozen=True, kw_only=True):
    operating_system: str = ""
    architecture: str = ""
    kernel_version: str = ""
    container_runtime_version: str = ""


class _NodeStatus(core.NodeStatus, frozen=True, kw_only=True):
    node_info: _NodeInfo = _NodeInfo()
    conditions: tuple[Condition, ...] = ()


class Node(core.Node, frozen=True, kw_only=True):
    status: _NodeStatus = _NodeStatus()

    @property
    def is_ready(self) -> bool:
        return any((each.type, each.status) == ("Ready", "True") for each in self.status.conditions)

    @property
    def system(self) -> str:
        return self.metadata.labels.get("kubernetes.io/os") or self.status.node_info.operating_system

    @property
    def is_virtual(self) -> bool:
        labels = self.metadata.labels
        return labels.get("type") == "virtual-kubelet" or labels.get("eks.amazonaws.com/compute-type") == "fargate"

    @property
    def suits_agent(self) -> bool:
        return self.system == "linux" and not self.is_virtual


class _Detail(Struct, frozen=True, kw_only=True):
    reason: str = ""
    message: str = ""
    finished_at: datetime | None = None


class _ContainerStatus(Struct, frozen=True, kw_only=True):
    name: str = ""
    ready: bool = False
    restart_count: int = 0
    state: dict[str, _Detail] = {}
    last_state: dict[str, _Detail] = {}


class _PodStatus(Struct, frozen=True, kw_only=True):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class ComponentPod(Object, frozen=True, kw_only=True):
    KIND = Pod.KIND

    spec: PodSpec = PodSpec()
    status: _PodStatus = _PodStatus()

    @property
    def component(self) -> str:
        return self.metadata.labels.get("app.kubernetes.io/name", "")

    @property
    def is_ready(self) -> bool:
        return any((each.type, each.status) == ("Ready", "True") for each in self.status.conditions)

    @property
    def is_past(self) -> bool:
        """An evicted pod stays listed, long after it has been replaced."""
        return bool(self.metadata.deletion_timestamp) or self.status.phase in ("Failed", "Succeeded")


class _LeaseSpec(core.LeaseSpec, frozen=True, kw_only=True):
    renew_time: datetime | None = None


class Lease(core.Lease, frozen=True, kw_only=True):
    spec: _LeaseSpec = _LeaseSpec()

    def is_held(self, now: float) -> bool:
        renewed = self.spec.renew_time
        return bool(
            self.spec.holder_identity and renewed and now <= renewed.timestamp() + self.spec.lease_duration_seconds
        )


class _Scope(Struct, frozen=True, kw_only=True):
    scope_name: str = ""
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class _Scopes(Struct, frozen=True, kw_only=True):
    match_expressions: tuple[_Scope, ...] = ()


class _QuotaSpec(Struct, frozen=True, kw_only=True):
    hard: ResourceList = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _Scopes = _Scopes()


class ResourceQuota(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "ResourceQuota", "resourcequotas", namespaced=True)

    spec: _QuotaSpec = _QuotaSpec()

    def scopes(self) -> list[Requirement]:
        given = (*(_Scope(scope_name=each) for each in self.spec.scopes), *self.spec.scope_selector.match_expressions)
        return [Requirement(key=each.scope_name, operator=each.operator, values=each.values) for each in given]


class _Limit(Struct, frozen=True, kw_only=True):
    type: str = ""
    max: ResourceList = {}
    min: ResourceList = {}
    max_limit_request_ratio: ResourceList = {}


class _Limits(Struct, frozen=True, kw_only=True):
    limits: tuple[_Limit, ...] = ()


class LimitRange(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "LimitRange", "limitranges", namespaced=True)

    spec: _Limits = _Limits()

    def native_bounds(self) -> set[str]:
        return {
            f"{field}.{name}"
            for it in self.spec.limits
            for field, given in (("max", it.max), ("min", it.min), ("maxLimitRequestRatio", it.max_limit_request_ratio))
            for name in NATIVE
            if name in given and it.type in ("Container", "Pod")
        }


class CustomResourceDefinition(Object, frozen=True, kw_only=True):
    KIND = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
