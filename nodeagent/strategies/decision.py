"""What most strategies return."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from koord.api.nodemetric import Feature
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Wish
from nodeagent.facts.residents import Resident
from nodeagent.gates import Gate

_MAX_PROBLEMS = 8


@dataclass(frozen=True)
class Decision:
    feature: Feature
    wishes: list[Wish] = field(default_factory=list)
    notices: dict[Resident, list[Notice]] = field(default_factory=dict)


def feature(name: str, mechanisms: Iterable[str], message: str = "", problems: Iterable[str] = ()) -> Feature:
    mechanism, distinct = "+".join(sorted(set(mechanisms))), list(dict.fromkeys(problems))
    more = [f"and {len(distinct) - _MAX_PROBLEMS} more"] if len(distinct) > _MAX_PROBLEMS else []
    problem = "; ".join([*distinct[:_MAX_PROBLEMS], *more])
    return Feature(name=name, mechanism=mechanism or "off", message=message if mechanism else "", problem=problem)


def gate_is_off(gate: Gate) -> str:
    return f"the gate {gate} is off"


def no_effect(what: str, why: str) -> Notice:
    return Notice("AnnotationIgnored", f"{what} has no effect: {why}")


def capped(annotation: str, changes: Iterable[str]) -> Notice:
    return Notice("AnnotationCapped", f"the administrator caps {annotation}: {', '.join(changes)}")
