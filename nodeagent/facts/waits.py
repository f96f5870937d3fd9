"""How long the busiest services wait for a CPU, from a bounded number of files."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.facts.residents import Resident
from nodeagent.strategies.adaptive import Reading
from nodeagent.usage import counters

MAX_SERVICES = 12
_MAX_THREADS = 48
_MAX_SURVEYED = 256
_SURVEY_SECONDS = 3.0
_THROTTLED_SHARE = 0.1

_Times = tuple[int, int]  # Nanoseconds spent running, and waiting.


@dataclass
class _Service:
    surveyed_at: float = float("-inf")
    threads: list[int] = field(default_factory=list)
    ran: dict[int, int] = field(default_factory=dict)  # By thread, at the last survey that saw it.
    throttling: tuple[int, int] = (0, 0)
    is_throttled: bool = False
    last: tuple[float, dict[int, _Times]] | None = None


class WaitMeter:
    """It reads each pod's cpu.pressure, or else the schedstat of its busiest threads."""

    def __init__(self, hierarchy: Hierarchy, proc: Path, *, by_pressure: bool) -> None:
        self._hierarchy, self._proc, self._by_pressure = hierarchy, proc.absolute(), by_pressure
        self._services: dict[str, _Service] = {}

    def sample(self, residents: Sequence[Resident], *, now: float) -> dict[str, Reading]:
        """By namespace/name. A pod that its own limit holds back is left out: its wait is not batch work's doing."""
        self._services = {each.directory: self._services.get(each.directory) or _Service() for each in residents}
        due = (each for each in residents if now - self._services[each.directory].surveyed_at > _SURVEY_SECONDS)
        if resident := next(due, None):  # One at a time, so that no sample is late.
            self._survey(resident, self._services[resident.directory], _MAX_THREADS // len(residents), now)
        readings = {}
        for resident in residents:
            service = self._services[resident.directory]
            before, times = service.last, self._times(resident.directory, service)
            service.last = now, times
            if before and now > before[0] and not service.is_throttled:
                spent = [
                    (new[0] - old[0], new[1] - old[1]) for key, new in times.items() if (old := before[1].get(key))
                ]
                if spent:
                    ran, waited = zip(*spent, strict=True)
                    seconds = now - before[0]
                    readings[resident.pod.key] = Reading(max(waited) / seconds / 1e7, sum(ran) / seconds / 1e6)
        return readings

    def _times(self, directory: str, service: _Service) -> dict[int, _Times]:
        if not self._by_pressure:
            return self._schedstats(service.threads)
        try:
            some = self._hierarchy.read(directory, "cpu.pressure").partition("\n")[0]
            return {0: (counters.cpu_nanoseconds(self._hierarchy, directory), int(some.rpartition("total=")[2]) * 1000)}
        except (OSError, ValueError):
            return {}

    def _schedstats(self, threads: Sequence[int]) -> dict[int, _Times]:
        found = {}
        for thread in threads:
            try:
                ran, waited, _ = self._hierarchy.read_file(f"{self._proc}/{thread}/schedstat").split()
                found[thread] = int(ran), int(waited)
            except (OSError, ValueError):
                continue
        return found

    def _survey(self, resident: Resident, service: _Service, count: int, now: float) -> None:
        service.surveyed_at, periods, throttled = now, 0, 0
        for directory in (resident.directory, *resident.containers.values()):
            with suppress(OSError, ValueError):
                its = counters.throttling(self._hierarchy, directory)
                periods, throttled = periods + its[0], throttled + its[1]
        service.is_throttled = throttled - service.throttling[1] > _THROTTLED_SHARE * max(
            0, periods - service.throttling[0]
        )
        service.throttling = periods, throttled
        if self._by_pressure:
            return
        threads = list(self._hierarchy.members(resident.directory, threads=True))
        seen = {*service.threads, *random.sample(threads, min(len(threads), _MAX_SURVEYED))}
        ran = {thread: times[0] for thread, times in self._schedstats(list(seen)).items()}
        service.threads = sorted(ran, key=lambda each: service.ran.get(each, 0) - ran[each])[:count]
        service.ran = {each: total for each in threads if (total := ran.get(each, service.ran.get(each))) is not None}
