"""CPU and memory as a pair of integers, so that a formula is written once for both."""

import math
from collections.abc import Callable
from fractions import Fraction

from msgspec import Struct

from koord.api import quantity
from koord.api.names import NATIVE, ResourceNames
from koord.api.quantity import ResourceList


class Amounts(Struct, frozen=True, gc=False):
    millicores: int = 0
    bytes: int = 0

    @classmethod
    def read(cls, value_of: Callable[[str], Fraction], names: ResourceNames = NATIVE) -> "Amounts":
        """Native CPU is given in cores, and lent CPU in millicores. Both round up."""
        cpu = value_of(names.cpu) * (1000 if names == NATIVE else 1)
        return cls(math.ceil(cpu), math.ceil(value_of(names.memory)))

    @classmethod
    def of(cls, resources: ResourceList, names: ResourceNames = NATIVE) -> "Amounts":
        to_millicores = quantity.milli if names == NATIVE else quantity.whole
        return cls(to_millicores(resources.get(names.cpu, 0)), quantity.whole(resources.get(names.memory, 0)))

    def checked(self) -> "Amounts":
        """Raises ValueError if no node could have them."""
        if not (0 <= self.millicores <= quantity.INT64_MAX and 0 <= self.bytes <= quantity.INT64_MAX):
            raise ValueError("an amount must be from 0 to 2^63")
        return self

    def named(self, names: ResourceNames) -> dict[str, int]:
        return {names.cpu: self.millicores, names.memory: self.bytes}

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.millicores + other.millicores, self.bytes + other.bytes)

    def __sub__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.millicores - other.millicores, self.bytes - other.bytes)

    def at_least(self, other: "Amounts") -> "Amounts":
        return Amounts(max(self.millicores, other.millicores), max(self.bytes, other.bytes))

    def at_most(self, other: "Amounts") -> "Amounts":
        return Amounts(min(self.millicores, other.millicores), min(self.bytes, other.bytes))


ZERO = Amounts()
