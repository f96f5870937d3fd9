"""PodMigrationJob: the move of one pod to another node."""

from typing import Annotated, Any

from msgspec import Meta

from koord.api.meta import Kind, Object, Struct
from koord.api.references import Condition, ObjectReference


class Preconditions(Struct, frozen=True, kw_only=True):
    uid: str = ""
    resource_version: str = ""


class DeleteOptions(Struct, frozen=True, kw_only=True):
    api_version: str = ""
    kind: str = ""
    dry_run: tuple[str, ...] = ()
    grace_period_seconds: int | None = None
    ignore_store_read_error_with_cluster_breaking_potential: bool | None = None
    orphan_dependents: bool | None = None
    preconditions: Preconditions | None = None
    propagation_policy: str = ""


class ReservationOptions(Struct, frozen=True, kw_only=True):
    reservation_ref: ObjectReference | None = None
    template: Any = None
    preemption_options: dict[str, Any] | None = None


class MigrationSpec(Struct, frozen=True, kw_only=True):
    pod_ref: Annotated[ObjectReference, Meta(description="The pod to move.")]
    mode: Annotated[str, Meta(description="ReservationFirst, the default, or EvictDirectly.")] = ""
    paused: Annotated[bool, Meta(description="Holds the job back.")] = False
    ttl: Annotated[str, Meta(description="How long it may take, such as 5m.")] = ""
    reservation_options: ReservationOptions | None = None
    delete_options: DeleteOptions | None = None


class PreemptedReservation(Struct, frozen=True, kw_only=True):
    namespace: str = ""
    name: str = ""
    node_name: str = ""
    phase: str = ""
    preempted_pod_ref: ObjectReference | None = None
    pods_ref: tuple[ObjectReference, ...] = ()


class MigrationStatus(Struct, frozen=True, kw_only=True):
    phase: Annotated[str, Meta(description="Pending, Running, Succeeded, Failed or Aborted.")] = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    conditions: tuple[Condition, ...] = ()
    node_name: str = ""
    pod_ref: Annotated[ObjectReference, Meta(description="The new pod.")] | None = None
    preempted_pods_ref: tuple[ObjectReference, ...] = ()
    preempted_pods_reservation: tuple[PreemptedReservation, ...] = ()


class PodMigrationJob(Object, frozen=True, kw_only=True):
    """Moves one pod to another node."""

    KIND = Kind("scheduling.koordinator.sh/v1alpha1", "PodMigrationJob", "podmigrationjobs", False, ("pmj",))

    spec: MigrationSpec | None = None
    status: MigrationStatus = MigrationStatus()
