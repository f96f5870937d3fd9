"""What Kubernetes itself goes by in choosing a node: node selectors, taints and tolerations."""

import re
from collections.abc import Iterable, Mapping

from koord.api.core import Node
from koord.api.meta import Struct
from koord.api.reservation import Taint
from koord.api.selector import Requirement

CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
_INTEGER = re.compile(r"[-+]?[0-9]{1,19}")


class Term(Struct, frozen=True, kw_only=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """An empty one matches nothing."""
        tests = [(each, labels) for each in self.match_expressions]
        tests += [(each, {"metadata.name": name}) for each in self.match_fields]
        return bool(tests) and all(_holds(*each) for each in tests)


def _holds(test: Requirement, labels: Mapping[str, str]) -> bool:
    if test.operator not in ("Gt", "Lt"):
        return test.matches(labels)
    found = labels.get(test.key, "")
    if len(test.values) != 1 or not (_INTEGER.fullmatch(found) and _INTEGER.fullmatch(test.values[0])):
        return False
    difference = int(found) - int(test.values[0])
    return difference > 0 if test.operator == "Gt" else difference < 0


class Toleration(Struct, frozen=True, kw_only=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def covers(self, taint: Taint) -> bool:
        by_value = self.operator == "Exists" or (self.key != "" and self.value == taint.value)
        return self.effect in ("", taint.effect) and self.key in ("", taint.key) and by_value


def untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> Taint | None:
    barring = (each for each in taints if each.effect != "PreferNoSchedule")
    return next((taint for taint in barring if not any(each.covers(taint) for each in tolerations)), None)


class NodeSelector(Struct, frozen=True, kw_only=True):
    node_selector_terms: tuple[Term, ...] = ()


class _Preference(Struct, frozen=True, kw_only=True):
    weight: int = 0
    preference: Term = Term()


class NodeAffinity(Struct, frozen=True, kw_only=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: tuple[_Preference, ...] = ()


class Affinity(Struct, frozen=True, kw_only=True):
    node_affinity: NodeAffinity = NodeAffinity()


class Constraints(Struct, frozen=True, kw_only=True):
    """A part of a pod's spec."""

    node_selector: dict[str, str] = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()

    def objection(self, name: str, labels: Mapping[str, str], taints: Iterable[Taint]) -> str:
        required = self.affinity.node_affinity.required_during_scheduling_ignored_during_execution
        if taint := untolerated(taints, self.tolerations):
            return "it is cordoned" if taint.key == CORDON.key else f"the pod does not tolerate its taint {taint.key}"
        if missing := [f"{key}={value}" for key, value in self.node_selector.items() if labels.get(key) != value]:
            return f"it lacks the label {missing[0]}, which the pod's nodeSelector wants"
        if required and not any(each.matches(name, labels) for each in required.node_selector_terms):
            return "it fits no term of the pod's node affinity"
        return ""

    def liking(self, name: str, labels: Mapping[str, str]) -> int:
        """The weight of the preferences that a node meets."""
        preferred = self.affinity.node_affinity.preferred_during_scheduling_ignored_during_execution
        return sum(each.weight for each in preferred if each.preference.matches(name, labels))


class _NodeSpec(Struct, frozen=True, kw_only=True):
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class TaintedNode(Node, frozen=True, kw_only=True):
    spec: _NodeSpec = _NodeSpec()

    @property
    def taints(self) -> tuple[Taint, ...]:
        return (*self.spec.taints, *[CORDON] * self.spec.unschedulable)
