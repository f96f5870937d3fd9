"""Runs the adaptive policy, twenty times a second while it is in force."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from koord.api.classes import QoS
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.facts.kernel import Support
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import FRESH_SECONDS, Snapshot
from nodeagent.facts.waits import MAX_SERVICES, WaitMeter
from nodeagent.strategies import adaptive, suppress
from nodeagent.strategies.adaptive import Allowance, Trend
from nodeagent.strategies.suppress import Suppression

_PART_OF = "app.kubernetes.io/part-of"


class Pacer:
    """The control loop calls `follow` with each snapshot, and reads `allowance`."""

    def __init__(
        self, hierarchy: Hierarchy, proc: Path, own_namespace: str, wait_percent: int, on_change: Callable[[], None]
    ) -> None:
        self._hierarchy, self._proc, self._own_namespace = hierarchy, proc, own_namespace
        self._wait_percent, self._on_change = wait_percent, on_change
        self.allowance: Allowance | None = None
        self._brief: tuple[Snapshot, list[Resident], int, int] | None = None
        self._is_on = threading.Event()

    def follow(self, snapshot: Snapshot, in_force: Suppression) -> None:
        if suppress.effective_policy(snapshot)[0] != "adaptive":
            self._is_on.clear()
            self._brief = self.allowance = None
        elif (use := snapshot.use) and (most := len(suppress.eligible(snapshot))):
            services = [each for each in snapshot.residents if self._is_service(each) and each.uid in use.pods]
            services.sort(key=lambda each: -use.pods[each.uid].millicores)
            least = suppress.cpu_count(snapshot, suppress.budget(snapshot, use), None)
            if not self._is_on.is_set():  # After a restart it goes on from what is in force.
                cpus, is_capped = len(in_force.cpus or ()), bool(in_force.cpus and in_force.quota_millicores)
                self.allowance = Allowance(cpus or most, is_capped, changed_at=snapshot.at)
            self._brief = snapshot, services[:MAX_SERVICES], least, most
            self._is_on.set()

    def _is_service(self, resident: Resident) -> bool:
        metadata = resident.pod.metadata
        is_ours = (metadata.namespace, metadata.labels.get(_PART_OF)) == (self._own_namespace, "koordinator")
        return not (resident.is_suppressed or resident.limits or is_ours or resident.label in (QoS.BE, QoS.SYSTEM))

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if self._is_on.wait(1) and (brief := self._brief):
                self._pace(
                    WaitMeter(self._hierarchy, self._proc, by_pressure=Support.PRESSURE in brief[0].kernel.supports),
                    stop,
                )

    def _pace(self, meter: WaitMeter, stop: threading.Event) -> None:
        trends: dict[str, Trend] = {}
        now = time.monotonic()
        while not stop.wait(now + adaptive.SAMPLE_SECONDS - time.monotonic()) and (brief := self._brief):
            (snapshot, services, least, most), before, now = brief, now, time.monotonic()
            trends = adaptive.follow(trends, meter.sample(services, now=now), now - before)
            if (old := self.allowance) is None or now - snapshot.at > FRESH_SECONDS:
                continue
            new = self.allowance = adaptive.step(old, trends, self._wait_percent, least=least, most=most, now=now)
            if (new.cpus, new.is_capped) != (old.cpus, old.is_capped):
                self._on_change()
