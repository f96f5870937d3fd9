"""The errand: gives the pods that ask for nearby memory their turns, one at a time."""

import errno
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import structs

from koord.api.cpuset import format_cpuset
from koord.api.nodemetric import Feature
from koord.kube.events import Notice
from nodeagent.errands import Surroundings
from nodeagent.facts.residents import Resident
from nodeagent.locality import asks, calls, numa, plan, record
from nodeagent.locality.metrics import Figures
from nodeagent.locality.outcome import Result, Run
from nodeagent.locality.porter import HaltedError, Porter
from nodeagent.locality.record import Visit

NAME = "MemoryLocality"
_STEP_SECONDS = 2.0
_SWITCHED_OFF = "the addon's parameter agent.memoryLocality is off"
_ONE_NODE = "this machine has one NUMA node, so all memory is local"
_CAUSES: dict[int | None, str] = {
    errno.EPERM: "the agent's seccomp profile forbids migrate_pages(2)",
    errno.ENOSYS: "the kernel, or the agent's seccomp profile, has no migrate_pages(2)",
}


class Mover:
    def __init__(
        self, around: Surroundings, migrate: calls.Migrate = calls.migrate, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._around, self._migrate, self._clock = around, migrate, clock
        self.features: list[Feature] = []
        self.remarks: dict[str, str] = {}  # By UID: how the last run went, or why there is none.
        self._figures = Figures(around.options.node_name)
        self._visits = record.load(around.options.state_dir, now=clock())
        self._stored: dict[str, Visit] | None = None
        self._storing = threading.Lock()  # Against `finish`.
        self._placements: dict[str, tuple[str, float]] = {}  # By UID, each with when it was first seen.
        self._is_allowed, self._latest, self._rest_until = False, "", 0.0

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(_STEP_SECONDS):
            try:
                self.step(stop)
            except (OSError, ValueError) as error:
                self.features = [Feature(name=NAME, mechanism="off", problem=f"no memory is moved: {error}")]

    def finish(self) -> None:
        if self._around.is_leaving():
            with suppress(OSError):
                self._keep({})

    def step(self, stop: threading.Event) -> None:
        """Runs for at most one pod. Raises OSError or ValueError."""
        around = self._around
        if (snapshot := around.snapshot()) is None or snapshot.layout.pods is None:
            return
        if around.is_leaving():
            self.features = [Feature(name=NAME, mechanism="off")]
            self._figures.keep_only(())
            self._keep({})
            return
        classes = asks.by_class(around.slo())
        given = {each: each.worked_out(asks.ask_of, classes.get(each.qos)) for each in snapshot.residents}
        asking = {each: its.interval_seconds for each, its in given.items() if its.interval_seconds is not None}
        is_on = around.options.moves_memory
        nodes = numa.cpus_by_node(around.options.host.sys) if is_on and (asking or classes) else {}
        obstacle = self._obstacle(nodes) if asking or classes else None
        for each, ask in given.items():
            notices = [Notice("AnnotationIgnored", ask.ignored)] if ask.ignored else []
            around.daemon.events.report(each.pod, NAME, notices + ([obstacle] if obstacle and each in asking else []))
        self._forget({each.uid for each in given if is_on}, {each.uid for each in asking})
        uids = [each.uid for each in asking]
        waiting = obstacle.message if obstacle else "no run has ended since the agent started"
        self.remarks = {uid: waiting if obstacle else self.remarks.get(uid, waiting) for uid in uids}
        if obstacle or not asking:
            # A pod's own ask is answered on the pod, and is no fault of the node's settings.
            why = obstacle.message if obstacle else ""
            problem = why if classes or (obstacle and obstacle.warning) else ""
            self.features = [Feature(name=NAME, mechanism="off", message="" if problem else why, problem=problem)]
            return
        if resident := self._next(asking, nodes):
            self._visit(resident, nodes, stop)
        mechanism = "migrate_pages" if around.writer.acts else "migrate_pages (observing)"
        self.features = [Feature(name=NAME, mechanism=mechanism, message=f"pods that ask: {len(asking)}{self._latest}")]

    def _obstacle(self, nodes: dict[int, frozenset[int]]) -> Notice | None:
        options = self._around.options
        if not options.moves_memory:
            return Result.SKIPPED.notice(_SWITCHED_OFF)
        if len(nodes) < 2:
            return Result.SKIPPED.notice(_ONE_NODE)
        if not options.host.shares_pids:
            return Result.FAILED.notice("the agent cannot see pods' processes without agent.hostPID")
        if not self._is_allowed:
            try:
                self._migrate(0, min(nodes), min(nodes))
            except OSError as error:
                if error.errno in _CAUSES:
                    return Result.FAILED.notice(_CAUSES[error.errno])
            self._is_allowed = True
        return None

    def _forget(self, present: set[str], asking: set[str]) -> None:
        """A pod that stops asking may ask anew, but its time is kept, so that it gains no turn by that."""
        self._figures.keep_only(asking)
        self._placements = {uid: each for uid, each in self._placements.items() if uid in asking}
        kept = {uid: each for uid, each in self._visits.items() if uid in present}
        self._keep({uid: each if uid in asking else structs.replace(each, placement="") for uid, each in kept.items()})

    def _next(self, asking: dict[Resident, int], nodes: dict[int, frozenset[int]]) -> Resident | None:
        """The pod that has been due for longest."""
        now, due = self._clock(), {}
        for resident, interval_seconds in asking.items():
            placement, uid = self._placement(resident, nodes), resident.uid
            if uid not in self._placements or self._placements[uid][0] != placement:
                self._placements[uid] = placement, now
            at = plan.due_at(self._visits.get(uid), *self._placements[uid], interval_seconds)
            if placement and at is not None and max(at, self._rest_until) <= now:
                due[resident] = at
        return min(due, key=due.__getitem__, default=None)

    def _placement(self, resident: Resident, nodes: dict[int, frozenset[int]]) -> str:
        """It changes when a container is replaced, or its CPUs move to other nodes."""
        hierarchy, parts = self._around.writer.hierarchy, []
        for directory in sorted(resident.containers.values()):
            try:
                local = format_cpuset(numa.local_nodes(hierarchy, directory, nodes))
            except (OSError, ValueError):
                if not (hierarchy.tree / directory).exists():
                    continue
                local = "?"  # Its run will say why.
            parts.append(f"{directory.rpartition('/')[2]}@{local}")
        return " ".join(parts)

    def _visit(self, resident: Resident, nodes: dict[int, frozenset[int]], stop: threading.Event) -> None:
        around, uid, began = self._around, resident.uid, self._clock()
        placement, last = self._placements[uid][0], self._visits.get(uid)
        self._keep(self._visits | {uid: Visit(at=began)})  # First, so that an agent that keeps dying still pauses.
        porter = Porter(
            around.writer.hierarchy,
            around.options.host.proc,
            self._migrate,
            around.writer.acts,
            lambda: stop.is_set() or around.is_leaving() or not self._still_asks(uid),
        )
        try:
            run = Run({name: porter.bring_home(its, nodes) for name, its in sorted(resident.containers.items())})
        except HaltedError:
            run = None
        now = self._clock()
        visit, self._rest_until = Visit(at=now, seconds=now - began), now + plan.NODE_REST_FACTOR * (now - began)
        if run is not None:
            self._figures.count(resident.pod, run, visit.seconds)
            self._latest = f"; the last run, for {resident.pod.key}: {run.summary}"
            self.remarks[uid] = run.notice.message
            if last is None or last.placement != placement or run.is_news(last):
                around.daemon.events.emit(resident.pod, run.notice)
                last = Visit(at=now, told_results=run.counts, told_percent=run.after.percent)
            is_unfinished = any(each.is_unfinished for each in run.containers.values())
            visit = structs.replace(
                last, at=now, seconds=visit.seconds, placement=placement, is_unfinished=is_unfinished
            )
        self._keep(self._visits | {uid: visit})

    def _still_asks(self, uid: str) -> bool:
        snapshot, classes = self._around.snapshot(), asks.by_class(self._around.slo())
        return any(
            each.uid == uid and each.worked_out(asks.ask_of, classes.get(each.qos)).interval_seconds is not None
            for each in (snapshot.residents if snapshot else ())
        )

    def _keep(self, visits: dict[str, Visit]) -> None:
        """What an observer would have done is not stored, as it is still to do. Raises OSError."""
        around = self._around
        with self._storing:
            is_over = around.is_leaving() or not around.options.moves_memory
            stored = {} if is_over else visits
            if stored != self._stored and (around.writer.acts or (is_over and not around.writer.dry_run)):
                record.save(around.options.state_dir, stored)
            self._visits, self._stored = visits, stored
