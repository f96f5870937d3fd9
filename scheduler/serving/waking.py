"""The scheduler watches none of our kinds, so a pod that we refused would sleep for minutes. A patch wakes it.

One whose preemption we vetoed was refused by the scheduler's own filters, and those heed no patch, but only a bound
pod that goes. For such pods we ring a bell: a pod that is created and deleted at once.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from koord.api import names
from koord.api.pod import Pod
from koord.api.shape import Port
from koord.kube.client import Client
from koord.kube.errors import ConflictError, KubeError, NotFoundError
from koord.kube.events import Notice, Recorder
from scheduler.commit import veto
from scheduler.judge import Case
from scheduler.ledger.tenants import Tenant
from scheduler.modules.base import Objection
from scheduler.reservations import probes
from scheduler.state import State

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.1
_UNPROMPTED_SECONDS = 1.0
_THOROUGH_SECONDS = 10.0  # For what time alone changes.
_AT_ONCE = 16  # By the next round these have taken their room, so a crowd is not woken for a single place.
_NODES_TOLD = 3
_RING_SECONDS = 1.0  # Between bells, as each has every pod tried again that lacks a resource.
_RETRY_SECONDS = 10.0


class _Waiter(NamedTuple):
    pod: Tenant
    nodes: frozenset[str]  # Those that the scheduler's own filters passed.
    victims: Mapping[str, Collection[str]] = {}  # By node, for each preemption that we vetoed.
    case: Case | None = None  # As it was when all of its nodes last refused it.
    retry_at: float = 0.0


class Waker:
    def __init__(self, state: State, client: Client, events: Recorder) -> None:
        self._state, self._client, self._events = state, client, events
        self.waiting: dict[str, _Waiter] = {}
        self._told: dict[str, frozenset[str]] = {}
        self._told_of_veto: dict[str, str] = {}
        self._last_nodes: frozenset[str] = frozenset()
        self._news = threading.Event()
        self._ring_for: dict[str, frozenset[Port]] = {}  # By UID, with the host ports that the pod may be waiting for.
        self._ring_at = self._thorough_at = 0.0
        self._changed: set[str] = set()  # The nodes, since the last round.
        state.ledger.listeners.append(self._node_changed)
        state.on_pending.append(self._pod_changed)

    def refused(self, pod: Tenant, case: Case, reasons: dict[str, str], *, now: float) -> None:
        """Under the lock. The figures go in an Event, whenever the pod has other reasons than before."""
        if self._last_nodes != reasons.keys():  # The pods of one workload share a set.
            self._last_nodes = frozenset(reasons)
        self.waiting[pod.uid] = _Waiter(pod, self._last_nodes, case=case)
        if self._told.get(pod.uid) != (distinct := frozenset(reasons.values())) and not pod.stands_for:
            self._told[pod.uid] = distinct
            self._events.emit(pod.reference(), Notice("NoRoom", self._describe(case, reasons, now=now)))

    def vetoed(self, pod: Tenant, victims: Mapping[str, Collection[str]], vetoes: Mapping[str, Objection]) -> None:
        """Under the lock. The scheduler's own message gives no reason, so an Event gives each new one."""
        self.waiting[pod.uid] = self.waiting.get(pod.uid, _Waiter(pod, frozenset()))._replace(victims=victims)
        objection = vetoes[node := min(vetoes)]
        if self._told_of_veto.get(pod.uid) != objection.reason and not pod.stands_for:
            self._told_of_veto[pod.uid] = objection.reason
            why = f"no pod is preempted on {node}: {objection.detail or objection.reason}"
            self._events.emit(pod.reference(), Notice("PreemptionVetoed", why))

    def _describe(self, case: Case, reasons: dict[str, str], *, now: float) -> str:
        examples = {reason: node for node, reason in sorted(reasons.items(), reverse=True)}
        parts = []
        for reason, count in Counter(reasons.values()).most_common(_NODES_TOLD):
            objection = self._state.judge.trial(case, node := examples[reason], now=now).objection
            others = f" ({count - 1} more nodes refuse it likewise)" if count > 1 else ""
            parts.append(f"{node}: {(objection and objection.detail) or reason}{others}")
        return "; ".join(parts)

    def accepted(self, uid: str) -> None:
        """Under the lock."""
        self.waiting.pop(uid, None)

    def run(self, stop: threading.Event) -> None:
        with self._state.lock:  # An earlier run of ours may have refused any of them.
            self.waiting = {
                uid: _Waiter(pod, frozenset()) for uid, pod in self._state.ledger.pending.items()
            } | self.waiting
            self._ring_for = {uid: each.pod.needs.ports for uid, each in self.waiting.items()}
        self._news.set()
        while not stop.is_set():
            self._news.wait(_UNPROMPTED_SECONDS)
            self._news.clear()
            started = time.monotonic()
            due = self._due(time.time())
            spent = time.monotonic() - started
            self._wake(due)
            self._ring_for |= {each.pod.uid: each.pod.needs.ports for each in due if each.victims}
            self._ring()
            stop.wait(max(_PAUSE_SECONDS, 4 * spent))

    def _due(self, now: float) -> list[_Waiter]:
        state, due = self._state, []
        with state.lock:
            waiters = sorted(self.waiting.values(), key=lambda each: (-each.pod.priority, each.pod.created_at))
            changed, self._changed = self._changed, set()
        if is_thorough := now >= self._thorough_at:
            self._thorough_at = now + _THOROUGH_SECONDS
        hopeless: set[tuple[Case, int, bool]] = set()
        for waiter in waiters:
            with state.lock:
                if self.waiting.get(uid := waiter.pod.uid) is not waiter or now < waiter.retry_at:
                    continue
                if (pod := state.ledger.pending.get(uid)) is None:  # Our watch may be behind, or the pod has gone.
                    self.waiting[uid] = waiter._replace(case=None)
                    if now - waiter.pod.created_at > 60:
                        self._forget(uid)
                    continue
                case = state.judge.case(pod)
                if self._has_hope(
                    pod, case, waiter, None if is_thorough or case != waiter.case else changed, hopeless, now
                ):
                    due.append(self.waiting.pop(uid))
                elif case != waiter.case:
                    self.waiting[uid] = waiter._replace(case=case)
                if len(due) == _AT_ONCE:
                    self._changed |= changed  # For those that have not had their turn.
                    self._thorough_at = 0.0 if is_thorough else self._thorough_at
                    self._news.set()
                    break
        return due

    def _has_hope(
        self,
        pod: Tenant,
        case: Case,
        waiter: _Waiter,
        changed: set[str] | None,
        hopeless: set[tuple[Case, int, bool]],
        now: float,
    ) -> bool:
        """Only the `changed` nodes are tried, unless that is None."""
        judge = self._state.judge
        if not (waiter.nodes or waiter.victims):
            return True
        if (key := (case, id(waiter.nodes), changed is None)) not in hopeless:
            if changed is None:
                has_room = not waiter.nodes <= judge.table(case, waiter.nodes, now=now).reasons.keys()
            else:
                has_room = any(judge.trial(case, each, now=now).objection is None for each in changed & waiter.nodes)
            if has_room:
                return True
            hopeless.add(key)
        return not all(veto(judge, pod, node, its, now=now) for node, its in waiter.victims.items())

    def _wake(self, due: Sequence[_Waiter]) -> None:
        for waiter in due:
            metadata = {"uid": waiter.pod.uid, "annotations": {names.WOKEN: str(time.time_ns() // 10**6)}}
            try:
                self._client.patch(waiter.pod.reference(), {"metadata": metadata}, subresource="status")
            except (NotFoundError, ConflictError):
                continue
            except KubeError as error:
                log.warning("cannot wake a pod", extra={"pod": waiter.pod.key, "error": error})
                with self._state.lock:
                    self.waiting.setdefault(
                        waiter.pod.uid, waiter._replace(case=None, retry_at=time.time() + _RETRY_SECONDS)
                    )

    def _ring(self) -> None:
        if not self._ring_for or (now := time.monotonic()) < self._ring_at:
            return
        ports = {port for each in self._ring_for.values() for port in each}
        try:
            self._client.delete(self._client.create(Pod, probes.bell(self._state.reader.own_namespace, ports)))
        except KubeError as error:
            log.warning("cannot wake the pods that may now preempt", extra={"error": error})
            with self._state.lock:
                self._ring_for = {uid: its for uid, its in self._ring_for.items() if uid in self._state.ledger.pending}
            self._ring_at = now + _RETRY_SECONDS
        else:
            self._ring_for, self._ring_at = {}, now + _RING_SECONDS

    def _node_changed(self, node: str) -> None:
        if self.waiting:
            self._changed.add(node)
            self._news.set()

    def _pod_changed(self, old: Tenant | None, new: Tenant | None) -> None:
        if old and (new is None or new.node_name or new.uid != old.uid):
            self._forget(old.uid)

    def _forget(self, uid: str) -> None:
        self.waiting.pop(uid, None)
        self._told.pop(uid, None)
        self._told_of_veto.pop(uid, None)
