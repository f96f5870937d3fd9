"""Creates and deletes probes and placeholders. They live in our namespace, and go when the addon does."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from koord.api import names
from koord.api.core import Lease
from koord.api.meta import Json, Kind, Object, Struct, to_json
from koord.api.pod import Pod
from koord.api.references import Condition
from koord.api.shape import Shape
from koord.kube.client import Client
from koord.kube.errors import ConflictError, KubeError
from scheduler.ledger.holds import Hold
from scheduler.reservations.probes import Template

_CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced=True)
_VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)


class _Status(Struct, frozen=True, kw_only=True):
    phase: str = "Pending"
    conditions: tuple[Condition, ...] = ()


class StandIn(Object, frozen=True, kw_only=True):
    KIND = Pod.KIND

    spec: Shape = Shape()
    status: _Status = _Status()

    @property
    def reservation_uid(self) -> str:
        return self.metadata.labels.get(names.STANDS_FOR, "")

    @property
    def holds_room(self) -> bool:
        return bool(self.spec.node_name) and self.status.phase not in ("Succeeded", "Failed")

    @property
    def why_unplaced(self) -> str:
        found = (
            each for each in self.status.conditions if (each.type, each.reason) == ("PodScheduled", "Unschedulable")
        )
        return next((each.message for each in found), "")


@dataclass(frozen=True)
class Workshop:
    client: Client
    namespace: str
    lease_name: str
    image: str  # Empty without placeholder mode.
    pull_secrets: tuple[str, ...]

    def name_of(self, hold: Hold, pod: Json, beside: Iterable[StandIn] = ()) -> str:
        """The same for the same facts, so that a cache that is behind makes no second one."""
        facts = msgspec.json.encode([pod, sorted(each.metadata.uid for each in beside)], order="sorted")
        return f"reservation-{hold.uid}-{hashlib.sha256(facts).hexdigest()[:8]}"

    def create(self, hold: Hold, pod: Json, name: str) -> None:
        """Its owner is our Lease, which the addon declares. Raises KubeError."""
        if (lease := self.client.get(Lease, self.lease_name, self.namespace)) is None:
            raise KubeError(f"there is no Lease {self.lease_name}")
        metadata = {
            "name": name,
            "namespace": self.namespace,
            "labels": pod["metadata"]["labels"] | {names.STANDS_FOR: hold.uid},
            "annotations": {names.RESERVATION_NAME: hold.name},
            "ownerReferences": [to_json(lease.as_owner()) | {"controller": True}],
        }
        spec = pod["spec"] | {"imagePullSecrets": [{"name": each} for each in self.pull_secrets]}
        with suppress(ConflictError):
            self.client.create(Pod, {"metadata": metadata, "spec": spec})

    def delete(self, pods: Iterable[StandIn]) -> None:
        for each in pods:
            with suppress(ConflictError):
                self.client.delete(each)

    def current(self, hold: Hold) -> list[StandIn]:
        return self.client.list_all(StandIn, self.namespace, labels=f"{names.STANDS_FOR}={hold.uid}").items

    def volume_terms(self, template: Template) -> Iterator[list[Json]]:
        """Where each of its claims that is bound can be reached from. One that is not yet follows its pod."""
        for name in filter(None, template.claims):
            claim = self.client.get_whole(_CLAIM, name, template.namespace) or {}
            if (bound := claim.get("spec", {}).get("volumeName")) and (volume := self.client.get_whole(_VOLUME, bound)):
                required = volume["spec"].get("nodeAffinity", {}).get("required", {})
                yield from filter(None, [required.get("nodeSelectorTerms")])
