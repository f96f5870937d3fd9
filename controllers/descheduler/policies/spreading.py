"""Pods of one workload that are too close together."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from controllers.descheduler.config.policies import PREFERRED, DuplicatesArgs, NodeAffinityArgs, SpreadArgs
from controllers.descheduler.facts.habits import Spread
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.turn import Turn


def duplicates(turn: Turn, args: DuplicatesArgs) -> None:
    """No node keeps more than its even share of a controller's pods."""
    groups: dict[str, list[Resident]] = defaultdict(list)
    for pod, _ in turn.pods_in(args):
        if pod.is_live and pod.controller and not any(each.kind in args.exclude_owner_kinds for each in pod.owners):
            groups[pod.controller.uid].append(pod)
    usable: dict[bytes, int] = {}
    for uid, pods in sorted(groups.items()):
        if len({each.node for each in pods}) == len(pods):
            continue
        habits = min(pods, key=Resident.order).habits
        if habits.constraints_key not in usable:
            usable[habits.constraints_key] = sum(not turn.draft.places.bar(habits, each) for each in turn.in_rotation())
        if usable[habits.constraints_key] > 1:
            _even_out(turn, uid, pods, usable[habits.constraints_key])


def _even_out(turn: Turn, controller: str, pods: list[Resident], nodes: int) -> None:
    draft = turn.draft
    living = [each for each in draft.cluster.of_controller[controller].values() if each.is_present]
    counts = Counter(host.name for host in map(draft.census.host_of, living) if host)
    share = math.ceil(len(living) / nodes)

    def emptiest() -> Iterator[Host]:
        for count in range(share):
            yield from (each for each in turn.in_rotation() if counts[each.name] == count)

    for pod in sorted(pods, key=Resident.order):
        if (count := counts[pod.node]) > share:
            reason = f"its node has {count} pods of its controller, whose even share is {share}"
            if target := turn.offer(pod, reason, _as_liked(turn, pod, _as_spread(turn, pod, emptiest()))):
                counts.update({pod.node: -1, target: 1})


def _as_liked(turn: Turn, pod: Resident, hosts: Iterator[Host]) -> Iterator[Host]:
    """Without those from which the plugin for preferred node affinity would move it back."""
    enabled = (each.args for each in turn.profile.plugins if isinstance(each.args, NodeAffinityArgs))
    if not any(PREFERRED in each.node_affinity_type for each in enabled):
        return hosts
    liking = pod.habits.constraints.liking
    here = liking(pod.node, turn.draft.cluster.hosts[pod.node].labels)
    return (each for each in hosts if liking(each.name, each.labels) >= here)


def _as_spread(turn: Turn, pod: Resident, hosts: Iterator[Host]) -> Iterator[Host]:
    """Without those from which the plugin for topology spread would move it back."""
    enabled = (each.args for each in turn.profile.plugins if isinstance(each.args, SpreadArgs))
    if not any("ScheduleAnyway" in each.constraints for each in enabled):
        return hosts
    census, here = turn.draft.census, turn.draft.cluster.hosts[pod.node]
    spreads = [each.for_pod(pod.labels) for each in pod.habits.spreads]
    tallies = [census.tally(each.peers, census.scope(each, pod.habits)[0]) for each in spreads]

    def is_no_fuller(host: Host) -> bool:
        return all(
            census.others(each, pod, each.domain(host)) <= census.others(each, pod, each.domain(here))
            for each in tallies
        )

    return filter(is_no_fuller, hosts)


def skewed(turn: Turn, args: SpreadArgs) -> None:
    groups: dict[tuple[Spread, bytes], list[Resident]] = defaultdict(list)
    kinds = args.constraints or ("DoNotSchedule",)
    for pod, _ in turn.pods_in(args):
        for spread in (each for each in pod.habits.spreads if pod.is_live and each.when_unsatisfiable in kinds):
            groups[spread.for_pod(pod.labels), pod.habits.constraints_key].append(pod)
    for (spread, _), pods in sorted(groups.items(), key=lambda each: min(pod.key for pod in each[1])):
        _level(turn, spread, sorted(pods, key=Resident.order), checks_fit=args.topology_balance_node_fit)


def _level(turn: Turn, spread: Spread, pods: list[Resident], *, checks_fit: bool) -> None:
    """From the fullest domain to the emptiest that takes the pod, until the skew is allowed."""
    census, key = turn.draft.census, spread.peers.topology_key
    nodes, domains = census.scope(spread, pods[0].habits)
    tally = census.tally(spread.peers, nodes)
    waiting: dict[str, list[Resident]] = defaultdict(list)
    for pod in reversed(pods):
        domain = tally.domain(census.host_of(pod))
        if domain is not None and pod.uid in tally.members and pod.uid not in turn.draft.limits.moving:
            waiting[domain].append(pod)
    while waiting:
        fullest = max(sorted(waiting), key=tally.counts.__getitem__)
        least = min(tally.counts[each] for each in domains) if len(tally.counts) >= len(domains) else 0
        if (skew := tally.counts[fullest] - least) <= spread.max_skew:
            return
        pod = waiting[fullest].pop()
        if not waiting[fullest]:
            del waiting[fullest]
        hosts = (
            host
            for count in range(least, least + skew - 1)
            for host in turn.in_rotation()
            if host.name in nodes and tally.counts[host.labels[key]] == count
        )
        targets = hosts if spread.when_unsatisfiable == "DoNotSchedule" else _as_liked(turn, pod, hosts)
        reason = f"its {key} has a skew of {skew}, and {spread.max_skew} is allowed"
        turn.offer(pod, reason, targets, checks_fit=checks_fit)
