"""PodMigrationJob: the move of one pod to another node."""

from typing import Any

from koord.api.meta import Kind, Object, Struct
from koord.api.references import Condition, ObjectReference


class Preconditions(Struct, frozen=True, kw_only=True):
    """No effect: the pod's own UID always takes its place."""

    uid: str = ""
    """No effect."""
    resource_version: str = ""
    """No effect."""


class DeleteOptions(Struct, frozen=True, kw_only=True):
    """Passed on with the eviction or deletion. Default: the descheduler's defaultDeleteOptions."""

    api_version: str = ""
    """v1. It need not be given."""
    kind: str = ""
    """DeleteOptions. It need not be given."""
    dry_run: tuple[str, ...] = ()
    """With All, the API server only checks the request. The pod stays, and the job runs out of time."""
    grace_period_seconds: int | None = None
    """The seconds that the pod has to end. Default: its terminationGracePeriodSeconds."""
    ignore_store_read_error_with_cluster_breaking_potential: bool | None = None
    """Kubernetes' switch for deleting a corrupt object. Leave it unset."""
    orphan_dependents: bool | None = None
    """Kubernetes' older form of propagationPolicy: Orphan."""
    preconditions: Preconditions | None = None
    propagation_policy: str = ""
    """Orphan, Background or Foreground, for the objects that the pod owns."""


class ReservationOptions(Struct, frozen=True, kw_only=True):
    """How the new place is held, under ReservationFirst."""

    reservation_ref: ObjectReference | None = None
    """A Reservation to use, by its name. Default: the job makes one."""
    template: Any = None
    """The metadata and spec of a Reservation. They replace those parts of the one that the job makes."""
    preemption_options: dict[str, Any] | None = None
    """No effect."""


class MigrationSpec(Struct, frozen=True, kw_only=True):
    """Which pod to move, and how. It needs the descheduler."""

    pod_ref: ObjectReference
    """The pod, by namespace and name. Without a uid, it is the one that had the name when the job was made."""
    mode: str = ""
    """ReservationFirst or EvictDirectly. Default: the descheduler's defaultJobMode, which is ReservationFirst."""
    paused: bool = False
    """While it is true, the job neither acts nor expires. Default false."""
    ttl: str = ""
    """How long the job may take from its creation, such as 5m. Default 25m."""
    reservation_options: ReservationOptions | None = None
    delete_options: DeleteOptions | None = None


class PreemptedReservation(Struct, frozen=True, kw_only=True):
    namespace: str = ""
    """Its namespace."""
    name: str = ""
    """Its name."""
    node_name: str = ""
    """Its node."""
    phase: str = ""
    """Its phase."""
    preempted_pod_ref: ObjectReference | None = None
    """The pod that was preempted."""
    pods_ref: tuple[ObjectReference, ...] = ()
    """The pods that use it."""


class MigrationStatus(Struct, frozen=True, kw_only=True):
    """How far the move has come. The descheduler writes it."""

    phase: str = ""
    """Pending, Running, Succeeded, Failed or Aborted. Set it to Aborted to call the job off."""
    status: str = ""
    """The type of the latest condition, or Complete."""
    reason: str = ""
    """A code for why it waits or has failed, such as WaitForLimit or Unschedulable."""
    message: str = ""
    """Why it waits or has failed, in words."""
    conditions: tuple[Condition, ...] = ()
    """Its steps, such as ReservationCreated, ReservationScheduled, Eviction and BoundPodReady."""
    node_name: str = ""
    """The node that the pod moves to. Not set under EvictDirectly."""
    pod_ref: ObjectReference | None = None
    """The pod that has taken the reserved place. Not set under EvictDirectly."""
    preempted_pods_ref: tuple[ObjectReference, ...] = ()
    """Never written: a job preempts no pod."""
    preempted_pods_reservation: tuple[PreemptedReservation, ...] = ()
    """Never written: a job preempts no pod."""


class PodMigrationJob(Object, frozen=True, kw_only=True):
    """Moves one pod to another node."""

    KIND = Kind("scheduling.koordinator.sh/v1alpha1", "PodMigrationJob", "podmigrationjobs", False, ("pmj",))

    spec: MigrationSpec | None = None
    status: MigrationStatus = MigrationStatus()
