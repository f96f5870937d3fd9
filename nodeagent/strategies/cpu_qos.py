"""CPU QoS: ranking services above batch work in the kernel's scheduler, by the best means that it has."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from koord.api import names
from koord.api.classes import QoS, Tier
from koord.api.nodemetric import Feature
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Knob, Wish
from nodeagent.facts.asks import Caps
from nodeagent.facts.kernel import Support
from nodeagent.facts.residents import Resident
from nodeagent.facts.settings import Settings
from nodeagent.facts.snapshot import Snapshot
from nodeagent.gates import Gate
from nodeagent.strategies import decision

NAME = "CPUQoS"
GUARDS_STARTING = "its guards are starting"  # This passes in seconds, and is no problem.


class Group(NamedTuple):
    """Pods that may run on sibling threads at the same time."""

    name: str
    expels: bool
    is_exclusive: bool = False

    def __str__(self) -> str:
        return self.name + ("-expeller" if self.expels else "")


@dataclass(frozen=True)
class Ranking:
    feature: Feature
    wishes: list[Wish]
    groups: dict[Resident, Group]
    notices: dict[Resident, list[Notice]]


def wants_idle(snapshot: Snapshot) -> bool:
    """Whether cpu.idle is asked for and possible, and so whether its guards should stand by."""
    settings = snapshot.settings
    return (
        _asks_idle(settings)
        and not settings.gates.isdisjoint((Gate.GROUP_IDENTITY, Gate.CORE_SCHED))
        and Support.IDLE in snapshot.kernel.supports
        and Tier.BEST_EFFORT in snapshot.layout.tiers
    )


def _asks_idle(settings: Settings) -> bool:
    return QoS.BE in settings.cpu_qos and settings.cpu_qos[QoS.BE].sched_idle == 1


def decide(snapshot: Snapshot, caps: Caps, *, unguarded: str | None) -> Ranking:
    """`unguarded` says why cpu.idle would not be safe just now."""
    settings, supports = snapshot.settings, snapshot.kernel.supports
    wishes: list[Wish] = []
    groups, mechanisms, problems = {}, [], []
    if settings.cpu_qos:
        if settings.cpu_policy not in ("groupIdentity", "coreSched"):
            problems.append(f"there is no cpuPolicy {settings.cpu_policy[:64]!r}")
        elif (
            settings.cpu_policy == "groupIdentity"
            and Support.IDENTITY in supports
            and Gate.GROUP_IDENTITY in settings.gates
        ):
            mechanisms, wishes = [Support.IDENTITY], list(_identities(snapshot, caps))
            if _is_switched_by_hand(snapshot) and not settings.system.sched_group_identity_enabled:
                problems.append("system-config switches group identity off")
        elif not (lacking := _without_core_sched(snapshot)):
            mechanisms = [Support.CORE_SCHED]
            groups = {each: group for each in snapshot.residents if (group := _group(each, settings))}
        elif settings.cpu_policy == "coreSched":
            problems.append(lacking)
        elif not _asks_idle(settings):
            vendor = (
                "the gate GroupIdentity is off" if Support.IDENTITY in supports else "this kernel has no group identity"
            )
            problems.append(f"{vendor}, and {lacking}, so batch work only has the lowest weight")
    if wants_idle(snapshot) and unguarded is None:
        mechanisms.append(Support.IDLE)
        wishes.append(Wish(snapshot.layout.tiers[Tier.BEST_EFFORT], Knob.IDLE, 1, NAME))
    elif _asks_idle(settings) and not wants_idle(snapshot):
        lack = (
            "the gates GroupIdentity and CoreSched are off" if Support.IDLE in supports else "cpu.idle takes Linux 5.15"
        )
        problems.append(f"schedIdle has no effect: {lack}")
    elif wants_idle(snapshot) and unguarded != GUARDS_STARTING:
        problems.append(f"cpu.idle is not set, as {unguarded}")
    if any(each.sched_idle for name, each in settings.cpu_qos.items() if name is not QoS.BE):
        problems.append("schedIdle is only for beClass")
    mechanism = "+".join(mechanisms) or ("weight" if settings.cpu_qos else "off")
    message = f"for the classes {', '.join(settings.cpu_qos)}" if settings.cpu_qos else ""
    notices = {
        each: list(_notices(each, settings, caps, Support.IDENTITY in mechanisms))
        for each in snapshot.residents
        if each.asks.cpu_qos
    }
    return Ranking(
        Feature(name=NAME, mechanism=mechanism, message=message, problem="; ".join(problems)), wishes, groups, notices
    )


def _without_core_sched(snapshot: Snapshot) -> str:
    if Support.CORE_SCHED not in snapshot.kernel.supports:
        return "this kernel or CPU has no core scheduling"
    if Gate.CORE_SCHED not in snapshot.settings.gates:
        return f"core scheduling needs the gate {Gate.CORE_SCHED}"
    return "" if Support.PROCESSES in snapshot.kernel.supports else "core scheduling needs agent.hostPID"


def _class_of(resident: Resident, settings: Settings) -> QoS:
    return resident.label or _class_of_tier(resident.tier, settings)


def _class_of_tier(tier: Tier, settings: Settings) -> QoS:
    if tier is Tier.GUARANTEED and QoS.LSR in settings.cpu_qos:
        return QoS.LSR
    return QoS.BE if tier is Tier.BEST_EFFORT else QoS.LS


def _identity(name: QoS | str, settings: Settings) -> int:
    return next((each.group_identity or 0 for known, each in settings.cpu_qos.items() if known == name), 0)


def _is_switched_by_hand(snapshot: Snapshot) -> bool:
    """Then the sysctl is system-config's."""
    return Gate.SYSTEM in snapshot.settings.gates and snapshot.settings.system.sched_group_identity_enabled is not None


def _identities(snapshot: Snapshot, caps: Caps) -> Iterator[Wish]:
    settings = snapshot.settings
    if snapshot.kernel.identity_switch and not _is_switched_by_hand(snapshot):
        yield Wish(snapshot.kernel.identity_switch, Knob.IDENTITY_SWITCH, 1, NAME)
    for tier, directory in snapshot.layout.tiers.items():
        identity = 0 if tier is Tier.GUARANTEED else _identity(_class_of_tier(tier, settings), settings)
        yield Wish(directory, Knob.IDENTITY, identity, NAME)
    for resident in (each for each in snapshot.residents if not each.asks.opts_out):
        yield Wish(resident.directory, Knob.IDENTITY, _pod_identity(resident, settings, caps), NAME, deep=True)
    for directory, application in snapshot.applications.items():
        yield Wish(directory, Knob.IDENTITY, _identity(application.qos, settings), NAME)


def _pod_identity(resident: Resident, settings: Settings, caps: Caps) -> int:
    # A label must not rank a batch pod as a service.
    given = _identity(QoS.BE if resident.limits else _class_of(resident, settings), settings)
    if (ask := resident.asks.cpu_qos) is None or resident.limits:
        return given
    asked = (given if ask.group_identity is None else ask.group_identity) if ask.enable else 0
    return min(asked, max(caps.group_identity, given))


def _group(resident: Resident, settings: Settings) -> Group | None:
    name = QoS.BE if resident.limits else _class_of(resident, settings)
    if (
        name is QoS.SYSTEM
        or name not in settings.cpu_qos
        or resident.asks.opts_out
        or resident.asks.core_policy == "none"
    ):
        return None
    expels = bool(settings.cpu_qos[name].core_expeller)
    if resident.asks.core_policy == "exclusive":
        return Group(resident.uid, expels, is_exclusive=True)
    return Group(resident.pod.metadata.labels.get(names.CORE_SCHED_GROUP, ""), expels)


def _notices(resident: Resident, settings: Settings, caps: Caps, in_force: bool) -> Iterator[Notice]:
    ask = resident.asks.cpu_qos
    if not in_force:
        yield decision.no_effect(names.CPU_QOS, "group identity is not in force on this node")
        return
    asked = ask.group_identity if ask and ask.enable else None
    if asked is not None and (granted := _pod_identity(resident, settings, caps)) < asked:
        yield decision.capped(names.CPU_QOS, [f"groupIdentity {asked} acts as {granted}"])
