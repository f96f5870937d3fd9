"""The agent's parts, and its tick. Writing a memory limit and evicting can block, so each has its own thread."""

import threading
import time
from dataclasses import replace
from functools import partial
from random import Random

import msgspec
from msgspec import structs
from prometheus_client import REGISTRY

from koord.api import lifecycle
from koord.api.cgroups import Cgroups, NodeResult
from koord.api.core import ConfigMap
from koord.api.nodemetric import Feature, NodeMetric, NodeMetricStatus, Prediction, Usage
from koord.api.nodeslo import NodeSLO
from koord.config.live import Request
from koord.kube.events import Notice
from koord.kube.queue import WorkQueue
from koord.runtime.daemon import Daemon
from nodeagent import metrics
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.resctrl import Resctrl
from nodeagent.cgroups.writer import Writer
from nodeagent.control.account import account_for
from nodeagent.control.controller import Controller, Hands, Round
from nodeagent.control.evictor import Evictor
from nodeagent.control.figures import Decisions
from nodeagent.control.loop import Bell, WriteLoop
from nodeagent.control.pacer import Pacer
from nodeagent.control.plan import Plan
from nodeagent.control.removal import Removal
from nodeagent.control.telling import Teller
from nodeagent.dsa.keeper import QueueKeeper
from nodeagent.errands import Errand, Surroundings
from nodeagent.facts import cache, scout
from nodeagent.facts.node import LocalNode
from nodeagent.facts.pods import LocalPod
from nodeagent.facts.sampler import Sampler, Sources
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.gpus.reporter import DeviceReporter
from nodeagent.idle import flag
from nodeagent.idle.sentinel import Sentinel
from nodeagent.locality.mover import Mover
from nodeagent.options import Options
from nodeagent.prediction.predictor import Predictor
from nodeagent.strategies import shared_cpus
from nodeagent.topology.reporter import TopologyReporter
from nodeagent.usage import cpu_info
from nodeagent.usage.containers import ContainerMeter
from nodeagent.usage.reporter import Reporter

_TICK_SECONDS = 1.0
_STUCK_SECONDS = 120.0


class Agent:
    def __init__(self, daemon: Daemon, options: Options, finder: Finder, writer: Writer) -> None:
        self._daemon, self._options, self._writer = daemon, options, writer
        name, hierarchy, self._bell = options.node_name, finder.hierarchy, Bell()
        self._nodes = daemon.informer(LocalNode, name=name)
        self._metrics = daemon.informer(NodeMetric, name=name)
        here, brisk = f"spec.nodeName={name}", replace(daemon.client, timeout=scout.TIMEOUT_SECONDS)
        self._pods = daemon.informer(LocalPod, fields=here)
        self._scout = scout.Scout(
            self._pods.all, lambda: brisk.list_all(LocalPod, fields=here).items, self._bell.ring_with_news
        )
        self._slos = daemon.informer(NodeSLO, name=name)
        marker = daemon.informer(ConfigMap, namespace=options.namespace, name=lifecycle.NAME)
        sources = Sources(self._nodes.only, self._scout.pods, self._slos.only, self._metrics.only)
        if Gate.LIVE in options.gates:
            requests = daemon.cache(Cgroups, lambda each, _before: Request.of(each, options.namespace))
            requests.subscribe(self._bell.ring_with_news)
            sources = replace(sources, requests=requests.all)
        self._sampler = Sampler(sources, finder, writer.record, options.host, options.gates, options.caps)
        self._containers = ContainerMeter(hierarchy)
        self._predictor = Predictor(options.state_dir, options.cold_start_seconds, dry_run=writer.dry_run)
        self._measurements = metrics.Measurements(name, lambda: self._predictor.forecast)
        self._sentinel = Sentinel(options.guard_dir, self._kubelet, self._clear_idle, self._bell.ring)
        self._pacer = Pacer(hierarchy, options.host.proc, options.namespace, options.wait_percent, self._bell.ring)
        self._evictor = Evictor(daemon.client, daemon.events, hierarchy, options.manners, time.monotonic())
        self._removal = Removal(daemon.client, options.namespace)
        resctrl = Resctrl(options.host.below_sys(cache.PATH))
        self._hands = hands = Hands.of(writer, options.host, resctrl, options.state_dir, options.caps)
        period = options.batch_period_microseconds
        controller = Controller(writer, hands, self._pacer, self._sentinel.unguarded, options.caps, period, Random())
        teller = Teller(name, daemon.events)
        self._loop = WriteLoop(
            self._sampler, controller, teller, self._removal, marker.only, self._bell, self._after_round
        )
        self._reports = WorkQueue("report")
        self._round: Round | None = None
        self._problem: str | None = None
        self._headline: object = None
        self._ticked_at = 0.0
        around = Surroundings(
            daemon, options, writer, self._snapshot, self._nodes.only, self._slos.only, lambda: self._removal.is_leaving
        )
        self._mover = Mover(around)
        self._errands: dict[str, Errand] = {
            "topology": TopologyReporter(around),
            "gpus": DeviceReporter(around),
            "locality": self._mover,
            "dsa": QueueKeeper(around),
        }

        for informer in (self._pods, marker):
            informer.subscribe(self._bell.ring_with_news)
        self._metrics.subscribe(lambda _old, _new: self._reports.add(name))
        daemon.health.ready.append(lambda: self._problem)
        daemon.health.on_kubelet_probe.append(self._sentinel.probed)
        daemon.health.pages["pods"] = self._account
        daemon.health.metric_paths |= {
            "/external-metrics": lambda name: name in metrics.EXTERNAL,
            "/internal-metrics": lambda name: name not in metrics.EXTERNAL,
        }
        REGISTRY.register(metrics.LentResources(name, self._nodes.all, self._pods.all))
        REGISTRY.register(self._measurements)
        REGISTRY.register(Decisions(name, hierarchy, self._plan, self._features, self._evictor, hands, self._live))
        metrics.START_TIME.labels(name).set_to_current_time()
        metrics.CGROUP_VERSION.labels(name).set(hierarchy.version)
        self._clear_idle("the agent is starting")  # At once: the API server may be out of reach.

    def start(self) -> None:
        """Call it once the caches are synced."""
        daemon = self._daemon
        reporter = Reporter(
            daemon.client,
            daemon.events,
            self._metrics,
            self._sampler.meter,
            self._rest_of_status,
            lambda: self._headline_of(self._features()),
        )
        daemon.health.live.append(self._stuck)
        daemon.spawn("measure", self._measure)
        daemon.spawn("write", self._loop.run)
        daemon.spawn("report", partial(self._reports.work, reporter.reconcile))
        daemon.spawn("inotify", partial(self._loop.watcher.run, self._bell.ring_with_news))
        daemon.spawn("sentinel", self._sentinel.run)
        daemon.spawn("scout", self._scout.run, drain=False)
        daemon.spawn("pace", self._pacer.run, drain=False)
        daemon.spawn("reclaim", self._hands.reclaimer.run, drain=False)
        daemon.spawn("evict", self._evictor.run, drain=False)
        for name, errand in self._errands.items():
            daemon.spawn(name, errand.run, drain=False)

    def finish(self) -> None:
        """Call it once the loops have stopped. A restart leaves a checkpoint and all protection; a removal, nothing."""
        self._predictor.settle(keep=not self._removal.is_leaving)
        self._removal.ask_once_more()
        self._loop.last_round()
        for errand in self._errands.values():
            errand.finish()
        if self._removal.is_leaving:
            self._predictor.settle(keep=False)

    def _measure(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._ticked_at = time.monotonic()
            self._tick(self._ticked_at)
            stop.wait(max(_TICK_SECONDS / 2, self._ticked_at + _TICK_SECONDS - time.monotonic()))
        self._bell.ring()

    def _tick(self, now: float) -> None:
        tick, events = self._sampler.tick(now=now), self._daemon.events
        self._problem, self._loop.snapshot = tick.problem, tick.snapshot
        self._bell.ring()
        self._measurements.latest = tick.latest or self._measurements.latest
        if self._options.reports_containers:
            cgroups = ((each.pod.key, each.containers) for each in tick.snapshot.residents)
            self._containers.sample(cgroups, self._sampler.schedule().report_seconds, now=now)
        if (node := self._nodes.only()) is None:
            return
        self._evictor.offer(replace(tick.snapshot, use=None) if self._removal.is_leaving else tick.snapshot, node)
        message = f"{tick.problem}. The node reports no use, and so lends nothing"
        events.report(node, "measuring", [Notice("CannotMeasure", message)] if tick.problem else [])
        if tick.latest is not None:
            allocatable, keep = tick.snapshot.node.allocatable, not self._removal.is_leaving
            self._predictor.observe(tick.latest, self._pods.all(), allocatable, now=time.time(), keep=keep)
            events.report(node, "prediction", self._predictor.notices)
            if slo := self._slos.only():
                events.report(
                    slo,
                    "applications",
                    [Notice("HostApplicationNotMeasured", each) for each in tick.snapshot.lost_applications],
                )

    def _after_round(self, done: Round, failures: list[Notice]) -> None:
        self._round, features = done, self._features()
        self._scout.offer(done.plan.snapshot.layout)
        if node := self._nodes.only():
            untold = (each for each in features if each.problem and each.name != shared_cpus.NAME)  # See `_tick`.
            problems = (Notice("SettingIgnored", f"{each.name}: {each.problem}") for each in untold)
            self._daemon.events.report(node, "features", [*problems, *done.plan.snapshot.node.notices, *failures])
        if (headline := self._headline_of(features)) != self._headline:
            self._headline = headline
            self._reports.add(self._options.node_name)

    def _headline_of(self, features: list[Feature]) -> object:
        """Without their messages, which have figures, and change all the time."""
        states = [(each.name, each.mechanism, each.problem) for each in features]
        return self._loop.state().cleaned_for, states, self._live()

    def _plan(self) -> Plan | None:
        return self._round.plan if self._round else None

    def _snapshot(self) -> Snapshot | None:
        return self._round.plan.snapshot if self._round else None

    def _live(self) -> tuple[NodeResult, ...]:
        return tuple(each for its in self._round.live.values() for each in its) if self._round else ()

    def _features(self) -> list[Feature]:
        found = [*self._round.features, *self._evictor.features] if self._round else []
        if not self._writer.acts:
            found = [
                each if each.mechanism == "off" else structs.replace(each, mechanism=f"{each.mechanism} (observing)")
                for each in found
            ]
        return [*found, *(each for errand in self._errands.values() for each in errand.features)] if found else []

    def _rest_of_status(self, status: NodeMetricStatus) -> NodeMetricStatus:
        host, forecast = self._options.host, self._predictor.forecast
        return structs.replace(
            status,
            pods_metric=self._containers.added_to(status.pods_metric) if status.pods_metric else (),
            prod_reclaimable_metric=forecast and Prediction(resource=Usage.of(forecast.reclaimable)),
            prod_peak_metric=forecast and Prediction(resource=Usage.of(forecast.peak)),
            cgroups=self._loop.state(),
            cpu_info=cpu_info.read(host.proc, host.sys),
            kernel=(plan := self._plan()) and plan.snapshot.kernel.info(plan.snapshot.cache),
            live_changes=self._live(),
            features=tuple(self._features()),
        )

    def _account(self, uid: str) -> str | None:
        account = self._round and account_for(uid, self._round, self._writer)
        if account and (remark := self._mover.remarks.get(uid)):
            account = structs.replace(account, remarks=(*account.remarks, f"nearby memory access: {remark}"))
        return msgspec.json.encode(account).decode() if account else None

    def _kubelet(self) -> tuple[str, int] | None:
        node, host = self._nodes.only(), self._options.host_ip
        return (host, node.status.daemon_endpoints.kubelet_endpoint.port) if node and host else None

    def _clear_idle(self, why: str) -> None:
        if not self._writer.dry_run:
            flag.clear(self._writer.hierarchy, self._writer.record.entries, why)

    def _stuck(self) -> str | None:
        beats = {"measuring": self._ticked_at, "writing": self._loop.beat}
        late = [loop for loop, at in beats.items() if at and time.monotonic() - at > _STUCK_SECONDS]
        return f"{' and '.join(late)} stalled for over {_STUCK_SECONDS:.0f} s" if late else None
