"""Reading the facts. What cannot be read is kept as its error, for the checks that need it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec import structs

from controllers.caches.hardware import SlimTopology
from controllers.caches.reports import SeenMetric, SlimMetric
from controllers.descheduler.config import document
from controllers.version.reconciler import minor
from koord.admission.catalog import Catalog
from koord.api import core, lifecycle
from koord.api.cgroups import Cgroups
from koord.api.core import ConfigMap, Namespace, PriorityClass, Secret
from koord.api.meta import T
from koord.api.migration import PodMigrationJob
from koord.api.profile import ClusterColocationProfile
from koord.api.recommendation import AckRecommendation, Recommendation, RecommendationProfile
from koord.api.reservation import Reservation
from koord.config import scheduling, sources
from koord.kube.client import Client
from koord.kube.errors import KubeError, expecting_kubernetes
from koordctl.doctor import objects, probes
from koordctl.doctor.facts import CERTIFICATES, AnyAdvice, Fact, Facts, Lacking, config_name, is_component, otherwise
from koordctl.doctor.objects import is_ours
from koordctl.doctor.reader import Reader
from koordctl.explain import components
from koordctl.installed import Deployment

_READERS = 4
_SETTINGS_NAMES = (sources.DEFAULT_NAME, sources.ACK_NAME, "ack-slo-manager-config")


def gather(client: Client, given_namespace: str | None) -> Facts:
    """Raises KubeError only if there is no cluster to ask, or it will not say whether the addon is there."""
    version = client.server_version()
    with expecting_kubernetes():
        now = probes.server_time(client)
    reader = Reader(client)
    each, by_name, get = reader.each, reader.by_name, client.get
    # A fact waits only for earlier ones, so the pool cannot lock up.
    with ThreadPoolExecutor(_READERS) as pool:

        def read(how: Callable[[], T]) -> Fact[T]:
            return pool.submit(how).result

        groups, all_workloads = read(reader.groups), read(lambda: reader.workloads(metadata_only=True))
        namespace = given_namespace or reader.home(otherwise(all_workloads, []))
        marker = read(lambda: get(ConfigMap, lifecycle.NAME, namespace))
        workloads = read(lambda: {it.name: it for it in reader.workloads(namespace) if is_component(it)})
        try:
            is_installed = bool(marker() or workloads())
        except KubeError:  # Anyone may see which kinds are served.
            is_installed = ClusterColocationProfile.KIND.api_version.partition("/")[0] in groups()

        def later(how: Callable[[], T]) -> Fact[T]:
            return read(how) if is_installed else _not_read

        def rights() -> Lacking:
            return probes.lacking_rights(client, namespace, with_policies=(minor(version) or 0) >= 30)

        name = config_name(otherwise(workloads, {}))
        namespaces = read(lambda: by_name(Namespace))
        admission = later(lambda: structs.replace(components.settings_of(client), own_namespace=namespace))
        catalog, pods = later(lambda: Catalog.of(each(ClusterColocationProfile))), later(reader.pods)
        metrics = later(lambda: {it.name: SeenMetric.of(it) for it in each(SlimMetric)})
        asking = later(lambda: list(each(RecommendationProfile)))
        advice: Fact[list[AnyAdvice]] = later(lambda: [*each(AckRecommendation), *each(Recommendation)])
        hooks = (core.MutatingWebhookConfiguration, core.ValidatingWebhookConfiguration)
        return Facts(
            now=now,
            version=version,
            namespace=namespace,
            is_installed=is_installed,
            unreadable=reader.unreadable,
            groups=groups,
            nodes=read(lambda: list(each(objects.Node))),
            namespaces=namespaces,
            all_workloads=all_workloads,
            webhooks=read(lambda: [it for kind in hooks for it in each(kind)]),
            vela=read(lambda: list(each(Deployment, labels="controller.oam.dev/name=vela-core"))),
            lacking=_not_read if is_installed else read(rights),
            agent_trial=read(lambda: probes.try_agent(client, namespace)),
            marker=marker,
            workloads=workloads,
            component_pods=later(lambda: [it for it in each(objects.ComponentPod, namespace) if is_ours(it)]),
            leases=later(lambda: reader.leases(namespace, now)),
            secret=later(lambda: get(Secret, CERTIFICATES, namespace)),
            webhook_trials=later(lambda: list(probes.try_webhook(client, namespaces(), admission()))),
            definitions=later(lambda: frozenset(by_name(objects.CustomResourceDefinition, metadata_only=True))),
            priority_classes=later(lambda: by_name(PriorityClass)),
            settings=later(lambda: reader.ours_and_acks(namespace, name, sources.ACK_NAME)),
            namesakes=later(lambda: reader.named(name, *_SETTINGS_NAMES)),
            scheduler_settings=later(lambda: get(ConfigMap, scheduling.CONFIG_MAP, namespace)),
            descheduler_settings=later(lambda: reader.ours_and_acks(namespace, document.NAME, document.NAME)),
            metrics=metrics,
            agents=later(lambda: components.agent_reports(client, []) if metrics() else {}),
            topologies=later(lambda: list(each(SlimTopology, metadata_only=True))),
            catalog=catalog,
            admission=admission,
            pods=pods,
            suspects=later(lambda: reader.suspects(pods(), namespaces(), catalog(), admission())),
            quotas=later(lambda: list(each(objects.ResourceQuota))),
            limit_ranges=later(lambda: list(each(objects.LimitRange))),
            reservations=later(lambda: list(each(Reservation))),
            migrations=later(lambda: list(each(PodMigrationJob))),
            live_changes=later(lambda: list(each(Cgroups))),
            advice_profiles=asking,
            advice=advice,
            metrics_server_problem=later(lambda: probes.metrics_server_problem(client) if asking() or advice() else ""),
        )


def _not_read() -> Any:
    raise KubeError("that is not read at this stage")
