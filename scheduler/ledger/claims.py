"""What a pending pod's labels and annotations ask of Reservations."""

from collections.abc import Mapping
from typing import NamedTuple

from koord.api import names
from koord.api.meta import ObjectMeta, Struct
from koord.api.placement import Term, Toleration
from koord.config import lenient

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")


class _Required(Struct, frozen=True, kw_only=True):
    reservation_selector_terms: tuple[Term, ...] = ()


class Affinity(Struct, frozen=True, kw_only=True):
    name: str = ""
    reservation_selector: dict[str, str] = {}
    required_during_scheduling_ignored_during_execution: _Required | None = None
    tolerations: tuple[Toleration, ...] = ()

    def __post_init__(self) -> None:
        required = self.required_during_scheduling_ignored_during_execution
        for term in required.reservation_selector_terms if required else ():
            for each in (*term.match_expressions, *term.match_fields):
                if each.operator not in _OPERATORS or bool(each.values) == (each.operator in _OPERATORS[2:4]):
                    raise ValueError(f"operator {each.operator[:64]!r} is unknown, or has the wrong values")

    def selects(self, name: str, labels: Mapping[str, str]) -> bool:
        if self.name:
            return self.name == name
        required = self.required_during_scheduling_ignored_during_execution
        by_terms = required is None or any(each.matches(name, labels) for each in required.reservation_selector_terms)
        return by_terms and self.reservation_selector.items() <= labels.items()


class _Exact(Struct, frozen=True, kw_only=True):
    resource_names: tuple[str, ...] = ()


class Claim(NamedTuple):
    affinity: Affinity | None = None  # With one, the pod waits for a Reservation.
    exact: tuple[str, ...] = ()
    ignores: bool = False  # It may use reserved capacity, and owns none.
    problem: str = ""  # With one, it is not placed: to guess might put it where it must not be.

    @classmethod
    def of(cls, metadata: ObjectMeta) -> "Claim":
        try:
            affinity = lenient.annotation(metadata.annotations, names.RESERVATION_AFFINITY, Affinity)
            exact = lenient.annotation(metadata.annotations, names.EXACT_RESERVATION, _Exact)
        except ValueError as error:
            return cls(problem=str(error))
        ignores = metadata.labels.get(names.RESERVATION_IGNORED) == "true"
        if ignores and affinity:
            return cls(problem=f"the label {names.RESERVATION_IGNORED} contradicts {names.RESERVATION_AFFINITY}")
        return cls(affinity, exact.resource_names if exact else (), ignores)
