"""What a round comes to."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from controllers.descheduler.facts.memory import Streaks
from controllers.descheduler.facts.pods import Resident
from controllers.descheduler.planning.meters import Gauge


class Move(NamedTuple):
    pod: Resident
    target: str  # Empty if it is left to the scheduler.
    profile: str
    plugin: str
    reason: str
    makes_job: bool
    is_dry: bool
    workload: str
    turns: dict[str, float]


class Stay(NamedTuple):
    pod: Resident
    profile: str
    plugin: str
    reason: str


class Reading(NamedTuple):
    """What LowNodeLoad made of a node."""

    profile: str
    pool: str
    node: str
    state: str
    gauge: Gauge | None = None
    remark: str = ""
    is_stuck: bool = False  # It should be relieved, and no pod is leaving it.


@dataclass
class Plan:
    moves: list[Move] = field(default_factory=list)
    stays: list[Stay] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    streaks: Streaks = field(default_factory=dict)
    counts: Counter[tuple[bool, str, str]] = field(default_factory=Counter)  # Of moves, for the caps on a round.
