"""Placeholder mode. A real pod keeps other schedulers out, and a fence does while it makes way for an owner."""

import time
from collections import Counter
from dataclasses import dataclass, field

from koord.api import names
from koord.api.shape import PODS
from koord.kube.client import Client
from koord.kube.errors import ApiError, KubeError
from koord.kube.events import Notice, Recorder
from koord.kube.queue import Requeue
from scheduler.ledger.holds import Hold
from scheduler.ledger.tenants import Tenant
from scheduler.modules.capacity import awaits
from scheduler.reservations import probes
from scheduler.reservations.probes import Template
from scheduler.reservations.stand_ins import StandIn, Workshop
from scheduler.serving.binder import send_binding
from scheduler.state import State

PATIENCE_SECONDS = 30.0  # For an owner to take its place.
NOTICE_SECONDS = 2.0  # For other schedulers to see a pod, from a time that is rounded down to the second.
_PASS_OVER_SECONDS = 300.0
_SPREAD_SECONDS = 0.5  # For the other API servers to hear of the fence.
_RETRY_SECONDS = 10.0  # After a placeholder has failed.
_SOON = Requeue(0.25)


@dataclass
class _Progress:
    waiting_since: dict[str, float] = field(default_factory=dict)  # By the owner's UID.
    fenced_at: float | None = None
    forgive_at: float = 0.0
    create_at: float = 0.0


class Handover:
    def __init__(self, client: Client, events: Recorder, state: State, workshop: Workshop) -> None:
        self._client, self._events, self._state, self._workshop = client, events, state, workshop
        self._progress: dict[str, _Progress] = {}

    def end(self, uid: str, hold: Hold | None) -> None:
        self._progress.pop(uid, None)
        if hold is not None:
            self._set_fence(hold, raised=False)

    def step(self, hold: Hold, pods: list[StandIn]) -> Requeue | None:
        progress, now, ledger = self._progress.setdefault(hold.uid, _Progress()), time.monotonic(), self._state.ledger
        with self._state.lock:
            if hold.uid not in ledger.holds:
                return _SOON
            waiting = self._waiting(hold, progress, now)
            is_binding = any(each.draws_on == hold.uid for each in ledger.in_flight.values())
            if not (waiting or is_binding):
                ledger.offer(hold.uid, is_offered=False)  # Before any placeholder is made.
        if waiting:
            return self._make_way(hold, waiting[0], progress, now)
        if is_binding:
            return _SOON
        progress.fenced_at = None
        return self._fill(hold, pods, progress, now)

    def _waiting(self, hold: Hold, progress: _Progress, now: float) -> list[Tenant]:
        """One that the scheduler will not put on that node must not keep the fence up, or be kept from other nodes."""
        ledger = self._state.ledger
        if now >= progress.forgive_at and hold.uid in ledger.passed_over:
            del ledger.passed_over[hold.uid]
            ledger.touch(hold.node_name)
        owners = [
            each for each in ledger.pending.values() if hold.refusal(each) == "" and awaits(each, hold.uid, ledger)
        ]
        since = progress.waiting_since = {each.uid: progress.waiting_since.get(each.uid, now) for each in owners}
        for pod in (each for each in owners if now - since[each.uid] > PATIENCE_SECONDS):
            ledger.passed_over.setdefault(hold.uid, set()).add(pod.uid)
            progress.forgive_at = now + _PASS_OVER_SECONDS
            why = "it did not settle on that node" if progress.fenced_at else "the fence did not come into force"
            self._events.emit(hold.source, Notice("HandoverFailed", f"pod {pod.key} is passed over: {why}"))
            ledger.touch(hold.node_name)
        return [each for each in owners if now - since[each.uid] <= PATIENCE_SECONDS]

    def _make_way(self, hold: Hold, owner: Tenant, progress: _Progress, now: float) -> Requeue:
        self._set_fence(hold, raised=True)
        if progress.fenced_at is None and self._is_fenced(hold, owner):
            progress.fenced_at = now
        if progress.fenced_at is None or now < progress.fenced_at + _SPREAD_SECONDS:
            return _SOON
        if not hold.is_offered:
            self._workshop.delete(self._workshop.current(hold))  # One that was just made may not be in the cache.
            with self._state.lock:
                self._state.ledger.offer(hold.uid, is_offered=True)
        return Requeue(1.0)

    def _fill(self, hold: Hold, pods: list[StandIn], progress: _Progress, now: float) -> Requeue | None:
        """Covers what remains. When an owner leaves, one more placeholder takes its part."""
        standing = [each for each in pods if each.holds_room]
        if any(each.spec.node_name for each in pods if not each.holds_room):
            progress.create_at = now + _RETRY_SECONDS
        with self._state.lock:
            book, flying = self._state.ledger.books[hold.node_name], set(self._state.ledger.in_flight)
            used, _, standings = book.sums()
            if (own := standings.get(hold.uid)) is None or book.room is None:
                return _SOON
            ports = set() if standing else hold.ports - book.ports()
            if any(each.uid in flying for each in own.placeholders):
                return _SOON
            free = {name: amount - used.get(name, 0) for name, amount in book.room.advertised.items()}
            covered = sum((Counter(each.spec.requests()) for each in standing), Counter[str]())
            if len(own.placeholders) > len(standing):  # The ledger has heard of one first.
                return _SOON
        self._workshop.delete(each for each in pods if not each.holds_room)
        missing = {name: amount - covered[name] for name, amount in own.remaining.items() if name != PODS}
        missing = {name: amount for name, amount in missing.items() if amount > 0}
        fits = all(own.remaining[name] <= free.get(name, 0) for name in missing)
        if (missing or ports) and fits and now >= progress.create_at:
            try:
                pod = probes.placeholder(hold, Template.of(hold), missing, ports, self._workshop.image)
                self._workshop.create(hold, pod, self._workshop.name_of(hold, pod, standing))
            except (KubeError, ValueError) as error:  # The fence must not wait for that.
                progress.create_at = now + _RETRY_SECONDS
                self._events.report(hold.source, "placeholder", [Notice("PlaceholderFailed", str(error))])
            else:
                self._events.report(hold.source, "placeholder", [])
                return Requeue(1.0)  # The fence stays until the placeholder is seen, by other schedulers too.
        if (age := min((_age(each) for each in standing), default=_RETRY_SECONDS)) < NOTICE_SECONDS and has_fence(hold):
            return Requeue(NOTICE_SECONDS - age)
        self._set_fence(hold, raised=False)
        return Requeue(_RETRY_SECONDS)

    def _set_fence(self, hold: Hold, *, raised: bool) -> None:
        """While a Reservation has the label, an admission policy lets no one else bind a pod to its node."""
        if raised != has_fence(hold):
            labels = {names.FENCED: "true" if raised else None}
            self._client.patch(hold.source, {"metadata": {"uid": hold.uid, "labels": labels}})

    def _is_fenced(self, hold: Hold, owner: Tenant) -> bool:
        """The policy refuses even us a Binding that has this annotation."""
        try:
            send_binding(self._client, owner.reference(), hold.node_name, {names.FENCED: "true"}, is_trial=True)
        except ApiError as error:
            return names.FENCE_POLICY in str(error)
        return False


def has_fence(hold: Hold) -> bool:
    return names.FENCED in hold.source.metadata.labels


def _age(pod: StandIn) -> float:
    created = pod.metadata.creation_timestamp
    return max(0.0, time.time() - created.timestamp()) if created else _RETRY_SECONDS
