"""How many pods may be on the move. A round and the arbitration of jobs both ask here, so they agree."""

import math
from collections import Counter
from collections.abc import Iterator

from controllers.descheduler.config.evictors import Gate, Limiter, MigrationArgs, of_replicas
from controllers.descheduler.config.parts import seconds
from controllers.descheduler.facts.cluster import Cluster, Workload
from controllers.descheduler.facts.jobs import LATEST
from controllers.descheduler.facts.memory import MAX_ENTRIES, Memory
from controllers.descheduler.facts.pods import Resident
from koord.api.times import format_time

_WORKLOAD_WINDOW = "5m"
_SLACK_SECONDS = 0.001  # Without it, rounding could refuse the last token of a burst.


class Limits:
    def __init__(self, cluster: Cluster, memory: Memory, *, now: float) -> None:
        self._cluster, self._now = cluster, now
        self._turns, self._moved = dict(memory.turns), set(memory.moved)
        self._workloads: dict[str, Workload | None] = {}
        self._counts: Counter[tuple[str, str]] = Counter()
        self.moving: set[str] = set()
        for job in (each for each in cluster.jobs.values() if each.is_active):
            record = job.record
            self._count_ready(cluster.subject_of(job))
            self._count(record.pod, record.node, record.key.partition("/")[0], record.workload)

    def workload_of(self, pod: Resident) -> Workload | None:
        if (uid := self._cluster.workload_uid(pod)) not in self._workloads:
            self._workloads[uid] = self._cluster.workload_of(pod)
        return self._workloads[uid]

    def is_under_way(self, pod: Resident) -> bool:
        return self._counts["workload", self._cluster.workload_uid(pod)] > 0

    def objection(self, pod: Resident, args: MigrationArgs) -> str:
        workload = self.workload_of(pod)
        per_workload = of_replicas(args.max_migrating_per_workload, workload.replicas) if workload else 0
        scopes: tuple[tuple[Gate, str, str, int, str], ...] = (
            ("MaxMigratingGlobally", "cluster", "", args.max_migrating_globally, "the cluster"),
            ("MaxMigratingPerNode", "node", pod.node, args.max_migrating_per_node * bool(pod.node), "its node"),
            ("MaxMigratingPerNamespace", "namespace", pod.namespace, args.max_migrating_per_namespace, "its namespace"),
            ("MaxMigratingPerWorkload", "workload", workload.uid if workload else "", per_workload, "its workload"),
        )
        for gate, scope, name, limit, title in scopes:
            if 0 < limit <= self._counts[scope, name] and args.checks(gate):
                return f"{title} already has as many moves under way as m{gate[1:]} allows: {limit}"
        return self.unavailability(pod, args) or self.haste(pod, args)

    def unavailability(self, pod: Resident, args: MigrationArgs) -> str:
        """A replica is unavailable if it is missing, not ready or on the move. One that is not ready can only gain."""
        workload = self.workload_of(pod)
        if workload is None or not pod.is_ready or not args.checks("MaxUnavailablePerWorkload"):
            return ""
        serving = workload.ready - self._counts["ready", workload.uid] - (pod.uid not in self.moving)
        count = max(workload.replicas, workload.present) - serving
        if count <= (limit := of_replicas(args.max_unavailable_per_workload, workload.replicas)):
            return ""
        return f"{workload.title} would have {count} pods unavailable, and maxUnavailablePerWorkload allows {limit}"

    def haste(self, pod: Resident, args: MigrationArgs) -> str:
        for key, title, interval, burst in self._buckets(pod, args):
            allowed_at = self._turns.get(key, 0.0) - (burst - 1) * interval
            if allowed_at > self._now + _SLACK_SECONDS:
                return f"{title} has just had a pod moved, and is left alone until {format_time(allowed_at + 0.999)}"
        is_new = self._cluster.workload_uid(pod) not in self._moved
        if len(self._turns) >= MAX_ENTRIES or (is_new and len(self._moved) >= MAX_ENTRIES):
            return f"{MAX_ENTRIES} workloads have been moved in the last minutes, which is all that is remembered"
        return ""

    def admit(self, pod: Resident, args: MigrationArgs) -> dict[str, float]:
        """Returns the turns that it takes."""
        workload = self._cluster.workload_uid(pod)
        taken = {
            key: math.floor(1000 * min(LATEST, max(self._now, self._turns.get(key, 0.0)) + interval)) / 1000
            for key, _, interval, _ in self._buckets(pod, args)
        }
        self._turns |= taken
        self._moved |= {workload} - {""}
        self._count_ready(pod)
        self._count(pod.uid, pod.node, pod.namespace, workload)
        return taken

    def _count_ready(self, pod: Resident | None) -> None:
        if pod and pod.is_ready and pod.is_present and pod.uid not in self.moving:
            self._counts["ready", self._cluster.workload_uid(pod)] += 1

    def _count(self, uid: str, node: str, namespace: str, workload: str) -> None:
        self.moving.add(uid)
        self._counts.update([("cluster", ""), ("node", node), ("namespace", namespace)])
        self._counts["workload", workload] += bool(workload)

    def _buckets(self, pod: Resident, args: MigrationArgs) -> Iterator[tuple[str, str, float, int]]:
        """Each with its key, its title, the seconds from one token to the next, and its size."""
        by_workload, by_namespace = args.object_limiters.workload, args.object_limiters.namespace
        if (workload := self.workload_of(pod)) and (window := _window(by_workload, _WORKLOAD_WINDOW)):
            count = of_replicas(by_workload.max_migrating or args.max_migrating_per_workload, workload.replicas)
            yield workload.uid, workload.title, window / count, max(1, by_workload.burst)
        count = int(by_namespace.max_migrating or args.max_migrating_per_namespace)
        if count and (window := _window(by_namespace, "0")):
            yield f"ns/{pod.namespace}", f"namespace {pod.namespace}", window / count, max(1, by_namespace.burst)


def _window(limiter: Limiter, usual: str) -> float:
    return seconds(usual if limiter.duration is None else limiter.duration)
