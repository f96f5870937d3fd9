"""From a container's history to what it should request, and why."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from controllers.recommender.history import DAY, HOUR, History, cpu_scale
from koord.api.amounts import Amounts
from koord.api.histogram import Histogram, Scale

CONFIDENT_SECONDS = DAY
FLOORS = Amounts(25, 262_144_000)

# These were tuned on every second job of a public trace; benchmarks/recommender scores the rest.
_HALF_LIFE_DAYS = 7  # Long enough for the weekend not to erase the week.
_CPU_SHARE, _CPU_MARGIN, _SPIKINESS_POWER, _MOST_SPIKINESS = 0.9, 1.068, 0.3, 4.0
_TREND_POWER, _TREND_RANGE = 0.5, (0.8, 1.5)
_MEMORY_MARGIN, _GROWTH_SHARE = 1.068, 0.5
# The first samples have shown few of the peaks. This margin shrinks to nothing as the days pass.
_YOUTH_MARGIN, _YOUTH_SECONDS = 0.1, 2 * DAY

_ACK_MARGIN = 1.15
_ACK_BYTES = Scale(10**7, 2 * 2**40, DAY)


class Policy(StrEnum):
    BALANCED = "balanced"
    ACK = "ack"


class Advice(Struct, frozen=True, gc=False):
    target: Amounts
    original: Amounts  # Before the margins and the floors.
    use: Amounts  # Mean CPU, and peak memory.
    seen_seconds: float  # With 0 there was only an OOM kill, and nothing is known of CPU.
    message: str

    @property
    def is_confident(self) -> bool:
        return self.seen_seconds >= CONFIDENT_SECONDS


@dataclass(frozen=True)
class Advisor:
    policy: Policy = Policy.BALANCED
    floors: Amounts = FLOORS

    @cached_property
    def scale(self) -> Scale:
        return cpu_scale(DAY * (1 if self.policy is Policy.ACK else _HALF_LIFE_DAYS))

    def new_history(self) -> History:
        return History.empty(self.scale)

    def advise(self, history: History) -> Advice:
        rules = (_ack_cpu, _ack_memory) if self.policy is Policy.ACK else (_cpu, _memory)
        (cpu_base, cpu, cpu_why), (memory_base, memory, memory_why) = (rule(history) for rule in rules)
        wanted = Amounts(math.floor(cpu), math.ceil(memory))
        if wanted.millicores < self.floors.millicores:
            cpu_why += ", raised to the floor"
        if wanted.bytes < self.floors.bytes:
            memory_why += ", raised to the floor"
        return Advice(
            wanted.at_least(self.floors),
            Amounts(math.floor(cpu_base), math.ceil(memory_base)),
            Amounts(round(history.cpu.mean()), max(history.peaks.values(), default=0)),
            round(history.seen_seconds, 3),  # It is a sum of fractions.
            f"CPU: {cpu_why if history.seen_seconds else 'not measured'}. Memory: {memory_why}. "
            f"From {span(history.seen_seconds)} of use",
        )


def span(seconds: float) -> str:
    size, unit = (DAY, "days") if seconds >= 2 * DAY else (HOUR, "hours") if seconds >= 2 * HOUR else (60, "minutes")
    return f"{seconds // size:.0f} {unit}" if seconds >= 120 else f"{seconds:.0f} seconds"


def _youth(history: History) -> float:
    return 1 + _YOUTH_MARGIN * max(0.0, 1 - history.seen_seconds / _YOUTH_SECONDS)


def _mebibytes(amount: float) -> str:
    return f"{math.ceil(amount / 2**20)}Mi"


def _cpu(history: History) -> tuple[float, float, str]:
    """A steady container needs less of a margin than one with spikes, or than one whose use is rising."""
    base, mean = history.cpu.estimate(_CPU_SHARE), history.cpu.mean()
    spikiness = min(_MOST_SPIKINESS, max(1.0, base / mean)) if mean else 1.0
    margin = _CPU_MARGIN * math.pow(spikiness, _SPIKINESS_POWER) * _youth(history)
    trend = history.rhythm.trend()
    factor = math.pow(min(max(trend, _TREND_RANGE[0]), _TREND_RANGE[1]), _TREND_POWER)
    why = f"p90 of {base:.0f}m, plus {margin - 1:.0%}"
    if round(factor, 2) != 1:
        why += f", and {factor - 1:+.0%} as the last hours were {trend - 1:+.0%} on the usual"
    return base, base * margin * factor, why


def _memory(history: History) -> tuple[float, float, str]:
    """To run out of memory is fatal, so no peak fades before its fortnight is over."""
    peaks = [peak for _, peak in sorted(history.peaks.items())]
    peak, margin = max(peaks, default=0), _MEMORY_MARGIN * _youth(history)
    # A day that has only begun has not shown its growth yet, so the day before still counts.
    earlier = peaks[: -2 if history.last_at % DAY < DAY / 2 else -1]
    growth = _GROWTH_SHARE * (peak - max(earlier)) if len(earlier) > 1 else 0.0
    wanted, killed = (peak + growth) * margin, max(history.kills.values(), default=0)
    if killed > wanted:
        return killed, killed, f"{_mebibytes(killed)} after an OOM kill"
    growing = f" and {_mebibytes(growth)} for its growth" if growth else ""
    return peak, wanted, f"peak of {_mebibytes(peak)}{growing}, plus {margin - 1:.0%}"


def _ack_cpu(history: History) -> tuple[float, float, str]:
    base = history.cpu.percentile(0.95)
    return base, math.floor(base) * _ACK_MARGIN, f"p95 of {base:.0f}m, plus 15%"


def _ack_memory(history: History) -> tuple[float, float, str]:
    peaks = Histogram(_ACK_BYTES)
    for day in sorted({*history.peaks, *history.kills}):
        peaks.add(max(history.peaks.get(day, 0), history.kills.get(day, 0)), now=day * DAY)
    base = peaks.percentile(0.99)
    kills = " and OOM kills" if history.kills else ""
    return base, base * _ACK_MARGIN, f"p99 of the daily peaks{kills}, {_mebibytes(base)}, plus 15%"
