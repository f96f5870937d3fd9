"""A move is checked again just before its pod is evicted, as the cluster has had time to change. It does no I/O."""

from operator import gt

from controllers.descheduler.config.document import LOW_NODE_LOAD
from controllers.descheduler.config.evictors import Policy
from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.jobs import Job
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.jobs.arbitration import DRY_RUN, FORBIDDEN, Halt
from controllers.descheduler.jobs.steps import EVICTION, Obstacle
from controllers.descheduler.planning import filters
from controllers.descheduler.planning.budgets import Budgets
from controllers.descheduler.planning.draft import Draft
from controllers.descheduler.planning.limits import Limits
from controllers.descheduler.planning.load import vector_of
from controllers.descheduler.planning.meters import plus
from koord.api import names
from koord.api.reservation import Phase, Reservation

_TOGETHER_SECONDS = 60


def obstacle(job: Job, pod: Resident, draft: Draft | Halt) -> Obstacle | None:
    """The draft has the pod at its destination already."""
    if isinstance(draft, Halt):
        return Obstacle(*draft)
    profile = draft.config.profile(job.record.profile)
    if profile.migration.dry_run:
        return Obstacle(*DRY_RUN)
    if why := filters.objection(pod, profile.job_filters, draft, checks_fit=False):
        return Obstacle(FORBIDDEN, f"the pod may not be moved: {why}")
    siblings = (each for each in draft.cluster.jobs.values() if each.record.workload == job.record.workload)
    if (
        pod.habits.spreads
        and job.record.reservation
        and (other := next(filter(draft.is_between_nodes, siblings), None))
    ):
        return Obstacle("WaitForTurn", f"its spread cannot be judged until job {other.name} has its new pod")
    if (node := draft.destination(job)) and (why := _unfitness(job, pod, node, draft)):
        return Obstacle(FORBIDDEN, f"the pod would go to {node}, but {why}")
    if job.record.plugin == LOW_NODE_LOAD and (why := _needlessness(job, draft)):
        return Obstacle(FORBIDDEN, f"the move is called off: {why}")
    if job.policy_for(pod.labels, profile.migration.eviction_policy) == Policy.SOFT and (
        why := _over_budget(pod, draft.cluster)
    ):
        return Obstacle("WaitForLimit", why)
    if why := Limits(draft.cluster, draft.memory, now=draft.now).unavailability(pod, profile.migration):
        return Obstacle("WaitForLimit", why)
    if first := _ahead(job, pod, draft.cluster):
        return Obstacle("WaitForTurn", f"job {first} goes first, or this pod's replacement would take its Reservation")
    return None


def _over_budget(pod: Resident, cluster: Cluster) -> str:
    """A soft eviction does not pass through the Eviction API."""
    budgets = Budgets(cluster)
    for other in (
        cluster.subject_of(each) for each in cluster.jobs.values() if each.is_active and each.condition(EVICTION)
    ):
        if other and other.uid != pod.uid:
            budgets.spend(other)
    return budgets.objection(pod)


def _needlessness(job: Job, draft: Draft) -> str:
    """Its node must still be hot with the pods that were to leave it together."""
    record, meter = job.record, draft.loads.get(job.record.profile)
    if meter is None or (gauge := meter.gauges.get(record.node)) is None:
        return f"LowNodeLoad has no fresh report of {record.node}, or no longer covers it"
    load = gauge.load
    for other in (each.record for each in draft.cluster.jobs.values() if each.was_admitted):
        if other.node == record.node and other.at >= record.at - _TOGETHER_SECONDS:
            load = plus(load, vector_of(other.use, is_prod=other.is_prod))
    return "" if any(map(gt, load, gauge.high)) else f"{record.node} is no longer hot"


def _ahead(job: Job, pod: Resident, cluster: Cluster) -> str:
    """A new pod takes the earliest Reservation that it owns, so the pods of a workload must leave in that order."""
    if (own := cluster.reservations.get(job.record.reservation)) is None:
        return ""
    for other in cluster.jobs.values():
        if not (other.is_active and other.record.workload == job.record.workload):
            continue
        held, its_pod = cluster.reservations.get(other.record.reservation), cluster.subject_of(other)
        if not (held and held.spec and its_pod) or its_pod.is_leaving or its_pod.is_asked:
            continue
        is_open = held.status.phase in (Phase.PENDING, Phase.AVAILABLE)
        if is_open and 0 < _order(held) < _order(own) and held.spec.is_for(pod.reference().metadata, pod.namespace):
            return other.name
    return ""


def _order(held: Reservation) -> int:
    text = held.metadata.labels.get(names.RESERVATION_ORDER, "")
    return int(text) if text.isdecimal() else 0


def _unfitness(job: Job, pod: Resident, node: str, draft: Draft) -> str:
    record, host = job.record, draft.cluster.hosts.get(node)
    if host is None or not host.is_ready:
        return "that is not Ready"
    if record.reservation:
        by_rules = (rule(host) for rule in draft.census.rules(pod))
        if why := draft.places.bar(pod.habits, host) or next(filter(None, by_rules), ""):
            return why
    if not record.target:
        return ""
    own = draft.loads.get(record.profile)
    if record.plugin == LOW_NODE_LOAD and (own is None or node not in own.gauges):
        return "LowNodeLoad has no fresh report of that, or no longer covers it"
    if record.plugin == LOW_NODE_LOAD and own and own.pool_of.get(record.node) not in (None, own.pool_of[node]):
        return "that is in another pool"
    return next(filter(None, (each.objection(node) for each in draft.loads.values())), "")
