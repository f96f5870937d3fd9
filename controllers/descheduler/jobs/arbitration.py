"""Which waiting jobs may start. One that a filter stops fails, and one that a limit stops waits. It does no I/O."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from controllers.descheduler.config.evictors import Mode
from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.jobs import Job, Phase, Record
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.jobs.progress import Progress
from controllers.descheduler.planning import filters
from controllers.descheduler.planning.draft import Draft
from koord.api.migration import MigrationStatus, ReservationOptions
from koord.api.references import ObjectReference

FORBIDDEN, MISSING_POD = "ForbiddenMigratePod", "MissingPod"
_NEVER_REUSE_NAMES = ("ReplicaSet", "ReplicationController", "Job")
_NAME = re.compile(r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?")


class Halt(NamedTuple):
    """Why no pod is evicted at all."""

    reason: str
    message: str


DRY_RUN = Halt("DryRun", "the descheduler evicts nothing, as its configuration has dryRun")


class Verdict(NamedTuple):
    job: Job
    status: MigrationStatus
    pod: Resident | None = None  # The one of that name, as far as we know.
    record: Record | None = None  # If it may start.


def arbitrate(cluster: Cluster, draft: Draft | Halt, *, now: float) -> Iterator[Verdict]:
    waiting = [
        (job, cluster.pods.get(job.pod_key)) for job in cluster.jobs.values() if job.is_open and not job.is_active
    ]
    taken = {job.record.pod: job.name for job in cluster.jobs.values() if job.is_active}

    def order(job: Job, pod: Resident | None) -> tuple[object, ...]:
        if pod is None or isinstance(draft, Halt):
            return -1, job.name
        return not draft.limits.is_under_way(pod), pod.order(), job.created_at, job.name

    for job, pod in sorted(waiting, key=lambda each: order(*each)):
        progress = Progress(job, now=now)
        if fault := _fault(job):
            yield Verdict(job, progress.fail(*fault), pod)
        elif job.spec.paused:
            yield Verdict(job, progress.say("Paused", "it is paused"), pod)
        elif now >= job.deadline:
            yield Verdict(job, progress.time_out(), pod)
        elif why := _absence(job, pod):
            yield Verdict(job, progress.fail(MISSING_POD, why), pod)
        elif isinstance(draft, Halt):
            yield Verdict(job, progress.say(*draft), pod)
        elif pod and pod.uid in taken:
            yield Verdict(job, progress.fail(FORBIDDEN, f"the pod has the job {taken[pod.uid]} already"), pod)
        elif pod:
            yield (verdict := _judge(job, pod, draft, progress))
            taken |= {pod.uid: job.name} if verdict.record else {}


def _fault(job: Job) -> tuple[str, str] | None:
    pod, named = job.spec.pod_ref, _reservation_name(job)
    if not (_NAME.fullmatch(pod.name) and _NAME.fullmatch(pod.namespace) and pod.kind in ("", "Pod")):
        return "InvalidPodRef", "spec.podRef needs the namespace and the name of a Pod"
    if job.spec.mode not in ("", *Mode):
        return "InvalidSpec", f"spec.mode is {job.spec.mode[:64]!r}, and not {' or '.join(Mode)}"
    if not (isinstance(named, str) and _NAME.fullmatch(named)):
        return "InvalidSpec", "spec.reservationOptions has a name that no Reservation can have"
    return ("InvalidSpec", job.problem) if job.problem else None


def _absence(job: Job, pod: Resident | None) -> str:
    """Without a UID, a job means the pod that had the name when the job was made."""
    if pod is None:
        return f"there is no pod {job.pod_key}"
    uid = job.spec.pod_ref.uid
    if uid != pod.uid if uid else pod.created_at > job.created_at:
        return f"pod {job.pod_key} has been replaced by another of that name"
    may_be_namesake = pod.node and not (pod.controller and pod.controller.kind in _NEVER_REUSE_NAMES)
    if not uid and pod.created_at == job.created_at and may_be_namesake:  # Both are in whole seconds.
        return f"pod {job.pod_key} was made in the same second as the job, so it may be a replacement; give podRef.uid"
    return ""


def _judge(job: Job, pod: Resident, draft: Draft, progress: Progress) -> Verdict:
    planned = job.record if job.record.pod == pod.uid else Record(version=1, pod=pod.uid)
    profile = draft.config.profile(planned.profile)
    args = profile.migration
    reserves = (job.spec.mode or args.default_job_mode) == Mode.RESERVATION_FIRST and pod.is_live
    is_placed_only = reserves and not pod.node  # Nothing will be evicted.
    why = "" if is_placed_only else filters.objection(pod, profile.job_filters, draft)
    if why := why or (filters.scheduler_objection(pod, args) if reserves else ""):
        return Verdict(job, progress.fail(FORBIDDEN, f"the pod may not be moved: {why}"), pod)
    if args.dry_run:
        return Verdict(job, progress.say(*DRY_RUN), pod)
    if why := draft.limits.objection(pod, args):
        return Verdict(job, progress.say("WaitForLimit", why), pod)
    use = draft.use.of(pod)
    record = replace(
        planned,
        job=job.uid,
        key=pod.key,
        node=pod.node,
        workload=draft.cluster.workload_uid(pod),
        millicores=min(use.millicores, 2**53),
        bytes=min(use.bytes, 2**53),
        is_prod=pod.habits.is_prod,
        at=draft.now,
        turns=draft.move(pod, planned.target, profile),
        reservation=_reservation_name(job) if reserves else "",
        makes_reservation=reserves and not _users_reservation(job),
    )
    return Verdict(job, progress.set(phase=Phase.RUNNING.value, reason="", message=""), pod, record)


def _users_reservation(job: Job) -> str:
    """We fill in reservationRef too, and a copy of the job then has that."""
    name = ((job.spec.reservation_options or ReservationOptions()).reservation_ref or ObjectReference()).name
    return "" if job.record.makes_reservation and name == job.record.reservation else name


def _reservation_name(job: Job) -> str:
    options = job.spec.reservation_options or ReservationOptions()
    metadata = options.template.get("metadata") if isinstance(options.template, dict) else None
    in_template = metadata.get("name") if isinstance(metadata, dict) else None
    name: str = _users_reservation(job) or in_template or job.uid
    return name
