"""Finds the pods that the kubelet starts while our watch is behind.

After an outage a watch may back off, or hang on a dead connection, for half a minute longer than the kubelet's
does. A pod's cgroup that no known pod explains gives that away, and the node's pods are then listed at once.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from koord.kube.backoff import backoff_seconds
from koord.kube.errors import KubeError
from nodeagent.cgroups.discovery import Layout
from nodeagent.facts.pods import LocalPod

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 3.0
_HEAD_START_SECONDS = 0.2  # A sound watch tells of a pod within that, and the kubelet takes longer to start it.
_STARTING_SECONDS = 5.0  # A container's limits wait for its ID, which only a later list has.
_IDLE_SECONDS = 1.0


@dataclass
class Scout:
    """One thread calls `look` or `run`, and any the rest."""

    watched: Callable[[], list[LocalPod]]
    listed: Callable[[], list[LocalPod]]
    on_news: Callable[[], None]
    _layout: Layout = field(default_factory=Layout)
    _news: threading.Event = field(default_factory=threading.Event)
    _found: tuple[LocalPod, ...] = ()
    _met: frozenset[str] = frozenset()  # Each cgroup is asked about once: some never have a pod.
    _strangers: frozenset[str] = frozenset()
    _due_at: float | None = None
    _failures: int = 0

    def pods(self) -> list[LocalPod]:
        watched = self.watched()
        return [*watched, *_without(self._found, watched)] if self._found else watched

    def offer(self, layout: Layout) -> None:
        before, self._layout = self._layout, layout
        if layout.pods != before.pods:
            self._news.set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            pause = _IDLE_SECONDS if self._due_at is None else min(_IDLE_SECONDS, self._due_at - time.monotonic())
            if self._news.wait(pause) or self._found or self._due_at is not None:
                self._news.clear()
                self.look(now=time.monotonic())

    def look(self, *, now: float) -> None:
        layout, watched = self._layout, self.watched()
        present = frozenset((layout.pods or {}).values())
        unexplained = present.difference(map(layout.directory_of, watched))
        new, self._met = unexplained - self._met, present
        self._strangers = self._strangers & unexplained | new
        self._found = tuple(each for each in self._found if layout.directory_of(each) in unexplained)
        if new:
            self._failures, self._due_at = 0, min(self._due_at or float("inf"), now + _HEAD_START_SECONDS)
        elif not (self._strangers or self._found):
            self._due_at = None
        if self._due_at is not None and now >= self._due_at:
            self._list(layout, unexplained, now)

    def _list(self, layout: Layout, unexplained: frozenset[str], now: float) -> None:
        try:
            self._found = tuple(each for each in self.listed() if layout.directory_of(each) in unexplained)
        except (KubeError, ValueError) as error:
            log.warning("cannot ask whose the new cgroups are", extra={"error": error})
            self._failures += 1
            self._due_at = now + backoff_seconds(self._failures)
            return
        is_starting = any(each.status.phase == "Pending" for each in self._found)
        self._strangers, self._due_at = frozenset(), now + _STARTING_SECONDS if is_starting else None
        if self._found:
            log.info("the watch of pods is behind", extra={"pods": [each.key for each in self._found]})
            self.on_news()


def _without(pods: tuple[LocalPod, ...], others: list[LocalPod]) -> list[LocalPod]:
    known = {each.metadata.uid for each in others}
    return [each for each in pods if each.metadata.uid not in known]
