"""The strategies that follow the pods and the settings, and no measurement. They are worked out only on a change."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from koord.api import names
from koord.api.nodemetric import Feature
from koord.kube.events import Notice
from nodeagent.cgroups import knobs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.resctrl import Resctrl
from nodeagent.control.grants import Grants
from nodeagent.facts import cache as cache_hardware
from nodeagent.facts import disks
from nodeagent.facts.asks import Caps
from nodeagent.facts.cache import CacheHardware
from nodeagent.facts.disks import Disks, Found
from nodeagent.facts.host import Host
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import cache, decision, disk, memory, shared_cpus, system
from nodeagent.strategies.cache import CacheDecision
from nodeagent.strategies.decision import Decision
from nodeagent.strategies.memory import MemoryDecision

REFRESH_SECONDS = 10.0  # For what sends no news, such as a disk that is attached.


@dataclass(frozen=True)
class Isolation:
    memory: MemoryDecision
    cache: CacheDecision
    others: tuple[Decision, ...]

    @classmethod
    def of(cls, snapshot: Snapshot, caps: Caps) -> "Isolation":
        """It does no I/O."""
        others = (disk.decide(snapshot, caps), system.decide(snapshot), shared_cpus.decide(snapshot), _live(snapshot))
        return cls(memory.decide(snapshot, caps), cache.decide(snapshot), others)

    @property
    def _all(self) -> tuple[Decision, ...]:
        return self.memory, self.cache, *self.others

    @cached_property
    def wishes(self) -> list[Wish]:
        return [wish for each in self._all for wish in each.wishes]

    @cached_property
    def notices(self) -> dict[Resident, list[Notice]]:
        found: dict[Resident, list[Notice]] = {}
        for resident, its in (pair for each in self._all for pair in each.notices.items()):
            found.setdefault(resident, []).extend(its)
        return found

    @property
    def features(self) -> list[Feature]:
        return [each.feature for each in self._all]


def _live(snapshot: Snapshot) -> Decision:
    """Its wishes are merged with the batch limits and the bursts."""
    if Gate.LIVE in snapshot.settings.gates:
        count = sum(bool(each.containers) for each in snapshot.overrides.values())
        return Decision(decision.feature(Gate.LIVE, ["cgroupLimits"], f"pods that are changed: {count}"))
    off = [decision.no_effect(names.LIVE_CHANGE, "the addon's parameter liveChanges is off")]
    return Decision(decision.feature(Gate.LIVE, ()), [], {each: off for each in snapshot.residents if each.asks.live})


def _added(snapshot: Snapshot) -> tuple[object, ...]:
    return snapshot.cache, snapshot.disks, snapshot.overrides


class Isolator:
    """Gathers the facts that only these strategies need, and only while one of them does."""

    def __init__(
        self, hierarchy: Hierarchy, record: RestoreRecord, host: Host, resctrl: Resctrl, caps: Caps, grants: Grants
    ) -> None:
        self._hierarchy, self._record, self._host, self._resctrl = hierarchy, record, host, resctrl
        self._caps, self._grants = caps, grants
        self._last: tuple[object, Snapshot, Isolation] | None = None
        self._due_at = float("-inf")
        self._disks: Disks | None = None
        self._cache: CacheHardware | None = None

    def decide(self, snapshot: Snapshot, *, now: float) -> tuple[Snapshot, Isolation]:
        """The snapshot comes back with those facts in it."""
        if is_due := now >= self._due_at:
            self._due_at, self._disks = now + REFRESH_SECONDS, None
            if snapshot.settings.cache_qos or any(each.asks.cache for each in snapshot.residents):
                self._cache = None
        given = (snapshot.residents, snapshot.settings, snapshot.node, snapshot.kernel, snapshot.requests)
        case = (*given, snapshot.layout.parents, snapshot.applications, snapshot.lost_applications, snapshot.all_cpus)
        last = self._last
        if last is None or is_due or case != last[0]:
            self._cache = self._cache or cache_hardware.probe(self._host, self._resctrl)
            whole = replace(snapshot, cache=self._cache, disks=self._disks_for(snapshot))
            if snapshot.layout.pods is not None or Gate.LIVE not in snapshot.settings.gates:
                whole = replace(whole, overrides=self._grants.settle(whole))
            is_same = last is not None and (case, *_added(whole)) == (last[0], *_added(last[1]))
            last = self._last = last if last and is_same else (case, whole, Isolation.of(whole, self._caps))
        _, known, isolation = last
        return replace(snapshot, cache=known.cache, disks=known.disks, overrides=known.overrides), isolation

    def _disks_for(self, snapshot: Snapshot) -> Disks:
        asking = [each for each in snapshot.residents if each.asks.blocks]
        if not (
            asking or snapshot.settings.batch_blocks or snapshot.settings.root_blocks or self._limits_disks(snapshot)
        ):
            return Disks()
        if self._disks is None:
            found = disks.read(self._host.sys)
            self._disks = replace(found, with_cost=self._with_cost(snapshot, found))
        asked = {(each, block.name or "") for each in asking for block in each.asks.blocks if block.type == "podvolume"}
        return replace(
            self._disks, volumes={(each.uid, name): self._volume(self._disks, each, name) for each, name in asked}
        )

    def _volume(self, present: Disks, resident: Resident, name: str) -> Found | str:
        """It is looked for again only when the pod changes. While its container restarts, it is where it was."""
        last = self._last[1] if self._last else None
        known = last.disks.volumes.get((resident.uid, name), ()) if last else ()
        if not isinstance(known, str) and not all(present.find(each.number) == (each,) for each in known):
            known = ()
        if known and not isinstance(known, str) and last and resident in last.residents:
            return known
        return disks.find_volume(present, self._hierarchy, self._host, resident, name) or known

    def _limits_disks(self, snapshot: Snapshot) -> bool:
        asked = [
            *(containers for each in snapshot.requests for containers in each.targets.values()),
            *(each.asks.live for each in snapshot.residents if isinstance(each.asks.live, dict)),
        ]
        return self._grants.has_disks or any(each.disks for containers in asked for each in containers.values())

    def _with_cost(self, snapshot: Snapshot, found: Disks) -> frozenset[str]:
        enabled = set()
        for number in {each.number for its in found.devices.values() for each in its}:
            with suppress(OSError):
                file = knobs.file_of(self._hierarchy, "", Knob.COST_QOS, number)
                if self._record.first_value(file, self._hierarchy.read_file(file)).startswith("enable=1"):
                    enabled.add(number)
        return frozenset(enabled)
