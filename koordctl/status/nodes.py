"""Each node's figures, and what about it needs attention."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from enum import StrEnum

from controllers.caches.nodes import SeenNode
from controllers.caches.pods import PodLoad, held_by
from controllers.overcommit.decision import Decision
from controllers.overcommit.publication import published
from koord.api import names
from koord.api.amounts import ZERO, Amounts
from koord.api.meta import Json
from koord.api.quantity import INT64_MAX
from koord.api.times import format_time
from koordctl.status.reports import AgentReport, Suppression

HOT_SHARE = 0.9
_MOST = Amounts(INT64_MAX, INT64_MAX)  # A pod may ask for more than a float can hold.
UNITS = {"cpu": "millicores", "memory": "bytes"}


class Flag(StrEnum):
    """From the most pressing down."""

    SILENT = "silent"
    EVICTING = "evicting"
    STARVED = "starved"
    HOT = "hot"
    OVERDRAWN = "overdrawn"
    UNMEASURED = "unmeasured"
    UNPUBLISHED = "unpublished"
    MISCONFIGURED = "misconfigured"
    SUPPRESSED = "suppressed"


@dataclass(frozen=True, slots=True)
class Figures:
    """None where it is not known."""

    capacity: Amounts | None = None
    requested: Amounts | None = None
    used: Amounts | None = None
    lent: Amounts | None = None  # The batch resources that the node advertises.
    borrowed: Amounts | None = None
    offered: Amounts | None = None  # What the formula gives now, before the floor of what is borrowed.
    mid_lent: Amounts | None = None
    mid_borrowed: Amounts | None = None
    measured: Amounts | None = None  # The capacity whose use is known.

    @classmethod
    def total(cls, parts: list["Figures"]) -> "Figures":
        known = ([value for part in parts if (value := getattr(part, each.name)) is not None] for each in fields(cls))
        return cls(*(sum(values, ZERO) if values else None for values in known))

    def share(self, figure: str, unit: str) -> float | None:
        """Of the capacity. A total's use is a share of the measured nodes' alone."""
        part, whole = getattr(self, figure), getattr(self.measured if figure == "used" else self.capacity, unit, 0)
        return getattr(part, unit) / whole if part is not None and whole else None

    @property
    def load(self) -> float:
        return max(self.share("used", unit) or 0.0 for unit in UNITS.values())

    def as_json(self) -> Json:
        shown = (each.name for each in fields(self) if each.name != "measured")
        named = {each.replace("_l", "L").replace("_b", "B"): getattr(self, each) for each in shown}
        return {
            resource: {name: getattr(amounts, unit, None) for name, amounts in named.items()}
            for resource, unit in UNITS.items()
        }


@dataclass(frozen=True, slots=True)
class NodeStatus:
    name: str
    figures: Figures
    reason: str | None = None  # The formula's.
    reported_at: float | None = None
    suppression: Suppression | None = None
    evictions: int = 0
    problems: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()

    @property
    def rank(self) -> int:
        return list(Flag).index(self.flags[0]) if self.flags else len(Flag)

    def as_json(self) -> Json:
        return {
            "name": self.name,
            "reason": self.reason,
            "flags": list(self.flags),
            **self.figures.as_json(),
            "reportedAt": None if self.reported_at is None else format_time(self.reported_at),
            "suppression": self.suppression and self.suppression._asdict(),
            "problems": list(self.problems),
        }


@dataclass(frozen=True)
class NodeFacts:
    name: str
    node: SeenNode | None
    agent: AgentReport | None
    pods: list[PodLoad] | None
    decision: Decision | None
    evictions: int  # For want of CPU or memory, lately.
    expects_report: bool


def node_status(facts: NodeFacts, *, now: float) -> NodeStatus:
    agent, decision = facts.agent, facts.decision
    report = agent.metric.report if agent else None
    figures = _figures(facts, report.node if report else None)
    suppression = agent.suppression if agent else None
    if suppression and figures.capacity and suppression.millicores >= figures.capacity.millicores:
        suppression = None
    status = NodeStatus(
        facts.name,
        figures,
        decision.offer.reason.value if decision else None,
        report.measured_at if report else None,
        suppression,
        facts.evictions,
        (*(agent.problems if agent else ()), *(decision.warnings if decision else ())),
    )
    return replace(status, flags=tuple(_flags(status, facts, now)))


def flag_counts(nodes: Iterable[NodeStatus]) -> dict[Flag, int]:
    counts = Counter(flag for each in nodes for flag in each.flags)
    return {flag: counts[flag] for flag in Flag}


def _figures(facts: NodeFacts, used: Amounts | None) -> Figures:
    def pair(amounts: dict[str, int] | None, wanted: names.ResourceNames) -> Amounts | None:
        return None if amounts is None else Amounts(*(amounts.get(name, 0) for name in wanted)).at_most(_MOST)

    node, pods = facts.node, facts.pods
    lent, held = published(node) if node else None, None if pods is None else held_by(pods)
    capacity = Amounts.of(node.status.capacity).at_most(_MOST) if node else None
    return Figures(
        capacity=capacity,
        measured=None if used is None else capacity,
        requested=None if pods is None else sum((pod.demand.native for pod in pods), ZERO).at_most(_MOST),
        used=used,
        lent=pair(lent, names.BATCH),
        borrowed=pair(held, names.BATCH),
        offered=(facts.decision.offer.for_pods or ZERO) if facts.decision else None,
        mid_lent=pair(lent, names.MID),
        mid_borrowed=pair(held, names.MID),
    )


def _flags(status: NodeStatus, facts: NodeFacts, now: float) -> Iterator[Flag]:
    figures, held_to = status.figures, status.suppression
    borrowed, offered = figures.borrowed or ZERO, figures.offered
    speed = facts.decision.annotations.cpu_ratio if facts.decision else 1  # Borrowed CPU is in standard cores.
    age = None if status.reported_at is None else abs(now - status.reported_at)
    holds = {
        Flag.SILENT: facts.expects_report and facts.agent and age is not None and age > facts.agent.patience_seconds,
        Flag.EVICTING: status.evictions,
        Flag.STARVED: held_to and held_to.millicores * speed < borrowed.millicores,
        Flag.HOT: figures.load >= HOT_SHARE,
        Flag.OVERDRAWN: offered is not None and borrowed.at_most(offered) != borrowed,
        Flag.UNMEASURED: facts.expects_report and age is None,
        Flag.UNPUBLISHED: offered not in (None, ZERO) and figures.lent == ZERO,
        Flag.MISCONFIGURED: status.problems,
        Flag.SUPPRESSED: held_to,
    }
    return (flag for flag in Flag if holds[flag])
