"""The webhook's view of the cluster."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from koord.admission.catalog import Catalog
from koord.api.core import ConfigMap, Namespace, Node, PriorityClass
from koord.api.meta import Object, ObjectMeta
from koord.api.profile import ClusterColocationProfile
from koord.api.reservation import Phase, Reservation, ReservationSpec
from koord.kube.catalog import LiveCatalog
from koord.kube.events import Notice
from koord.runtime.daemon import Daemon
from webhook import metrics

_LIVE_READ_SECONDS = 2.0


class Cluster(Protocol):
    """A method that has to ask the API server raises KubeError if that fails."""

    def catalog(self) -> Catalog: ...

    def namespace(self, name: str) -> Namespace | None: ...

    def priority_class(self, name: str) -> PriorityClass | None: ...

    def config_map(self, namespace: str, name: str) -> ConfigMap | None: ...

    def nodes(self) -> Sequence[Node]: ...

    def reservations(self) -> Sequence[Reservation]: ...

    def report(self, about: Object, topic: str, notices: Sequence[Notice]) -> None: ...


class LiveCluster:
    """Pods are answered from caches. An object created a moment ago may not be there yet, so a miss is read live.

    Nodes and ConfigMaps are needed too seldom to be worth the memory.
    """

    def __init__(self, daemon: Daemon, *, routes: bool = False) -> None:
        self._client = replace(daemon.client, timeout=_LIVE_READ_SECONDS)
        self._events = daemon.events
        profiles = daemon.informer(ClusterColocationProfile)
        self._catalog = LiveCatalog(profiles)
        self._namespaces = daemon.informer(Namespace)
        self._priority_classes = daemon.informer(PriorityClass)
        profiles.subscribe(self._profile_changed)
        self._open: Sequence[Reservation] = ()
        if routes:
            self._reservations = daemon.cache(Reservation, _only_owners)
            self._reservations.subscribe(self._reservation_changed)

    def catalog(self) -> Catalog:
        return self._catalog.get()

    def namespace(self, name: str) -> Namespace | None:
        return self._namespaces.get(name) or self._client.get(Namespace, name)

    def priority_class(self, name: str) -> PriorityClass | None:
        if "/" in name or "%" in name or name in (".", ".."):  # No object has such a name.
            return None
        return self._priority_classes.get(name) or self._client.get(PriorityClass, name)

    def config_map(self, namespace: str, name: str) -> ConfigMap | None:
        return self._client.get(ConfigMap, name, namespace)

    def nodes(self) -> Sequence[Node]:
        return self._client.list_all(Node, metadata_only=True).items

    def reservations(self) -> Sequence[Reservation]:
        return self._open

    def report(self, about: Object, topic: str, notices: Sequence[Notice]) -> None:
        self._events.report(about, topic, notices)

    def _reservation_changed(self, _old: Reservation | None, _new: Reservation | None) -> None:
        self._open = [each for each in self._reservations.all() if each.spec]

    def _profile_changed(self, old: ClusterColocationProfile | None, new: ClusterColocationProfile | None) -> None:
        if new is not None and (rule := self._catalog.rule(new.name)):
            # It may have been written while the webhook was down.
            self.report(new, "spec", [Notice("InvalidProfile", problem) for problem in rule.problems()])
        elif old is not None:
            metrics.forget_profile(old.name)


def _only_owners(given: Reservation, _before: Reservation | None) -> Reservation:
    """One that has ended has no spec left."""
    spec = given.spec if given.status.phase not in (Phase.SUCCEEDED, Phase.FAILED) else None
    return Reservation(
        metadata=ObjectMeta(name=given.name), spec=spec and ReservationSpec(template=None, owners=spec.owners)
    )
