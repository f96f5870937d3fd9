"""Advice on requests: ACK's two kinds, Koordinator's Recommendation, and our checkpoint."""

from typing import Literal

from koord.api.meta import Kind, Object, Struct
from koord.api.quantity import ResourceList
from koord.api.references import Time
from koord.api.selector import LabelSelector

_ACK, _ANALYSIS = "autoscaling.alibabacloud.com/v1alpha1", "analysis.koordinator.sh/v1alpha1"
LABEL_PREFIX = "alpha.alibabacloud.com/recommendation-workload-"


class ProfileSpec(Struct, frozen=True, kw_only=True):
    controller_kind: tuple[Literal["Deployment", "StatefulSet", "DaemonSet"], ...] = ()
    """The kinds to advise on: Deployment, StatefulSet and DaemonSet. Default: none."""
    enabled_namespaces: tuple[str, ...] = ()
    """The namespaces to advise in. `*` stands for all. Default: none."""


class RecommendationProfile(Object, frozen=True, kw_only=True):
    """Asks for a Recommendation for each workload of these kinds in these namespaces."""

    KIND = Kind(_ACK, "RecommendationProfile", "recommendationprofiles", namespaced=False)

    spec: ProfileSpec = ProfileSpec()
    """A workload must match both lists."""

    def covers(self, kind: str, namespace: str) -> bool:
        namespaces = self.spec.enabled_namespaces
        return kind in self.spec.controller_kind and (namespace in namespaces or "*" in namespaces)


class WorkloadRef(Struct, frozen=True, kw_only=True):
    """A Deployment, StatefulSet or DaemonSet in the same namespace."""

    api_version: str = ""
    """apps/v1. It need not be given."""
    kind: str
    """Deployment, StatefulSet or DaemonSet."""
    name: str
    """Its name."""


class Condition(Struct, frozen=True, kw_only=True):
    type: str
    """LowConfidence, NoObjectsMatched, FetchingHistory or ConfigUnsupported."""
    status: str
    """True or False."""
    reason: str = ""
    """A code for the cause."""
    message: str = ""
    """The cause, in words."""
    last_transition_time: Time | None = None
    """When the status last changed."""
    observed_generation: int | None = None
    """Never written."""


class _Explained(Struct, frozen=True, kw_only=True):
    container_name: str = ""
    """The container, in every replica."""
    usage: ResourceList = {}
    """Its mean cpu and peak memory, as quantities."""
    message: str = ""
    """How the advice came about."""


class _Status(Struct, frozen=True, kw_only=True):
    update_time: Time | None = None
    """When this was last written."""
    conditions: tuple[Condition, ...] = ()
    """How far the advice can be trusted."""


class ContainerRecommendation(_Explained, frozen=True, kw_only=True):
    target: ResourceList = {}
    """The cpu and memory that it should request."""
    original_target: ResourceList = {}
    """The target before margins and floors."""


class RecommendResources(Struct, frozen=True, kw_only=True):
    """The advice."""

    container_recommendations: tuple[ContainerRecommendation, ...] = ()
    """For each container that has been measured."""


class AckStatus(_Status, frozen=True, kw_only=True):
    """The advice, and how far it can be trusted. The manager writes it."""

    recommend_resources: RecommendResources = RecommendResources()

    @property
    def containers(self) -> tuple[ContainerRecommendation, ...]:
        return self.recommend_resources.container_recommendations


class AckSpec(Struct, frozen=True, kw_only=True):
    """What the advice is for."""

    workload_ref: WorkloadRef | None = None


class AckRecommendation(Object, frozen=True, kw_only=True):
    """What the containers of one workload should request. The manager makes it, as a RecommendationProfile asks."""

    KIND = Kind(_ACK, "Recommendation", "recommendations", namespaced=True, short_names=("advice",))

    spec: AckSpec = AckSpec()
    status: AckStatus = AckStatus()


class ContainerStatus(_Explained, frozen=True, kw_only=True):
    resources: ResourceList = {}
    """The cpu and memory that it should request."""

    @property
    def target(self) -> ResourceList:
        return self.resources


class PodStatus(Struct, frozen=True, kw_only=True):
    """The advice."""

    container_statuses: tuple[ContainerStatus, ...] = ()
    """For each container that has been measured."""


class RecommendationStatus(_Status, frozen=True, kw_only=True):
    """The advice, and how far it can be trusted. The manager writes it."""

    pod_status: PodStatus = PodStatus()

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.pod_status.container_statuses


class Target(Struct, frozen=True, kw_only=True):
    """The pods to advise on."""

    type: str
    """workload or podSelector: which of those fields counts."""
    workload: WorkloadRef | None = None
    pod_selector: LabelSelector | None = None
    """Pods of any kind in the same namespace. A change starts the history again."""


class RecommendationSpec(Struct, frozen=True, kw_only=True):
    """What the advice is for."""

    target: Target


class Recommendation(Object, frozen=True, kw_only=True):
    """Asks what the containers of a workload, or of some pods, should request. You create it."""

    KIND = Kind(_ANALYSIS, "Recommendation", "recommendations", namespaced=True, short_names=("recom",))

    spec: RecommendationSpec | None = None
    status: RecommendationStatus = RecommendationStatus()


class RecommendationCheckpoint(Object, frozen=True, kw_only=True):
    """The manager's history of one workload's use, named after that workload's UID."""

    KIND = Kind(_ANALYSIS, "RecommendationCheckpoint", "recommendationcheckpoints", namespaced=True)

    data: str = ""
    """JSON, whose key `version` gives its format."""
    set_aside: str = ""
    """Earlier data that could not be read."""
