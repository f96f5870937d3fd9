"""Which pods may go at all. The evict annotation overrides what can be configured, and nothing else."""

from collections.abc import Iterator

from controllers.descheduler.config.evictors import DefaultEvictorArgs, FilterArgs, MigrationArgs, of_replicas
from controllers.descheduler.config.parts import seconds
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.draft import Draft
from koord.api.selector import meets

_SYSTEM_CRITICAL = 2_000_000_000


def objection(pod: Resident, filters: tuple[FilterArgs, ...], draft: Draft, *, checks_fit: bool = True) -> str:
    if pod.fixture or pod.is_leaving:
        return pod.fixture or "it is terminating"
    for args in () if pod.is_forced else filters:
        if why := next(_objections(pod, args, draft), ""):
            return why
        wants_fit = checks_fit and args.node_fit and args.checks("NodeFit") and pod.is_live
        if wants_fit and not draft.places.has_other(pod, args.node_selector):
            return "it fits no other node (nodeFit)"
    return ""


def scheduler_objection(pod: Resident, args: MigrationArgs) -> str:
    """For a move that reserves first."""
    if pod.habits.scheduler in args.scheduler_names:
        return ""
    return f"its scheduler, {pod.habits.scheduler}, is not in schedulerNames and so would not honour a Reservation"


def _objections(pod: Resident, args: FilterArgs, draft: Draft) -> Iterator[str]:
    habits = pod.habits
    if not args.namespaces.admits(pod.namespace) and args.checks("Namespaces"):
        yield f"namespaces leaves out {pod.namespace}"
    if (
        (selector := args.label_selector)
        and args.checks("LabelSelector")
        and not meets(pod.labels, selector.requirements())
    ):
        yield f"labelSelector leaves it out: {selector.objection(pod.labels)}"
    is_spared = args.evict_all_bare_pods or (args.evict_failed_bare_pods and pod.phase == "Failed")
    if pod.controller is None and not is_spared and args.checks("BarePods"):
        yield "no controller would replace it (evictAllBarePods)"
    if not args.evict_system_critical_pods:
        yield from _by_priority(habits.priority, args, draft)
    if habits.has_local_storage and not args.evict_local_storage_pods and args.checks("LocalStorage"):
        yield "it has an emptyDir or a hostPath (evictLocalStoragePods)"
    if habits.has_claim and args.ignore_pvc_pods and args.checks("PVC"):
        yield "it has a volume claim (ignorePvcPods)"
    if isinstance(args, MigrationArgs):
        yield from _by_replicas(pod, args, draft)
    if isinstance(args, DefaultEvictorArgs):
        yield from _of_default_evictor(pod, args, draft)


def _by_priority(priority: int, args: FilterArgs, draft: Draft) -> Iterator[str]:
    if priority >= _SYSTEM_CRITICAL and args.checks("SystemCritical"):
        yield "it is system-critical (evictSystemCriticalPods)"
    if not args.checks("PriorityThreshold"):
        return
    name, threshold = args.priority_threshold.name, args.priority_threshold.value
    if name and (found := draft.cluster.priority_classes.get(name)):
        threshold = found.value
    elif name:
        yield f"priorityThreshold names the PriorityClass {name[:64]}, which does not exist"
    if threshold is not None and priority >= threshold:
        yield f"its priority, {priority}, is not below the priorityThreshold of {threshold}"


def _by_replicas(pod: Resident, args: MigrationArgs, draft: Draft) -> Iterator[str]:
    if args.skip_check_expected_replicas or not args.checks("ExpectedReplicas"):
        return
    if workload := draft.limits.workload_of(pod):
        shares = args.max_migrating_per_workload, args.max_unavailable_per_workload
        if workload.replicas <= 1:
            yield f"it is the only replica of {workload.title} (skipCheckExpectedReplicas)"
        elif any(of_replicas(each, workload.replicas) == workload.replicas for each in shares):
            yield f"the limits would let all of {workload.title} move at once (skipCheckExpectedReplicas)"


def _of_default_evictor(pod: Resident, args: DefaultEvictorArgs, draft: Draft) -> Iterator[str]:
    if (workload := draft.limits.workload_of(pod)) and workload.present < args.min_replicas:
        yield f"{workload.title} has fewer pods than minReplicas"
    if args.min_pod_age and draft.now - pod.created_at < seconds(args.min_pod_age):
        yield "it is younger than minPodAge"
    if args.ignore_pods_without_pdb and not draft.budgets.covering(pod):
        yield "no disruption budget covers it (ignorePodsWithoutPDB)"
