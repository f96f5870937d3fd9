"""Whether each component has its replicas, and a leader."""

from collections.abc import Iterator
from typing import NamedTuple

from koord.api.meta import Json
from koord.api.times import format_time
from koordctl.installed import AGENT, DESCHEDULER, EXTENDER, MANAGER, MANAGER_LEASE, SCHEDULER, WEBHOOK, Workload
from koordctl.status.facts import Addon, Lease

# Each component's name here, with those of its workload and its Lease.
_COMPONENTS = (
    ("webhook", WEBHOOK, None),
    ("manager", MANAGER, MANAGER_LEASE),
    ("scheduler", SCHEDULER, SCHEDULER),
    ("extender", None, EXTENDER),
    ("descheduler", DESCHEDULER, DESCHEDULER),
    ("agent", AGENT, None),
)
_CLOCK_SLACK_SECONDS = 10  # The leader's clock is not ours.


class Component(NamedTuple):
    name: str
    ready: int | None
    wanted: int | None
    leader: str | None  # The name of a pod.
    problems: tuple[str, ...]

    def as_json(self) -> Json:
        return self._asdict() | {"problems": list(self.problems)}


def components(addon: Addon, *, now: float) -> Iterator[Component]:
    """Those of which there is any sign."""
    workloads, leases = {each.name: each for each in addon.workloads}, {each.name: each for each in addon.leases}
    for name, workload_name, lease_name in _COMPONENTS:
        workload, lease = workloads.get(workload_name or ""), leases.get(lease_name or "")
        if workload or lease:
            leader, lack = _leader(lease, now) if lease else (None, "")
            ready, wanted = (workload.ready, workload.wanted) if workload else (None, None)
            problems = (_shortage(workload) if workload else "", lack)
            yield Component(name, ready, wanted, leader, tuple(filter(None, problems)))
        elif addon.sees_workloads and addon.marker and addon.marker.data.get(name) == "true":
            yield Component(name, None, None, None, ("it is switched on, but has no workload",))


def _shortage(workload: Workload) -> str:
    if not workload.wanted:
        return "it has no pods"
    return f"{workload.ready} of {workload.wanted} pods are ready" if workload.ready < workload.wanted else ""


def _leader(lease: Lease, now: float) -> tuple[str | None, str]:
    """Who leads, or else why no one does."""
    holder, renewed = lease.spec.holder_identity, lease.spec.renew_time
    if not (holder and renewed):
        return None, "no replica leads"
    if now > renewed.timestamp() + lease.spec.lease_duration_seconds + _CLOCK_SLACK_SECONDS:
        return None, f"no replica has led since {format_time(renewed.timestamp())}"
    return holder.partition("_")[0], ""
