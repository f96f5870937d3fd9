"""The agent's loops. Writing a memory limit can block, so measuring has a thread of its own."""

import logging
import threading
import time
from fractions import Fraction
from functools import partial
from pathlib import Path

from prometheus_client import REGISTRY

from koord.api.core import Node
from koord.api.nodemetric import DEFAULT_POLICY, NodeMetric
from koord.api.pod import Pod
from koord.kube.events import Notice
from koord.kube.queue import WorkQueue
from koord.runtime.daemon import Daemon
from nodeagent import metrics
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.knobs import Change
from nodeagent.cgroups.watcher import Watcher
from nodeagent.cgroups.writer import Writer
from nodeagent.limits.enforcer import Enforcer
from nodeagent.usage.meter import Meter
from nodeagent.usage.reporter import Reporter
from nodeagent.usage.schedule import Schedule

log = logging.getLogger(__name__)

ROUND_SECONDS = 1.0
_FIRST_RECHECK_SECONDS = 0.04
_PRUNE_SECONDS = 10.0
_STUCK_SECONDS = 120.0


class Agent:
    def __init__(self, daemon: Daemon, node_name: str, finder: Finder, proc: Path) -> None:
        self._daemon, self._name, self._finder = daemon, node_name, finder
        self._nodes = daemon.informer(Node, name=node_name)
        self._metrics = daemon.informer(NodeMetric, name=node_name)
        self._pods = daemon.informer(Pod, fields=f"spec.nodeName={node_name}")
        self._meter = Meter(finder.hierarchy, proc)
        self._problem: str | None = None
        self._beats: dict[str, float] = {}
        self._wake = threading.Event()
        self._reports = WorkQueue("report")
        self._pods.subscribe(lambda _old, _new: self._wake.set())
        self._metrics.subscribe(lambda _old, _new: self._reports.add(node_name))
        daemon.health.ready.append(lambda: self._problem)
        daemon.health.live.append(self._stuck)
        daemon.health.metric_paths |= {
            "/external-metrics": lambda name: name in metrics.EXTERNAL,
            "/internal-metrics": lambda name: name not in metrics.EXTERNAL,
        }
        REGISTRY.register(metrics.LentResources(node_name, self._nodes, self._pods))
        metrics.START_TIME.labels(node_name).set_to_current_time()
        metrics.CGROUP_VERSION.labels(node_name).set(finder.hierarchy.version)

    def start_measuring(self) -> None:
        daemon = self._daemon
        reporter = Reporter(daemon.client, daemon.events, self._metrics, self._meter)
        daemon.spawn("measure", self._measure)
        daemon.spawn("report", partial(self._reports.work, reporter.reconcile))

    def start_enforcing(self, writer: Writer) -> None:
        watcher = Watcher(self._finder.hierarchy)
        self._daemon.spawn("inotify", partial(watcher.run, self._wake.set))
        self._daemon.spawn("enforce", partial(self._enforce, writer, watcher))

    def _measure(self, stop: threading.Event) -> None:
        while not stop.is_set():
            now = self._beats["measuring"] = time.monotonic()
            self._problem = self._sample(now)
            if node := self._nodes.only():
                message = f"{self._problem}. The node reports no use, and so lends nothing"
                self._daemon.events.report(
                    node, "measuring", [Notice("CannotMeasure", message)] if self._problem else []
                )
            stop.wait(ROUND_SECONDS)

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

    def _enforce(self, writer: Writer, watcher: Watcher, stop: threading.Event) -> None:
        enforcer, pause, prune_at = Enforcer(writer), ROUND_SECONDS, 0.0
        planned: list[Change] = []
        while not stop.is_set():
            now = self._beats["enforcing"] = time.monotonic()
            layout = self._finder.layout(now=now)
            watcher.watch(layout.parents)
            result = enforcer.enforce(self._pods.all(), layout, self._cpu_ratio(), now=now)
            for change in (each for each in result.changes if each not in planned):
                fields = {"file": change.file, "old": change.old, "new": change.new}
                log.info("would write" if writer.dry_run else "wrote", extra=fields)
                metrics.WRITES.labels(self._name, change.file.rpartition("/")[2]).inc(not writer.dry_run)
            planned = result.changes if writer.dry_run else []
            metrics.FAILING.labels(self._name).set(result.failing)
            for pod, notices in result.notices:
                self._daemon.events.report(pod, "limits", notices)
            if now >= prune_at:
                writer.forget_vanished()
                prune_at = now + _PRUNE_SECONDS
            # The kubelet and the runtime write their own values just after making a cgroup, so after
            # any news look again soon, and then less and less often.
            stop.wait(time.monotonic() - now)  # Under a storm of news, work half of the time at most.
            pause = _FIRST_RECHECK_SECONDS if self._wake.wait(pause) else min(ROUND_SECONDS, pause * 3)
            self._wake.clear()

    def _cpu_ratio(self) -> Fraction:
        try:
            return node.cpu_normalization_ratio() if (node := self._nodes.only()) else Fraction(1)
        except ValueError:  # The manager reports it.
            return Fraction(1)

    def _stuck(self) -> str | None:
        late = [loop for loop, at in list(self._beats.items()) if time.monotonic() - at > _STUCK_SECONDS]
        return f"{' and '.join(late)} stalled for over {_STUCK_SECONDS:.0f} s" if late else None
