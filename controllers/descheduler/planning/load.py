"""Each node's real load: the system's use, and that of the pods that are still there.

A report is a mean over minutes. Summing it pod by pod shows a move at once, so that a node is not relieved twice.
"""

from functools import partial

from controllers.descheduler.config.load import RESOURCES, LoadArgs, Pool
from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.meters import Band, Gauge, Meter, Vector, plus, set_thresholds
from koord.api.amounts import ZERO, Amounts
from koord.api.selector import meets

PARTS = (*RESOURCES, *(f"prod {each}" for each in RESOURCES))
TOTAL, PROD = (0, 1, 2), (3, 4, 5)
_NOTHING = (0,) * 6


def vector_of(use: Amounts, *, is_prod: bool, pods: int = 1) -> Vector:
    whole = use.millicores, use.bytes, pods
    return whole * 2 if is_prod else (*whole, 0, 0, 0)


class Use:
    """A pod that no report has yet is taken to use what its siblings do, or else what it requests."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._usual: dict[str, Amounts | None] = {}

    def of(self, pod: Resident) -> Amounts:
        if not pod.is_live:
            return ZERO
        if (use := self._cluster.use_of(pod)) is None and pod.controller:
            if (uid := pod.controller.uid) not in self._usual:
                siblings = self._cluster.of_controller.get(uid, {}).values()
                known = [each for each in map(self._cluster.use_of, siblings) if each is not None]
                total, count = sum(known, ZERO), len(known)
                self._usual[uid] = Amounts(total.millicores // count, total.bytes // count) if known else None
            use = self._usual[uid]
        return pod.habits.requested if use is None else use


class LoadMeter(Meter):
    def __init__(self, cluster: Cluster, use: Use, args: LoadArgs, hosts: list[Host], *, now: float) -> None:
        super().__init__(
            PARTS,
            lambda pod: vector_of(use.of(pod), is_prod=pod.habits.is_prod),
            lambda pod: cluster.use_of(pod) is not None,
        )
        self._cluster = cluster
        self.pools: list[tuple[Pool, list[Gauge]]] = [(each, []) for each in args.pools()]
        self.pool_of: dict[str, int] = {}
        self.unmeasured: list[Host] = []
        tests = [each.node_selector.requirements() if each.node_selector else () for each, _ in self.pools]
        for host in hosts:
            if (pool := next((at for at, each in enumerate(tests) if meets(host.labels, each)), None)) is None:
                continue
            self.pool_of[host.name] = pool
            report = cluster.reports.get(host.name)
            if report is None or report.node is None or now - report.at > args.node_metric_expiration_seconds:
                self.unmeasured.append(host)
                continue
            self.pools[pool][1].append(self.gauges.setdefault(host.name, self._gauge(host)))

    def begin(self) -> None:
        """Once it has been told of the moves under way."""
        for pool, members in self.pools:
            set_thresholds(members, partial(_band, pool))
        for gauge in self.gauges.values():
            gauge.begin()

    def _gauge(self, host: Host) -> Gauge:
        if host.name not in self._cluster.sums:
            self._cluster.sums[host.name] = self._sums(host.name)
        load, unseen = self._cluster.sums[host.name]
        expected: Vector = _NOTHING
        for pod in unseen:
            expected = plus(expected, self.vector(pod))
        return Gauge(host, tuple(host.size.get(each, 0) for each in RESOURCES) * 2, load, expected)

    def _sums(self, node: str) -> tuple[Vector, list[Resident]]:
        """This is Cluster.use_of written out, as it runs for every pod there is."""
        report, unseen = self._cluster.reports[node], []
        reported, at = report.pods, report.at
        millicores = size = count = prod_millicores = prod_size = prod_count = 0
        for key, pod in self._cluster.on_node.get(node, {}).items():
            if not pod.is_live:
                continue
            if (use := reported.get(key)) is None or pod.created_at > at:
                unseen.append(pod)
            elif pod.habits.is_prod:
                prod_millicores, prod_size, prod_count = (
                    prod_millicores + use.millicores,
                    prod_size + use.bytes,
                    prod_count + 1,
                )
            else:
                millicores, size, count = millicores + use.millicores, size + use.bytes, count + 1
        prod = prod_millicores, prod_size, prod_count
        return (*plus(prod, (millicores + report.system.millicores, size + report.system.bytes, count)), *prod), unseen


def _band(pool: Pool, part: int, mean: float) -> Band:
    low, high = (
        (pool.low_thresholds, pool.high_thresholds)
        if part in TOTAL
        else (pool.prod_low_thresholds, pool.prod_high_thresholds)
    )
    return Band.of(RESOURCES[part % 3], low or {}, high or {}, mean if pool.use_deviation_thresholds else None)
