"""One node's page in the ledger."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from koord.api.report import Report
from koord.api.shape import Port, Quantities
from scheduler.devices.inventory import Inventory
from scheduler.ledger.holds import Hold
from scheduler.ledger.machines import Machine
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import Tenant


class Standing(NamedTuple):
    """Of one Reservation."""

    hold: Hold
    owners: list[Tenant]
    allocated: Quantities
    remaining: Quantities
    placeholders: list[Tenant]


class Sums(NamedTuple):
    used: Quantities  # What pods request. A placeholder is not among them, as its Reservation counts instead.
    reserved: Quantities  # What remains of all Reservations.
    standings: dict[str, Standing]  # By UID.


@dataclass(slots=True)
class Book:
    room: Room | None = None
    report: Report | None = None
    machine: Machine | None = None
    inventory: Inventory | None = None
    pods: dict[str, Tenant] = field(default_factory=dict)  # Bound or being bound, by UID.
    nominees: dict[str, Tenant] = field(default_factory=dict)
    holds: dict[str, Hold] = field(default_factory=dict)
    # What modules work out from the rest. It is emptied at every change, so nothing in it can drift.
    memo: dict[object, Any] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (
            self.room or self.report or self.machine or self.inventory or self.pods or self.nominees or self.holds
        )

    def supposing(self, *, gone: Collection[str] = (), added: Iterable[Tenant] = ()) -> "Book":
        pods = {uid: each for uid, each in self.pods.items() if uid not in gone} | {each.uid: each for each in added}
        return replace(self, pods=pods, memo={})

    def ports(self) -> set[Port]:
        return {port for each in self.pods.values() for port in each.needs.ports}

    def sums(self) -> Sums:
        if (found := self.memo.get(Sums)) is None:
            standings = {uid: self._standing(hold) for uid, hold in self.holds.items()}
            reserved: Counter[str] = Counter()
            for each in standings.values():
                reserved.update(each.remaining)
            used = total(each for each in self.pods.values() if each.stands_for not in standings)
            found = self.memo[Sums] = Sums(used, reserved, standings)
        assert isinstance(found, Sums)
        return found

    def _standing(self, hold: Hold) -> Standing:
        uid, pods = hold.uid, self.pods.values()
        owners = [each for each in pods if each.draws_on == uid]
        allocated = {name: amount for name, amount in total(owners).items() if name in hold.allocatable}
        remaining = {name: max(0, amount - allocated.get(name, 0)) for name, amount in hold.allocatable.items()}
        return Standing(hold, owners, allocated, remaining, [each for each in pods if each.stands_for == uid])


def total(pods: Iterable[Tenant]) -> dict[str, int]:
    sums: dict[str, int] = {}
    for each in pods:
        for name, amount in each.needs.requests:
            sums[name] = sums.get(name, 0) + amount
    return sums
