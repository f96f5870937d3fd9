"""What disruption budgets have left. The Eviction API has the last word; this keeps a plan from promising more."""

from collections import Counter

from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.objects import Budget
from controllers.descheduler.facts.pods import Resident
from koord.api.bits import positions
from koord.api.selector import LabelSelector
from koord.api.selector_index import SelectorIndex


class Budgets:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._indexes: dict[str, tuple[list[Budget], SelectorIndex]] = {}
        self._spent: Counter[tuple[str, str]] = Counter()

    def covering(self, pod: Resident) -> list[Budget]:
        if pod.namespace not in self._cluster.budgets:
            return []
        if pod.namespace not in self._indexes:
            budgets = sorted(self._cluster.budgets[pod.namespace].values(), key=lambda each: each.name)
            selectors = (
                None if each.tests is None else LabelSelector(match_expressions=each.tests) for each in budgets
            )
            self._indexes[pod.namespace] = budgets, SelectorIndex(selectors)
        budgets, index = self._indexes[pod.namespace]
        return [budgets[each] for each in positions(index.matching(pod.labels))]

    def objection(self, pod: Resident) -> str:
        budgets = self._binding(pod)
        if len(budgets) > 1:
            return f"Kubernetes evicts no pod with two disruption budgets: {budgets[0].name} and {budgets[1].name}"
        if budgets and _counts(pod, budgets[0]) and self._spent[pod.namespace, budgets[0].name] >= budgets[0].allowed:
            return f"the disruption budget {budgets[0].name} allows no more now"
        return ""

    def spend(self, pod: Resident) -> None:
        self._spent.update((pod.namespace, each.name) for each in self._binding(pod) if _counts(pod, each))

    def _binding(self, pod: Resident) -> list[Budget]:
        return self.covering(pod) if pod.is_live and pod.phase != "Pending" and not pod.is_leaving else []


def _counts(pod: Resident, budget: Budget) -> bool:
    return pod.is_ready or not budget.frees_unready
