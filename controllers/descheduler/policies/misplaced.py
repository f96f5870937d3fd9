"""Pods that are where their own spec would no longer put them."""

from controllers.descheduler.config.policies import PREFERRED, REQUIRED, NodeAffinityArgs, ScopedArgs, TaintsArgs
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.turn import Turn
from controllers.descheduler.policies.by_state import sweep
from koord.api.placement import Affinity
from koord.api.reservation import Taint


def by_taints(turn: Turn, args: TaintsArgs) -> None:
    effects = ("NoSchedule", "PreferNoSchedule") if args.include_prefer_no_schedule else ("NoSchedule",)

    def counts(taint: Taint) -> bool:
        is_listed = not {taint.key, f"{taint.key}={taint.value}"}.isdisjoint(
            args.included_taints + args.excluded_taints
        )
        return taint.effect in effects and is_listed == bool(args.included_taints)

    taints = {host.name: list(filter(counts, host.taints)) for host in turn.hosts}

    def reason(pod: Resident, host: Host) -> str:
        for taint in taints[host.name] if pod.is_live else ():
            if not any(each.covers(taint) for each in pod.habits.constraints.tolerations):
                return f"it does not tolerate its node's taint {taint.key}"
        return ""

    sweep(turn, args, reason)


def by_node_affinity(turn: Turn, args: NodeAffinityArgs) -> None:
    likings: dict[bytes, tuple[dict[str, int], list[int]]] = {}  # For each node, and each that occurs, highest first.
    none = Affinity()
    concerned = (each for each in turn.pods_in(args) if each[0].is_live and each[0].habits.constraints.affinity != none)
    for pod, host in sorted(concerned, key=lambda each: each[0].order()):
        constraints, key = pod.habits.constraints, pod.habits.constraints_key
        required = constraints.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        if REQUIRED in args.node_affinity_type and required and constraints.objection(host.name, host.labels, ()):
            turn.offer(pod, "its node no longer fits its required node affinity", turn.in_rotation())
        elif PREFERRED in args.node_affinity_type:
            if key not in likings:
                liked = {each.name: constraints.liking(each.name, each.labels) for each in turn.in_rotation()}
                likings[key] = liked, sorted(set(liked.values()), reverse=True)
            (liked, weights), here = likings[key], constraints.liking(host.name, host.labels)
            if higher := [each for each in weights if each > here]:
                better = (each for weight in higher for each in turn.in_rotation() if liked[each.name] == weight)
                turn.offer(pod, "another node fits its preferred node affinity better", better)


def by_anti_affinity(turn: Turn, args: ScopedArgs) -> None:
    """Each pod is judged after the moves before it, so of two that must be apart only one goes."""
    census = turn.draft.census
    concerned = (each for each in turn.pods_in(args) if each[0].is_live and each[0].habits.shuns)
    for pod, host in sorted(concerned, key=lambda each: each[0].order()):
        tallies = map(census.tally, pod.habits.shuns)
        if broken := next((each for each in tallies if census.others(each, pod, each.domain(host))), None):
            turn.offer(pod, f"it shares its {broken.key} with a pod that it must avoid")
