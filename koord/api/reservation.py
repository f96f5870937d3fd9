"""Reservation: capacity held on a node for pods that do not exist yet."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta

from koord.api.meta import Kind, Object, ObjectMeta, OwnerReference, Struct
from koord.api.quantity import ResourceList
from koord.api.references import Condition, ObjectReference, Time, stored_default
from koord.api.selector import LabelSelector


class ControllerReference(Struct, frozen=True, kw_only=True):
    """One of the pod's ownerReferences. Each field that is given must match."""

    api_version: str = ""
    """Its group and version, such as apps/v1."""
    kind: str = ""
    """Its kind, such as ReplicaSet. A Deployment does not own its pods directly."""
    namespace: str = ""
    """The pod's namespace."""
    name: str = ""
    """Its name."""
    uid: str = ""
    """Its UID."""
    controller: bool | None = None
    """Whether that owner is the pod's controller. Default: either."""
    block_owner_deletion: bool | None = None
    """No effect."""

    def names(self, owner: OwnerReference) -> bool:
        fields = ("api_version", "kind", "name", "uid")
        is_same = all(getattr(self, each) in ("", getattr(owner, each)) for each in fields)
        return is_same and self.controller in (None, owner.controller)


class Owner(Struct, frozen=True, kw_only=True):
    """A pod must fit every part that is given."""

    object: ObjectReference | None = None
    """The pod itself. Each field that is given must match."""
    controller: ControllerReference | None = None
    label_selector: LabelSelector | None = None
    """The pod's labels, in any namespace."""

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
    """No effect, as preAllocation is not supported."""

    mode: Literal["Default", "Cluster"] = "Default"
    """No effect."""
    enable_multiple: bool = False
    """No effect."""


class Taint(Struct, frozen=True, kw_only=True):
    key: str
    """The key that a toleration must match."""
    effect: str
    """NoSchedule or NoExecute, which both only keep new owners out. PreferNoSchedule has no effect."""
    value: str = ""
    """The value that a toleration must match, unless its operator is Exists."""
    time_added: Time | None = None
    """No effect."""


class ReservationSpec(Struct, frozen=True, kw_only=True):
    """What to hold, for whom, and for how long."""

    template: Any
    """A pod template. Its requests and host ports are reserved, on a node where such a pod could run."""
    owners: Annotated[tuple[Owner, ...], Meta(min_length=1)]
    """The pods that may use it: those that fit any entry."""
    ttl: Annotated[str, stored_default("24h")] = "24h"
    """How long it lasts from its creation, placed or not. 0s is for ever. Default 24h."""
    expires: Time | None = None
    """When it ends, whatever its ttl."""
    allocate_once: Annotated[bool, stored_default(True)] = True
    """Whether the first owner uses it up. Otherwise owners share it. Default true."""
    allocate_policy: Literal["Aligned", "Restricted"] | None = None
    """Under Aligned an owner may add the node's free capacity, and under Restricted not. Default Aligned."""
    pre_allocation: bool = False
    """Not supported: with true it stays Pending, and says so. Default false."""
    pre_allocation_policy: PreAllocationPolicy | None = None
    unschedulable: bool = False
    """Closes it to new owners, unless their reservation-affinity tolerates that. Default false."""
    taints: tuple[Taint, ...] = ()
    """They close it to owners whose annotation reservation-affinity does not tolerate them."""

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
    """Where it is, and who uses it. The scheduler's extender writes it."""

    phase: Annotated[str, stored_default("Pending")] = "Pending"
    """Pending with no node, then Available, and at last Succeeded if it is used up, or Failed if it expires."""
    node_name: str = ""
    """The node that it is on."""
    allocatable: ResourceList = {}
    """What it holds, by resource."""
    allocated: ResourceList = {}
    """How much of allocatable its owners use."""
    assigned: dict[str, str] = {}
    """Its CPUs and devices, as a pod's annotations have them."""
    current_owners: tuple[ObjectReference, ...] = ()
    """The pods that use it."""
    conditions: tuple[Condition, ...] = ()
    """Scheduled, which says why it has no node; Ready; and FullySupported, if a part of the template is left out."""


class Reservation(Object, frozen=True, kw_only=True):
    """Holds capacity on a node for pods that do not exist yet."""

    KIND = Kind("scheduling.koordinator.sh/v1alpha1", "Reservation", "reservations", namespaced=False)

    spec: ReservationSpec | None = None
    status: ReservationStatus = ReservationStatus()
