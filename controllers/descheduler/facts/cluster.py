"""All the facts, with the indexes that planning needs. The daemon feeds it from watches, and koordctl from lists."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from controllers.descheduler.facts.jobs import Job
from controllers.descheduler.facts.objects import SCALED_KINDS, Budget, Host, Owner, PodDisruptionBudget, SeenNode
from controllers.descheduler.facts.pods import Resident, SeenPod
from koord.api.amounts import Amounts
from koord.api.core import Namespace, PriorityClass
from koord.api.meta import Object
from koord.api.migration import PodMigrationJob
from koord.api.report import Report, SeenMetric
from koord.api.reservation import Reservation
from koord.api.shape import Port

T = TypeVar("T")


class Workload(NamedTuple):
    uid: str
    title: str
    replicas: int
    present: int  # Pods that are live, and not terminating.
    ready: int  # Of those.


class Feed(NamedTuple):
    kind: type[Object]
    digest: Callable[[Any, Any], Any]  # Raises ValueError.
    see: Callable[[Any, Any], None]  # Takes the old digest and the new, either of which may be None.


class Cluster:
    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.reports: dict[str, Report] = {}
        self.pods: dict[str, Resident] = {}  # By key, as are the pods in each index.
        self.on_node: dict[str, dict[str, Resident]] = {}
        self.in_namespace: dict[str, dict[str, Resident]] = {}
        self.of_controller: dict[str, dict[str, Resident]] = {}
        self.shunning: dict[str, Resident] = {}
        self.budgets: dict[str, dict[str, Budget]] = {}
        self.namespaces: dict[str, Namespace] = {}
        self.priority_classes: dict[str, PriorityClass] = {}
        self.reservations: dict[str, Reservation] = {}
        self.jobs: dict[str, Job] = {}
        self.sums: dict[str, Any] = {}  # For each node, until its pods or its report change.
        self.held: dict[str, dict[str | Port, int]] = {}  # For each node, the requests and host ports of its pods.
        self._headcounts: dict[str, dict[bool, int]] = {}  # For each controller, its present pods by readiness.
        self._owners: dict[str, Owner] = {}
        self._of_workload: dict[str, dict[str, Owner]] = {}

    def feeds(self) -> Iterator[Feed]:
        yield Feed(SeenNode, Host.of, _by_name(self.hosts))
        yield Feed(SeenMetric, _slim_report, self.see_report)
        yield Feed(SeenPod, Resident.of, self.see_pod)
        yield from (Feed(kind, Owner.of, self.see_owner) for kind in SCALED_KINDS)
        yield Feed(PodDisruptionBudget, Budget.of, self.see_budget)
        yield Feed(Namespace, lambda each, _before: each, _by_name(self.namespaces))
        yield Feed(PriorityClass, lambda each, _before: each, _by_name(self.priority_classes))
        yield Feed(Reservation, _slim_reservation, _by_name(self.reservations))
        yield Feed(PodMigrationJob, Job.of, self.see_job)

    def see_report(self, old: Report | None, new: Report | None) -> None:
        _by_name(self.reports)(old, new)
        for each in filter(None, (old, new)):
            self.sums.pop(each.name, None)

    def see_pod(self, old: Resident | None, new: Resident | None) -> None:
        for pod, value in ((old, None), (new, new)):
            if pod is None:
                continue
            _put(self.pods, pod.key, value)
            _put(self.shunning, pod.key, value if pod.habits.shuns else None)
            _file(self.on_node, pod.node, pod.key, value)
            _file(self.in_namespace, pod.namespace, pod.key, value)
            _file(self.of_controller, pod.controller.uid if pod.controller else "", pod.key, value)
            self.sums.pop(pod.node, None)
            sign = 1 if value else -1
            if pod.is_live:
                held: list[tuple[str | Port, int]] = [(each, 1) for each in pod.habits.ports]
                held += pod.habits.requests.items()
                _add(self.held, pod.node, held, sign)
            if pod.is_present and pod.controller:
                _add(self._headcounts, pod.controller.uid, [(pod.is_ready, 1)], sign)

    def see_owner(self, old: Owner | None, new: Owner | None) -> None:
        for owner, value in ((old, None), (new, new)):
            if owner:
                _put(self._owners, owner.uid, value)
                _file(self._of_workload, owner.workload, owner.uid, value)

    def see_budget(self, old: Budget | None, new: Budget | None) -> None:
        if budget := new or old:
            _file(self.budgets, budget.namespace, budget.name, new)

    def see_job(self, old: Job | None, new: Job | None) -> None:
        """We enter what we write at once, so a watch may then bring an earlier version."""
        if (job := new or old) is None:
            return
        known = self.jobs.get(job.name)
        if new is None:
            if known and known.uid == job.uid:
                del self.jobs[job.name]
        elif known is None or _version(new) >= _version(known):
            self.jobs[job.name] = new

    def pods_on(self, node: str) -> list[Resident]:
        return list(self.on_node.get(node, {}).values())

    def use_of(self, pod: Resident) -> Amounts | None:
        """An entry from before it was created is that of another pod of its name."""
        report = self.reports.get(pod.node)
        return report.pods.get(pod.key) if report and pod.created_at <= report.at else None

    def subject_of(self, job: Job) -> Resident | None:
        """The very pod that a running job is about, while that exists."""
        pod = self.pods.get(job.record.key)
        return pod if pod and pod.uid == job.record.pod else None

    def workload_uid(self, pod: Resident) -> str:
        """A pod that has ended counts for no workload."""
        if pod.controller is None or not pod.is_live:
            return ""
        return owner.workload if (owner := self._owners.get(pod.controller.uid)) else pod.controller.uid

    def workload_of(self, pod: Resident) -> Workload | None:
        """For a kind that we do not read, its replicas are the pods that it has."""
        if not (uid := self.workload_uid(pod)) or pod.controller is None:
            return None
        members = self._of_workload.get(uid, {})
        present = ready = 0
        for counts in (self._headcounts.get(each, {}) for each in members.keys() | {pod.controller.uid}):
            present, ready = present + sum(counts.values()), ready + counts.get(True, 0)
        if (owner := members.get(uid) or members.get(pod.controller.uid)) is None:
            return Workload(uid, f"{pod.controller.kind} {pod.controller.name}", present, present, ready)
        replicas = owner.replicas if owner.uid == uid else sum(each.replicas for each in members.values())
        return Workload(uid, owner.title, replicas, present, ready)


def _version(job: Job) -> int:
    text = job.source.metadata.resource_version
    return int(text) if text.isdecimal() else 0


def _slim_report(found: SeenMetric, _before: Report | None) -> Report:
    """Its keys become the very strings that the pods have."""
    report = Report.of(found)
    pods = {sys.intern(key): use for key, use in report.pods.items()}
    return report._replace(pods=pods, others=frozenset(), statistics={})


def _slim_reservation(found: Reservation, _before: Reservation | None) -> Reservation:
    return replace(found, spec=found.spec and replace(found.spec, template=None))


def _by_name(items: dict[str, T]) -> Callable[[Any, Any], None]:
    return lambda old, new: _put(items, (new or old).name, new)


def _put(items: dict[str, T], key: str, value: T | None) -> None:
    if value is None:
        items.pop(key, None)
    else:
        items[key] = value


def _add(totals: dict[str, dict[T, int]], group: str, amounts: Iterable[tuple[T, int]], sign: int) -> None:
    """What comes to zero is dropped."""
    own = totals.setdefault(group, {})
    for name, amount in amounts:
        own[name] = own.get(name, 0) + sign * amount
        if not own[name]:
            del own[name]
    if not own:
        del totals[group]


def _file(index: dict[str, dict[str, T]], group: str, key: str, value: T | None) -> None:
    if group:
        _put(index.setdefault(group, {}), key, value)
        if not index[group]:
            del index[group]
