"""Whether one pod's CPUs, memory and devices fit a node together, and in which zones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from koord.api.bits import positions
from koord.api.pinned import Pinned
from koord.api.shape import Quantities, show
from koord.config.pinning import Bind, Numa, Pinning
from scheduler.cpus import picking, zones
from scheduler.cpus.layout import Layout
from scheduler.cpus.picking import Manner
from scheduler.devices.choice import Choice
from scheduler.ledger.occupancy import Occupancy
from scheduler.modules.base import Objection

Zones = tuple[int, ...]  # Empty for a pod that is not aligned.
Devices = Callable[[frozenset[int] | None], Choice | Objection | None]


class Fit(NamedTuple):
    zones: Zones
    devices: Choice | None


@dataclass
class Fitting:
    """Picking the very CPUs is left to `pinned`, since that cannot fail, and only a bind needs it."""

    layout: Layout
    sizes: Mapping[int, Quantities]  # By zone.
    withheld: int
    taken: Occupancy
    requests: Quantities
    asked: Pinning
    manner: Manner | None  # For a pod that gets CPUs of its own.
    devices: Devices
    score: Callable[[Quantities, Quantities], int]  # Of zones, from what is used and what there is.
    only_cpus: int = -1
    only_zones: Zones = ()

    def fit(self, policy: Numa) -> Fit | Objection:
        anywhere = self.devices(None)
        if why := self._short_of_cpus(self.layout.cpus) or (isinstance(anywhere, Objection) and anywhere):
            return why
        assert not isinstance(anywhere, Objection)
        if policy is Numa.NONE or not (self._needed or (anywhere and anywhere.shares)):
            return Fit((), anywhere)
        usable = sorted(self.only_zones or self.sizes, key=lambda each: -self._room.get(each, {}).get("cpu", 0))
        usable = [each for each in usable if each in self.sizes]
        for sets in zones.sets_by_size(usable, 1 if policy is Numa.SINGLE else len(usable)):
            ranked = sorted(filter(self._holds, sets), key=lambda its: (self._mixes(its), -self.rate(its, self.score)))
            tried = ((each, self.devices(frozenset(each))) for each in ranked)
            if found := next((Fit(each, its) for each, its in tried if not isinstance(its, Objection)), None):
                if self.asked.keeps_zones_apart and self._mixes(found.zones):
                    break  # It never spans more zones only to be among others that do.
                return found
        return Fit((), anywhere) if policy is Numa.BEST_EFFORT else self._unaligned(policy, usable)

    def rate(self, among: Zones, score: Callable[[Quantities, Quantities], int]) -> int:
        """With the pod in them."""
        total = {name: sum(self.sizes[each][name] for each in among) for name in self.sizes[among[0]]}
        left = {name: sum(self._free[each][name] for each in among) for name in total}
        return score({name: total[name] - left[name] + self.requests.get(name, 0) for name in total}, total)

    def pinned(self, among: Zones) -> Pinned:
        parts = {
            name: zones.split(amount, {each: self._room[each][name] for each in among}, self._unit(name))
            for name, amount in self._needed.items()
            if among
        }
        shares = tuple((each, tuple((name, its[each]) for name, its in parts.items() if its[each])) for each in among)
        if self.manner is None:
            containers = tuple(self._shared(self._cpus_of(among)))
            return Pinned(_union(its for _, its in containers), shares, containers)
        wanted = [(self.layout.zones[each], parts["cpu"][each]) for each in among] or [(-1, self.requests["cpu"])]
        picks = (
            picking.pick(self.layout, self._candidates & its, amount // 1000, self.manner) for its, amount in wanted
        )
        return Pinned(sum(picks), shares)

    def _shared(self, within: int) -> Iterator[tuple[str, int]]:
        loads = self.taken.loads.copy()
        for name, count in self.asked.shared:
            chosen = picking.pick_shared(
                self.layout, self._candidates & within, count, loads, is_burst=self.asked.is_burst
            )
            loads.update(positions(chosen))
            yield name, chosen

    @cached_property
    def _needed(self) -> dict[str, int]:
        kinds = next(iter(self.sizes.values()))
        return {name: amount for name, amount in self.requests.items() if name in kinds}

    @cached_property
    def _free(self) -> dict[int, dict[str, int]]:
        gone, found = self.withheld | self.taken.exclusive, {}
        for zone, size in self.sizes.items():
            used: Quantities = self.taken.amounts.get(zone, {})
            found[zone] = {name: max(0, amount - used.get(name, 0)) for name, amount in size.items()}
            found[zone]["cpu"] = max(0, found[zone]["cpu"] - 1000 * (self.layout.zones[zone] & gone).bit_count())
        return found

    @cached_property
    def _candidates(self) -> int:
        """A zone keeps enough CPUs for the pods that are held to it and share them."""
        layout = self.layout
        free = layout.cpus & self.only_cpus & ~(self.withheld | self.taken.exclusive)
        if self.manner is None:
            return free
        free = picking.candidates(layout, free & ~self.taken.shared, self.manner)
        for zone, cpus in layout.zones.items():
            most = (spare := self._free[zone]["cpu"]) // 1000 - spare % self._unit("cpu") // 1000
            if (cpus & free).bit_count() > most:
                free = free & ~cpus | picking.pick(layout, cpus & free, most, self.manner)
        return free

    @cached_property
    def _room(self) -> dict[int, dict[str, int]]:
        """What this pod could have of each zone."""
        if self.manner is None:
            return self._free
        counts = {zone: (its & self._candidates).bit_count() for zone, its in self.layout.zones.items()}
        return {zone: its | {"cpu": 1000 * counts[zone]} for zone, its in self._free.items()}

    def _unit(self, name: str) -> int:
        if name != "cpu" or self.manner is None:
            return 1
        return 1000 * (self.layout.width if self.manner.is_required and self.manner.bind is Bind.FULL else 1)

    def _cpus_of(self, among: Zones) -> int:
        return sum(self.layout.zones[each] for each in among) or self.layout.cpus

    def _short_of_cpus(self, within: int) -> Objection | None:
        count = self.requests["cpu"] // 1000 if self.manner else max((its for _, its in self.asked.shared), default=0)
        if not count or count <= (found := (self._candidates & within).bit_count()):
            return None
        how = f" under {self.manner.bind}" if self.manner and self.manner.is_required else ""
        aside = self.layout.cpus & self.withheld
        taken = self.layout.cpus & (self.taken.exclusive | (self.taken.shared if self.manner else 0))
        return Objection(
            "node(s) had too few CPUs to pin",
            f"it needs {count} CPUs, and {found} can be pinned{how}: of {self.layout.cpus.bit_count()}, pods and "
            f"Reservations have {taken.bit_count()}, and {aside.bit_count()} are set aside",
        )

    def _holds(self, among: Zones) -> bool:
        has_room = all(amount <= sum(self._room[each][name] for each in among) for name, amount in self._needed.items())
        return has_room and not (self.asked.shared and self._short_of_cpus(self._cpus_of(among)))

    def _mixes(self, among: Zones) -> bool:
        return not (self.taken.spanned if len(among) == 1 else self.taken.alone).isdisjoint(among)

    def _unaligned(self, policy: Numa, usable: Sequence[int]) -> Objection:
        def listed(amounts: Quantities) -> str:
            return " and ".join(f"{show(name, amounts[name])} of {name}" for name in self._needed) or "no CPU or memory"

        def told(zone: int) -> str:
            devices = self.devices(frozenset((zone,)))
            remarks = [f" ({devices.detail or devices.reason})"] if isinstance(devices, Objection) else []
            if self.asked.keeps_zones_apart and zone in self.taken.spanned | self.taken.alone:
                remarks.append(f", and pods that {'span zones' if zone in self.taken.spanned else 'are in it alone'}")
            return f"zone {zone} has {listed(self._room[zone])}{''.join(remarks)}"

        detail = f"it requests {listed(self._needed)} under {policy}; {'; '.join(map(told, usable[:4]))}"
        return Objection("node(s) could not align the pod on NUMA nodes", detail)


def _union(masks: Iterator[int]) -> int:
    found = 0
    for each in masks:
        found |= each
    return found
