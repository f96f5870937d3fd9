"""Puts the strategies' decisions together, so that each file has one wish. It does no I/O."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from koord.api.nodemetric import Feature
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import cpu_qos, suppress
from nodeagent.strategies.burst import Bursting
from nodeagent.strategies.cpu_qos import Ranking
from nodeagent.strategies.suppress import Suppression


@dataclass(frozen=True)
class Plan:
    snapshot: Snapshot
    suppression: Suppression
    bursting: Bursting
    ranking: Ranking
    wishes: list[Wish]

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        suppression: Suppression,
        bursting: Bursting,
        ranking: Ranking,
        leaves: list[str],
        long_period: int,
    ) -> "Plan":
        wishes = [*suppress.wishes(snapshot, suppression, leaves), *ranking.wishes]
        if Gate.BATCH_RESOURCE in snapshot.settings.gates:
            # Each time that batch work comes back from being throttled, it delays a service. Neither of these two
            # keeps it off the services' CPUs, so with them it is throttled less often, for longer.
            is_close = suppression.feature.mechanism == "adaptive" or cpu_qos.wants_idle(snapshot)
            # The runtime writes the first period again with each new cpuset, and v1 would refuse that.
            is_close &= not (snapshot.kernel.version == 1 and snapshot.kubelet_pins)
            ceiling = quota_ceiling(snapshot, suppression)
            for resident in snapshot.residents:
                terms = (ceiling, long_period if is_close else None) if resident.is_suppressed else (None, None)
                wishes += _batch_limits(snapshot, resident, *terms)
        wishes += (wish for each in snapshot.residents for wish in _bursts(each, bursting))
        return cls(snapshot, suppression, bursting, ranking, wishes)

    @property
    def features(self) -> list[Feature]:
        is_on = Gate.BATCH_RESOURCE in self.snapshot.settings.gates
        limits = Feature(name=Gate.BATCH_RESOURCE, mechanism="cgroupLimits" if is_on else "off")
        return [limits, self.suppression.feature, self.ranking.feature, self.bursting.feature]

    def notices(self, resident: Resident) -> list[Notice]:
        return [
            *resident.asks.notices,
            *(
                resident.limits.notices
                if resident.limits and Gate.BATCH_RESOURCE in self.snapshot.settings.gates
                else ()
            ),
            *suppress.notices(resident, self.suppression),
            *self.ranking.notices.get(resident, ()),
            *self.bursting.notices.get(resident.uid, ()),
        ]


def quota_ceiling(snapshot: Snapshot, suppression: Suppression) -> int | None:
    """v1 refuses a tier's quota below any of its pods'."""
    return suppression.quota_millicores if snapshot.kernel.version == 1 else None


def standing_quotas(snapshot: Snapshot, is_recorded: Callable[[Wish], bool], ceiling: int | None) -> list[Wish]:
    """For an agent that sets no limits. Those that it set earlier stay, but a tier's quota may have cut them."""
    wishes = (
        wish
        for each in snapshot.residents
        for wish in _batch_limits(snapshot, each, ceiling if each.is_suppressed else None, None)
    )
    return [wish for wish in wishes if wish.knob is Knob.CPU_LIMIT and is_recorded(wish)]


def _batch_limits(snapshot: Snapshot, resident: Resident, ceiling: int | None, period: int | None) -> Iterator[Wish]:
    if (limits := resident.limits) is None:
        return
    children = ((directory, limits.containers.get(name, {})) for name, directory in resident.containers.items())
    whole = limits.pod
    if snapshot.kernel.version == 1 and 0 < whole.get(Knob.CPU_LIMIT, 0) < limits.widest_native_millicores:
        whole = whole | {Knob.CPU_LIMIT: limits.widest_native_millicores}  # Or that container could not start.
    for directory, settings in ((resident.directory, whole), *children):
        for knob, amount in settings.items():
            if knob is Knob.CPU_LIMIT:
                yield Wish(directory, knob, min(amount, ceiling or amount), period=period)
            else:
                yield Wish(directory, knob, amount)


def _bursts(resident: Resident, bursting: Bursting) -> list[Wish]:
    """The pod may have changed since the last tick."""
    return [] if resident.is_being_resized or resident.asks.opts_out else bursting.wishes.get(resident.uid, [])
