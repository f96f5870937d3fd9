"""Which CPUs batch work gets, once their number is known."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, groupby, zip_longest

from nodeagent.facts.topology import Cpu


def choose(count: int, eligible: Sequence[Cpu], held_by_lsr: frozenset[int]) -> frozenset[int]:
    """Exactly `count`, or all if there are fewer. The CPUs of LSR pods bear their share, and no more."""
    count = min(count, len(eligible))
    held, others = ([cpu for cpu in eligible if (cpu.id in held_by_lsr) is wanted] for wanted in (True, False))
    from_held = count * len(held) // len(eligible) if eligible else 0
    return frozenset((*_take(from_held, held), *_take(count - from_held, others)))


def _take(count: int, pool: Iterable[Cpu]) -> list[int]:
    """Whole cores first, so that few services share one with batch work, and from each NUMA node in turn."""
    by_zone = defaultdict(list)
    for cpu in sorted(pool):
        by_zone[cpu.node, cpu.socket].append(cpu)
    zones = sorted(by_zone.values(), key=lambda zone: (-len(zone), zone[0].id))
    in_turn = [
        (number, pair)
        for lap in zip_longest(*map(_pairs, zones))
        for number, pair in enumerate(lap)
        if pair is not None
    ][: count // 2]
    taken = [cpu for _, pair in in_turn for cpu in pair]
    start, used = in_turn[-1][0] + 1 if in_turn else 0, set(taken)
    left = ([cpu.id for cpu in zone if cpu.id not in used] for zone in (*zones[start:], *zones[:start]))
    singles = [cpu for cpu in chain.from_iterable(zip_longest(*left)) if cpu is not None]
    return [*taken, *singles[: count - len(taken)]]


def _pairs(zone: list[Cpu]) -> list[tuple[int, int]]:
    cores = ([cpu.id for cpu in siblings] for _, siblings in groupby(zone, key=lambda cpu: cpu.core))
    return [pair for core in cores for pair in zip(core[::2], core[1::2], strict=False)]
