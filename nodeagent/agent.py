"""The agent's loops. Writing a memory limit can block, so measuring has a thread of its own."""

import argparse
import threading
import time
from functools import lru_cache, partial

from prometheus_client import REGISTRY

from koord.api import lifecycle
from koord.api.amounts import Amounts
from koord.api.core import ConfigMap, Node
from koord.api.nodemetric import DEFAULT_POLICY, NodeMetric
from koord.api.nodeslo import NodeSLO
from koord.api.pod import Pod
from koord.kube.events import Notice
from koord.kube.queue import WorkQueue
from koord.runtime.daemon import Daemon
from nodeagent import metrics
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.writer import Writer
from nodeagent.limits.loop import WriteLoop
from nodeagent.prediction.predictor import Predictor
from nodeagent.usage import cpu_info, host_applications
from nodeagent.usage.meter import Latest, Meter
from nodeagent.usage.reporter import Reporter
from nodeagent.usage.schedule import Schedule

_SAMPLE_SECONDS = 1.0
_STUCK_SECONDS = 120.0
_schedule = lru_cache(maxsize=1)(Schedule.of)


class Agent:
    def __init__(self, daemon: Daemon, options: argparse.Namespace, finder: Finder, writer: Writer) -> None:
        node_name = options.node_name
        self._daemon, self._name, self._finder = daemon, node_name, finder
        self._nodes = daemon.informer(Node, name=node_name)
        self._metrics = daemon.informer(NodeMetric, name=node_name)
        self._pods = daemon.informer(Pod, fields=f"spec.nodeName={node_name}")
        self._slos = daemon.informer(NodeSLO, name=node_name)
        self._predictor = Predictor(options.state_dir, options.prediction_cold_start_duration, dry_run=options.dry_run)
        self._figures = metrics.Measurements(node_name, lambda: self._predictor.forecast)
        self._cpu_info = partial(cpu_info.read, options.proc_root_dir, options.sys_root_dir)
        self._meter = Meter(finder.hierarchy, options.proc_root_dir)
        self._problem: str | None = None
        self._measured_at = 0.0
        self._reports = WorkQueue("report")
        self._writes = WriteLoop(
            node_name,
            options.namespace,
            daemon.client,
            daemon.events,
            self._nodes,
            self._pods,
            daemon.informer(ConfigMap, namespace=options.namespace, name=lifecycle.NAME),
            finder,
            writer,
            enforces=options.feature_gates["BatchResource"],
            on_cleaned=lambda: self._reports.add(node_name),
        )
        self._metrics.subscribe(lambda _old, _new: self._reports.add(node_name))
        daemon.health.ready.append(lambda: self._problem)
        daemon.health.metric_paths |= {
            "/external-metrics": lambda name: name in metrics.EXTERNAL,
            "/internal-metrics": lambda name: name not in metrics.EXTERNAL,
        }
        REGISTRY.register(metrics.LentResources(node_name, self._nodes, self._pods))
        REGISTRY.register(self._figures)
        metrics.START_TIME.labels(node_name).set_to_current_time()
        metrics.CGROUP_VERSION.labels(node_name).set(finder.hierarchy.version)

    def start(self) -> None:
        """Call it once the caches are synced."""
        daemon = self._daemon
        reporter = Reporter(
            daemon.client,
            daemon.events,
            self._metrics,
            self._meter,
            self._writes.state,
            lambda: self._predictor.forecast,
            self._cpu_info,
        )
        daemon.health.live.append(self._stuck)
        daemon.spawn("measure", self._measure)
        daemon.spawn("report", partial(self._reports.work, reporter.reconcile))
        daemon.spawn("inotify", partial(self._writes.watcher.run, self._writes.wake.set))
        daemon.spawn("write", self._writes.run)

    def _measure(self, stop: threading.Event) -> None:
        while not stop.is_set():
            now = self._measured_at = time.monotonic()
            self._problem = self._sample(now)
            if node := self._nodes.only():
                message = f"{self._problem}. The node reports no use, and so lends nothing"
                self._daemon.events.report(
                    node, "measuring", [Notice("CannotMeasure", message)] if self._problem else []
                )
            stop.wait(_SAMPLE_SECONDS)

    def _sample(self, now: float) -> str | None:
        layout, metric, slo = self._finder.layout(now=now), self._metrics.only(), self._slos.only()
        if layout.pods is None:  # Batch pods would run unlimited here, so the node must not attract any.
            return self._finder.problem()
        schedule = _schedule(metric.spec.metric_collect_policy if metric else DEFAULT_POLICY)
        applications, problems = host_applications.locate(slo.spec.host_applications if slo else (), layout)
        pods = self._pods.all()
        try:
            latest = self._meter.sample(pods, layout, schedule, now=time.monotonic(), applications=applications)
        except (OSError, ValueError) as error:
            return f"cannot read the node's use: {error}"
        if latest is not None:
            self._figures.latest = latest
            self._predict(latest, pods)
            problems += (
                f"host application {each.name} is not measured: its cgroup {directory} cannot be read"
                for each, directory in latest.unreadable
            )
            if slo is not None:
                self._daemon.events.report(
                    slo, "applications", [Notice("HostApplicationNotMeasured", each) for each in problems]
                )
        return None

    def _predict(self, latest: Latest, pods: list[Pod]) -> None:
        if (node := self._nodes.only()) is None:
            return
        try:
            allocatable = node.true_allocatable()
        except ValueError:  # The manager reports it. Capacity is never amplified.
            allocatable = Amounts.of(node.status.allocatable).at_most(Amounts.of(node.status.capacity))
        self._predictor.observe(latest, pods, allocatable, now=time.time(), keep=not self._writes.is_leaving)
        self._daemon.events.report(node, "prediction", self._predictor.notices)

    def finish(self) -> None:
        """Call it once the loops have stopped. A restart leaves a checkpoint, and a removal nothing."""
        self._predictor.settle(keep=not self._writes.is_leaving)
        if self._writes.learns_of_removal():
            self._predictor.settle(keep=False)

    def _stuck(self) -> str | None:
        beats = {"measuring": self._measured_at, "writing": self._writes.beat}
        late = [loop for loop, at in beats.items() if at and time.monotonic() - at > _STUCK_SECONDS]
        return f"{' and '.join(late)} stalled for over {_STUCK_SECONDS:.0f} s" if late else None
