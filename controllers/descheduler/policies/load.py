"""LowNodeLoad: from nodes that have been hot for some rounds, to nodes that are cold."""

from collections.abc import Callable, Mapping
from functools import partial

from controllers.descheduler.config.load import RESOURCES, Anomaly, LoadArgs, Pool
from controllers.descheduler.config.parts import seconds
from controllers.descheduler.facts.memory import Streak
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.load import PROD, TOTAL, LoadMeter
from controllers.descheduler.planning.meters import Gauge
from controllers.descheduler.planning.plan import Reading
from controllers.descheduler.planning.relief import Targets, relieve
from controllers.descheduler.planning.turn import Turn
from koord.api.selector import meets

STATES = HOT, PROD_HOT, COLD, NORMAL, UNMEASURED = "hot", "prod-hot", "cold", "normal", "unmeasured"
_CACHE_SECONDS = 300


def balance(turn: Turn, args: LoadArgs) -> None:
    if args.paused:
        turn.remark("it is paused")
        return
    draft, name = turn.draft, turn.profile.name
    meter, given = draft.loads[name], args.detector_cache_timeout
    # A round is never quite on time.
    kept_seconds = max(_CACHE_SECONDS if given is None else seconds(given), 2 * draft.config.interval_seconds)
    before = draft.memory.streaks.get(name, {}) if turn.now - draft.memory.round_at <= kept_seconds else {}
    turn.plan.streaks[name] = {}
    for pool, gauges in meter.pools:
        _Balancer(turn, args, meter, pool, gauges).run(before)
    why = f"it has no report from the last {args.node_metric_expiration_seconds} s"
    turn.plan.readings += (Reading(name, "", each.name, UNMEASURED, remark=why) for each in meter.unmeasured)


def next_streak(streak: Streak, anomaly: Anomaly, *, is_hot: bool, now: float) -> Streak:
    """Exactly so many hot rounds in a row make a source. It stays one through a short calm."""
    if streak.source_since and now - streak.source_since < seconds(anomaly.timeout):
        calm = 0 if is_hot else streak.calm_rounds + 1
        return Streak() if calm >= anomaly.consecutive_normalities else Streak(0, calm, streak.source_since)
    if not is_hot:
        return Streak()
    hot = streak.hot_rounds + 1
    return Streak(0, 0, max(1, int(now))) if hot >= anomaly.consecutive_abnormalities else Streak(hot)


class _Balancer:
    def __init__(self, turn: Turn, args: LoadArgs, meter: LoadMeter, pool: Pool, gauges: list[Gauge]) -> None:
        self._turn, self._args, self._meter, self._pool, self._gauges = turn, args, meter, pool, gauges
        self._anomaly = pool.anomaly_condition or Anomaly()
        self._weights = [(pool.resource_weights or {}).get(each, 1) for each in RESOURCES]
        self._remarks: dict[str, str] = {}

    def run(self, before: Mapping[str, Streak]) -> None:
        turn, plan, states, sources = self._turn, self._turn.plan, dict[str, str](), []
        streaks = plan.streaks[turn.profile.name]
        for gauge in self._gauges:
            name = gauge.host.name
            is_hot = states.setdefault(name, _state(gauge)) in (HOT, PROD_HOT)
            if not (is_hot or name in before):
                continue
            streaks[name] = next_streak(before.get(name, Streak()), self._anomaly, is_hot=is_hot, now=turn.now)
            if is_hot and streaks[name].source_since:
                sources.append(gauge)
            elif is_hot:
                needed = self._anomaly.consecutive_abnormalities
                self._remarks[name] = f"this is hot round {streaks[name].hot_rounds} of the {needed} that it takes"
        for gauge in sources:
            self._let_go(gauge)
        self._relieve(sources, TOTAL, lambda each: states[each.host.name] == COLD)
        self._relieve(
            [each for each in sources if not each.is_over(TOTAL)],
            PROD,
            lambda each: states[each.host.name] in (COLD, NORMAL) and not each.host.is_cordoned and each.is_under(PROD),
        )
        stuck = {each.host.name for each in sources if each.is_over(TOTAL + PROD)}
        for name in {each.host.name for each in sources} - stuck:
            del streaks[name]
        for name in [name for name, each in streaks.items() if each == Streak() and name in states]:
            del streaks[name]
        moving = turn.draft.limits.moving
        stuck = {each for each in stuck if not any(pod.uid in moving for pod in turn.draft.cluster.pods_on(each))}
        for gauge in self._gauges:
            name = gauge.host.name
            remark = self._remarks.get(name, "")
            plan.readings.append(
                Reading(turn.profile.name, self._pool.name, name, states[name], gauge, remark, name in stuck)
            )

    def _let_go(self, gauge: Gauge) -> None:
        """A pod that is terminating, for whatever reason, needs no other to leave in its place."""
        for pod in self._turn.draft.cluster.pods_on(gauge.host.name):
            if pod.is_leaving:
                self._meter.shift(pod, "")
        if not gauge.is_over(TOTAL + PROD):
            self._remarks[gauge.host.name] = "it will be within its thresholds once its terminating pods have gone"

    def _relieve(self, sources: list[Gauge], parts: tuple[int, ...], is_target: Callable[[Gauge], bool]) -> None:
        if not (sources := [each for each in sources if each.is_over(parts)]):
            return
        weights = dict(zip(parts, self._weights, strict=True))
        # The number of pods ranks nodes only where it has a threshold.
        counts = "pods" in ((self._pool.high_thresholds if parts == TOTAL else self._pool.prod_high_thresholds) or {})
        ranking = [weights.get(each, 0) * (counts or each != parts[2]) for each in TOTAL + PROD]
        cold = filter(is_target, self._gauges)
        targets = Targets(self._turn, self._meter, cold, ranking, checks_fit=self._args.node_fit)
        if len(targets) <= self._args.number_of_nodes:
            needed = self._args.number_of_nodes + 1
            why = f"numberOfNodes needs {needed} cold nodes, not {len(targets)}" if targets else "no node is cold"
            self._remarks |= {each.host.name: why for each in sources}
            return
        for gauge in sorted(sources, key=lambda each: (-each.share(ranking), each.host.name)):
            relieve(self._turn, self._meter, gauge, targets, weights, partial(_exemption, self._args))


def _state(gauge: Gauge) -> str:
    if gauge.is_over(TOTAL):
        return HOT
    if gauge.is_over(PROD):
        return PROD_HOT
    return COLD if gauge.is_under(TOTAL) and not gauge.host.is_cordoned else NORMAL


def _exemption(args: LoadArgs, pod: Resident) -> str:
    if not args.evictable_namespaces.admits(pod.namespace):
        return f"evictableNamespaces leaves out {pod.namespace}"
    selectors = [each.selector for each in args.pod_selectors if each.selector]
    if selectors and not any(meets(pod.labels, each.requirements()) for each in selectors):
        return "none of the podSelectors selects it"
    return ""
