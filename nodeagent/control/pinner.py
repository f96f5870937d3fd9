"""Works out the pods' CPUs only on a change, and finds the containers that their status has yet to name."""

from dataclasses import dataclass, field
from functools import cached_property

from koord.kube.events import Notice
from nodeagent.cgroups.children import Children
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Wish
from nodeagent.facts.asks import Caps
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.strategies import cpusets
from nodeagent.strategies.cpusets import Placement, Reach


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
        self.children, self._caps = Children(hierarchy), caps
        self._case: object = None
        self._listed: object = None
        self._pins = NO_PINS

    def decide(self, snapshot: Snapshot, *, is_suppressing: bool, now: float) -> Pins:
        facts = (snapshot.residents, snapshot.node, snapshot.kubelet, snapshot.kernel, snapshot.topology)
        case, pins = (*facts, snapshot.settings.gates, snapshot.overrides, is_suppressing), self._pins
        if case != self._case:
            placement = cpusets.decide(snapshot, self._caps, is_suppressing=is_suppressing)
            watched = tuple(each.directory for each, its in placement.places.items() if its.reach is Reach.CHILDREN)
            self._case, self._listed, pins = case, None, Pins(placement, [], watched)
            self.children.forget()
        if (listed := self.children.of(pins.watched, now=now)) != self._listed:
            wishes = [
                wish
                for each, its in pins.placement.places.items()
                for wish in cpusets.wishes(each, its, listed.get(each.directory, ()), snapshot.kernel.version)
            ]
            self._listed, self._pins = listed, Pins(pins.placement, wishes, pins.watched)
        return self._pins
