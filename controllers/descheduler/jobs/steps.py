"""The next step of a job that runs. It goes only by what is stored, so any leader takes the same. It does no I/O."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from controllers.descheduler.facts.jobs import Job, Phase
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.jobs.arbitration import FORBIDDEN, MISSING_POD
from controllers.descheduler.jobs.progress import Progress
from koord.api import reservation as reservations
from koord.api.migration import MigrationStatus
from koord.api.references import Condition, ObjectReference
from koord.api.reservation import Reservation

EVICTION, CREATED, SCHEDULED = "Eviction", "ReservationCreated", "ReservationScheduled"
_UNSCHEDULABLE_SECONDS = 10  # Room is often freed a moment later.
_LAST_SECONDS = 30  # So close to its end, a replacement might find the Reservation gone.


class Act(Enum):
    RESERVE = auto()
    EVICT = auto()


class Obstacle(NamedTuple):
    reason: str  # With FORBIDDEN the job fails, and with any other it waits.
    message: str


class Sight(NamedTuple):
    reservation: Reservation | None
    pod_named: Callable[[str], Resident | None]
    obstacle: Callable[[Resident], Obstacle | None]  # To evicting it now.


class Step(NamedTuple):
    """The status is written before the act."""

    status: MigrationStatus
    act: Act | None = None


def advance(job: Job, sight: Sight, *, now: float) -> Step:
    mover = _Mover(job, sight, now)
    step = mover.reserved() if job.record.reservation else mover.direct()
    if step.status.phase == Phase.SUCCEEDED:
        return step
    if job.spec.paused:
        return Step(Progress(job, now=now).say("Paused", "it is paused"))
    # A Reservation of ours expires with its job, so that is no reason of its own.
    has_own_reason = step.status.phase == Phase.FAILED and step.status.reason != "ReservationExpired"
    return step if now < job.deadline or has_own_reason else Step(Progress(job, now=now).time_out())


class _Mover:
    def __init__(self, job: Job, sight: Sight, now: float) -> None:
        self._job, self._sight, self._now, self._progress = job, sight, now, Progress(job, now=now)
        found = sight.pod_named(job.record.key)
        self._pod = pod = found if found and found.uid == job.record.pod else None
        self._was_asked = job.condition(EVICTION) is not None
        self._is_going = pod is None or pod.is_leaving or (self._was_asked and pod.is_asked)

    def direct(self) -> Step:
        if self._is_going and not self._was_asked:
            return self._missing()
        if self._pod is not None:
            return self._going() if self._is_going else self._evict(self._pod)
        self._progress.meet(EVICTION, "EvictComplete")
        return Step(self._progress.succeed(f"pod {self._job.record.key} has gone"))

    def reserved(self) -> Step:
        job, progress, pod, held = self._job, self._progress, self._pod, self._sight.reservation
        if self._is_going and not self._was_asked:
            return self._missing()
        if held is None:
            if job.record.makes_reservation and job.condition(CREATED) is None:
                return Step(progress.status, Act.RESERVE)
            return Step(progress.fail("MissingReservation", f"there is no Reservation {job.record.reservation}"))
        if job.record.makes_reservation and all(each.uid != job.uid for each in held.metadata.owner_references):
            return Step(progress.fail("FailedCreateReservation", f"another Reservation has the name {held.name}"))
        progress.meet(CREATED)
        if not job.record.node and pod is not None and pod.node:
            return self._arrived(pod)
        if held.status.phase == reservations.Phase.FAILED:
            return Step(progress.fail("ReservationExpired", f"Reservation {held.name} has expired"))
        if not held.status.node_name:
            return self._unplaced(held)
        progress.meet(SCHEDULED)
        progress.set(node_name=held.status.node_name)
        if not job.record.node:
            return self._awaited(held)
        if pod is not None and not self._is_going:
            return Step(progress.fail(FORBIDDEN, why)) if (why := _useless(held, pod)) else self._evict(pod)
        if pod is not None:
            return self._going()
        progress.meet(EVICTION, "EvictComplete")
        return self._awaited(held)

    def _missing(self) -> Step:
        return Step(self._progress.fail(MISSING_POD, f"pod {self._job.record.key} went before it was evicted"))

    def _unplaced(self, held: Reservation) -> Step:
        told = next((each for each in held.status.conditions if each.type == "Scheduled"), Condition())
        if told.status != "False":
            why = f"Reservation {held.name} has no node yet; if that lasts, see whether koord-scheduler runs"
            return Step(self._progress.wait(SCHEDULED, "WaitForReservation", why))
        if told.reason != "Unschedulable":
            return Step(self._progress.fail("FailedCreateReservation", f"Reservation {held.name}: {told.message}"))
        why = f"no other node has room for the pod: {told.message}"
        status, before = self._progress.wait(SCHEDULED, "Unschedulable", why), self._job.condition(SCHEDULED)
        since = before.last_transition_time if before and before.reason == "Unschedulable" else None
        is_final = since is not None and self._now - since.timestamp() >= _UNSCHEDULABLE_SECONDS
        return Step(self._progress.fail("Unschedulable", why) if is_final else status)

    def _evict(self, pod: Resident) -> Step:
        job, progress = self._job, self._progress
        margin = min(_LAST_SECONDS, (job.deadline - job.created_at) / 4)
        if job.record.reservation and job.deadline - self._now < margin:
            return Step(job.source.status)
        if obstacle := self._sight.obstacle(pod):
            return Step(progress.fail(*obstacle) if obstacle.reason == FORBIDDEN else progress.say(*obstacle))
        last = job.condition(EVICTION) or Condition(reason="Evicting", message=f"pod {pod.key} is being evicted")
        return Step(progress.wait(EVICTION, last.reason, last.message), Act.EVICT)

    def _going(self) -> Step:
        assert self._pod is not None
        how = "is terminating" if self._pod.is_leaving else "has been asked to leave"
        return Step(self._progress.wait(EVICTION, "Evicting", f"pod {self._pod.key} {how}"))

    def _awaited(self, held: Reservation) -> Step:
        """A shared Reservation may have had other owners before."""
        is_used_up = held.status.phase == reservations.Phase.SUCCEEDED
        for owner in held.status.current_owners:
            found = self._sight.pod_named(f"{owner.namespace}/{owner.name}")
            found = found if found and found.uid == owner.uid else None
            if is_used_up and not self._job.record.node and owner.uid != self._job.record.pod:
                return Step(self._progress.fail(FORBIDDEN, f"pod {owner.name} has taken Reservation {held.name}"))
            if is_used_up and found is None:
                return Step(self._progress.fail(MISSING_POD, f"the new pod, {owner.name}, has gone"))
            if found and found.node and (is_used_up or found.created_at >= int(self._job.record.at)):
                return self._arrived(found)
        why = f"no pod has taken Reservation {held.name} yet"
        return Step(self._progress.wait("ReservationBound", "WaitForPodBindReservation", why))

    def _arrived(self, pod: Resident) -> Step:
        progress = self._progress
        progress.set(node_name=pod.node, pod_ref=ObjectReference(namespace=pod.namespace, name=pod.name, uid=pod.uid))
        if not self._job.record.node:
            progress.meet("PodScheduled")
            return Step(progress.succeed(f"pod {pod.key} is on {pod.node}"))
        progress.meet("ReservationBound")
        progress.meet("PodBoundReservation")
        if not (pod.is_ready or pod.phase == "Succeeded"):
            return Step(progress.wait("BoundPodReady", "WaitForBoundPodReady", f"pod {pod.key} is not ready yet"))
        progress.meet("BoundPodReady")
        return Step(progress.succeed(f"pod {pod.key} is ready on {pod.node}"))


def _useless(held: Reservation, pod: Resident) -> str:
    if held.status.phase != reservations.Phase.AVAILABLE:
        return f"another pod has taken Reservation {held.name}"
    if held.status.node_name == pod.node:
        return f"Reservation {held.name} is on the pod's own node"
    if not (held.spec and held.spec.is_for(pod.reference().metadata, pod.namespace)):
        return f"Reservation {held.name} does not have the pod among its owners"
    if held.spec.unschedulable or held.spec.taints or held.metadata.deletion_timestamp:
        return f"Reservation {held.name} is closed to new owners"
    return ""
