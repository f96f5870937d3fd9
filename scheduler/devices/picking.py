"""Which of the devices that have room are best together: by partition, or by the tree of NUMA nodes and switches."""

from collections.abc import Callable, Hashable, Iterable, Sequence

from koord.config.device_asks import Linked, Scope
from scheduler.devices.inventory import Link, Unit
from scheduler.devices.stock import Slot

_WORTH = {8: 10_000, 4: 100, 2: 1}


def switch_of(unit: Unit) -> Hashable:
    """A device that names no switch shares none."""
    return (unit.zone, unit.switch) if unit.switch else (unit.zone, unit.type, unit.minor)


def zone_of(unit: Unit) -> Hashable:
    return unit.zone


def grouped(slots: Iterable[Slot], branch: Callable[[Unit], Hashable]) -> dict[Hashable, list[Slot]]:
    groups: dict[Hashable, list[Slot]] = {}
    for slot in slots:
        groups.setdefault(branch(slot.unit), []).append(slot)
    return groups


def is_within(slots: Sequence[Slot], scope: Scope) -> bool:
    if scope in ("", "Node") or len(slots) == 1:
        return True
    return scope != "Device" and len(grouped(slots, switch_of if scope == "PCIe" else zone_of)) == 1


def by_partition(
    fitting: Sequence[Slot], cards: Sequence[Slot], links: Sequence[Link], count: int, ask: Linked, scope: Scope
) -> list[Slot]:
    """From the best tier that has one free, the partition that leaves the most of the large ones whole."""
    free = {each.unit.minor: each for each in fitting}
    best: dict[int, int] = {}
    for link in links:
        best.setdefault(len(link.minors), link.score)
    options = [
        link
        for link in links
        if len(link.minors) == count
        and free.keys() >= link.minors
        and link.bandwidth >= ask.bandwidth
        and not (ask.only_best and link.score < best[count])
        and is_within([free[each] for each in link.minors], scope)
    ]
    if not options:
        return []
    idle = {each.unit.minor for each in cards if each.free == each.unit.total and each.free.percent}
    whole = [
        (link.minors, _WORTH[size] * max(link.score, 1))
        for link in links
        if (size := len(link.minors)) in _WORTH and link.score == best[size] and link.minors <= idle
    ]
    chosen = max(
        (each for each in options if each.score == options[0].score),
        key=lambda link: sum(worth for minors, worth in whole if minors.isdisjoint(link.minors)),
    )
    return [free[each] for each in sorted(chosen.minors)]


def by_tree(fitting: Sequence[Slot], peers: Sequence[Slot], count: int, score: Callable[[Slot], int]) -> list[Slot]:
    """From the narrowest branch that has enough. Branches in use go first, which keeps the others whole."""
    used = [each.unit for each in peers if each.is_used]
    zones, switches = set(map(zone_of, used)), set(map(switch_of, used))

    def rank(slot: Slot) -> tuple[int, int, int]:
        unit = slot.unit
        return -(unit.zone in zones) - (bool(unit.switch) and switch_of(unit) in switches), -score(slot), unit.minor

    ordered = sorted(fitting, key=rank)
    for branch in (switch_of, zone_of) if count > 1 else ():
        for group in grouped(ordered, branch).values():
            if len(group) >= count:
                return group[:count]
    return ordered[:count]
