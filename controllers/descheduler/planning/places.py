"""Whether a scheduler would put a pod on a node, as far as its spec tells. Volumes are not looked at."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.habits import Habits
from controllers.descheduler.facts.objects import Host
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.census import Census
from koord.api.reservation import Phase
from koord.api.selector import LabelSelector, meets
from koord.api.shape import Port, quantities_of, show


class Places:
    """A pod that moves holds its room at both ends, as the new one may start before the old has gone."""

    def __init__(self, cluster: Cluster, census: Census, *, counted: Iterable[str]) -> None:
        """The Reservations in `counted` are for pods that `arrive` will be told of."""
        self._cluster, self._census = cluster, census
        self._rooms: dict[str, tuple[dict[str, int], set[Port]]] = {}
        self._coming: dict[str, list[tuple[Iterable[tuple[str, int]], frozenset[Port]]]] = defaultdict(list)
        self._verdicts: dict[bytes, dict[str, str]] = defaultdict(dict)
        self._selected: dict[str, list[Host]] = {}
        for name in cluster.reservations.keys() - set(counted):
            if (status := cluster.reservations[name].status).phase == Phase.AVAILABLE:
                with suppress(ValueError):
                    used = quantities_of(status.allocated)
                    left = [
                        (kind, max(0, each - used.get(kind, 0)))
                        for kind, each in quantities_of(status.allocatable).items()
                    ]
                    self._coming[status.node_name].append((left, frozenset()))

    def arrive(self, pod: Resident, target: str) -> None:
        self._coming[target].append((pod.habits.requests.items(), pod.habits.ports))
        self._rooms.pop(target, None)

    def bar(self, habits: Habits, host: Host) -> str:
        """What keeps such pods off the node, however empty it is."""
        verdicts = self._verdicts[habits.constraints_key]
        if (why := verdicts.get(host.name)) is None:
            why = verdicts[host.name] = habits.constraints.objection(host.name, host.labels, host.taints)
        return why

    def free(self, host: Host) -> dict[str, int]:
        return self._room(host)[0]

    def has_room(self, habits: Habits, host: Host) -> bool:
        free, ports = self._room(host)
        for name, amount in habits.requests.items():  # A loop, as it runs for many pairs of pod and node.
            if amount > free.get(name, 0):
                return False
        return ports.isdisjoint(habits.ports)

    def lack(self, habits: Habits, host: Host) -> str:
        free, ports = self._room(host)
        for name, amount in habits.requests.items():
            if amount > (left := max(0, free.get(name, 0))):
                return f"it has {show(name, left)} of {name} left to request, and the pod wants {show(name, amount)}"
        return "" if ports.isdisjoint(habits.ports) else "a host port of the pod's is taken"

    def has_other(self, pod: Resident, selector: str) -> bool:
        if selector not in self._selected:
            tests = LabelSelector.parse(selector).requirements()
            hosts = self._cluster.hosts.values()
            self._selected[selector] = [each for each in hosts if each.is_ready and meets(each.labels, tests)]
        rules = self._census.rules(pod)
        return any(
            host.name != pod.node
            and not self.bar(pod.habits, host)
            and self.has_room(pod.habits, host)
            and not any(rule(host) for rule in rules)
            for host in self._selected[selector]
        )

    def _room(self, host: Host) -> tuple[dict[str, int], set[Port]]:
        if (room := self._rooms.get(host.name)) is None:
            free, ports = room = self._rooms[host.name] = dict(host.allocatable), set[Port]()
            for held, amount in self._cluster.held.get(host.name, {}).items():
                if isinstance(held, str):
                    free[held] = free.get(held, 0) - amount
                else:
                    ports.add(held)
            for requests, taken in self._coming[host.name]:
                ports |= taken
                for name, amount in requests:
                    free[name] = free.get(name, 0) - amount
        return room
