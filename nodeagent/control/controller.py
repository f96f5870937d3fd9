"""One round: from a snapshot, through the strategies, to the cgroups."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from random import Random

from koord.api.classes import Tier
from koord.api.cpuset import parse_cpuset
from koord.api.nodeslo import NodeSLOSpec
from nodeagent.cgroups import knobs
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import Entry
from nodeagent.cgroups.writer import Result, Writer
from nodeagent.control.cookies import Cookies
from nodeagent.control.pacer import Pacer
from nodeagent.control.plan import Plan, quota_ceiling, standing_quotas
from nodeagent.facts.asks import Caps
from nodeagent.facts.residents import Resident
from nodeagent.facts.settings import Settings
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import burst, cpu_qos, suppress
from nodeagent.strategies.suppress import Suppression
from nodeagent.usage import host_applications


@dataclass(frozen=True)
class Round:
    plan: Plan
    result: Result


@dataclass
class Controller:
    writer: Writer
    cookies: Cookies
    pacer: Pacer
    unguarded: Callable[[bool], str | None]  # Takes whether cpu.idle is wanted, and says why it would not be safe.
    caps: Caps
    long_period_microseconds: int
    chance: Random
    _last: Plan | None = None

    def act(self, snapshot: Snapshot, *, now: float, leaving: bool = False, forced: bool = False) -> Round:
        """When `leaving`, all is put back but the limits of batch pods that run. When `forced`, those too."""
        if leaving:
            gates = snapshot.settings.gates & (set() if forced else {Gate.BATCH_RESOURCE})
            snapshot = replace(snapshot, settings=Settings.of(NodeSLOSpec(), gates))
        snapshot = snapshot.as_of(now)
        plan = self._last = self._plan(snapshot)
        running = {each.directory for each in snapshot.residents}
        resized = dict(self._resized_to_our_quota(snapshot))
        self.writer.disown({file for file, resident in resized.items() if not resident.pod.awaits_resize})

        def keeps(file: str, entry: Entry) -> bool:
            if snapshot.layout.pods is None and not leaving:  # Nothing is known, so nothing is released.
                return knobs.knob_of(file) is not Knob.IDLE
            if file in resized and resized[file].is_being_resized:
                return True
            if entry.owner != Gate.BATCH_RESOURCE or forced:
                return False
            directory = self.writer.hierarchy.directory_of(file)
            return not leaving or directory in running or directory.rpartition("/")[0] in running

        standing = []
        if not forced and (self.writer.observe_only or Gate.BATCH_RESOURCE not in snapshot.settings.gates):
            ceiling = quota_ceiling(snapshot, plan.suppression) if self.writer.acts else None
            standing = standing_quotas(snapshot, self.writer.has_written, ceiling)
        result = self.writer.apply(plan.wishes, keeps, now=now, upkeep=standing)
        if not self.writer.dry_run:
            self.cookies.apply(plan.ranking.groups if self.writer.acts else {}, now=now)
        return Round(plan, result)

    def _plan(self, snapshot: Snapshot) -> Plan:
        """Suppression and bursts move a step with each measurement, however many rounds there are."""
        last = self._last
        suppression = last.suppression if last else self._found_in_force()
        is_new = last is None or (last.snapshot.at, last.snapshot.settings) != (snapshot.at, snapshot.settings)
        if is_new:
            self.pacer.follow(snapshot, suppression)
        if is_new or suppression.feature.mechanism == "adaptive":
            suppression = suppress.decide(snapshot, suppression, self.pacer.allowance)
        bursting = last.bursting if last else None
        if is_new or bursting is None:
            bursting = burst.decide(snapshot, bursting, self.caps, self.chance)
        ranking = cpu_qos.decide(snapshot, self.caps, unguarded=self.unguarded(cpu_qos.wants_idle(snapshot)))
        leaves = self._leaves(snapshot) if suppression.cpus and suppress.narrows_leaves(snapshot) else []
        return Plan.of(snapshot, suppression, bursting, ranking, leaves, self.long_period_microseconds)

    def _resized_to_our_quota(self, snapshot: Snapshot) -> Iterator[tuple[str, Resident]]:
        """Files in which the kubelet's new limit cannot be told from a burst's. Restoring one would undo a resize."""
        hierarchy, entries = self.writer.hierarchy, self.writer.record.entries
        scaled = [
            file for file, each in entries.items() if each.owner == Gate.BURST and knobs.knob_of(file) is Knob.CPU_LIMIT
        ]
        residents = {each.directory: each for each in snapshot.residents} if scaled else {}
        for file in scaled:
            directory = hierarchy.directory_of(file)
            if resident := residents.get(directory) or residents.get(directory.rpartition("/")[0]):
                with contextlib.suppress(OSError, ValueError):
                    period = knobs.period_of(hierarchy, directory)
                    if resident.native_limit_at(directory) in (
                        knobs.quota_millicores(each, period) for each in entries[file].values
                    ):
                        yield file, resident

    def _found_in_force(self) -> Suppression:
        """What an earlier run of the agent left."""
        hierarchy, found = self.writer.hierarchy, suppress.OFF
        for file, entry in self.writer.record.entries.items():
            if entry.owner == Gate.SUPPRESS and hierarchy.has(file):
                if knobs.knob_of(file) is Knob.CPUS:
                    found = replace(found, cpus=parse_cpuset(entry.written))
                elif knobs.knob_of(file) is Knob.CPU_LIMIT:
                    period = knobs.period_of(hierarchy, hierarchy.directory_of(file))
                    found = replace(found, quota_millicores=knobs.quota_millicores(entry.written, period))
        return found

    def _leaves(self, snapshot: Snapshot) -> list[str]:
        """With the pause containers, and those whose ID has yet to reach the pod's status."""
        tier = f"{snapshot.layout.tiers.get(Tier.BEST_EFFORT)}/"
        pods = (each for each in (snapshot.layout.pods or {}).values() if each.startswith(tier))
        applications = host_applications.locate(snapshot.settings.host_applications, snapshot.layout)[0]
        return [
            *(f"{pod}/{child}" for pod in pods for child in self.writer.hierarchy.children(pod)),
            *(each for each in applications if each.startswith(tier)),
        ]
