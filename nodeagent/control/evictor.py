"""Carries out the evictors' demands through the Eviction API."""

import os
import signal
import threading
import time
from collections import Counter, OrderedDict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from koord.api.core import Node
from koord.api.nodemetric import Feature
from koord.kube.client import Client
from koord.kube.errors import ApiError, KubeError
from koord.kube.events import Notice, Recorder
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import FRESH_SECONDS, Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import eviction, victims
from nodeagent.strategies.victims import Demand

MEMORY_COOL_DOWN_SECONDS = 4.0
CPU_COOL_DOWN_SECONDS = 20.0
_RETRY_SECONDS = 5.0
_API_SECONDS = 5.0
_BEGIN_TO_END_SECONDS = 30.0
_QUIET_SECONDS = 300.0
_REMEMBERED = 256


@dataclass(frozen=True)
class Manners:
    memory_grace_seconds: int = 5  # A pod that leaks goes on leaking while it ends.
    kills_when_refused: bool = False
    observe_only: bool = False


@dataclass
class Evictor:
    """One thread calls `act` or `run`; any may read `features`, `counts` and `recent`."""

    client: Client
    events: Recorder
    hierarchy: Hierarchy
    manners: Manners
    started_at: float
    features: tuple[Feature, ...] = ()
    counts: Counter[str] = field(default_factory=Counter)  # By evictor.
    recent: OrderedDict[tuple[str, str, str], int] = field(default_factory=OrderedDict)  # By namespace and name too.
    _evicted: dict[str, tuple[float, bool]] = field(default_factory=dict)  # When, and whether in a hurry.
    _refused_at: dict[str, float] = field(default_factory=dict)
    _is_unreachable: bool = False
    _unmet: dict[Gate, float] = field(default_factory=dict)  # When each that has had to give up last had a demand.
    _news: threading.Event = field(default_factory=threading.Event)
    _waiting: tuple[Snapshot, Node] | None = None

    def __post_init__(self) -> None:
        self.client = replace(
            self.client, timeout=_API_SECONDS, dry_run=self.client.dry_run or self.manners.observe_only
        )
        self._calm_until = {True: self.started_at, False: self.started_at}  # For memory, and for CPU.

    def offer(self, snapshot: Snapshot, node: Node) -> None:
        self._waiting = snapshot, node
        self._news.set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if self._news.wait(FRESH_SECONDS) and self._waiting and not stop.is_set():
                self._news.clear()
                self.act(*self._waiting, now=time.monotonic())

    def act(self, snapshot: Snapshot, node: Node, *, now: float) -> None:
        snapshot = snapshot.as_of(now)
        found = list(eviction.decide(snapshot))
        self.features = tuple(feature for feature, _ in found)
        self._forget(snapshot, now)
        demands = [demand for _, its in found for demand in its]
        self._unmet |= {each.evictor: now for each in demands if each.evictor in self._unmet}
        # After an outage the node lends nothing until the manager has had our first report.
        has_settled = now >= self.started_at + CPU_COOL_DOWN_SECONDS
        due = [each for each in demands if now >= self._calm_until[each.is_memory] and (has_settled or each.is_urgent)]
        self._is_unreachable = False
        for demand in due:
            lacking = victims.meet(demand, self._leaving(demand, now), partial(self._evict, demand, now))
            if lacking and demand.is_urgent and self.manners.kills_when_refused and not self.client.dry_run:
                lacking = victims.meet(demand, self._leaving(demand, now), partial(self._kill, demand, now))
            if lacking and demand.evictor not in self._unmet:
                self._unmet[demand.evictor] = now
                message = f"{demand.evictor}: {demand.why}, but no more pods may be evicted"
                self.events.emit(node, Notice("NothingToEvict", message))

    def _forget(self, snapshot: Snapshot, now: float) -> None:
        """A pod that does not begin to end was not evicted after all."""
        self._unmet = {evictor: at for evictor, at in self._unmet.items() if now < at + _QUIET_SECONDS}
        if self._evicted or self._refused_at:
            ending = {each.uid: each.pod.metadata.deletion_timestamp is not None for each in snapshot.residents}
            self._refused_at = {uid: at for uid, at in self._refused_at.items() if uid in ending}
            self._evicted = {
                uid: (at, is_urgent)
                for uid, (at, is_urgent) in self._evicted.items()
                if uid in ending and (ending[uid] or self.client.dry_run or now < at + _BEGIN_TO_END_SECONDS)
            }

    def _leaving(self, demand: Demand, now: float) -> set[str]:
        """A pod that has its whole grace period may go on leaking, so it is no relief to a node that is running out."""
        return {uid for uid, (at, is_urgent) in self._evicted.items() if is_urgent or at == now or not demand.is_urgent}

    def _evict(self, demand: Demand, now: float, victim: Resident) -> bool:
        refused_at = self._refused_at.get(victim.uid)
        if self._is_unreachable or (refused_at is not None and now < refused_at + _RETRY_SECONDS):
            return False
        own = victim.pod.spec.termination_grace_period_seconds
        try:
            self.client.evict(
                victim.pod, grace_seconds=min(own, self.manners.memory_grace_seconds) if demand.is_urgent else None
            )
        except KubeError as error:
            self._is_unreachable = not isinstance(error, ApiError)
            self._refused_at[victim.uid] = now
            if refused_at is None:
                self.events.emit(victim.pod, Notice("evictPodFail", f"{_why(demand, victim)}. It was refused: {error}"))
            return False
        self._done(demand, victim, now, "WouldEvict" if self.client.dry_run else "evictPodSuccess")
        return True

    def _kill(self, demand: Demand, now: float, victim: Resident) -> bool:
        """The pod stays, and its containers may restart, so it does not count as leaving."""
        processes = [each for directory in victim.containers.values() for each in self.hierarchy.members(directory)]
        killed = 0
        for process in processes:
            with suppress(OSError):
                os.kill(process, signal.SIGKILL)
                killed += 1
        if killed:
            self._done(demand, victim, now, "PodKilled")
            del self._evicted[victim.uid]
        return killed > 0

    def _done(self, demand: Demand, victim: Resident, now: float, reason: str) -> None:
        self._evicted[victim.uid] = now, demand.is_urgent
        self._calm_until[demand.is_memory] = now + (
            MEMORY_COOL_DOWN_SECONDS if demand.is_memory else CPU_COOL_DOWN_SECONDS
        )
        self.events.emit(victim.pod, Notice(reason, _why(demand, victim), warning=not self.client.dry_run))
        if not self.client.dry_run:
            key = (demand.evictor.value, victim.pod.metadata.namespace, victim.pod.name)
            self.counts[key[0]] += 1
            self.recent[key] = self.recent.pop(key, 0) + 1
            if len(self.recent) > _REMEMBERED:
                self.recent.popitem(last=False)


def _why(demand: Demand, victim: Resident) -> str:
    resource = eviction.MEMORY if demand.is_memory else eviction.CPU
    return f"{demand.evictor}: {demand.why}. This pod frees {resource.show(demand.frees.get(victim, 0))}"
