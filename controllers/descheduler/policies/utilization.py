"""Spreading pods out, or packing them together, by what they request."""

from collections import Counter
from collections.abc import Mapping

from controllers.descheduler.config.load import RESOURCES
from controllers.descheduler.config.policies import HighUtilizationArgs, LowUtilizationArgs, UtilizationArgs
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.meters import Band, Gauge, Meter, Vector, set_thresholds
from controllers.descheduler.planning.relief import Targets, relieve
from controllers.descheduler.planning.turn import Turn


def spread(turn: Turn, args: LowUtilizationArgs) -> None:
    meter = _meter(
        turn, turn.hosts, args.thresholds, args.target_thresholds, by_deviation=args.use_deviation_thresholds
    )
    parts, weights = range(len(meter.resources)), _weights(meter, args)
    cold = [each for each in meter.gauges.values() if each.is_under(parts) and not each.host.is_cordoned]
    sources = [each for each in meter.gauges.values() if each.is_over(parts)]
    if len(cold) <= args.number_of_nodes:
        turn.remark(f"{len(cold)} nodes are under the thresholds, and it needs more than {args.number_of_nodes}")
        return
    targets, turn.most_per_node = Targets(turn, meter, cold, weights), args.eviction_limits.node
    for gauge in sorted(sources, key=lambda each: (-each.share(weights), each.host.name)):
        relieve(turn, meter, gauge, targets, dict.fromkeys(parts, 1), lambda pod: _exemption(args, pod))


def pack(turn: Turn, args: HighUtilizationArgs) -> None:
    meter = _meter(turn, turn.hosts, args.thresholds, {}, by_deviation=False)
    parts, weights = range(len(meter.resources)), _weights(meter, args)
    sources = [each for each in meter.gauges.values() if each.is_under(parts)]
    others = [each for each in meter.gauges.values() if not (each.is_under(parts) or each.host.is_cordoned)]
    if len(sources) <= args.number_of_nodes or not others:
        turn.remark(f"{len(sources)} nodes are under the thresholds, and {len(others)} could take their pods")
        return
    targets = Targets(turn, meter, others, [-each for each in weights])
    for gauge in sorted(sources, key=lambda each: (each.share(weights), each.host.name)):
        for pod in sorted((each for each in turn.pods_on(gauge.host.name) if each.is_live), key=Resident.order):
            why = _exemption(args, pod)
            if args.eviction_modes and pod.habits.requests.keys().isdisjoint(args.thresholds):
                why = "it requests nothing that has a threshold (OnlyThresholdingResources)"
            if why := why or turn.objection(pod) or targets.take(pod, "its node is under the thresholds"):
                turn.stay(pod, why)


def hold_to_targets(turn: Turn) -> None:
    """Keeps another plugin from taking a node past the targetThresholds of any LowNodeUtilization."""
    for profile in turn.draft.config.profiles:
        for args in (each.args for each in profile.plugins if isinstance(each.args, LowUtilizationArgs)):
            hosts = turn.draft.hosts_of(profile)
            _meter(turn, hosts, args.thresholds, args.target_thresholds, by_deviation=args.use_deviation_thresholds)


def _meter(
    turn: Turn, hosts: list[Host], low: Mapping[str, float], high: Mapping[str, float], *, by_deviation: bool
) -> Meter:
    resources, draft = list(dict.fromkeys([*RESOURCES, *low])), turn.draft

    def vector(pod: Resident) -> Vector:
        return tuple(pod.habits.requests.get(each, 0) for each in resources)

    sums: dict[str, Counter[str]] = {each.name: Counter() for each in hosts}
    for pod in (each for each in draft.cluster.pods.values() if each.is_present):
        if (host := draft.census.host_of(pod)) and host.name in sums:
            sums[host.name].update(pod.habits.requests)
    meter = Meter(resources, vector, lambda _pod: True)
    for host in hosts:
        size, load = (tuple(given.get(each, 0) for each in resources) for given in (host.allocatable, sums[host.name]))
        meter.gauges[host.name] = Gauge(host, size, load, (0,) * len(resources))
    set_thresholds(
        list(meter.gauges.values()),
        lambda part, mean: Band.of(resources[part], low, high, mean if by_deviation else None),
    )
    turn.meters.append(meter)
    return meter


def _weights(meter: Meter, args: UtilizationArgs) -> list[int]:
    return [int(each in args.thresholds) for each in meter.resources]


def _exemption(args: UtilizationArgs, pod: Resident) -> str:
    return "" if args.evictable_namespaces.admits(pod.namespace) else f"evictableNamespaces leaves out {pod.namespace}"
