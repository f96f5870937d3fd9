"""All profiles, indexed so that a pod costs the same among ten of them as among a thousand."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from koord.admission.profiles import Rule
from koord.api.bits import positions
from koord.api.profile import ClusterColocationProfile
from koord.api.selector import LabelSelector
from koord.api.selector_index import SelectorIndex


class Selection(NamedTuple):
    """Each is a set of positions in the catalog."""

    matched: int = 0
    audited: int = 0  # They match, but are only being tried.
    wrong_namespace: int = 0  # The pod has the labels that ask for them, but its namespace is left out.


class Catalog:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = sorted(rules, key=lambda rule: rule.name)
        sound = [None if rule.selector_problems else rule for rule in self.rules]
        self._by_pod = SelectorIndex(rule.selector if rule else None for rule in sound)
        self._by_namespace = SelectorIndex(rule.spec.namespace_selector if rule else None for rule in sound)
        self._audits = self._where(lambda rule: rule.audit)
        self._anywhere = self._where(lambda rule: rule.spec.namespace_selector == LabelSelector())

    @classmethod
    def of(cls, profiles: Iterable[ClusterColocationProfile]) -> "Catalog":
        return cls(map(Rule, profiles))

    def select(self, labels: Mapping[str, str], namespace_labels: Mapping[str, str] | None) -> Selection:
        """`namespace_labels` is None if they cannot be read."""
        if not (by_pod := self._by_pod.matching(labels)):
            return Selection()
        by_namespace = self._anywhere if namespace_labels is None else self._by_namespace.matching(namespace_labels)
        both = by_pod & by_namespace
        return Selection(
            both & ~self._audits, both & self._audits, (by_pod ^ both) & self._by_pod.opt_in & ~self._audits
        )

    def select_anywhere(self, labels: Mapping[str, str]) -> int:
        """For an object that is in no namespace."""
        return self._by_pod.matching(labels) & ~self._audits

    def at(self, found: int) -> Iterator[Rule]:
        """In name order."""
        return (self.rules[position] for position in positions(found))

    def _where(self, test: Callable[[Rule], bool]) -> int:
        return sum(1 << position for position, rule in enumerate(self.rules) if test(rule))
