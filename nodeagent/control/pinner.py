"""Works out the pods' CPUs only on a change, and finds the containers that their status has yet to name."""

from dataclasses import dataclass, field
from functools import cached_property

from koord.kube.events import Notice
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Wish
from nodeagent.facts.asks import Caps
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.strategies import cpusets
from nodeagent.strategies.cpusets import Placement, Reach

_LIST_SECONDS = 10.0  # One cgroup may have come as another went.


@dataclass(frozen=True)
class Pins:
    placement: Placement = cpusets.OFF
    wishes: list[Wish] = field(default_factory=list)
    watched: tuple[str, ...] = ()  # The pods' cgroups in which a new child needs a wish at once.

    @cached_property
    def news(self) -> dict[Resident, tuple[Notice, ...]]:
        return {each: its.news for each, its in self.placement.places.items() if its.news}


NO_PINS = Pins()


class Pinner:
    def __init__(self, hierarchy: Hierarchy, caps: Caps) -> None:
        self._hierarchy, self._caps = hierarchy, caps
        self._case: object = None
        self._pins, self._due_at = NO_PINS, float("-inf")
        self._counts: list[int] = []

    def decide(self, snapshot: Snapshot, *, is_suppressing: bool, now: float) -> Pins:
        facts = (snapshot.residents, snapshot.node, snapshot.kubelet, snapshot.kernel, snapshot.topology)
        case, pins = (*facts, snapshot.settings.gates, snapshot.overrides, is_suppressing), self._pins
        if case != self._case:
            placement = cpusets.decide(snapshot, self._caps, is_suppressing=is_suppressing)
            watched = tuple(each.directory for each, its in placement.places.items() if its.reach is Reach.CHILDREN)
            pins = Pins(placement, [], watched)
        counts = list(map(self._hierarchy.count_children, pins.watched))
        if case != self._case or counts != self._counts or (counts and now >= self._due_at):
            wishes = [
                wish
                for each, its in pins.placement.places.items()
                for wish in cpusets.wishes(each, its, self._children(each, its.reach), snapshot.kernel.version)
            ]
            self._pins = Pins(pins.placement, wishes, pins.watched)
            self._case, self._counts, self._due_at = case, counts, now + _LIST_SECONDS
        return self._pins

    def _children(self, resident: Resident, reach: Reach) -> list[str]:
        names = self._hierarchy.children(resident.directory) if reach is Reach.CHILDREN else ()
        return [f"{resident.directory}/{each}" for each in names]
