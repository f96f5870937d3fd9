"""Finds the nodes that may have room for a pod, without trying each. A set of nodes is an int with those bits set."""

import math
from collections.abc import Callable, Hashable, Iterable

_STEPS = 50  # For each factor of e, so a level is within 2% of the amount that it stands for.

Need = tuple[Hashable, int]  # A resource, and a level.


def needs_of(amounts: Iterable[tuple[Hashable, int]]) -> list[Need]:
    """Rounded down, so that no node with room is missed."""
    return [(name, int(math.log(amount) * _STEPS)) for name, amount in amounts if amount > 0]


class Sieve:
    """Room only ever shrinks. So a set may hold too many nodes, and loses each when that is found out."""

    def __init__(self, count: int, room: Callable[[int, Hashable], int]) -> None:
        self._count, self._room = count, room
        self._sets: dict[Need, int] = {}
        self._first: dict[Hashable, list[int]] = {}

    def candidates(self, needs: Iterable[Need]) -> int:
        found = (1 << self._count) - 1
        for need in needs:
            if need not in self._sets:
                name, least = need[0], _least(need[1])
                if name not in self._first:
                    self._first[name] = [self._room(each, name) for each in reversed(range(self._count))]
                self._sets[need] = int("0" + "".join(["01"[each >= least] for each in self._first[name]]), 2)
            found &= self._sets[need]
        return found

    def strike(self, position: int, needs: Iterable[Need]) -> None:
        """For a candidate that turned out to lack room."""
        for need in needs:
            if self._room(position, need[0]) < _least(need[1]):
                self._sets[need] &= ~(1 << position)


def _least(level: int) -> int:
    return math.ceil(math.exp(level / _STEPS) * (1 - 1e-9))
