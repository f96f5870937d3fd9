"""Gathers the snapshot: one scan of the cgroups and one reading of each counter a tick."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from koord.api.classes import QoS, Tier
from koord.api.cpuset import parse_cpuset
from koord.api.nodemetric import DEFAULT_POLICY, NodeMetric
from koord.api.nodeslo import NodeSLO, NodeSLOSpec
from koord.config.live import Request
from nodeagent.cgroups import knobs
from nodeagent.cgroups.discovery import Finder, Layout
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.open_files import OpenFiles
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.facts import topology
from nodeagent.facts.asks import Caps
from nodeagent.facts.bandwidth import BandwidthMeter
from nodeagent.facts.host import Host
from nodeagent.facts.kernel import Kernel
from nodeagent.facts.kubelet import KubeletFiles
from nodeagent.facts.node import LocalNode, NodeFacts
from nodeagent.facts.pods import LocalPod
from nodeagent.facts.residents import Inventory
from nodeagent.facts.settings import Settings
from nodeagent.facts.snapshot import FRESH_SECONDS, Moment, Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import burst
from nodeagent.usage import counters, host_applications
from nodeagent.usage.meter import Latest, Meter, Use
from nodeagent.usage.schedule import Schedule

_schedule = lru_cache(maxsize=1)(Schedule.of)
_topology = lru_cache(maxsize=2)(topology.read)
_NO_SLO = NodeSLOSpec()


@dataclass(frozen=True)
class Sources:
    """The API objects, from their caches."""

    node: Callable[[], LocalNode | None]
    pods: Callable[[], list[LocalPod]]
    slo: Callable[[], NodeSLO | None]
    metric: Callable[[], NodeMetric | None]
    requests: Callable[[], list[Request]] = list


@dataclass(frozen=True)
class Tick:
    snapshot: Snapshot
    latest: Latest | None = None
    problem: str | None = None  # Why the node cannot be measured.


class Sampler:
    """One thread calls `tick`, and any `refreshed`. `now` is monotonic time."""

    def __init__(
        self, sources: Sources, finder: Finder, record: RestoreRecord, host: Host, gates: frozenset[Gate], caps: Caps
    ) -> None:
        self._sources, self._finder, self._record, self._host = sources, finder, record, host
        self._hierarchy, self._gates, self._caps = OpenFiles.of(finder.hierarchy), gates, caps
        self.meter = Meter(self._hierarchy, host.proc)
        self._inventory = Inventory(finder.hierarchy, caps, record)
        self._bandwidths = BandwidthMeter(self._hierarchy, record)
        self._kubelet = KubeletFiles(host.kubelet_dir)
        self._kernel: Kernel | None = None
        self._node: tuple[LocalNode | None, NodeFacts] = (None, NodeFacts())
        self._settings = (_NO_SLO, Settings.of(_NO_SLO, gates))
        self._recent: deque[Moment] = deque()
        self._tier_time: tuple[float, int] | None = None

    def refreshed(self, snapshot: Snapshot, *, now: float) -> Snapshot:
        """With the pods and cgroups as they are now, and the same measurements."""
        layout, kubelet, requests = self._finder.layout(now=now), self._kubelet.read(), tuple(self._sources.requests())
        residents = self._inventory.residents(self._sources.pods(), layout, snapshot.node, kubelet)
        return replace(snapshot, layout=layout, residents=residents, requests=requests, kubelet=kubelet)

    def schedule(self) -> Schedule:
        metric = self._sources.metric()
        return _schedule(metric.spec.metric_collect_policy if metric else DEFAULT_POLICY)

    def tick(self, *, now: float) -> Tick:
        self._hierarchy.sweep(now=now)
        snapshot = self._unmeasured(now)
        if snapshot.layout.pods is None:  # Batch pods would run unlimited here, so the node must not attract any.
            return Tick(snapshot, problem=self._finder.problem())
        schedule, settings = self.schedule(), snapshot.settings
        try:
            latest = self.meter.sample(
                self._sources.pods(), snapshot.layout, schedule, now=now, applications=snapshot.applications
            )
        except (OSError, ValueError) as error:
            return Tick(snapshot, problem=f"cannot read the node's use: {error}")
        use = latest.use if latest and snapshot.node.capacity.millicores else None
        if use:
            self._recent.append(self._moment(snapshot, use))
            while self._recent[0].at < now - max(settings.window_seconds, burst.POOL_SECONDS):
                self._recent.popleft()
        unreadable = (
            f"host application {each.name} is not measured: its cgroup {directory} cannot be read"
            for each, directory in (latest.unreadable if latest else ())
        )
        terms = ((each, burst.terms_of(each, settings, self._caps)) for each in snapshot.residents)
        bandwidths = self._bandwidths.sample([(each, its) for each, its in terms if its.is_on], now=now)
        lost = (*snapshot.lost_applications, *unreadable)
        return Tick(
            replace(snapshot, use=use, recent=tuple(self._recent), bandwidths=bandwidths, lost_applications=lost),
            latest,
        )

    def _unmeasured(self, now: float) -> Snapshot:
        node, slo, layout = self._sources.node(), self._sources.slo(), self._finder.layout(now=now)
        if node is not None and node is not self._node[0]:
            self._node = node, NodeFacts.of(node)
        if (spec := slo.spec if slo else _NO_SLO) is not self._settings[0]:
            self._settings = spec, Settings.of(spec, self._gates)
        tier = layout.tiers.get(Tier.BEST_EFFORT)
        if self._kernel is None and tier is not None:
            self._kernel = Kernel.probe(self._hierarchy, tier, self._host)
        facts, settings = self._node[1], self._settings[1]
        applications, lost = host_applications.locate(settings.host_applications, layout)
        cpus, kubelet = self._all_cpus(layout), self._kubelet.read()
        return Snapshot(
            now,
            self._kernel or Kernel(self._hierarchy.version, frozenset()),
            facts,
            settings,
            layout,
            self._inventory.residents(self._sources.pods(), layout, facts, kubelet),
            cpus=self._tier_cpus(tier, cpus) if tier and settings.suppress_policy else (),
            all_cpus=cpus,
            topology=_topology(self._host.sys, cpus),
            kubelet=kubelet,
            applications=applications,
            lost_applications=tuple(lost),
            requests=tuple(self._sources.requests()),
        )

    def _all_cpus(self, layout: Layout) -> frozenset[int]:
        try:
            return knobs.effective_cpus(self._hierarchy, layout.tiers[Tier.GUARANTEED])
        except (KeyError, OSError, ValueError):
            return frozenset()

    def _tier_cpus(self, tier: str, allowed: frozenset[int]) -> tuple[topology.Cpu, ...]:
        file = knobs.file_of(self._hierarchy, tier, Knob.CPUS)
        try:
            first = parse_cpuset(self._record.first_value(file, self._hierarchy.read_file(file)))
        except (OSError, ValueError):
            return ()
        return _topology(self._host.sys, allowed & first or allowed)

    def _moment(self, snapshot: Snapshot, use: Use) -> Moment:
        apart = (each.uid for each in snapshot.residents if each.label in burst.NOT_SHARING or each.asks.pinned)
        pool = use.node.millicores - sum(use.pods[uid].millicores for uid in apart if uid in use.pods)
        moment = Moment(snapshot.at, use.node.millicores, pool)
        tier, thresholds = snapshot.layout.tiers.get(Tier.BEST_EFFORT), snapshot.settings.thresholds
        if tier is None or not thresholds.enable or thresholds.satisfaction_lower_percent is None:
            return moment
        try:
            before, self._tier_time = self._tier_time, (snapshot.at, counters.cpu_nanoseconds(self._hierarchy, tier))
            limit = self._real_limit(snapshot, tier)
        except (OSError, ValueError):
            return moment
        if before is None or not 0 < (seconds := snapshot.at - before[0]) < FRESH_SECONDS:
            return moment
        request = sum(each.batch_request.millicores for each in snapshot.residents if each.label is QoS.BE)
        return moment._replace(
            batch=(self._tier_time[1] - before[1]) / seconds / 1e6, batch_request=request, batch_limit=limit
        )

    def _real_limit(self, snapshot: Snapshot, tier: str) -> int:
        """From the workload containers too, as only they may be narrowed. A pause container never counts."""
        hierarchy = self._hierarchy
        quota = hierarchy.read_file(knobs.file_of(hierarchy, tier, Knob.CPU_LIMIT))
        limits = [snapshot.node.capacity.millicores, knobs.quota_millicores(quota, knobs.period_of(hierarchy, tier))]
        containers = (path for each in snapshot.residents if each.is_suppressed for path in each.containers.values())
        for directory in (tier, *containers):
            with suppress(OSError):
                limits.append(1000 * len(knobs.effective_cpus(hierarchy, directory)))
        return min(filter(None, limits))
