"""Reading the cluster. What is plentiful is listed once and then watched, and the rest is read each time."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad
from controllers.descheduler.facts.jobs import Job
from koord.api import lifecycle
from koord.api.core import ConfigMap, Node
from koord.api.lifecycle import Lifecycle
from koord.api.migration import PodMigrationJob
from koord.api.names import DEFAULT_NAMESPACE
from koord.api.pod import LIVE_AND_BOUND, Pod
from koord.config import colocation, sources
from koord.kube.client import Client, Obj
from koord.kube.errors import ApiError, KubeError
from koordctl.installed import AGENT, COMPONENTS, MANAGER, DaemonSet, Deployment, Workload
from koordctl.status import activity
from koordctl.status.facts import Addon, Event, Facts, Lease
from koordctl.status.feeds import Feed, is_forbidden
from koordctl.status.reports import AgentMetric, AgentReport

T = TypeVar("T")

_OURS = "app.kubernetes.io/part-of=koordinator"
_SMALL_REQUEST_SECONDS = 10.0
# A selector cannot say "or", and each one costs the API server a pass over all Events.
_EVENT_SELECTORS = (f"source={AGENT}", "reason=Descheduled", "reason=EvictedForCleanup")


class Observer:
    def __init__(self, client: Client, addon_namespace: str | None, namespace: str) -> None:
        """`namespace` is that of the Events to read, or empty for all."""
        self._client, self._addon_namespace = replace(client, timeout=_SMALL_REQUEST_SECONDS), addon_namespace
        self._nodes = Feed("nodes", client, Node, SeenNode.of)
        self._reports = Feed("nodemetrics", client, AgentMetric, AgentReport.of)
        self._pods = Feed("pods", client, Pod, PodLoad.of, fields=LIVE_AND_BOUND)
        self._jobs = Feed("podmigrationjobs", client, PodMigrationJob, Job.of)
        self._events = [
            Feed("events", client, Event, _of_interest, namespace=namespace, fields=each) for each in _EVENT_SELECTORS
        ]
        self._feeds: list[Feed[Any, Any]] = [self._nodes, self._reports, self._pods, self._jobs, *self._events]

    def start(self, stop: threading.Event | None) -> None:
        """With `stop`, it keeps up with the cluster until that is set. Raises KubeError."""
        self._client.server_version()  # So that bad credentials are tried once, and not by each feed.
        for feed in self._feeds:
            feed.start(stop)
        for feed in self._feeds:
            feed.settle()
        for feed in self._feeds:
            if feed.failure and feed not in (self._jobs, *self._events):
                raise KubeError(feed.failure)

    def look(self) -> Facts:
        """Raises KubeError."""
        reader = _AddonReader(self._client)
        try:
            addon = reader.read(self._addon_namespace)
        except ValueError as error:
            raise KubeError(f"the API server's answer cannot be read: {error}") from None
        events = [each for feed in self._events for each in feed.all() if each]
        return Facts(
            addon,
            self._nodes.known(),
            self._reports.known(),
            self._pods.known(),
            None if any(feed.known() is None for feed in self._events) else events,
            self._jobs.known(),
            denied=tuple(dict.fromkeys((*(each.what for each in self._feeds if each.is_denied), *reader.denied))),
            failed=tuple({each.what: each.failure for each in self._feeds if each.failure}.values()),
            behind=tuple(dict.fromkeys(each.what for each in self._feeds if each.is_behind)),
        )


def _of_interest(event: Event, _before: Event | None) -> Event | None:
    return event if event.reason in activity.OUTCOMES else None


class _AddonReader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.denied: list[str] = []

    def read(self, given_namespace: str | None) -> Addon:
        workloads: list[Workload] = [*self._ours(Deployment, given_namespace), *self._ours(DaemonSet, given_namespace)]
        workloads = [each for each in workloads if each.name in COMPONENTS]
        sees_workloads = bool(workloads) and not self.denied
        namespace = given_namespace or next((each.metadata.namespace for each in workloads), DEFAULT_NAMESPACE)
        workloads = [each for each in workloads if each.metadata.namespace == namespace]
        leases = self._allowed("leases", lambda: self._client.list_all(Lease, namespace).items)
        may_see, marker = self._config_map(lifecycle.NAME, namespace)
        config_name = next((each.flags.get("--slo-config-name") for each in workloads if each.name == MANAGER), None)
        settings = self._settings(config_name or sources.DEFAULT_NAME, namespace)
        phase = Lifecycle.of(marker).phase if may_see else None
        return Addon(namespace, phase, marker, workloads, leases or [], settings, sees_workloads)

    def _ours(self, kind: type[Obj], namespace: str | None) -> list[Obj]:
        """In any namespace, or else, for a user who may not look there, in the usual one."""
        for place in [namespace] if namespace else ["", DEFAULT_NAMESPACE]:
            try:
                return self._client.list_all(kind, place, labels=_OURS).items
            except ApiError as error:
                if not is_forbidden(error):
                    raise
        self.denied.append(kind.KIND.plural)
        return []

    def _settings(self, name: str, namespace: str) -> tuple[ConfigMap | None, ConfigMap | None] | None:
        may_see_own, own = self._config_map(name, namespace)
        may_see_ack, ack = self._config_map(sources.ACK_NAME, sources.ACK_NAMESPACE)
        return (own, ack) if may_see_own and (may_see_ack or sources.has_key(own, colocation.KEY)) else None

    def _config_map(self, name: str, namespace: str) -> tuple[bool, ConfigMap | None]:
        """Whether the user may read it, and what is there."""
        found = self._allowed(f"configmaps in {namespace}", lambda: [self._client.get(ConfigMap, name, namespace)])
        return (True, found[0]) if found else (False, None)

    def _allowed(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except ApiError as error:
            if not is_forbidden(error):
                raise
        self.denied.append(what)
        return None
