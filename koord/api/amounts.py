"""CPU and memory as a pair of integers, so that a formula is written once for both."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from koord.api import quantity
from koord.api.names import NATIVE, ResourceNames
from koord.api.quantity import ResourceList


@dataclass(frozen=True, slots=True)
class Amounts:
    millicores: int = 0
    bytes: int = 0

    @classmethod
    def read(cls, value_of: Callable[[str], Fraction], names: ResourceNames = NATIVE) -> "Amounts":
        """Native CPU is given in cores, and lent CPU in millicores. Both round up."""
        cpu = value_of(names.cpu) * (1000 if names == NATIVE else 1)
        return cls(math.ceil(cpu), math.ceil(value_of(names.memory)))

    @classmethod
    def of(cls, resources: ResourceList, names: ResourceNames = NATIVE) -> "Amounts":
        return cls.read(lambda name: quantity.parse(resources.get(name, 0)), names)

    def named(self, names: ResourceNames) -> dict[str, int]:
        return {names.cpu: self.millicores, names.memory: self.bytes}

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.millicores + other.millicores, self.bytes + other.bytes)

    def __sub__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.millicores - other.millicores, self.bytes - other.bytes)

    def at_least(self, other: "Amounts") -> "Amounts":
        return Amounts(max(self.millicores, other.millicores), max(self.bytes, other.bytes))


ZERO = Amounts()
