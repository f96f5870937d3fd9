"""Reservation: capacity held on a node for pods that do not exist yet."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta

from koord.api.meta import Kind, Object, ObjectMeta, OwnerReference, Struct
from koord.api.quantity import ResourceList
from koord.api.references import Condition, ObjectReference, Time, stored_default
from koord.api.selector import LabelSelector


class ControllerReference(Struct, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""
    controller: bool | None = None
    block_owner_deletion: bool | None = None

    def names(self, owner: OwnerReference) -> bool:
        fields = ("api_version", "kind", "name", "uid")
        is_same = all(getattr(self, each) in ("", getattr(owner, each)) for each in fields)
        return is_same and self.controller in (None, owner.controller)


class Owner(Struct, frozen=True, kw_only=True):
    """A pod must fit every part that is given."""

    object: ObjectReference | None = None
    controller: ControllerReference | None = None
    label_selector: LabelSelector | None = None

    def matches(self, pod: ObjectMeta, namespace: str) -> bool:
        if (it := self.object) and not (
            it.name in ("", pod.name)
            and it.uid in ("", pod.uid)
            and it.namespace in ("", namespace)
            and it.kind in ("", "Pod")
            and it.api_version in ("", "v1")
        ):
            return False
        if (by := self.controller) and not (
            by.namespace in ("", namespace) and any(map(by.names, pod.owner_references))
        ):
            return False
        return self.label_selector is None or self.label_selector.matches(pod.labels)


class PreAllocationPolicy(Struct, frozen=True, kw_only=True):
    mode: Literal["Default", "Cluster"] = "Default"
    enable_multiple: bool = False


class Taint(Struct, frozen=True, kw_only=True):
    key: str
    effect: str
    value: str = ""
    time_added: Time | None = None


class ReservationSpec(Struct, frozen=True, kw_only=True):
    template: Annotated[Any, Meta(description="A pod template, which says what to reserve and where.")]
    owners: Annotated[tuple[Owner, ...], Meta(min_length=1, description="The pods that may use it.")]
    ttl: Annotated[str, stored_default("24h", "How long it lasts after its creation. 0s means for ever.")] = "24h"
    expires: Annotated[Time, Meta(description="When it ends, whatever its ttl.")] | None = None
    allocate_once: Annotated[bool, stored_default(True, "Whether the first owner uses it up.")] = True
    allocate_policy: Literal["Aligned", "Restricted"] | None = None
    pre_allocation: Annotated[bool, Meta(description="Reserve capacity that running pods still hold.")] = False
    pre_allocation_policy: PreAllocationPolicy | None = None
    unschedulable: Annotated[bool, Meta(description="Closed to new owners.")] = False
    taints: tuple[Taint, ...] = ()

    def is_for(self, pod: ObjectMeta, namespace: str) -> bool:
        return any(each.matches(pod, namespace) for each in self.owners)


class Phase(StrEnum):
    PENDING = "Pending"
    AVAILABLE = "Available"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class Allocated(Struct, frozen=True, kw_only=True):
    """The annotation that an owner gets as it is bound."""

    name: str = ""
    uid: str = ""


class ReservationStatus(Struct, frozen=True, kw_only=True):
    phase: Annotated[str, stored_default("Pending", "Pending, Available, Succeeded or Failed.")] = "Pending"
    node_name: str = ""
    allocatable: ResourceList = {}
    allocated: ResourceList = {}
    assigned: Annotated[
        dict[str, str], Meta(description="Its CPUs and devices, as a pod's annotations have them.")
    ] = {}
    current_owners: tuple[ObjectReference, ...] = ()
    conditions: tuple[Condition, ...] = ()


class Reservation(Object, frozen=True, kw_only=True):
    """Holds capacity on a node for pods that do not exist yet."""

    KIND = Kind("scheduling.koordinator.sh/v1alpha1", "Reservation", "reservations", namespaced=False)

    spec: ReservationSpec | None = None
    status: ReservationStatus = ReservationStatus()
