"""Which cards work well together, from their NVLinks."""

from collections.abc import Sequence
from itertools import combinations

from koord.api.device import Partition
from nodeagent.gpus.reading import Card

_SIZES = (1, 2, 4, 8, 16)
_MOST_CARDS = 16


def derive(cards: Sequence[Card]) -> dict[int, list[Partition]]:
    """By size. Empty if no two cards are linked."""
    usable = sorted((card for card in cards if not card.has_mig), key=lambda card: card.bus_id)
    if len(usable) > _MOST_CARDS or not any(_links(*pair) for pair in combinations(usable, 2)):
        return {}
    table = {size: _groups(usable, size) for size in _SIZES}
    return {size: groups for size, groups in table.items() if groups}


def _groups(cards: list[Card], size: int) -> list[Partition]:
    if all(card.switch_links for card in cards):  # Any set is as good, so take neighbours, which share a PCIe switch.
        blocks = [cards[first : first + size] for first in range(0, len(cards) - size + 1, size)]
        return [_partition(block, 1) for block in blocks]
    if size == len(cards) and _is_connected(cards):  # In a mesh not every two are linked.
        return [_partition(cards, 1)]
    scored = (
        (group, min((_links(*pair) for pair in combinations(group, 2)), default=1))
        for group in combinations(cards, size)
    )
    return [_partition(group, weakest) for group, weakest in scored if weakest]


def _links(one: Card, other: Card) -> int:
    direct = min(one.peer_links.get(other.bus_id, 0), other.peer_links.get(one.bus_id, 0))
    return direct or min(one.switch_links, other.switch_links, 1)


def _is_connected(cards: list[Card]) -> bool:
    reached = cards[:1]
    for card in reached:
        reached += [other for other in cards if other not in reached and _links(card, other)]
    return len(reached) == len(cards)


def _partition(cards: Sequence[Card], score: int) -> Partition:
    return Partition(minors=tuple(sorted(card.minor for card in cards)), gpu_link_type="NVLink", allocation_score=score)
