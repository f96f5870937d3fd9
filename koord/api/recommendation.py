"""Advice on requests: ACK's two kinds, Koordinator's Recommendation, and our checkpoint."""

from typing import Annotated, Literal

from msgspec import Meta

from koord.api.meta import Kind, Object, Struct
from koord.api.quantity import ResourceList
from koord.api.references import Time
from koord.api.selector import LabelSelector

_ACK, _ANALYSIS = "autoscaling.alibabacloud.com/v1alpha1", "analysis.koordinator.sh/v1alpha1"
LABEL_PREFIX = "alpha.alibabacloud.com/recommendation-workload-"


class ProfileSpec(Struct, frozen=True, kw_only=True):
    controller_kind: Annotated[
        tuple[Literal["Deployment", "StatefulSet", "DaemonSet"], ...], Meta(description="The kinds to advise on.")
    ] = ()
    enabled_namespaces: Annotated[
        tuple[str, ...], Meta(description="The namespaces to advise in. `*` stands for all.")
    ] = ()


class RecommendationProfile(Object, frozen=True, kw_only=True):
    """Asks for a Recommendation for each workload of these kinds in these namespaces."""

    KIND = Kind(_ACK, "RecommendationProfile", "recommendationprofiles", namespaced=False)

    spec: Annotated[ProfileSpec, Meta(description="A workload must match both lists.")] = ProfileSpec()

    def covers(self, kind: str, namespace: str) -> bool:
        namespaces = self.spec.enabled_namespaces
        return kind in self.spec.controller_kind and (namespace in namespaces or "*" in namespaces)


class WorkloadRef(Struct, frozen=True, kw_only=True):
    """A Deployment, StatefulSet or DaemonSet in the same namespace."""

    api_version: Annotated[str, Meta(description="apps/v1.")] = ""
    kind: Annotated[str, Meta(description="Deployment, StatefulSet or DaemonSet.")]
    name: Annotated[str, Meta(description="Its name.")]


class Condition(Struct, frozen=True, kw_only=True):
    type: Annotated[str, Meta(description="LowConfidence, NoObjectsMatched, FetchingHistory or ConfigUnsupported.")]
    status: Annotated[str, Meta(description="True or False.")]
    reason: Annotated[str, Meta(description="A code for the cause.")] = ""
    message: Annotated[str, Meta(description="The cause, in words.")] = ""
    last_transition_time: Annotated[Time, Meta(description="When the status last changed.")] | None = None
    observed_generation: Annotated[int, Meta(description="Not set.")] | None = None


class _Explained(Struct, frozen=True, kw_only=True):
    container_name: Annotated[str, Meta(description="The container, in every replica.")] = ""
    usage: Annotated[ResourceList, Meta(description="Its mean CPU and peak memory.")] = {}
    message: Annotated[str, Meta(description="How the advice came about.")] = ""


class _Status(Struct, frozen=True, kw_only=True):
    update_time: Annotated[Time, Meta(description="When this was last written.")] | None = None
    conditions: Annotated[tuple[Condition, ...], Meta(description="How far the advice can be trusted.")] = ()


class ContainerRecommendation(_Explained, frozen=True, kw_only=True):
    target: Annotated[ResourceList, Meta(description="What it should request.")] = {}
    original_target: Annotated[ResourceList, Meta(description="The same, before margins and floors.")] = {}


class RecommendResources(Struct, frozen=True, kw_only=True):
    """The advice."""

    container_recommendations: Annotated[
        tuple[ContainerRecommendation, ...], Meta(description="For each container that has been measured.")
    ] = ()


class AckStatus(_Status, frozen=True, kw_only=True):
    """The manager writes it."""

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
    resources: Annotated[ResourceList, Meta(description="What it should request.")] = {}

    @property
    def target(self) -> ResourceList:
        return self.resources


class PodStatus(Struct, frozen=True, kw_only=True):
    """The advice."""

    container_statuses: Annotated[
        tuple[ContainerStatus, ...], Meta(description="For each container that has been measured.")
    ] = ()


class RecommendationStatus(_Status, frozen=True, kw_only=True):
    """The manager writes it."""

    pod_status: PodStatus = PodStatus()

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.pod_status.container_statuses


class Target(Struct, frozen=True, kw_only=True):
    """The pods to advise on."""

    type: Annotated[str, Meta(description="workload or podSelector: which of those fields counts.")]
    workload: WorkloadRef | None = None
    pod_selector: Annotated[LabelSelector, Meta(description="Pods in the same namespace.")] | None = None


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

    data: Annotated[str, Meta(description="JSON, whose key `version` gives its format.")] = ""
    set_aside: Annotated[str, Meta(description="Earlier data that could not be read.")] = ""
