"""Which pods ask for nearby memory: by their annotation, or else by their class."""

from typing import NamedTuple

from koord.api import names, slo, slo_checks
from koord.api.classes import QoS
from koord.api.nodeslo import NodeSLO
from koord.config import lenient
from nodeagent.facts.residents import Resident

_MAX_LENGTH = 1024


class Ask(NamedTuple):
    interval_seconds: int | None = None  # Zero is once, and None never.
    ignored: str = ""  # Why its annotation does not count.


def by_class(node_slo: NodeSLO | None) -> dict[QoS, slo.MemoryLocality]:
    """The classes that have it switched on."""
    qos = (node_slo and node_slo.spec.qos) or slo.QoSStrategy()
    blocks = {QoS.LSE: qos.lsr_class, QoS.LSR: qos.lsr_class, QoS.LS: qos.ls_class}
    blocks |= {QoS.BE: qos.be_class, QoS.SYSTEM: qos.system_class}
    return {name: its for name, each in blocks.items() if each and (its := each.memory_locality) and its.is_on}


def ask_of(resident: Resident, of_class: slo.MemoryLocality | None) -> Ask:
    chosen, ignored = of_class, ""
    if (text := resident.pod.metadata.annotations.get(names.MEMORY_LOCALITY, "")).strip():
        try:
            chosen = _parse(text)
        except ValueError as error:
            ignored = f"{names.MEMORY_LOCALITY} is ignored, so the node's settings hold: {error}"
    if chosen is None or not chosen.is_on:
        return Ask(None, ignored)
    if resident.asks.opts_out:
        return Ask(None, ignored if chosen is of_class else f"{names.MEMORY_LOCALITY} is ignored: the pod opts out")
    return Ask(60 * (chosen.migrate_interval_minutes or 0), ignored)


def _parse(text: str) -> slo.MemoryLocality:
    if len(text) > _MAX_LENGTH:
        raise ValueError(f"it is over {_MAX_LENGTH} characters long")
    given = lenient.parse_annotation(text, slo.MemoryLocality)
    if not given.policy:
        raise ValueError("it needs a policy, bestEffort or none")
    if problem := next(slo_checks.unknown_choices(given, ""), None):
        raise ValueError(problem.removeprefix("."))
    return given
