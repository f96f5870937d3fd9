"""The errand: it looks at the devices, has their queues set up or removed, and offers them to the kubelet."""

import threading
import time
from typing import TYPE_CHECKING

from prometheus_client import REGISTRY

from koord.api import names
from koord.api.nodemetric import Feature
from nodeagent.dsa import figures, layout
from nodeagent.dsa.bus import Bus
from nodeagent.dsa.messages import Offer
from nodeagent.dsa.queues import Outcome, Queues
from nodeagent.errands import Surroundings
from nodeagent.facts.host import SHARED_KERNEL

if TYPE_CHECKING:
    from nodeagent.dsa.plugin import Plugin

SCAN_SECONDS = 10.0
STARTING_SECONDS = 10.0  # From the kubelet's taking a queue for a pod, until that pod is sure to be in a snapshot.
_TICK_SECONDS = 1.0
_LAST_WAIT_SECONDS = 5.0


class QueueKeeper:
    def __init__(self, around: Surroundings) -> None:
        self._around, self._options = around, around.options
        self.queues = Queues(Bus.of(around.options.host), around.options.state_dir)
        self.features: list[Feature] = []
        self.figures = figures.Figures(around.options.node_name, lambda: (self._outcome, self._offers))
        self._lock = threading.Lock()  # So that no queue is given to a pod while it is being removed.
        self._outcome = Outcome()
        self._offers: tuple[Offer, ...] = ()
        self._problem = ""
        self._plugin: Plugin | None = None
        self._lent_at = self._scanned_at = float("-inf")
        self._scanned_for: tuple[int, bool] | None = None
        self._is_finished = False

    def run(self, stop: threading.Event) -> None:
        REGISTRY.register(self.figures)
        try:
            while not stop.is_set():
                if self._around.snapshot():  # Until then it knows neither of the pods nor of a cleanup.
                    self.tick(now=time.monotonic())
                stop.wait(_TICK_SECONDS)
        finally:
            REGISTRY.unregister(self.figures)
            self.close()

    def close(self) -> None:
        if self._plugin:
            self._plugin.close()

    def finish(self) -> None:
        """Idle queues go at any stop: the next agent may have been switched off, and then cannot write sysfs."""
        self._is_finished = True
        if self.queues.claims and self._lock.acquire(timeout=_LAST_WAIT_SECONDS):
            try:
                self._scan(0, time.monotonic())
            finally:
                self._lock.release()

    def tick(self, *, now: float) -> None:
        around = self._around
        asked = 0 if around.is_leaving() else self._options.dsa_queues
        count = asked if around.writer.acts else 0
        with self._lock:
            situation = (count, bool(self.queues.claims) and self._is_held(now))
            if not self._is_finished and (situation != self._scanned_for or now >= self._scanned_at + SCAN_SECONDS):
                self._scan(count, now)
                self._scanned_for, self._scanned_at = situation, now
        problems = [self._problem or (self._lack() if asked else ""), self._tell_kubelet(now)]
        self.features = [
            figures.feature(self._outcome, self._offers, list(filter(None, problems)), withheld=asked - count)
        ]

    def _scan(self, count: int, now: float) -> None:
        around = self._around
        may_write = self._options.host.owns_kernel and not around.writer.dry_run
        try:
            outcome = self.queues.apply(count if may_write else None, is_held=self._is_held(now), now=now)
            self._problem = ""
        except OSError as error:
            outcome, self._problem = Outcome(), f"cannot keep track of the devices: {error}"
        self._outcome, self._offers = outcome, _offers(outcome) if count else ()
        if node := around.node():
            for notice in outcome.notices:
                around.daemon.events.emit(node, notice)

    def _is_held(self, now: float) -> bool:
        """Also while the pods are not known."""
        snapshot = self._around.snapshot()
        if snapshot is None or snapshot.layout.pods is None or now < self._lent_at + STARTING_SECONDS:
            return True
        containers = (its for each in snapshot.residents for its in each.pod.spec.all_containers)
        return any(each.resources.limit(names.DSA_QUEUE) for each in containers)

    def _lack(self) -> str:
        """Why the node has no queues, where no one device is to blame."""
        outcome = self._outcome
        if not (outcome.devices or outcome.problems):
            return "this node has no DSA device, or the idxd driver is not loaded"
        if outcome.devices and len(outcome.taken()) == len(outcome.devices):
            return "someone else has configured every device"
        return "" if self._options.host.owns_kernel or self._offers else SHARED_KERNEL

    def _tell_kubelet(self, now: float) -> str:
        if self._plugin is None:
            if not self._offers:
                return ""
            try:
                from nodeagent.dsa.plugin import Plugin
            except ImportError as error:
                return f"the queues cannot be offered: {error}"
            self._plugin = Plugin(self._options.device_plugin_dir, names.DSA_QUEUE, self._lend)
        self._plugin.offer(self._offers)
        return self._plugin.keep_up(now=now)

    def _lend(self, wanted: list[str]) -> list[Offer]:
        with self._lock:
            healthy = {each.name: each for each in self._offers if each.is_healthy and not self._is_finished}
            if missing := [name for name in wanted if name not in healthy]:
                raise LookupError(f"the DSA work queue {missing[0][:63]!r} is not available")
            self._lent_at = time.monotonic()
            return [healthy[name] for name in wanted]


def _offers(outcome: Outcome) -> tuple[Offer, ...]:
    offers = []
    for device in outcome.devices:
        for queue in outcome.ours.get(device.name, ()):
            path = f"/dev/dsa/{queue.name}"
            files = ((path, path), (f"/dev/char/{queue.number}", path))  # Some libraries look for it by number.
            offers.append(Offer(queue.name, layout.is_usable(device, queue), device.numa_node, files))
    return tuple(offers)
