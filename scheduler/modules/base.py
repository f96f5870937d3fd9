"""What a module is. Filter, prioritize, preempt, bind and `koordctl explain` all run the same ones, in order."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

from scheduler.ledger.book import Book, Standing
from scheduler.ledger.ledger import Ledger
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import Tenant

Terms = TypeVar("Terms", bound=Hashable)


class Objection(NamedTuple):
    """The scheduler writes the reason to the pod, which wakes it. So a reason never has a figure in it."""

    reason: str
    detail: str = ""


@dataclass(slots=True)
class Trial:
    """Of one pod on one node. Each module adds to it, and may build on what those before it chose."""

    room: Room
    book: Book
    now: float
    objection: Objection | None = None
    score: int = 0
    valid_until: float = math.inf  # When time alone may change the result.
    reservation: Standing | None = None  # The one that the pod draws on.
    is_covered: bool = False  # That has all the CPU and memory that the pod requests.
    annotations: dict[str, str] = field(default_factory=dict)  # For the Binding.
    allot: Callable[[], dict[str, str]] = dict  # Gives those for its CPUs and devices, which take longer to work out.


class Module(Protocol[Terms]):
    def terms(self, pod: Tenant, ledger: Ledger) -> Terms:
        """All that it needs to know of the pod, and of the cluster beyond one node. Equal terms share results."""

    def judge(self, terms: Terms, trial: Trial) -> Objection | None:
        """It changes nothing but the trial."""
