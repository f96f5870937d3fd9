"""The work queue, and the one loop that owns retries, logging and metrics for every reconciler."""

import heapq
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from koord.kube import errors, metrics
from koord.kube.backoff import backoff_seconds

log = logging.getLogger(__name__)

_STOP_CHECK_SECONDS = 0.5
_HEAD_START_SECONDS = 30.0  # Bounded, so that nothing starves.


@dataclass(frozen=True)
class Requeue:
    after_seconds: float


# Gets a key, never an event, and is safe to run twice. It raises to be retried with backoff.
Reconcile = Callable[[str], Requeue | None]


class WorkQueue:
    """Holds each key once, at the earliest time asked for, and gives a key to one worker at a time."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._changed = threading.Condition()
        self._due: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []  # Entries that differ from _due are leftovers.
        self._active: set[str] = set()
        self._failures: dict[str, int] = {}
        metrics.QUEUE_DEPTH.labels(name).set_function(self.depth)

    def add(self, key: str, *, after_seconds: float = 0.0) -> None:
        due = time.monotonic() + after_seconds
        with self._changed:
            if due < self._due.get(key, float("inf")):
                self._due[key] = due
                self._schedule(key)

    def add_urgent(self, key: str) -> None:
        """Ahead of all that is merely due, such as a backlog of timers."""
        self.add(key, after_seconds=-_HEAD_START_SECONDS)

    def depth(self) -> int:
        now = time.monotonic()
        with self._changed:
            return sum(due <= now for due in self._due.values())

    def work(self, reconcile: Reconcile, stop: threading.Event) -> None:
        """One worker. Run it on as many threads as keys should be handled at once."""
        while not stop.is_set():
            if (key := self._take()) is not None:
                try:
                    if not stop.is_set():
                        self._handle(key, reconcile)
                finally:
                    self._release(key)

    def _handle(self, key: str, reconcile: Reconcile) -> None:
        try:
            requeue, outcome = reconcile(key), "ok"
            self._failures.pop(key, None)
        except Exception as error:
            self._failures[key] = self._failures.get(key, 0) + 1
            requeue = Requeue(backoff_seconds(self._failures[key]))
            outcome = "conflict" if isinstance(error, errors.ConflictError) else "error"
            log.log(
                logging.DEBUG if outcome == "conflict" else logging.WARNING,
                "reconcile failed; will retry",
                extra={"controller": self.name, "key": key, "error": error},
                exc_info=not isinstance(error, errors.KubeError),
            )
        metrics.RECONCILES.labels(self.name, outcome).inc()
        if requeue is not None:
            self.add(key, after_seconds=requeue.after_seconds)

    def _schedule(self, key: str) -> None:
        if key in self._active:
            return
        heapq.heappush(self._heap, (self._due[key], key))
        if len(self._heap) > 2 * len(self._due) + 64:
            self._heap = sorted((due, key) for key, due in self._due.items() if key not in self._active)
        self._changed.notify()

    def _take(self) -> str | None:
        with self._changed:
            wait = _STOP_CHECK_SECONDS
            while self._heap:
                due, key = self._heap[0]
                if self._due.get(key) != due or key in self._active:
                    heapq.heappop(self._heap)
                elif (remaining := due - time.monotonic()) > 0:
                    wait = min(wait, remaining)
                    break
                else:
                    heapq.heappop(self._heap)
                    del self._due[key]
                    self._active.add(key)
                    return key
            self._changed.wait(wait)
            return None

    def _release(self, key: str) -> None:
        with self._changed:
            self._active.remove(key)
            if key in self._due:
                self._schedule(key)
