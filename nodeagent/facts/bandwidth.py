"""Reading the quotas and the throttling of the containers that may burst."""

from contextlib import suppress
from dataclasses import dataclass

from nodeagent.cgroups import knobs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Bandwidth
from nodeagent.strategies.burst import Terms
from nodeagent.usage import counters


@dataclass(slots=True)
class _Last:
    resident: Resident
    quota: Bandwidth | None  # None if it is unlimited.
    at: float
    file: str  # The quota's.
    throttled_periods: int | None = None
    cpu_nanoseconds: int | None = None
    was_ours: bool = False


class BandwidthMeter:
    """The base of a quota is what the cgroup held, not what the spec says: a kubelet may enforce no limit at all."""

    def __init__(self, hierarchy: Hierarchy, record: RestoreRecord) -> None:
        self._hierarchy, self._record = hierarchy, record
        self._last: dict[str, _Last] = {}

    def sample(self, bursting: list[tuple[Resident, Terms]], *, now: float) -> dict[str, Bandwidth]:
        known, self._last, found = self._last, {}, {}
        for resident, terms in bursting:
            is_scaling = False
            for directory in resident.containers.values():
                with suppress(OSError, ValueError):
                    last = self._carried(known, resident, directory, now)
                    if reading := self._container(directory, last, terms, now):
                        found[directory] = reading
                        is_scaling |= reading.is_throttled or reading.current != reading.first
            with suppress(OSError, ValueError):
                last = self._carried(known, resident, resident.directory, now)
                self._follow(resident.directory, last, always=is_scaling)
                if last.quota:
                    found[resident.directory] = last.quota
        return found

    def _carried(self, known: dict[str, _Last], resident: Resident, directory: str, now: float) -> _Last:
        """Over from the last sample, unless the pod has changed."""
        if (last := known.get(directory)) is None or last.resident is not resident:
            file = knobs.file_of(self._hierarchy, directory, Knob.CPU_LIMIT)
            last = _Last(resident, self._quota(directory), now, file)
        self._last[directory] = last
        return last

    def _follow(self, directory: str, last: _Last, *, always: bool = False) -> None:
        """Reads the quota again while it is ours, and once more after."""
        is_ours = last.file in self._record.entries
        if always or is_ours or last.was_ours:
            last.quota, last.was_ours = self._quota(directory), is_ours

    def _container(self, directory: str, last: _Last, terms: Terms, now: float) -> Bandwidth | None:
        self._follow(directory, last)
        if last.quota is None or terms.ceiling_percent == 100:
            return last.quota
        periods, used = counters.throttling(self._hierarchy, directory)[1], None
        is_throttled = last.throttled_periods is not None and periods > last.throttled_periods
        last.throttled_periods = periods
        if is_throttled and not last.was_ours:  # Someone may have changed the base from which it is about to be scaled.
            last.quota = self._quota(directory)
        if terms.period_seconds >= 0:
            total = counters.cpu_nanoseconds(self._hierarchy, directory)
            if last.cpu_nanoseconds is not None and now > last.at:
                used = (total - last.cpu_nanoseconds) / (now - last.at) / 1e6
            last.cpu_nanoseconds, last.at = total, now
        return last.quota and Bandwidth(last.quota.first, last.quota.current, is_throttled, used)

    def _quota(self, directory: str) -> Bandwidth | None:
        file = knobs.file_of(self._hierarchy, directory, Knob.CPU_LIMIT)
        text, period = self._hierarchy.read_file(file), knobs.period_of(self._hierarchy, directory)
        first, current = (knobs.quota_millicores(each, period) for each in (self._record.first_value(file, text), text))
        return Bandwidth(first or 0, current) if current else None
