"""What the process that asks NVML tells the agent, one line of JSON at a time."""

from msgspec import Struct


class Card(Struct, frozen=True, kw_only=True):
    uuid: str
    minor: int
    bus_id: str  # As sysfs spells it.
    model: str = ""
    memory_bytes: int = 0
    has_mig: bool = False
    peer_links: dict[str, int] = {}  # The live NVLinks to each other card, by its bus ID.
    switch_links: int = 0


class Reading(Struct, frozen=True, kw_only=True):
    cards: tuple[Card, ...] = ()  # Those that answer.
    driver: str = ""
    xids: dict[str, int] = {}  # Critical errors since the line before, by the card's UUID.
    fault: str = ""  # Why there is no reading at all.
