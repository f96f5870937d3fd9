"""The reads that take more than one request."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeVar

from msgspec import structs

from controllers.caches.pods import PodLoad
from controllers.profiles import missed
from koord.admission.catalog import Catalog
from koord.admission.mutation import Settings, exemption
from koord.api import lifecycle
from koord.api.core import ConfigMap, Namespace
from koord.api.meta import Object, Struct, decode
from koord.api.names import DEFAULT_NAMESPACE
from koord.api.pod import Pod
from koord.config import sources
from koord.kube.client import Client
from koord.kube.errors import NotFoundError
from koordctl.doctor.facts import Pods, Suspects, is_component, otherwise
from koordctl.doctor.objects import Lease
from koordctl.installed import LEASES, DaemonSet, Deployment, Workload
from scheduler.state import LIVE

Obj = TypeVar("Obj", bound=Object)

MAX_SUSPECTS = 500  # Each costs a request.
_RENEWAL_SECONDS = 5.0


class _Group(Struct, frozen=True, kw_only=True):
    name: str


class _Groups(Struct, frozen=True, kw_only=True):
    groups: tuple[_Group, ...] = ()


@dataclass(frozen=True)
class Reader:
    client: Client
    unreadable: list[tuple[str, str]] = field(default_factory=list)

    def each(self, kind: type[Obj], namespace: str = "", **selection: Any) -> Iterator[Obj]:
        """None, for a kind that is not served."""
        with suppress(NotFoundError):
            for page in self.client.pages(kind, namespace, **selection):
                self.unreadable.extend((kind.KIND.name.lower(), key) for key in page.unreadable_keys)
                yield from page.items

    def by_name(self, kind: type[Obj], namespace: str = "", **selection: Any) -> dict[str, Obj]:
        return {each.name: each for each in self.each(kind, namespace, **selection)}

    def groups(self) -> frozenset[str]:
        return frozenset(each.name for each in decode(self.client.send("GET", "/apis"), _Groups).groups)

    def workloads(self, namespace: str = "", **selection: Any) -> list[Workload]:
        return [*self.each(Deployment, namespace, **selection), *self.each(DaemonSet, namespace, **selection)]

    def named(self, *names: str) -> list[ConfigMap]:
        """In any namespace, without their data."""
        selections = (f"metadata.name={name}" for name in dict.fromkeys(names))
        return [each for fields in selections for each in self.each(ConfigMap, fields=fields, metadata_only=True)]

    def home(self, workloads: Sequence[Workload]) -> str:
        """The marker comes second: a broken install has none, and a backup may hold a copy."""
        found: list[Object] = [*filter(is_component, workloads), *otherwise(lambda: self.named(lifecycle.NAME), [])]
        return next((each.metadata.namespace for each in found), DEFAULT_NAMESPACE)

    def ours_and_acks(self, namespace: str, name: str, ack_name: str) -> tuple[ConfigMap | None, ConfigMap | None]:
        return self.client.get(ConfigMap, name, namespace), self.client.get(ConfigMap, ack_name, sources.ACK_NAMESPACE)

    def leases(self, namespace: str, now: float) -> dict[str, Lease]:
        """One that looks free is read again: it may be changing hands, or its holder's clock may be behind."""
        ours = {name for names in LEASES.values() for name in names}
        found = {name: each for name, each in self.by_name(Lease, namespace).items() if name in ours}
        if all(each.is_held(now) for each in found.values()):
            return found
        time.sleep(_RENEWAL_SECONDS)
        for name, each in self.by_name(Lease, namespace).items():
            if name in found and each.spec.holder_identity and each.spec != found[name].spec:
                renewed = structs.replace(each.spec, renew_time=datetime.fromtimestamp(now, UTC))
                found[name] = structs.replace(each, spec=renewed)
        return found

    def pods(self) -> Pods:
        """As the manager keeps them, so that a large cluster's fit in memory."""
        live, unplaced = [], []
        for pod in self.each(Pod, fields=LIVE):
            try:
                live.append(PodLoad.of(pod))
            except ValueError:
                self.unreadable.append(("pod", pod.key))
                continue
            if not (pod.spec.node_name or pod.metadata.deletion_timestamp):
                unplaced.append(pod)
        return Pods(live, unplaced)

    def suspects(
        self, pods: Pods, namespaces: Mapping[str, Namespace], catalog: Catalog, settings: Settings
    ) -> Suspects:
        judged = {name: it for name, it in namespaces.items() if not exemption(name, it.metadata.labels, settings)}
        matching = [
            pod
            for pod in pods.live
            if (namespace := judged.get(pod.key.partition("/")[0])) and missed.in_force(pod, namespace, catalog)
        ]
        found = []
        for pod in matching[:MAX_SUSPECTS]:
            namespace_name, _, name = pod.key.partition("/")
            whole = self.client.get_whole(Pod.KIND, name, namespace_name)
            if whole and whole["metadata"]["uid"] == pod.uid and not whole["metadata"].get("deletionTimestamp"):
                found.append((pod, whole))
        return Suspects(found, max(0, len(matching) - MAX_SUSPECTS))
