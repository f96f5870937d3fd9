"""The node annotation in which other systems, such as YARN, say how much of the batch capacity they hold."""

from koord.api import names
from koord.api.amounts import ZERO, Amounts
from koord.api.classes import Priority
from koord.api.meta import Struct
from koord.api.quantity import ResourceList
from koord.config import lenient


class _Allocation(Struct, frozen=True, kw_only=True):
    priority: str = ""
    resources: ResourceList = {}


class _Allocations(Struct, frozen=True, kw_only=True):
    allocations: tuple[_Allocation, ...] = ()


def batch_held(text: str) -> Amounts:
    """Raises ValueError."""
    given = lenient.parse_annotation(text, _Allocations).allocations
    batch = (each for each in given if each.priority == Priority.BATCH)
    return sum((Amounts.of(each.resources, names.BATCH).checked() for each in batch), ZERO).checked()
