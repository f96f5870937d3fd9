"""The life of a daemon: its threads start together, and when one dies the process ends."""

import argparse
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any, NoReturn

from prometheus_client import Gauge

from koord import __version__
from koord.kube.client import Client, Obj
from koord.kube.errors import KubeError
from koord.kube.events import Recorder
from koord.kube.informer import Cache, Informer, Kept
from koord.kube.transport import Transport
from koord.runtime import health, logs

log = logging.getLogger(__name__)

BUILD_INFO = Gauge("koord_build_info", "Always 1.", ["component", "version"])
_DRAIN_SECONDS = 10.0

# Runs until the event is set.
Task = Callable[[threading.Event], None]


class Daemon:
    def __init__(self, component: str, options: argparse.Namespace, *, dry_run: bool = False) -> None:
        """Raises KubeError without credentials, and OSError if the HTTP address is taken."""
        transport = Transport(agent=component, kubeconfig=options.kubeconfig, context=options.context)
        self.client = Client(transport, dry_run=dry_run, silence_seconds=options.watch_silence_seconds)
        self.events = Recorder(self.client, component)
        self.health = health.Health()
        self.stop = threading.Event()
        self.failure: str | None = None
        self._informers: list[Cache[Any, Any]] = []
        self._drained: list[threading.Thread] = []
        self._started, self._running = False, 0
        self.health.live.append(lambda: self.failure)
        self.health.ready.append(self._unready)
        health.serve(self.health, options.http_address)
        BUILD_INFO.labels(component, __version__).set(1)
        log.info("starting", extra={"component": component, "version": __version__})

    def informer(self, kind: type[Obj], **selection: Any) -> Informer[Obj]:
        """An informer that `start` will run, and that readiness waits for."""
        informer = Informer(self.client, kind, **selection)
        self._informers.append(informer)
        return informer

    def cache(self, kind: type[Obj], digest: Callable[[Obj, Kept | None], Kept], **selection: Any) -> Cache[Obj, Kept]:
        """The same, for a kind of which it keeps only a digest."""
        cache = Cache(self.client, kind, digest, **selection)
        self._informers.append(cache)
        return cache

    def start(self) -> None:
        """Call it once listeners and checks are in place, and again for informers that are added later."""
        new, self._running = self._informers[self._running :], len(self._informers)
        for informer in new:
            # A watch cannot be interrupted, and has nothing to finish.
            self.spawn(f"watch {informer.kind.KIND.name}", informer.run, drain=False)
        if not self._started:
            self.spawn("events", self.events.run)
        self._started = True

    def spawn(self, name: str, task: Task, *, drain: bool = True) -> None:
        def guarded() -> None:
            try:
                task(self.stop)
            except Exception as error:
                log.exception("a task failed", extra={"task": name})
                self.fail(f"{name} failed: {error}")

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        if drain:
            self._drained.append(thread)

    def fail(self, cause: str) -> None:
        self.failure = self.failure or cause
        self.stop.set()

    def wait_until_synced(self) -> bool:
        """False if the daemon was stopped first."""
        while self._unsynced() and not self.stop.wait(0.02):
            pass
        return not self.stop.is_set()

    def drain(self) -> bool:
        """Stops all tasks and lets them finish what they hold. False if some did not in time."""
        self.stop.set()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for thread in self._drained:
            thread.join(max(0.0, deadline - time.monotonic()))
        return not any(thread.is_alive() for thread in self._drained)

    def _unsynced(self) -> list[str]:
        return sorted({each.kind.KIND.plural for each in self._informers if not each.synced.is_set()})

    def _unready(self) -> str | None:
        if self.stop.is_set() or not self._started:
            return "stopping" if self._started else "starting"
        return f"waiting to list {', '.join(waiting)}" if (waiting := self._unsynced()) else None


def run(component: str, options: argparse.Namespace, body: Callable[[Daemon], None]) -> NoReturn:
    """Runs `body`, which returns once the daemon is stopped. Exits 0 after a signal, 1 after a failure."""
    logs.configure(options.log_level)
    try:
        daemon = Daemon(component, options, dry_run=options.dry_run)
    except (KubeError, OSError) as error:
        log.error("cannot start", extra={"error": error})
        sys.exit(2)
    for number in (signal.SIGTERM, signal.SIGINT):
        # On another thread: the handler may interrupt the main one while it holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=daemon.stop.set).start())
    body(daemon)
    daemon.drain()
    log.info("stopped", extra={"failure": daemon.failure})
    sys.exit(1 if daemon.failure else 0)
