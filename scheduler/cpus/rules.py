"""A pod's policies and its node's, taken together."""

from typing import NamedTuple

from koord.api import names
from koord.api.shape import show
from koord.config.pinning import Bind, Numa, Pinning
from koord.config.scheduling import NumaArgs
from scheduler.cpus.layout import Layout
from scheduler.cpus.picking import Manner
from scheduler.ledger.allotments import Wants
from scheduler.ledger.machines import Machine, Policies
from scheduler.modules.base import Objection

_CONFLICT = "node(s) had a policy that contradicts the pod's"
_STRICT = (Numa.RESTRICTED, Numa.SINGLE)


class Rules(NamedTuple):
    asked: Pinning
    manner: Manner | None  # For a pod that gets CPUs of its own.
    numa: Numa

    @classmethod
    def of(
        cls, wants: Wants, millicores: int, policies: Policies, machine: Machine, args: NumaArgs
    ) -> "Rules | Objection":
        asked, numa = wants.pinning, policies.numa or machine.numa
        if Numa.NONE not in (numa, asked.numa) and numa is not asked.numa:
            return Objection(_CONFLICT, f"its NUMA policy is {numa}, and the pod's {asked.numa}")
        numa = asked.numa if numa is Numa.NONE else numa
        is_pinned = asked.is_pinned or bool(policies.bind and millicores and not asked.shared)
        forced = policies.bind or (Bind.FULL if machine.wants_whole_cores else None)
        bind = asked.bind if asked.bind in (Bind.FULL, Bind.SPREAD) else Bind(args.default_bind)
        if is_pinned and forced and asked.is_required and asked.bind not in (forced, Bind.DEFAULT):
            return Objection(_CONFLICT, f"it binds by {forced}, and the pod requires {asked.bind}")
        if machine.layout is None:
            is_needed = is_pinned or asked.shared or numa in _STRICT
            return Objection("node(s) had no CPU topology", machine.problem) if is_needed else cls(asked, None, numa)
        manner = Manner(forced or bind, bool(forced) or asked.is_required) if is_pinned else None
        if manner and (why := _uneven(millicores, manner, machine.layout)):
            return why
        if machine.kubelet_pins and wants.suits_kubelet:  # Two that pin one container would fight.
            if asked.is_pinned and asked.is_required and not machine.wants_whole_cores:
                return Objection(_CONFLICT, f"its kubelet would pin the pod itself, and not surely by {bind}")
            if asked.numa in _STRICT and (asked.numa is not machine.numa or _has_devices(wants)):
                return Objection(_CONFLICT, f"its kubelet would pin the pod itself, and not surely by {asked.numa}")
            return cls(asked._replace(shared=()), None, Numa.NONE)
        return cls(asked, manner, numa)


def _has_devices(wants: Wants) -> bool:
    """A kubelet aligns only what device plugins give."""
    return bool(wants.devices and any(each.vendor in ("", names.ACK_GPU) for each in wants.devices.wants))


def _uneven(millicores: int, manner: Manner, layout: Layout) -> Objection | None:
    if millicores % 1000:
        detail = f"its label {names.CPU_BIND_POLICY} pins every pod, and this one requests {show('cpu', millicores)}"
        return Objection("node(s) took only requests for whole CPUs", detail)
    if manner.is_required and manner.bind is Bind.FULL and millicores // 1000 % layout.width:
        detail = f"{Bind.FULL} is required, and {millicores // 1000} CPUs do not fill cores of {layout.width} threads"
        return Objection("node(s) took only requests for whole cores", detail)
    return None
