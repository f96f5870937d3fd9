"""One round: from a snapshot, through the strategies, to the cgroups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from msgspec import structs

from koord.api.cgroups import NodeResult
from koord.api.classes import QoS, Tier
from koord.api.cpuset import parse_cpuset
from koord.api.nodemetric import Feature
from koord.api.nodeslo import NodeSLOSpec
from nodeagent.cgroups import knobs
from nodeagent.cgroups.children import Children
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.cgroups.record import Entry
from nodeagent.cgroups.resctrl import Resctrl
from nodeagent.cgroups.writer import Result, Writer
from nodeagent.control import outcomes, resizes
from nodeagent.control.cookies import Cookies
from nodeagent.control.grants import Grants
from nodeagent.control.isolation import Isolation, Isolator
from nodeagent.control.pacer import Pacer
from nodeagent.control.partitions import Partitions
from nodeagent.control.pinner import Pinner
from nodeagent.control.plan import Plan, quota_ceiling, standing_limits
from nodeagent.control.reclaimer import Reclaimer
from nodeagent.facts.asks import Caps
from nodeagent.facts.host import Host
from nodeagent.facts.residents import Resident
from nodeagent.facts.settings import Settings
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import burst, cache, cpu_qos, suppress
from nodeagent.strategies.burst import Bursting
from nodeagent.strategies.suppress import Suppression


@dataclass(frozen=True)
class Round:
    plan: Plan
    result: Result
    live: dict[Resident, tuple[NodeResult, ...]]
    group_failures: dict[str, str]  # By resctrl group.
    acts: bool = True

    @property
    def features(self) -> list[Feature]:
        """With what the kernel refused of cache QoS, which no cgroup's failure would tell."""
        of_pods = self.plan.isolation.cache.groups.keys() - set(QoS)  # Each of those hears of it itself.
        refused = [f"group {name or '/'}: {why}" for name, why in self.group_failures.items() if name not in of_pods]
        return [
            structs.replace(each, problem="; ".join(filter(None, (each.problem, *refused))))
            if refused and each.name == cache.NAME
            else each
            for each in self.plan.features
        ]


@dataclass(frozen=True)
class Hands:
    """All that changes the node beside the writer, and what decides for it."""

    cookies: Cookies
    partitions: Partitions
    reclaimer: Reclaimer
    isolator: Isolator

    @classmethod
    def of(cls, writer: Writer, host: Host, resctrl: Resctrl, state_dir: Path, caps: Caps) -> "Hands":
        hierarchy = writer.hierarchy
        grants = Grants(hierarchy, state_dir, caps, dry_run=writer.dry_run, observe_only=writer.observe_only)
        return cls(
            Cookies(hierarchy, state_dir),
            Partitions(hierarchy, resctrl, state_dir),
            Reclaimer(hierarchy),
            Isolator(hierarchy, writer.record, host, resctrl, caps, grants),
        )


@dataclass
class Controller:
    writer: Writer
    hands: Hands
    pacer: Pacer
    unguarded: Callable[[bool], str | None]  # Takes whether cpu.idle is wanted, and says why it would not be safe.
    caps: Caps
    long_period_microseconds: int
    chance: Random
    _last: Plan | None = None
    _bursting_before: Bursting | None = None  # As it was before the last measurement.

    def __post_init__(self) -> None:
        self._pinner = Pinner(self.writer.hierarchy, self.caps)
        self._suppressed = Children(self.writer.hierarchy)

    def hear_news(self) -> None:
        """A cgroup may have appeared."""
        self._pinner.children.forget()
        self._suppressed.forget()

    def act(self, snapshot: Snapshot, *, now: float, leaving: bool = False, forced: bool = False) -> Round:
        """When `leaving`, all is put back but the limits of batch pods that run. When `forced`, those too."""
        if leaving:
            gates = snapshot.settings.gates & (set() if forced else {Gate.BATCH_RESOURCE})
            snapshot = replace(snapshot, settings=Settings.of(NodeSLOSpec(), gates), applications={})
        if ignored := self.writer.ignored:
            snapshot = replace(snapshot, kernel=replace(snapshot.kernel, knobs=snapshot.kernel.knobs - ignored))
        snapshot, isolation = self.hands.isolator.decide(snapshot.as_of(now), now=now)
        plan = self._last = self._plan(snapshot, isolation, now)
        running = {each.directory for each in snapshot.residents}
        resized = dict(resizes.find(self.writer.hierarchy, self.writer.record, snapshot))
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
            standing = standing_limits(snapshot, self._was_set, ceiling)
            if self.writer.acts:
                plan, standing = plan.beside(standing)
        result = self.writer.apply(plan.wishes, keeps, now=now, upkeep=standing)
        hands, acts = self.hands, self.writer.acts
        if not self.writer.dry_run:
            hands.cookies.apply(plan.ranking.groups if acts else {}, now=now)
            if leaving or snapshot.layout.pods is not None:
                hands.partitions.apply(isolation.cache.groups if acts else {}, now=now)
        hands.reclaimer.watermarks = isolation.memory.watermarks if acts else {}
        return Round(plan, result, outcomes.results(snapshot, result, acts=acts), hands.partitions.failures, acts)

    def _was_set(self, limit: Wish) -> bool:
        """As a batch limit. What only a live change wrote has to go back to its first value."""
        entry = self.writer.record.entries.get(knobs.file_of(self.writer.hierarchy, *limit.place))
        return entry is not None and entry.owner == Gate.BATCH_RESOURCE

    def _plan(self, snapshot: Snapshot, isolation: Isolation, now: float) -> Plan:
        """Suppression and bursts move a step with each measurement, however many rounds there are."""
        last = self._last
        suppression = last.suppression if last else self._found_in_force()
        is_new = last is None or (last.snapshot.at, last.snapshot.settings) != (snapshot.at, snapshot.settings)
        if is_new:
            self.pacer.follow(snapshot, suppression)
        if is_new or suppression.feature.mechanism == "adaptive":
            suppression = suppress.decide(snapshot, suppression, self.pacer.allowance)
        bursting = last.bursting if last else None
        if is_new:
            self._bursting_before = bursting
        if is_new or bursting is None or (last and last.snapshot.overrides != snapshot.overrides):
            bursting = burst.decide(snapshot, self._bursting_before, self.caps, self.chance)
        ranking = cpu_qos.decide(snapshot, self.caps, unguarded=self.unguarded(cpu_qos.wants_idle(snapshot)))
        leaves = self._leaves(snapshot, now) if suppression.cpus and suppress.narrows_leaves(snapshot) else []
        pins = self._pinner.decide(snapshot, is_suppressing=suppression.cpus is not None, now=now)
        return Plan.of(snapshot, suppression, bursting, ranking, isolation, leaves, self.long_period_microseconds, pins)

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

    def _leaves(self, snapshot: Snapshot, now: float) -> list[str]:
        """With the pause containers, and those whose ID has yet to reach the pod's status."""
        tier = f"{snapshot.layout.tiers.get(Tier.BEST_EFFORT)}/"
        pods = [each for each in (snapshot.layout.pods or {}).values() if each.startswith(tier)]
        return [
            *(child for its in self._suppressed.of(pods, now=now).values() for child in its),
            *(each for each in snapshot.applications if each.startswith(tier)),
        ]
