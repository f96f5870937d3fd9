"""What is free of each of a node's devices."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from koord.api import names
from koord.api.device import GPU
from koord.config.device_asks import WHOLE
from scheduler.devices.inventory import NOTHING, Amount, Function, Inventory, Link, Unit
from scheduler.devices.shares import Share, Shares


class Slot(NamedTuple):
    unit: Unit
    free: Amount
    is_used: bool = False
    functions: frozenset[Function] = frozenset()  # The free ones.


class Stock(NamedTuple):
    slots: tuple[Slot, ...] = ()
    links: tuple[Link, ...] = ()
    honors_links: bool = False
    is_reported: bool = False  # The node has a Device.
    plugins: tuple[str, ...] = ()  # The names under which a device plugin gives out its cards.
    ours: str = ""  # A vendor's name that the manager offers for them instead.
    outside: tuple[Amount, ...] = ()  # Of a part of a stock: what the whole has free in each slot, the part included.

    @classmethod
    def of(
        cls,
        inventory: Inventory | None,
        taken: Iterable[Shares],
        *,
        advertised: Mapping[str, int],
        labels: Mapping[str, str],
    ) -> "Stock":
        ours = names.ACK_GPU if labels.get(names.ACK_GPU_SCHEDULE) == "topology" else ""
        plugins = tuple(each for each in names.VENDOR_GPUS if advertised.get(each) and each != ours)
        if inventory is None:
            return cls(plugins=plugins, ours=ours)
        slots = tuple(
            Slot(unit, unit.total.less(used), used != NOTHING, _functions(unit) - functions)
            for unit, (used, functions) in zip(inventory.units, _sums(inventory.units, taken), strict=True)
        )
        policy = inventory.policy or labels.get(names.GPU_PARTITION_POLICY)
        return cls(slots, inventory.links, policy == "Honor", True, plugins, ours)

    def within(self, shares: Shares) -> "Stock":
        """What is free of a Reservation's shares, which this stock must not count as taken."""
        sums = _sums(tuple(each.unit for each in self.slots), [shares])
        slots = tuple(
            slot._replace(free=Amount(*map(min, held, slot.free)), functions=functions & slot.functions)
            for slot, (held, functions) in zip(self.slots, sums, strict=True)
        )
        return self._replace(slots=slots, outside=tuple(each.free for each in self.slots))


def _functions(unit: Unit) -> frozenset[Function]:
    return frozenset(each for _, group in unit.functions for each in group)


def _sums(units: tuple[Unit, ...], taken: Iterable[Shares]) -> list[tuple[Amount, frozenset[Function]]]:
    """By unit. A share of a device that is gone counts nowhere."""
    sums = [(NOTHING, frozenset[Function]())] * len(units)
    by_id = {(each.type, each.id): position for position, each in enumerate(units) if each.id}
    by_minor = {(each.type, each.minor): position for position, each in enumerate(units)}
    for share in (each for shares in taken for each in shares):
        position = by_id.get((share.type, share.id), by_minor.get((share.type, share.minor)))
        if position is not None and share.is_on(*(unit := units[position])[:3]):
            used, functions = sums[position]
            sums[position] = used.plus(_filled(share, unit)), functions.union(share.functions)
    return sums


def _filled(share: Share, unit: Unit) -> Amount:
    """Another scheduler may have recorded only one form of the memory."""
    given = share.amount
    return sized(given, unit) if unit.type == GPU and not (given.percent and given.bytes) else given


def sized(amount: Amount, unit: Unit) -> Amount:
    """With the memory in both forms. Few bytes are 0 percent, so both must be checked."""
    percent, core, size = amount
    if not (total := unit.total.bytes):
        return amount
    return Amount(WHOLE * size // total, core, size) if size else Amount(percent, core, percent * total // WHOLE)
