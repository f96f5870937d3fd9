"""Where samples come from: our agents' reports, and metrics-server for the nodes that have none."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable

from controllers.recommender import metrics
from controllers.recommender.book import Book
from controllers.recommender.facts import Member, SeenPod
from koord.api import metrics_server
from koord.api.amounts import Amounts
from koord.api.meta import Object, Struct
from koord.api.metrics_server import PodMetrics
from koord.api.nodemetric import ContainerUsage, NodeMetric
from koord.api.references import Time
from koord.kube.client import Client
from koord.kube.errors import ApiError, KubeError
from koord.kube.informer import Cache

log = logging.getLogger(__name__)

_SILENT_SECONDS = 180.0  # Then metrics-server stands in for a node's agent.
_MOST_NAMESPACES = 20  # To ask for one by one.
_MOST = Amounts(10**7, 2**50)


class _Pod(Struct, frozen=True, kw_only=True):
    namespace: str = ""
    name: str = ""
    containers: tuple[ContainerUsage, ...] = ()


class _Status(Struct, frozen=True, kw_only=True):
    update_time: Time | None = None
    pods_metric: tuple[_Pod, ...] = ()


class ContainerReport(Object, frozen=True, kw_only=True):
    KIND = NodeMetric.KIND

    status: _Status = _Status()


class Samples:
    def __init__(self, client: Client, book: Book, pods: Cache[SeenPod, Member], clock: Callable[[], float]) -> None:
        self._client, self._book, self._pods, self._clock = client, book, pods, clock
        self._heard_at: dict[str, float] = {}
        self.problem = ""  # Why metrics-server gave nothing when it was last needed.

    def take_report(self, report: ContainerReport, _before: bool | None = None) -> bool:
        """As a cache's digest, so that nothing of the report is kept."""
        now, measured = self._clock(), [each for each in report.status.pods_metric if each.containers]
        if report.status.update_time is None or not measured:
            return True
        at, outcomes = report.status.update_time.timestamp(), Counter[str]()
        for each in measured:
            # An agent speaks only for the pods of its own node.
            if (pod := self._pods.get(f"{each.namespace}/{each.name}")) and pod.node == report.name:
                outcomes[self._add(pod, each.containers, at, now)] += 1
        if not outcomes["stale"]:
            self._heard_at[report.name] = min(at, now)
        _count("agent", outcomes)
        return True

    def poll(self) -> None:
        now = self._clock()
        heard = {node for node, at in list(self._heard_at.items()) if now - at < _SILENT_SECONDS}
        for node in self._heard_at.copy().keys() - heard:
            self._heard_at.pop(node, None)
        silent = (pod for pod in self._pods.all() if pod.is_running and pod.node not in heard)
        namespaces, problem = {pod.namespace for pod in silent if self._book.wants(pod)}, ""
        for namespace in namespaces if len(namespaces) <= _MOST_NAMESPACES else [""]:
            try:
                for page in self._client.pages(PodMetrics, namespace):
                    self._take_metrics(page.items, heard)
            except (KubeError, ValueError) as error:
                why = metrics_server.why_not_served(error.status) if isinstance(error, ApiError) else None
                problem = f"{metrics_server.API}: {why or error}"
                break
        if problem and problem != self.problem:
            log.warning("some pods have no agent, and metrics-server gives nothing", extra={"cause": problem})
        self.problem = problem

    def _take_metrics(self, found: Iterable[PodMetrics], heard: set[str]) -> None:
        now, outcomes = self._clock(), Counter[str]()
        for each in found:
            if (pod := self._pods.get(each.key)) and pod.node not in heard:
                at = each.timestamp.timestamp() if each.timestamp else now
                outcomes[self._add(pod, each.containers, at, now)] += 1
        _count("metrics-server", outcomes)

    def _add(self, pod: Member, containers: Iterable[ContainerUsage], at: float, now: float) -> str:
        try:
            uses = {each.name: Amounts.of(each.usage).checked() for each in containers if len(each.usage) > 1}
        except ValueError:
            return "unreadable"
        if any(use.at_most(_MOST) != use for use in uses.values()):
            return "unreadable"
        return self._book.add(pod, uses.items(), at=at, now=now)


def _count(source: str, outcomes: Counter[str]) -> None:
    for outcome, count in outcomes.items():
        metrics.SAMPLES.labels(source, outcome).inc(count)
