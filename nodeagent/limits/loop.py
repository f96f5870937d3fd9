"""The loop that writes cgroups: it enforces limits and, when the addon is being removed, puts things back."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from http import HTTPStatus

from koord.api import lifecycle
from koord.api.core import ConfigMap, Node
from koord.api.lifecycle import Lifecycle
from koord.api.nodemetric import CgroupState
from koord.api.pod import Pod
from koord.kube.client import Client
from koord.kube.errors import ApiError, KubeError
from koord.kube.events import Recorder
from koord.kube.informer import Informer
from nodeagent import metrics
from nodeagent.cgroups.discovery import Finder, Layout
from nodeagent.cgroups.knobs import Change
from nodeagent.cgroups.watcher import Watcher
from nodeagent.cgroups.writer import Writer
from nodeagent.limits.enforcer import Enforcer

log = logging.getLogger(__name__)

ROUND_SECONDS = 1.0
_FIRST_RECHECK_SECONDS = 0.04
_PRUNE_SECONDS = 10.0
_LAST_READ_SECONDS = 2.0
_LINGER_SECONDS = 3.0


@dataclass
class WriteLoop:
    node_name: str
    namespace: str
    client: Client
    events: Recorder
    nodes: Informer[Node]
    pods: Informer[Pod]
    marker: Informer[ConfigMap]
    finder: Finder
    writer: Writer
    enforces: bool  # The gate BatchResource.
    on_cleaned: Callable[[], None]
    beat: float = 0.0  # When the last round began.
    _cleaned_for: str = ""
    _planned: list[Change] = field(default_factory=list)
    _prune_at: float = 0.0
    _leaving: bool = False
    _had_marker: bool = False

    def __post_init__(self) -> None:
        self.watcher, self.wake = Watcher(self.finder.hierarchy), threading.Event()
        self._enforcer = Enforcer(self.writer)
        for informer in (self.pods, self.marker):
            informer.subscribe(lambda _old, _new: self.wake.set())

    def state(self) -> CgroupState:
        return CgroupState(changed_files=len(self.writer.record.entries), cleaned_for=self._cleaned_for)

    @property
    def is_leaving(self) -> bool:
        """Whether, at the last round, the node was being cleaned up or the addon removed."""
        return self._leaving

    def learns_of_removal(self) -> bool:
        """For an agent that has stopped. vela deletes the marker beside the agent, and so perhaps a moment after."""
        client, deadline = replace(self.client, timeout=_LAST_READ_SECONDS), time.monotonic() + _LINGER_SECONDS
        while self._had_marker and not self._leaving and time.monotonic() < deadline:
            try:
                marker = client.get(ConfigMap, lifecycle.NAME, self.namespace)
            except KubeError as error:  # Our rights go only with the addon.
                return isinstance(error, ApiError) and error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
            if marker is None or marker.metadata.deletion_timestamp:
                return True
            time.sleep(_LINGER_SECONDS / 6)
        return self._leaving

    def run(self, stop: threading.Event) -> None:
        pause = ROUND_SECONDS
        while not stop.is_set():
            self.beat = time.monotonic()
            self._round(self.marker.only())
            stop.wait(time.monotonic() - self.beat)  # Under a storm of news, work half of the time at most.
            # The kubelet and the runtime write their own values just after making a cgroup, so after
            # any news look again soon, and then less and less often.
            pause = _FIRST_RECHECK_SECONDS if self.wake.wait(pause) else min(ROUND_SECONDS, pause * 3)
            self.wake.clear()
        self._last_round()

    def _last_round(self) -> None:
        """A restart must release nothing, and a removal all that it may. Only the marker tells them apart."""
        try:
            marker = replace(self.client, timeout=_LAST_READ_SECONDS).get(ConfigMap, lifecycle.NAME, self.namespace)
        except KubeError:
            marker = None
        self._prune_at = 0.0
        self._round(marker or self.marker.only())

    def _round(self, marker: ConfigMap | None) -> None:
        now, request = time.monotonic(), Lifecycle.of(marker).request
        layout, pods = self.finder.layout(now=now), self.pods.all()
        forced = request is not None and request.force
        if self.enforces and not forced:
            self.watcher.watch(layout.parents)
            self._enforce(pods, layout, now)
        if marker is not None:  # Once it has gone, its last word holds.
            self._had_marker = True
            self._leaving = request is not None or marker.metadata.deletion_timestamp is not None
        if marker is not None and self._leaving:
            running = () if forced else filter(None, (layout.directory_of(pod) for pod in pods if pod.is_live))
            self.writer.restore(except_below=set(running))
        if now >= self._prune_at:
            self.writer.forget_vanished()
            self._prune_at = now + _PRUNE_SECONDS
        if (cleaned_for := request.id if request else "") != self._cleaned_for:
            self._cleaned_for = cleaned_for
            self.on_cleaned()

    def _enforce(self, pods: list[Pod], layout: Layout, now: float) -> None:
        result, dry_run = self._enforcer.enforce(pods, layout, self._cpu_ratio(), now=now), self.writer.dry_run
        for change in (each for each in result.changes if each not in self._planned):
            fields = {"file": change.file, "old": change.old, "new": change.new}
            log.info("would write" if dry_run else "wrote", extra=fields)
            metrics.WRITES.labels(self.node_name, change.file.rpartition("/")[2]).inc(not dry_run)
        self._planned = result.changes if dry_run else []
        metrics.FAILING.labels(self.node_name).set(result.failing)
        for pod, notices in result.notices:
            self.events.report(pod, "limits", notices)

    def _cpu_ratio(self) -> Fraction:
        try:
            return node.cpu_normalization_ratio() if (node := self.nodes.only()) else Fraction(1)
        except ValueError:  # The manager reports it.
            return Fraction(1)
