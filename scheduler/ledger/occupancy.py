"""Which of a node's CPUs, zones and devices are taken, by pods and by what remains of Reservations."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from koord.api.bits import positions
from koord.api.pinned import Pinned
from koord.config.pinning import Apart
from scheduler.devices import shares
from scheduler.devices.shares import Shares
from scheduler.ledger.allotments import Allotment
from scheduler.ledger.book import Book, Standing


@dataclass
class Occupancy:
    exclusive: int = 0
    shared: int = 0  # Pinned in ACK's way.
    loads: Counter[int] = field(default_factory=Counter)  # How many are, on each CPU.
    apart: Counter[Apart] = field(default_factory=Counter)  # Masks.
    # By zone, without the CPUs that are someone's own.
    amounts: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    alone: set[int] = field(default_factory=set)  # The zones of pods that have only one.
    spanned: set[int] = field(default_factory=set)
    devices: list[Shares] = field(default_factory=list)

    @classmethod
    def of(cls, book: Book, own: str = "") -> "Occupancy":
        """As an owner of the Reservation with the UID `own` sees it."""
        if (found := book.memo.get(key := (cls, own))) is None:
            found = book.memo[key] = cls()
            for each in _allotments(book, own):
                found._add(each)
        assert isinstance(found, cls)
        return found

    def _add(self, taken: Allotment) -> None:
        pinned = taken.pinned
        self.exclusive |= taken.own_cpus
        self.apart[taken.apart] |= taken.own_cpus
        if taken.is_shared:
            self.shared |= pinned.cpus
            self.loads.update(cpu for _, its in pinned.containers or (("", pinned.cpus),) for cpu in positions(its))
        for zone, amounts in pinned.zones:
            self.amounts[zone].update({name: each for name, each in amounts if name != "cpu" or not taken.own_cpus})
            (self.alone if len(pinned.zones) == 1 else self.spanned).add(zone)
        if taken.devices:
            self.devices.append(taken.devices)


def remainder(standing: Standing) -> Allotment | None:
    """Its CPUs stay in it while owners have them, which changes nothing, as those are taken either way."""
    if (held := standing.hold.allotment) is None:
        return None
    used = [each.allotment for each in standing.owners if each.allotment]
    taken: Counter[tuple[int, str]] = Counter()
    for zone, amounts in (its for each in used for its in each.pinned.zones):
        taken.update({(zone, name): amount for name, amount in amounts})
    zones = tuple(
        (zone, tuple((name, max(0, amount - taken[zone, name])) for name, amount in amounts))
        for zone, amounts in held.pinned.zones
    )
    devices = shares.minus(held.devices, (each.devices for each in used))
    return held._replace(pinned=Pinned(held.pinned.cpus, zones), devices=devices)


def _allotments(book: Book, own: str) -> Iterator[Allotment]:
    yield from (each.allotment for each in book.pods.values() if each.allotment)
    if book.holds:
        yield from (left for uid, each in book.sums().standings.items() if uid != own and (left := remainder(each)))
