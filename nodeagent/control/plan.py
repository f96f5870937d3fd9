"""Puts the strategies' decisions together, so that each file has one wish. It does no I/O."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from koord.api.nodemetric import Feature
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Bound, Knob, Wish
from nodeagent.control.isolation import Isolation
from nodeagent.control.pinner import NO_PINS, Pins
from nodeagent.facts.residents import Resident
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import cpu_qos, live, suppress
from nodeagent.strategies.burst import Bursting
from nodeagent.strategies.cpu_qos import Ranking
from nodeagent.strategies.suppress import Suppression


@dataclass(frozen=True)
class Plan:
    snapshot: Snapshot
    suppression: Suppression
    bursting: Bursting
    ranking: Ranking
    isolation: Isolation
    wishes: list[Wish]
    pins: Pins = NO_PINS

    @classmethod
    def of(
        cls,
        snapshot: Snapshot,
        suppression: Suppression,
        bursting: Bursting,
        ranking: Ranking,
        isolation: Isolation,
        leaves: list[str],
        long_period: int,
        pins: Pins = NO_PINS,
    ) -> "Plan":
        wishes = [*suppress.wishes(snapshot, suppression, leaves), *ranking.wishes, *isolation.wishes, *pins.wishes]
        # Each time that batch work comes back from being throttled, it delays a service. Neither of these two
        # keeps it off the services' CPUs, so with them it is throttled less often, for longer.
        is_close = suppression.feature.mechanism == "adaptive" or cpu_qos.wants_idle(snapshot)
        # The runtime writes the first period again with each new cpuset, and v1 would refuse that.
        is_close &= not (snapshot.kernel.version == 1 and snapshot.kubelet_pins)
        ceiling, sets_limits = quota_ceiling(snapshot, suppression), Gate.BATCH_RESOURCE in snapshot.settings.gates
        for resident in snapshot.residents:
            most, period = (ceiling, long_period if is_close else None) if resident.is_suppressed else (None, None)
            limits = resident.worked_out(_batch_limits, snapshot.kernel.version, most, period) if sets_limits else []
            bursts = _bursts(resident, bursting)
            if override := snapshot.overrides.get(resident.uid):
                changes = [_within(each, most) for each in live.wishes(resident, override, snapshot.kernel)]
                wishes += _merged(limits, changes, bursts)
            else:
                wishes += (*limits, *bursts)
        return cls(snapshot, suppression, bursting, ranking, isolation, wishes, pins)

    def beside(self, standing: list[Wish]) -> tuple["Plan", list[Wish]]:
        """With the standing limits that a live change moves taken in as its own. Also gives the others."""
        taken = {each.place for each in self.wishes}
        moved = [each for each in standing if each.place in taken]
        plan = replace(self, wishes=_merged(moved, self.wishes, [])) if moved else self
        return plan, [each for each in standing if each.place not in taken]

    @property
    def features(self) -> list[Feature]:
        is_on = Gate.BATCH_RESOURCE in self.snapshot.settings.gates
        limits = Feature(name=Gate.BATCH_RESOURCE, mechanism="cgroupLimits" if is_on else "off")
        of_cpu = (self.suppression, self.ranking, self.bursting, self.pins.placement)
        return [limits, *(each.feature for each in of_cpu), *self.isolation.features]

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
            *self.pins.placement.notices.get(resident, ()),
            *self.isolation.notices.get(resident, ()),
        ]


def quota_ceiling(snapshot: Snapshot, suppression: Suppression) -> int | None:
    """v1 refuses a tier's quota below any of its pods'."""
    return suppression.quota_millicores if snapshot.kernel.version == 1 else None


def standing_limits(snapshot: Snapshot, is_recorded: Callable[[Wish], bool], ceiling: int | None) -> list[Wish]:
    """For an agent that sets no limits. Those that it set earlier stay, but something may have moved them since."""
    wishes = (
        wish
        for each in snapshot.residents
        for wish in _batch_limits(each, snapshot.kernel.version, ceiling if each.is_suppressed else None, None)
    )
    return [wish for wish in wishes if wish.knob is not Knob.CPU_REQUEST and is_recorded(wish)]


def _batch_limits(resident: Resident, version: int, ceiling: int | None, period: int | None) -> list[Wish]:
    if (limits := resident.limits) is None:
        return []
    children = ((directory, limits.containers.get(name, {})) for name, directory in resident.containers.items())
    whole = limits.pod
    if version == 1 and 0 < whole.get(Knob.CPU_LIMIT, 0) < limits.widest_native_millicores:
        whole = whole | {Knob.CPU_LIMIT: limits.widest_native_millicores}  # Or that container could not start.
    return [
        Wish(directory, knob, min(amount, ceiling or amount), period=period)
        if knob is Knob.CPU_LIMIT
        else Wish(directory, knob, amount)
        for directory, settings in ((resident.directory, whole), *children)
        for knob, amount in settings.items()
    ]


def _within(wish: Wish, ceiling: int | None) -> Wish:
    is_over = wish.knob is Knob.CPU_LIMIT and ceiling and isinstance(wish.amount, int) and wish.amount > ceiling
    return wish._replace(amount=ceiling) if ceiling and is_over else wish


def _merged(limits: list[Wish], changes: list[Wish], bursts: list[Wish]) -> list[Wish]:
    """A changed batch limit stays a batch limit, so that no undoing ever lifts it. A burst starts from the change."""
    merged = {each.place: each for each in limits}
    for change in changes:
        if (limit := merged.get(change.place)) is None:
            merged[change.place] = change
        elif isinstance(change.amount, int) and isinstance(limit.amount, int):
            floor = limit.amount if change.bound is Bound.AT_LEAST else 0
            merged[change.place] = limit._replace(amount=max(change.amount, floor))
    return list((merged | {each.place: each for each in bursts}).values())


def _bursts(resident: Resident, bursting: Bursting) -> list[Wish]:
    """The pod may have changed since the last tick."""
    is_barred = resident.is_being_resized or resident.asks.opts_out or resident.asks.pinned
    return [] if is_barred else bursting.wishes.get(resident.uid, [])
