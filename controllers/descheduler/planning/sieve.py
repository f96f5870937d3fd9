"""Finds the nodes that may have room for a pod, without trying each. A set of nodes is an int with those bits set."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from operator import or_
from typing import TypeVar

_STEPS = 50  # For each factor of e, so a level is within 2% of the amount that it stands for.

Key = TypeVar("Key", bound=Hashable)
Need = tuple[Hashable, int]  # A resource, and a level.


def needs_of(amounts: Iterable[tuple[Key, int]]) -> list[tuple[Key, int]]:
    """Rounded down, so that no node with room is missed."""
    return [(name, int(math.log(amount) * _STEPS)) for name, amount in amounts if amount > 0]


class Sieve:
    """Room only ever shrinks. So a set may hold too many nodes, and loses each when that is found out."""

    def __init__(self, count: int, room: Callable[[int, Hashable], int]) -> None:
        self._count, self._room = count, room
        self._sets: dict[Need, int] = {}
        self._levels: dict[Hashable, dict[int, int]] = {}  # The nodes at each, when the resource was first asked for.

    def candidates(self, needs: Iterable[Need]) -> int:
        found = (1 << self._count) - 1
        for need in needs:
            if need not in self._sets:
                self._sets[need] = reduce(or_, (its for each, its in self._by_level(need[0]) if each >= need[1]), 0)
            found &= self._sets[need]
        return found

    def _by_level(self, name: Hashable) -> Iterable[tuple[int, int]]:
        if name not in self._levels:
            levels = self._levels[name] = defaultdict(int)
            for position, level in needs_of((each, self._room(each, name)) for each in range(self._count)):
                levels[level] |= 1 << position
        return self._levels[name].items()

    def strike(self, position: int, needs: Iterable[Need]) -> None:
        """For a candidate that turned out to lack room."""
        for need in needs:
            if self._room(position, need[0]) < _least(need[1]):
                self._sets[need] &= ~(1 << position)


def _least(level: int) -> int:
    return math.ceil(math.exp(level / _STEPS) * (1 - 1e-9))
