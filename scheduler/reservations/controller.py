"""Takes each Reservation from Pending to its end. The ledger decides, and this writes down what it has decided."""

import math
import time
from contextlib import suppress
from http import HTTPStatus

from koord.api.meta import Json, to_json
from koord.api.reservation import Phase, ReservationStatus
from koord.api.shape import PODS
from koord.config.scheduling import ReservationArgs
from koord.kube.client import Client
from koord.kube.errors import ApiError, NotFoundError
from koord.kube.events import Notice
from koord.kube.queue import Requeue, WorkQueue
from koord.runtime.daemon import Daemon
from scheduler.ledger.holds import Hold
from scheduler.ledger.tenants import Tenant
from scheduler.reservations import probes, status
from scheduler.reservations.handover import NOTICE_SECONDS, Handover, has_fence
from scheduler.reservations.probes import Template
from scheduler.reservations.stand_ins import StandIn, Workshop
from scheduler.state import State

_RETRY_SECONDS = 30.0  # For what sends us no news, such as a claim that is bound.
_LONGEST_SECONDS = 3600.0


class Controller:
    """Its keys are UIDs."""

    def __init__(self, daemon: Daemon, client: Client, state: State, workshop: Workshop, args: ReservationArgs) -> None:
        self._client, self._events, self._state = client, daemon.events, state
        self._workshop, self._args = workshop, args
        self.queue = WorkQueue("reservations")
        self._handover = Handover(client, daemon.events, state, workshop)
        self._pods = daemon.informer(StandIn, namespace=workshop.namespace, index=lambda pod: pod.reservation_uid)
        self._pods.subscribe(self._stand_in_changed)
        state.ledger.hold_listeners.append(self.queue.add)
        state.on_pending.append(self._pending_changed)

    def reconcile(self, uid: str) -> Requeue | None:
        ledger, now, pods = self._state.ledger, time.time(), self._pods.indexed(uid)
        with self._state.lock:
            hold = ledger.holds.get(uid) or ledger.reservations.get(uid)
            is_lost = uid in ledger.holds and ledger.books[ledger.holds[uid].node_name].room is None
            if hold and not hold.is_finished and (is_lost or now >= hold.expires_at):
                ledger.expire(uid)
            has_ended, owner, is_placed = uid in ledger.ended, ledger.ended.get(uid), uid in ledger.holds
        if hold is None or hold.is_finished or has_ended:
            return self._finish(uid, hold, owner, pods, now)
        again = self._keep(hold, pods, now) if is_placed else self._place(hold, pods, now)
        return Requeue(min(again.after_seconds if again else math.inf, hold.expires_at - now, _LONGEST_SECONDS))

    def _place(self, hold: Hold, pods: list[StandIn], now: float) -> Requeue | None:
        if why := self._unsupported(hold):
            return self._give_up(hold, pods, status.pending("Unsupported", why), now)
        try:
            if hold.problem:
                raise ValueError(hold.problem)
            template = Template.of(hold)
            probe = probes.probe(
                hold, template, list(self._workshop.volume_terms(template)), self._args, self._workshop.image
            )
        except ValueError as error:
            return self._give_up(hold, pods, status.pending("Invalid", str(error)), now)
        name = self._workshop.name_of(hold, probe)
        current = next((each for each in pods if each.name == name and not each.spec.node_name), None)
        self._workshop.delete(each for each in pods if each is not current)
        if current is None:
            try:
                self._workshop.create(hold, probe, name)
            except ApiError as error:
                if error.status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY):
                    raise
                self._write(hold, status.pending("Invalid", f"a pod of its template is refused: {error}"), now)
        elif current.why_unplaced:
            self._write(hold, status.pending("Unschedulable", current.why_unplaced, list(template.left_out())), now)
        return Requeue(_RETRY_SECONDS)

    def _unsupported(self, hold: Hold) -> str:
        if hold.spec.pre_allocation:
            return "preAllocation is not supported: a Reservation can take only capacity that is free"
        if hold.uses_placeholder and not self._workshop.image:
            return "placeholder mode needs the addon's parameter scheduler.placeholders"
        return ""

    def _give_up(self, hold: Hold, pods: list[StandIn], why: ReservationStatus, now: float) -> Requeue:
        self._workshop.delete(pods)
        self._write(hold, why, now)
        return Requeue(_LONGEST_SECONDS)

    def _keep(self, hold: Hold, pods: list[StandIn], now: float) -> Requeue | None:
        ledger = self._state.ledger
        with self._state.lock:
            if hold.uid not in ledger.holds or (room := (book := ledger.books[hold.node_name]).room) is None:
                return Requeue(0)
            used, reserved, standings = book.sums()
            own = standings[hold.uid]
            owners = [each for each in own.owners if each.uid not in ledger.in_flight]
        kinds = (name for name, amount in own.remaining.items() if amount and name != PODS)
        short = [name for name in kinds if used.get(name, 0) + reserved[name] > room.allocatable.get(name, 0)]
        message = (
            f"node {room.name} no longer has all of its {' and '.join(short)}: it has shrunk, or other pods took some"
        )
        self._events.report(hold.source, "room", [Notice("ReservationEncroached", message)] * bool(short))
        left_out = [why] if (why := self._unsupported(hold)) else []
        with suppress(ValueError):
            left_out += Template.of(hold).left_out()
        self._write(hold, status.available(hold, owners, left_out), now)
        if hold.uses_placeholder and self._workshop.image:
            return self._handover.step(hold, pods) if hold.source.status.phase == Phase.AVAILABLE else None
        self._workshop.delete(pods)
        with self._state.lock:
            ledger.offer(hold.uid, is_offered=hold.uses_placeholder)
        self._end_handover(hold.uid, hold)
        return None

    def _finish(
        self, uid: str, hold: Hold | None, owner: Tenant | None, pods: list[StandIn], now: float
    ) -> Requeue | None:
        if hold and not hold.is_finished:
            why = "its time is up" if now >= hold.expires_at else f"node {hold.node_name} has gone"
            before = hold.source.status
            self._write(hold, status.used_up(before, owner) if owner else status.expired(before, why), now)
        self._workshop.delete(pods)
        if hold and has_fence(hold) and (owner or hold.source.status.phase == Phase.SUCCEEDED):
            # A scheduler that has yet to see the owner takes the node for free.
            age = now - status.finished_at(hold) if hold.is_finished else 0
            if 0 <= age < NOTICE_SECONDS:
                return Requeue(NOTICE_SECONDS - age)
        self._end_handover(uid, hold)
        if hold is None or not hold.is_finished:
            return None
        if (left := status.finished_at(hold) + self._args.gc_duration_seconds - now) > 0:
            return Requeue(min(left, _LONGEST_SECONDS))
        self._client.delete(hold.source)
        return None

    def _end_handover(self, uid: str, hold: Hold | None) -> None:
        """Without placeholder mode there is no fence, and no right to take its label off."""
        with suppress(NotFoundError):
            self._handover.end(uid, hold if self._workshop.image else None)

    def _write(self, hold: Hold, wanted: ReservationStatus, now: float) -> None:
        before = hold.source.status
        if (new := status.dated(wanted, before, now=now)) == before:
            return
        patch: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": hold.uid},
            {"op": "add", "path": "/status", "value": to_json(new) | {"phase": new.phase}},
        ]
        with suppress(NotFoundError):
            self._client.patch(hold.source, patch, subresource="status")
        told = next(
            each for each in new.conditions if each.type == ("Scheduled" if new.phase == Phase.PENDING else "Ready")
        )
        is_good = told.reason in (Phase.AVAILABLE, Phase.SUCCEEDED)
        self._events.report(
            hold.source, "phase", [Notice(told.reason, told.message or f"it is on {new.node_name}", not is_good)]
        )

    def _stand_in_changed(self, old: StandIn | None, new: StandIn | None) -> None:
        for uid in {each.reservation_uid for each in (old, new) if each and each.reservation_uid}:
            self.queue.add(uid)

    def _pending_changed(self, _old: Tenant | None, new: Tenant | None) -> None:
        for hold in self._state.ledger.holds.values():
            if hold.uses_placeholder and (new is None or new.node_name or hold.refusal(new) == ""):
                self.queue.add(hold.uid)
