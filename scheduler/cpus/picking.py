"""Picks exactly so many CPUs, as close together as a bind policy allows."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, product
from typing import NamedTuple

from koord.api.bits import positions
from koord.config.pinning import Bind
from scheduler.cpus.layout import Layout, around


class Manner(NamedTuple):
    bind: Bind  # FULL or SPREAD.
    is_required: bool = False
    packs: bool = False  # The fullest zone goes first, and not the emptiest.
    busy: int = 0  # Between zones with as many candidates, it goes by their sockets' other CPUs.
    avoided: int = 0
    preferred: int = 0


def candidates(layout: Layout, free: int, manner: Manner) -> int:
    """`pick` succeeds for as many as these are. For whole cores, the count must be a multiple of their width."""
    if not manner.is_required:
        return free
    return layout.whole_cores(free, layout.width) if manner.bind is Bind.FULL else layout.one_of_each_core(free)


def pick(layout: Layout, free: int, count: int, manner: Manner) -> int:
    """From among `candidates`."""
    own = candidates(layout, free & manner.preferred, manner) if manner.preferred else 0
    if own.bit_count() >= count:
        return _pick(layout, own, count, manner)
    return own | _pick(layout, free & ~own, count - own.bit_count(), manner)


def _pick(layout: Layout, free: int, count: int, manner: Manner) -> int:
    calm = free & ~manner.avoided
    is_full = manner.bind is Bind.FULL or layout.width == 1
    whole = layout.whole_cores(free) if is_full else 0
    pools = (whole & calm, whole) if is_full else (layout.one_of_each_core(calm), free)
    for groups, pool in product((layout.zones, layout.sockets), pools):
        for each in _in_turn(layout, groups, pool, manner):
            if each.bit_count() >= count:
                return (
                    layout.first(each, count) if is_full else _round_robin((its & each for its in layout.cores), count)
                )
    chosen = _across_sockets(layout, whole, count)
    for pool in (calm, free):
        chosen |= _remainder(layout, pool & ~chosen, chosen, count - chosen.bit_count(), packs=manner.packs)
    return chosen


def _in_turn(layout: Layout, groups: Mapping[int, int], pool: int, manner: Manner) -> list[int]:
    def rank(number: int) -> tuple[int, int, int]:
        sign, beside = 1 if manner.packs else -1, around(layout.sockets.values(), groups[number]) & ~manner.busy
        return sign * (groups[number] & pool).bit_count(), sign * beside.bit_count(), number

    return [groups[each] & pool for each in sorted(groups, key=rank)]


def _across_sockets(layout: Layout, whole: int, count: int) -> int:
    """Whole sockets, and then whole cores from the smallest of the others."""
    chosen, others = 0, []
    for each in sorted((its & whole for its in layout.sockets.values()), key=int.bit_count, reverse=True):
        if (chosen | each).bit_count() <= count:
            chosen |= each
        else:
            others.append(each)
    for socket, core in product(sorted(others, key=int.bit_count), layout.cores):
        if core & socket and (chosen | core).bit_count() <= count:
            chosen |= core
    return chosen


def _remainder(layout: Layout, pool: int, chosen: int, count: int, *, packs: bool) -> int:
    def rank(core: int) -> tuple[int, ...]:
        socket, zone = around(layout.sockets.values(), core), around(layout.zones.values(), core)
        by_strategy = ((1 if packs else -1) * (each & pool).bit_count() for each in (socket, zone))
        return -(socket & chosen).bit_count(), *by_strategy, core.bit_count()

    return _round_robin(sorted((each & pool for each in layout.cores if each & pool), key=rank), count) if count else 0


def _round_robin(cores: Iterable[int], count: int) -> int:
    def threads(left: list[int]) -> Iterator[int]:
        while left:
            yield from (each & -each for each in left)
            left = [rest for each in left if (rest := each & each - 1)]

    return sum(islice(threads([each for each in cores if each]), count))


def pick_shared(layout: Layout, free: int, count: int, loads: Mapping[int, int], *, is_burst: bool) -> int:
    """ACK's way: in one zone if that can be, and where the fewest are pinned. `loads` counts those for each CPU.

    A burst takes whole caches, or failing those whole cores, and so perhaps more than `count`.
    """

    def load(cpus: int) -> float:
        return sum(loads.get(each, 0) for each in positions(cpus)) / cpus.bit_count()

    def within(pool: int) -> int:
        caches = layout.caches if is_burst and pool & ~sum(layout.caches) == 0 else ()
        parts = caches or (layout.cores if is_burst else [1 << each for each in layout.in_order(pool)])
        chosen = 0
        for each in sorted((its & pool for its in parts if its & pool), key=lambda its: (load(its), -its.bit_count())):
            if chosen.bit_count() >= count:
                break
            chosen |= each
        return chosen

    pools = [its for each in layout.zones.values() if (its := each & free).bit_count() >= count] or [free]
    return min(((within(each), each) for each in pools), key=lambda pair: (load(pair[0]), load(pair[1])))[0]
