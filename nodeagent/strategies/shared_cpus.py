"""Keeps latency-sensitive host applications on the CPUs that are neither reserved nor pinned."""

from koord.api.classes import QoS, Tier
from koord.api.cpuset import format_cpuset
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.facts.pools import Pools
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision
from nodeagent.strategies.decision import Decision

NAME = "HostApplications"


def decide(snapshot: Snapshot) -> Decision:
    pool, wishes = Pools.of(snapshot).shared, []
    if Gate.CPUSET in snapshot.settings.gates and pool and pool != snapshot.all_cpus:
        wishes = [
            Wish(directory, Knob.CPUS, pool, NAME, deep=snapshot.kernel.version == 1)
            for directory, each in snapshot.applications.items()
            if each.qos == QoS.LS and not _is_suppressed(directory, snapshot)
        ]
    mechanisms = [*["measuring"] * bool(snapshot.applications), *["cpuset"] * bool(wishes)]
    message = ", ".join(each.name[:64] for each in list(snapshot.applications.values())[:16])
    message += f"; those of class LS run on CPUs {format_cpuset(pool)}" * bool(wishes)
    return Decision(decision.feature(NAME, mechanisms, message, snapshot.lost_applications), wishes)


def _is_suppressed(directory: str, snapshot: Snapshot) -> bool:
    """The CPUs of the BestEffort tier are CPU Suppress's, whichever base a path reaches it from."""
    tier, own = f"{snapshot.layout.tiers.get(Tier.BEST_EFFORT)}/", f"{directory}/"
    return own.startswith(tier) or tier.startswith(own)
