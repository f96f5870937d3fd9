"""The agent's loops. Writing a memory limit can block, so measuring has a thread of its own."""

import argparse
import threading
import time
from functools import partial

from prometheus_client import REGISTRY

from koord.api import lifecycle
from koord.api.core import ConfigMap, Node
from koord.api.nodemetric import DEFAULT_POLICY, NodeMetric
from koord.api.pod import Pod
from koord.kube.events import Notice
from koord.kube.queue import WorkQueue
from koord.runtime.daemon import Daemon
from nodeagent import metrics
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.writer import Writer
from nodeagent.limits.loop import WriteLoop
from nodeagent.usage.meter import Meter
from nodeagent.usage.reporter import Reporter
from nodeagent.usage.schedule import Schedule

_SAMPLE_SECONDS = 1.0
_STUCK_SECONDS = 120.0


class Agent:
    def __init__(self, daemon: Daemon, options: argparse.Namespace, finder: Finder, writer: Writer) -> None:
        node_name = options.node_name
        self._daemon, self._name, self._finder = daemon, node_name, finder
        self._nodes = daemon.informer(Node, name=node_name)
        self._metrics = daemon.informer(NodeMetric, name=node_name)
        self._pods = daemon.informer(Pod, fields=f"spec.nodeName={node_name}")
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
        metrics.START_TIME.labels(node_name).set_to_current_time()
        metrics.CGROUP_VERSION.labels(node_name).set(finder.hierarchy.version)

    def start(self) -> None:
        """Call it once the caches are synced."""
        daemon = self._daemon
        reporter = Reporter(daemon.client, daemon.events, self._metrics, self._meter, self._writes.state)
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
        layout, metric = self._finder.layout(now=now), self._metrics.only()
        if layout.pods is None:  # Batch pods would run unlimited here, so the node must not attract any.
            return self._finder.problem()
        schedule = Schedule.of(metric.spec.metric_collect_policy if metric else DEFAULT_POLICY)
        try:
            latest = self._meter.sample(self._pods.all(), layout, schedule, now=time.monotonic())
        except (OSError, ValueError) as error:
            return f"cannot read the node's use: {error}"
        if latest is not None:
            metrics.USED_CPU.labels(self._name).set(latest.millicores / 1000)
            metrics.USED_MEMORY.labels(self._name).set(latest.amounts(with_cache=schedule.with_cache).bytes)
        return None

    def _stuck(self) -> str | None:
        beats = {"measuring": self._measured_at, "writing": self._writes.beat}
        late = [loop for loop, at in beats.items() if at and time.monotonic() - at > _STUCK_SECONDS]
        return f"{' and '.join(late)} stalled for over {_STUCK_SECONDS:.0f} s" if late else None
