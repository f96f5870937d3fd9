"""Carries out what arbitration and the steps decide. Every write of a job is on condition that it has not changed."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

from controllers.descheduler import metrics
from controllers.descheduler.config.evictors import MigrationArgs
from controllers.descheduler.facts.jobs import KEPT_SECONDS, Job, Phase
from controllers.descheduler.facts.pods import Resident, SeenPod
from controllers.descheduler.jobs import checks, manifests
from controllers.descheduler.jobs.arbitration import MISSING_POD, Halt, Verdict, arbitrate
from controllers.descheduler.jobs.evictor import Evictor
from controllers.descheduler.jobs.progress import Progress
from controllers.descheduler.jobs.steps import CREATED, EVICTION, Act, Obstacle, Sight, Step, advance
from controllers.descheduler.planning.draft import Draft
from controllers.descheduler.state import State
from koord.api import names
from koord.api import reservation as reservations
from koord.api.meta import Json, to_json
from koord.api.migration import MigrationStatus
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.kube.client import Client, if_unchanged
from koord.kube.errors import ApiError, ConflictError, KubeError, NotFoundError
from koord.kube.events import Notice, Recorder

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5.0
_PASS_SECONDS = 2.0  # For how long one pass over the jobs waits for turns to evict.
_DRAFT_SECONDS = 2.0


class Controller:
    def __init__(self, state: State, client: Client, events: Recorder, evictor: Evictor) -> None:
        self._state, self._client, self._events, self._evictor = state, client, events, evictor
        self._retry_at: dict[str, float] = {}
        self._evict_at: dict[str, float] = {}
        self._in_doubt: Job | None = None
        self._draft: Draft | Halt | None = None
        self._pass_ends_at = 0.0

    def follow(self) -> None:
        """Takes each job that runs one step further, and clears up after those that have ended."""
        state, started = self._state, time.monotonic()
        with state.lock:
            jobs = sorted(state.cluster.jobs.values(), key=lambda each: (each.record.at, each.name))
        for times in (self._retry_at, self._evict_at):
            for uid in [uid for uid, at in times.items() if at <= started]:
                del times[uid]
        state.is_busy, phases = any(each.is_open for each in jobs), Counter(each.phase for each in jobs)
        for phase in (Phase.PENDING, Phase.RUNNING):
            metrics.OPEN_JOBS.labels(phase).set(phases[phase])
        self._draft, self._pass_ends_at = None, started + _PASS_SECONDS
        open_for = {each.pod_key for each in jobs if each.is_open}
        for job in (each for each in jobs if each.uid not in self._retry_at):
            with self._alone(job):
                if job.is_active:
                    self._advance(job)
                elif not job.is_open:
                    self._tidy(job, is_followed=job.pod_key in open_for)

    def arbitrate(self) -> None:
        """Raises KubeError while it cannot tell whether a job has started, as that would count against the limits."""
        state, now = self._state, time.time()
        if self._in_doubt:
            state.refresh(self._in_doubt)
            self._in_doubt = None
        with state.lock:
            if all(each.is_active or not each.is_open for each in state.cluster.jobs.values()):
                return
            verdicts = list(arbitrate(state.cluster, state.draft(now=now), now=now))
        for verdict in (each for each in verdicts if each.job.uid not in self._retry_at):
            with self._alone(verdict.job):
                self._carry_out(verdict)
            if self._in_doubt:
                return

    @contextmanager
    def _alone(self, job: Job) -> Iterator[None]:
        """What goes wrong with one job holds up no other."""
        try:
            try:
                yield
            except (ConflictError, NotFoundError):
                self._state.refresh(job)
                self._state.changed.set()
        except Exception as error:
            self._retry_at[job.uid] = time.monotonic() + _RETRY_SECONDS
            details = {"job": job.name, "error": error}
            log.warning("cannot work on a job; will retry", extra=details, exc_info=not isinstance(error, KubeError))

    def _carry_out(self, verdict: Verdict) -> None:
        job, status, pod, record = verdict
        if status.reason == MISSING_POD:  # Our watch may be behind.
            found = self._live_pod(job.pod_key)
            if (found and found.uid) != (pod and pod.uid):
                return
        if record is None:
            self._write(job, status)
            return
        annotations = {names.MIGRATION: record.encode(), names.PASSED_ARBITRATION: "true"}
        spec: Json = {"podRef": {"uid": record.pod}}
        if record.reservation:
            spec["reservationOptions"] = {"reservationRef": {"name": record.reservation}}
        metadata = {"resourceVersion": job.source.metadata.resource_version, "annotations": annotations}
        self._in_doubt = job = self._state.enter(self._client.patch(job.source, {"metadata": metadata, "spec": spec}))
        self._write(job, status)
        self._in_doubt = None

    def _advance(self, job: Job) -> None:
        """What the watches show is enough to wait. To act or to fail, the API server must show the same."""
        cluster, obstacle = self._state.cluster, partial(self._obstacle, job)
        held = cluster.reservations.get(job.record.reservation)
        # The checks take time, so they are left out while its turn has not come.
        sight = Sight(held, cluster.pods.get, lambda pod: obstacle(pod) if self._has_turn(job) else None)
        step = advance(job, sight, now=time.time())
        if step.act is Act.EVICT and not self._has_turn(job):
            return
        pod_named = cache(self._live_pod)
        if step.act or step.status.phase == Phase.FAILED:
            # In this order: if the replacement has taken the Reservation, the old pod is then seen to be leaving.
            live = self._client.get(Reservation, job.record.reservation) if job.record.reservation else None
            seen, step = step, advance(job, Sight(live, pod_named, obstacle), now=time.time())
            if _gist(seen) != _gist(step):  # The limits go by the watches, so no job may get ahead of them.
                return
        if step.act and step.status == job.source.status and not self._state.refresh(job):
            return  # With no write to conflict with it, a pause or an abort would go unnoticed.
        job = self._write(job, step.status)
        if step.act is Act.RESERVE:
            self._reserve(job)
        elif step.act is Act.EVICT and (pod := pod_named(job.record.key)):
            self._evict(job, pod)

    def _obstacle(self, job: Job, pod: Resident) -> Obstacle | None:
        """A draft takes time to make on a large cluster, so several jobs share one."""
        with self._state.lock:
            now, draft = time.time(), self._draft
            if not isinstance(draft, Draft) or now > draft.now + _DRAFT_SECONDS or not draft.has(job):
                self._draft = draft = self._state.draft(now=now)
            return checks.obstacle(job, pod, draft)

    def _args(self, job: Job) -> MigrationArgs:
        assert self._state.found.config is not None
        return self._state.found.config.profile(job.record.profile).migration

    def _has_turn(self, job: Job) -> bool:
        if self._state.found.config is None:
            return True  # The checks then say why it waits.
        patience = self._pass_ends_at - time.monotonic()
        return job.uid not in self._evict_at and self._evictor.await_turn(self._args(job), patience)

    def _reserve(self, job: Job) -> None:
        namespace, _, name = job.record.key.partition("/")
        pod = self._client.get_whole(Pod.KIND, name, namespace)
        if pod is None or pod["metadata"]["uid"] != job.record.pod:
            return
        progress = Progress(job, now=time.time())
        try:
            self._client.create(Reservation, manifests.reservation_for(job, pod, now=time.time()))
        except (ApiError, ValueError) as error:
            if isinstance(error, ApiError) and not error.is_refusal:
                raise
            self._write(job, progress.fail("FailedCreateReservation", str(error)))
        else:
            self._write(job, progress.meet(CREATED))

    def _evict(self, job: Job, pod: Resident) -> None:
        given = job.source.metadata.annotations
        plugin, reason = job.record.plugin or "PodMigrationJob", given.get(names.EVICT_REASON, f"job {job.name}")
        self._evict_at[job.uid] = time.monotonic() + _RETRY_SECONDS
        try:
            self._evictor.remove(pod, self._args(job), plugin, reason, job)
        except ApiError as error:
            why = f"the eviction of pod {pod.key} was refused, and is tried again: {error}"
            self._write(job, Progress(job, now=time.time()).wait(EVICTION, "FailedEvict", why))

    def _tidy(self, job: Job, *, is_followed: bool) -> None:
        """An Application would make its job again, and so move the replacement too."""
        record, cluster = job.record, self._state.cluster
        with self._state.lock:
            pod, held = cluster.subject_of(job), cluster.reservations.get(record.reservation)
        was_asked = job.was_admitted and job.condition(EVICTION) is not None
        if pod and pod.is_asked and not pod.is_leaving and was_asked and not is_followed:
            self._evictor.withdraw(pod)
        is_awaited = was_asked and job.phase == Phase.FAILED and (pod is None or pod.is_leaving)
        is_ours = held and any(each.uid == job.uid for each in held.metadata.owner_references)
        if held and is_ours and held.status.phase != reservations.Phase.SUCCEEDED and not is_awaited:
            self._client.delete(held)
        if time.time() >= job.deadline + KEPT_SECONDS and names.APPLICATION_NAME not in job.source.metadata.labels:
            self._client.delete(job.source)
            self._retry_at[job.uid] = time.monotonic() + _RETRY_SECONDS
            self._state.refresh(job)

    def _live_pod(self, key: str) -> Resident | None:
        namespace, _, name = key.partition("/")
        found = self._client.get(SeenPod, name, namespace)
        return Resident.of(found) if found else None

    def _write(self, job: Job, status: MigrationStatus) -> Job:
        before = job.source.status
        if status == before:
            return job
        patch: list[Json] = [
            if_unchanged(job.source.metadata.resource_version),
            {"op": "add", "path": "/status", "value": to_json(status)},
        ]
        written = self._state.enter(self._client.patch(job.source, patch, subresource="status"))
        if not written.is_open:
            metrics.ENDED_JOBS.labels(status.phase, status.reason).inc()
        if (status.phase, status.reason) != (before.phase, before.reason) and status.message:
            is_bad = status.phase == Phase.FAILED or status.reason in ("FailedEvict", "NotConfigured")
            self._events.emit(job.source, Notice(status.reason or status.phase, status.message, is_bad))
        return written


def _gist(step: Step) -> tuple[Act | None, str, str]:
    return step.act, step.status.phase, step.status.node_name
