"""Runs the modules, and remembers their verdicts for each shape of pod until the node changes. It does no I/O."""

import math
from collections import OrderedDict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, NamedTuple

import msgspec

from koord.api.amounts import ZERO
from koord.config.scheduling import SchedulingConfig
from scheduler.ledger.book import Book
from scheduler.ledger.ledger import Ledger
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import Tenant
from scheduler.modules.base import Module, Objection, Trial
from scheduler.modules.capacity import Capacity
from scheduler.modules.hardware import Hardware
from scheduler.modules.load import LoadAware

MAX_TABLES = 64
UNKNOWN_NODE = Objection("node(s) were not yet known to the extender")
_NO_ROOM = Room("", "", {}, {}, ZERO)


def modules(config: SchedulingConfig) -> list[Module[Any]]:
    return [Capacity(), LoadAware(config.load), Hardware(config.numa, config.devices)]


class Case(NamedTuple):
    """All that a verdict depends on, but for the node and the time."""

    terms: tuple[Hashable, ...]
    priority: int
    uid: str  # Only of a pod that is in some book itself.


@dataclass(slots=True)
class Table:
    """One case on every node that it was tried on."""

    scores: dict[str, bytes] = field(default_factory=dict)  # As they are sent.
    reasons: dict[str, str] = field(default_factory=dict)  # For the nodes that refuse it.
    valid_until: dict[str, float] = field(default_factory=dict)
    earliest: float = math.inf

    def forget(self, node: str) -> None:
        if self.scores.pop(node, None):
            self.reasons.pop(node, None)
            del self.valid_until[node]


class Judge:
    def __init__(self, ledger: Ledger, chosen: Sequence[Module[Any]]) -> None:
        self.ledger, self._modules = ledger, chosen
        self._tables: OrderedDict[Case, Table] = OrderedDict()
        ledger.listeners.append(self._changed)

    def case(self, pod: Tenant) -> Case:
        known = self.ledger.pending.get(pod.uid)
        is_entered = (known and known.nominated) or self.ledger.node_of(pod.uid)
        return Case(
            tuple(each.terms(pod, self.ledger) for each in self._modules), pod.priority, pod.uid if is_entered else ""
        )

    def trial(self, case: Case, node: str, *, now: float, gone: Collection[str] = ()) -> Trial:
        """`gone` are pods to leave out. Room that was made for a pod of no lower priority stays that pod's."""
        book = self.ledger.books.get(node)
        if book is None or book.room is None:
            return Trial(_NO_ROOM, Book(), now, UNKNOWN_NODE)
        trial = Trial(book.room, book, now)
        if gone or book.nominees or case.uid in book.pods:
            ahead = (each for each in book.nominees.values() if each.priority >= case.priority and each.uid != case.uid)
            trial.book = book.supposing(
                gone=(*gone, case.uid), added=(each for each in ahead if each.uid not in book.pods)
            )
        for module, terms in zip(self._modules, case.terms, strict=True):
            if objection := module.judge(terms, trial):
                trial.objection = objection
                break
        return trial

    def table(self, case: Case, nodes: Iterable[str], *, now: float) -> Table:
        """It is current for these nodes."""
        if (table := self._tables.get(case)) is None:
            table = self._tables[case] = Table()
            if len(self._tables) > MAX_TABLES:
                self._tables.popitem(last=False)
        self._tables.move_to_end(case)
        if now >= table.earliest:
            for node in [name for name, until in table.valid_until.items() if now >= until]:
                table.forget(node)
            table.earliest = min(table.valid_until.values(), default=math.inf)
        scores = table.scores
        for node in list(filterfalse(scores.__contains__, nodes)):
            trial = self.trial(case, node, now=now)
            scores[node] = b'{"Host":%b,"Score":%d}' % (
                msgspec.json.encode(node),
                0 if trial.objection else trial.score,
            )
            table.valid_until[node], table.earliest = trial.valid_until, min(table.earliest, trial.valid_until)
            if trial.objection:
                table.reasons[node] = trial.objection.reason
        return table

    def _changed(self, node: str) -> None:
        for table in self._tables.values():
            table.forget(node)
