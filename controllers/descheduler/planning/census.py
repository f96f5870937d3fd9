"""Which pods are in which domain once the moves are made, for pod affinity and topology spread."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.habits import Habits, Peers, Spread
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident
from koord.api.placement import untolerated
from koord.api.selector import meets

Rule = Callable[[Host], str]  # Says why a pod cannot go there, or nothing.


class Tally:
    """Of some pods, by the value that their nodes have for one label."""

    def __init__(self, key: str, nodes: frozenset[str] | None, members: Iterable[Resident]) -> None:
        self.key, self._nodes, self.members = key, nodes, {each.uid: each for each in members}
        self.counts: Counter[str] = Counter()

    def domain(self, host: Host | None) -> str | None:
        return host.labels.get(self.key) if host and (self._nodes is None or host.name in self._nodes) else None

    def add(self, host: Host | None, amount: int) -> None:
        if (domain := self.domain(host)) is not None:
            self.counts[domain] += amount


class Census:
    """Everything is worked out when it is first asked for, as most pods have no such rule."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._moved: dict[str, str] = {}
        self._tallies: dict[object, Tally] = {}
        self._counted_in: dict[str, list[Tally]] = defaultdict(list)
        self._by_label: dict[tuple[str, str], dict[str | None, list[Resident]]] = {}
        self._scopes: dict[object, tuple[frozenset[str], frozenset[str]]] = {}

    def host_of(self, pod: Resident) -> Host | None:
        return self._cluster.hosts.get(self._moved.get(pod.uid, pod.node))

    def move(self, pod: Resident, target: str) -> None:
        for tally in self._counted_in.get(pod.uid, ()):
            tally.add(self.host_of(pod), -1)
            tally.add(self._cluster.hosts.get(target), 1)
        self._moved[pod.uid] = target

    def tally(self, peers: Peers, nodes: frozenset[str] | None = None) -> Tally:
        return self._tally((peers, nodes), peers.topology_key, nodes, lambda: self._selected(peers))

    def scope(self, spread: Spread, habits: Habits) -> tuple[frozenset[str], frozenset[str]]:
        """The nodes that count for a constraint, and their domains."""
        key, constraints = spread.peers.topology_key, habits.constraints
        if (known := (key, spread.honors_affinity, spread.honors_taints, habits.constraints_key)) not in self._scopes:
            hosts = [
                each
                for each in self._cluster.hosts.values()
                if key in each.labels
                and not (spread.honors_affinity and constraints.objection(each.name, each.labels, ()))
                and not (spread.honors_taints and untolerated(each.taints, constraints.tolerations))
            ]
            self._scopes[known] = frozenset(each.name for each in hosts), frozenset(each.labels[key] for each in hosts)
        return self._scopes[known]

    def others(self, tally: Tally, pod: Resident, domain: str | None) -> int:
        """How many beside the pod itself are there."""
        if domain is None:
            return 0
        return tally.counts[domain] - (pod.uid in tally.members and tally.domain(self.host_of(pod)) == domain)

    def rules(self, pod: Resident) -> list[Rule]:
        habits = pod.habits
        rules = [self._avoid(pod, self.tally(each), "a pod that it must avoid") for each in habits.shuns]
        rules += (self._avoid(pod, each, "a pod that must avoid it") for each in self._shunners(pod))
        rules += (self._seek(pod, self._sought(each, habits.seeks)) for each in habits.seeks)
        hard = (each for each in habits.spreads if each.when_unsatisfiable == "DoNotSchedule")
        return [*rules, *(self._spread(pod, each.for_pod(pod.labels)) for each in hard)]

    def _avoid(self, pod: Resident, tally: Tally, whom: str) -> Rule:
        return lambda host: f"its {tally.key} has {whom}" if self.others(tally, pod, tally.domain(host)) else ""

    def _sought(self, peers: Peers, terms: tuple[Peers, ...]) -> Tally:
        """For Kubernetes, only a pod that fits all the terms meets any."""

        def members() -> Iterator[Resident]:
            others = [self.tally(each).members for each in terms]
            return (each for each in others[0].values() if all(each.uid in its for its in others))

        return self._tally((terms, peers.topology_key), peers.topology_key, None, members)

    def _seek(self, pod: Resident, tally: Tally) -> Rule:
        """The first of pods that seek each other may go anywhere."""
        is_first = pod.uid in tally.members and not any(self.others(tally, pod, each) for each in tally.counts)

        def rule(host: Host) -> str:
            is_met = tally.key in host.labels and (is_first or self.others(tally, pod, tally.domain(host)))
            return "" if is_met else f"its {tally.key} has no pod that the pod must be near"

        return rule

    def _spread(self, pod: Resident, spread: Spread) -> Rule:
        nodes, domains = self.scope(spread, pod.habits)
        tally = self.tally(spread.peers, nodes)
        is_filled = len(tally.counts) >= len(domains) >= spread.min_domains
        least = min((self.others(tally, pod, each) for each in domains), default=0) if is_filled else 0
        most = least + spread.max_skew - (pod.uid in tally.members)

        def rule(host: Host) -> str:
            is_met = tally.key in host.labels and self.others(tally, pod, tally.domain(host)) <= most
            return "" if is_met else f"it would break the pod's spread over {tally.key}"

        return rule

    def _tally(
        self, known: object, key: str, nodes: frozenset[str] | None, members: Callable[[], Iterable[Resident]]
    ) -> Tally:
        if known not in self._tallies:
            tally = self._tallies[known] = Tally(key, nodes, (each for each in members() if each.is_present))
            for each in tally.members.values():
                tally.add(self.host_of(each), 1)
                self._counted_in[each.uid].append(tally)
        return self._tallies[known]

    def _covers(self, peers: Peers, namespace: str) -> bool:
        if namespace in peers.namespaces or peers.namespace_tests is None:
            return namespace in peers.namespaces
        found = self._cluster.namespaces.get(namespace)
        return meets(found.metadata.labels if found else {}, peers.namespace_tests)

    def _selected(self, peers: Peers) -> Iterator[Resident]:
        if (tests := peers.tests) is None:
            return
        everywhere, anchor = self._cluster.in_namespace, next((each for each in tests if each.operator == "In"), None)
        for namespace in peers.namespaces if peers.namespace_tests is None else everywhere:
            if not self._covers(peers, namespace):
                continue
            pods: Iterable[Resident] = everywhere.get(namespace, {}).values()
            if anchor:
                if (index := self._by_label.get((namespace, anchor.key))) is None:
                    index = self._by_label[namespace, anchor.key] = defaultdict(list)
                    for each in pods:
                        index[each.labels.get(anchor.key)].append(each)
                pods = [each for value in anchor.values for each in index.get(value, ())]
            yield from (each for each in pods if meets(each.labels, tests))

    @cached_property
    def _shunned(self) -> dict[tuple[str, str] | None, dict[Peers, list[Resident]]]:
        """The pods that have each term of anti-affinity, filed under a label that it needs."""
        holders: dict[Peers, list[Resident]] = defaultdict(list)
        for pod in self._cluster.shunning.values():
            for peers in pod.habits.shuns:
                holders[peers].append(pod)
        filed: dict[tuple[str, str] | None, dict[Peers, list[Resident]]] = defaultdict(dict)
        for peers, pods in holders.items():
            anchor = next((each for each in peers.tests or () if each.operator == "In"), None)
            for label in [(anchor.key, each) for each in anchor.values] if anchor else [None]:
                filed[label][peers] = pods
        return filed

    def _shunners(self, pod: Resident) -> Iterator[Tally]:
        for label in (None, *pod.labels.items()) if self._shunned else ():
            for peers, pods in self._shunned.get(label, {}).items():
                if peers.tests is not None and meets(pod.labels, peers.tests) and self._covers(peers, pod.namespace):
                    yield self._tally(peers, peers.topology_key, None, pods.copy)
