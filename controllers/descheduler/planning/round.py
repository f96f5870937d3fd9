"""The planner. The daemon carries out what it returns, and `koordctl explain descheduling` prints the same."""

from collections.abc import Callable
from functools import cache
from typing import Any

from controllers.descheduler.config.document import LOW_NODE_LOAD, Config
from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.memory import Memory
from controllers.descheduler.planning.draft import Draft
from controllers.descheduler.planning.plan import Plan
from controllers.descheduler.planning.turn import Turn
from controllers.descheduler.policies import by_state, load, misplaced, spreading, utilization

POLICIES: dict[str, Callable[[Turn, Any], None]] = {
    "PodLifeTime": by_state.too_old,
    "RemoveFailedPods": by_state.failed,
    "RemovePodsHavingTooManyRestarts": by_state.restarting,
    "RemovePodsViolatingNodeTaints": misplaced.by_taints,
    "RemovePodsViolatingNodeAffinity": misplaced.by_node_affinity,
    "RemovePodsViolatingInterPodAntiAffinity": misplaced.by_anti_affinity,
    LOW_NODE_LOAD: load.balance,
    "RemoveDuplicates": spreading.duplicates,
    "RemovePodsViolatingTopologySpreadConstraint": spreading.skewed,
    "LowNodeUtilization": utilization.spread,
    "HighNodeUtilization": utilization.pack,
}
# These would bring back what LowNodeUtilization moves away.
_YIELDING = ("RemovePodsViolatingNodeAffinity", "RemoveDuplicates", "RemovePodsViolatingTopologySpreadConstraint")


def plan_round(cluster: Cluster, config: Config, memory: Memory, *, now: float, may_delete: bool = False) -> Plan:
    """Dry runs have a draft of their own, so that they take no room and no turn from real moves."""
    plan, memory = Plan(), memory.with_jobs(cluster.jobs.values(), now=now)
    draft_for = cache(lambda _is_dry: _with_waiting(Draft(cluster, config, memory, now=now)))
    turns = [(profile, plugin) for profile in config.profiles for plugin in profile.plugins]
    if not turns:
        plan.remarks.append("no plugin is enabled under deschedule or balance")
    for profile, plugin in sorted(turns, key=lambda each: each[1].balances):
        is_dry = (
            config.top.dry_run or profile.migration.dry_run or (plugin.name == LOW_NODE_LOAD and plugin.args.dry_run)
        )
        turn = Turn(draft_for(is_dry), plan, profile, plugin, is_dry=is_dry, may_delete=may_delete)
        if len(turn.hosts) < 2:
            turn.remark(f"it needs two Ready nodes, and has {len(turn.hosts)}")
        else:
            if plugin.name in _YIELDING:
                utilization.hold_to_targets(turn)
            POLICIES[plugin.name](turn, plugin.args)
    moved = {each.pod.uid for each in plan.moves if not each.is_dry}
    last = {(each.pod.uid, each.profile, each.plugin): each for each in plan.stays if each.pod.uid not in moved}
    for move in plan.moves:
        last.pop((move.pod.uid, move.profile, move.plugin), None)
    plan.stays = list(last.values())
    return plan


def _with_waiting(draft: Draft) -> Draft:
    """A move of an earlier round whose job has not started is not planned again with another pod."""
    for job in (each for each in draft.job_of.values() if each.record.plugin and not each.is_active):
        if (pod := draft.cluster.pods.get(job.pod_key)) and pod.uid == job.record.pod:
            draft.move(pod, job.record.target, draft.config.profile(job.record.profile))
    return draft
