"""All that the checks know of a cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

from controllers.caches.pods import PodLoad
from controllers.caches.reports import SeenMetric
from koord.admission.catalog import Catalog
from koord.admission.mutation import Settings
from koord.api import names
from koord.api.cgroups import Cgroups
from koord.api.core import ConfigMap, Namespace, PriorityClass, Secret, Webhook, WebhookConfiguration
from koord.api.lifecycle import Lifecycle, Phase
from koord.api.meta import Json, Object, T
from koord.api.migration import PodMigrationJob
from koord.api.nodemetric import NodeMetricStatus
from koord.api.pod import Pod
from koord.api.recommendation import AckRecommendation, Recommendation, RecommendationProfile
from koord.api.reservation import Reservation
from koord.config import sources
from koord.config.cluster import ClusterConfig, Remark
from koord.kube.errors import KubeError
from koordctl.doctor.findings import Command
from koordctl.doctor.objects import ComponentPod, Lease, LimitRange, Node, ResourceQuota, is_ours
from koordctl.installed import AGENT, COMPONENTS, MANAGER, WEBHOOK, Workload

# It has been read already. Calling it gives the value, or raises what reading it did.
Fact = Callable[[], T]
AnyAdvice = AckRecommendation | Recommendation
Default = TypeVar("Default")

CERTIFICATES = "koordinator-webhook-certs"
VELA_GROUP = "core.oam.dev"


def otherwise(fact: Fact[T], default: Default) -> T | Default:
    """For a fact that a check can do without."""
    try:
        return fact()
    except KubeError:
        return default


class Trial(NamedTuple):
    """The dry run of a pod."""

    namespace: str
    refusal: str = ""
    was_changed: bool = False  # By our webhook.


class Lacking(NamedTuple):
    """The rights that the caller lacks for each way of installing."""

    with_kubectl: tuple[str, ...] = ()
    with_vela: tuple[str, ...] = ()


class Pods(NamedTuple):
    live: Sequence[PodLoad] = ()
    unplaced: Sequence[Pod] = ()


class Suspects(NamedTuple):
    """Pods that a profile matches, and that have no record of the webhook."""

    whole: Sequence[tuple[PodLoad, Json]] = ()
    unread: int = 0


@dataclass(frozen=True, kw_only=True)
class Facts:
    now: float
    version: str
    namespace: str  # Where the addon is, or would go.
    is_installed: bool
    unreadable: Sequence[tuple[str, str]]  # The kind and the key of each.

    groups: Fact[frozenset[str]]
    nodes: Fact[Sequence[Node]]
    namespaces: Fact[Mapping[str, Namespace]]
    all_workloads: Fact[Sequence[Workload]]  # Their metadata alone.
    webhooks: Fact[Sequence[WebhookConfiguration]]
    vela: Fact[Sequence[Workload]]
    lacking: Fact[Lacking]
    agent_trial: Fact[Trial | None]

    marker: Fact[ConfigMap | None]
    workloads: Fact[Mapping[str, Workload]]  # Ours.
    component_pods: Fact[Sequence[ComponentPod]]
    leases: Fact[Mapping[str, Lease]]
    secret: Fact[Secret | None]
    webhook_trials: Fact[Sequence[Trial]]
    definitions: Fact[frozenset[str]]
    priority_classes: Fact[Mapping[str, PriorityClass]]

    settings: Fact[tuple[ConfigMap | None, ConfigMap | None]]  # Ours, and ACK's.
    namesakes: Fact[Sequence[Object]]  # ConfigMaps anywhere that are named as settings are.
    scheduler_settings: Fact[ConfigMap | None]
    descheduler_settings: Fact[tuple[ConfigMap | None, ConfigMap | None]]
    metrics: Fact[Mapping[str, SeenMetric]]
    agents: Fact[Mapping[str, NodeMetricStatus]]
    topologies: Fact[Sequence[Object]]

    catalog: Fact[Catalog]
    admission: Fact[Settings]
    pods: Fact[Pods]
    suspects: Fact[Suspects]
    quotas: Fact[Sequence[ResourceQuota]]
    limit_ranges: Fact[Sequence[LimitRange]]

    reservations: Fact[Sequence[Reservation]]
    migrations: Fact[Sequence[PodMigrationJob]]
    live_changes: Fact[Sequence[Cgroups]]
    advice_profiles: Fact[Sequence[RecommendationProfile]]
    advice: Fact[Sequence[AnyAdvice]]
    metrics_server_problem: Fact[str]

    def has(self, component: str) -> bool:
        """Whether the addon is set to run it. Its workload may have been deleted, or be outside the cluster."""
        if component in self.workloads():
            return True
        if component == WEBHOOK:
            return any(map(is_ours, self.webhooks()))
        if component in (MANAGER, AGENT):
            marker = self.marker()
            return marker is not None and marker.data.get("agent" if component == AGENT else "manager") == "true"
        return component in self.leases()

    @property
    def is_acting(self) -> bool:
        """Whether the manager is meant to keep NodeMetrics, and to lend."""
        return Lifecycle.of(self.marker()).phase is Phase.ACTIVE

    def our_hooks(self) -> list[Webhook]:
        return [hook for each in self.webhooks() if is_ours(each) for hook in each.webhooks]

    def flags(self, component: str) -> dict[str, str]:
        workload = self.workloads().get(component)
        return workload.flags if workload else {}

    @cached_property
    def config(self) -> tuple[ClusterConfig, list[Remark]]:
        return ClusterConfig().updated(*self.settings())

    @property
    def config_name(self) -> str:
        return config_name(otherwise(self.workloads, {}))

    def setting(self, *parameters: str) -> tuple[str, Command]:
        """The fix that is to set these. Only vela knows the other parameters, which a new rendering would drop."""
        given, marker = " ".join(parameters), otherwise(self.marker, None)
        if marker and names.APPLICATION_NAME in marker.metadata.labels:
            fix = f"Set {given}. Run this in the checkout's root, or enable again from your registry"
            return fix, ("vela", "addon", "upgrade", "koordinator", *parameters)
        return f"Install it again with {given} beside your other parameters", ()

    def age(self, found: Object) -> float:
        created = found.metadata.creation_timestamp
        return self.now - (created.timestamp() if created else 0.0)


def is_component(workload: Workload) -> bool:
    return workload.name in COMPONENTS and is_ours(workload)


def config_name(workloads: Mapping[str, Workload]) -> str:
    flags = workloads[MANAGER].flags if MANAGER in workloads else {}
    return flags.get("--slo-config-name", sources.DEFAULT_NAME)
