"""What the node's Device should say, and the patch that makes it so.

The Device is also the agent's memory: of cards that have gone since the node started, and of their Xid errors.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import msgspec
from msgspec import structs

from koord.api import device, names, quantity
from koord.api.device import Device, DeviceCondition, DeviceInfo, DeviceTopology
from koord.api.meta import Json, Object, to_json
from nodeagent.gpus import partitions
from nodeagent.gpus.reading import Card, Reading

DERIVED = names.GPU_PARTITIONS + "-derived"  # The digest of the table that we wrote. Any other is not ours.
_HEALTHY, _VENDOR, _UUID_PREFIX, _XID = "Healthy", "nvidia", "GPU-", "Xid"
_LONGEST_LABEL = 63


@dataclass(frozen=True)
class Facts:
    places: Mapping[str, DeviceTopology]  # The cards in sysfs.
    reading: Reading | None  # None while the driver has yet to answer, or has just stopped.
    outage: str  # Why the driver has not answered for long.
    xids: Mapping[str, int]
    booted_at: datetime
    now: datetime


def is_ours(stored: Device) -> bool:
    """Whether its cards are for us to list: no other vendor's exporter lists any."""
    return all(each.id.startswith(_UUID_PREFIX) for each in cards_in(stored))


def has_our_label(stored: Device | None) -> bool:
    return stored is not None and stored.metadata.labels.get(names.MANAGED_BY) == names.MANAGER


def cards_in(stored: Device | None) -> list[DeviceInfo]:
    return [each for each in stored.spec.devices if each.type == device.GPU] if stored else []


def condition_of(entry: DeviceInfo) -> DeviceCondition:
    return next((each for each in entry.conditions if each.type == _HEALTHY), DeviceCondition())


def entries(stored: Device | None, facts: Facts) -> list[DeviceInfo]:
    before = {each.id: each for each in cards_in(stored)}
    if facts.reading is None:
        trouble = ("DriverDown", facts.outage)
        return [_judged(each, trouble, facts) if facts.outage else each for each in before.values()]
    found = [_judged(_entry(card, before.get(card.uuid), facts), _mig(card), facts) for card in facts.reading.cards]
    taken = {each for card in facts.reading.cards for each in (card.uuid, card.minor, card.bus_id)}
    for old in before.values():
        bus_id = old.topology.bus_id if old.topology else ""
        if taken.isdisjoint((old.id, old.minor, bus_id)) and (bus_id in facts.places or _is_recent(old, facts)):
            found.append(_judged(old, ("Lost", "the card no longer answers"), facts))
    return sorted(found, key=lambda each: each.minor or 0)


def _entry(card: Card, old: DeviceInfo | None, facts: Facts) -> DeviceInfo:
    memory = {names.GPU_MEMORY: quantity.canonical(f"{card.memory_bytes // 1024}Ki")} if card.memory_bytes else {}
    return structs.replace(
        old or DeviceInfo(type=device.GPU, id=card.uuid),
        minor=card.minor,
        resources={names.GPU_CORE: "100", names.GPU_RATIO: "100", **memory},
        topology=facts.places.get(card.bus_id),
    )


def _mig(card: Card) -> tuple[str, str] | None:
    return ("MIGEnabled", "the card is divided by MIG, and so is not offered") if card.has_mig else None


def _is_recent(entry: DeviceInfo, facts: Facts) -> bool:
    since = condition_of(entry).last_transition_time
    return since is not None and since >= facts.booted_at


def _judged(entry: DeviceInfo, trouble: tuple[str, str] | None, facts: Facts) -> DeviceInfo:
    """An Xid error stands until the node restarts, or an administrator takes the condition away."""
    old = condition_of(entry) if _is_recent(entry, facts) else DeviceCondition()
    if old.reason.startswith(_XID):
        trouble = old.reason, old.message
    elif xid := facts.xids.get(entry.id):
        trouble = f"{_XID}{xid}", f"the driver reported the critical error Xid {xid}"
    reason, message = trouble or (_HEALTHY, "the card answers")
    condition = DeviceCondition(
        type=_HEALTHY,
        status=str(trouble is None),
        reason=reason,
        message=message,
        last_transition_time=old.last_transition_time if old.reason == reason else facts.now,
    )
    others = (each for each in entry.conditions if each.type != _HEALTHY)
    return structs.replace(entry, health=trouble is None, conditions=(condition, *others))


def patch_for(stored: Device | None, node: Object, cards: list[DeviceInfo], reading: Reading | None) -> Json | None:
    """For a Device that is not there, its body. None if there is nothing to write."""
    if stored is None and not cards:
        return None
    old = stored or Device()
    others, metadata = [each for each in old.spec.devices if each.type != device.GPU], old.metadata
    labels: dict[str, str | None] = {} if cards else dict.fromkeys(device.LABELS)
    annotations = {} if cards else _partitions(old, [])
    if cards and reading and len(reading.cards) == len(cards):  # A lost card changes neither.
        labels, annotations = _labels(reading), _partitions(old, list(reading.cards))
    # A cleanup deletes what has this label, so another exporter's object does not get it.
    if cards and not others and names.MANAGED_BY not in metadata.labels:
        labels[names.MANAGED_BY] = names.MANAGER
    changes: Json = {
        "labels": {key: value for key, value in labels.items() if metadata.labels.get(key) != value},
        "annotations": {key: value for key, value in annotations.items() if metadata.annotations.get(key) != value},
    }
    owners = [each for each in metadata.owner_references if each.kind != node.KIND.name]
    if cards and not owners and node.metadata.uid not in (each.uid for each in metadata.owner_references):
        changes["ownerReferences"] = [to_json(node.as_owner())]
    if cards == cards_in(old) and not any(changes.values()):
        return None
    identity = {"resourceVersion": metadata.resource_version} if stored else {"name": node.name}
    listed = [to_json(each) | {"health": each.health} for each in (*cards, *others)]
    return {"metadata": identity | changes, "spec": {"devices": listed}}


def _labels(reading: Reading) -> dict[str, str | None]:
    """A node with cards of several models names none."""
    models = {card.model.removeprefix("NVIDIA ") for card in reading.cards}
    model = models.pop() if len(models) == 1 else ""
    return {device.VENDOR: _VENDOR, device.MODEL: _label(model), device.DRIVER: _label(reading.driver)}


def _label(text: str) -> str | None:
    return re.sub(r"[^A-Za-z0-9._]+", "-", text)[:_LONGEST_LABEL].strip("-._") or None


def _partitions(stored: Device, cards: list[Card]) -> dict[str, str | None]:
    given = stored.metadata.annotations
    if names.GPU_PARTITIONS in given and _digest(given[names.GPU_PARTITIONS]) != given.get(DERIVED):
        return {DERIVED: None}
    text = _table(msgspec.json.encode(cards))
    return {names.GPU_PARTITIONS: text, DERIVED: text and _digest(text)}


@lru_cache(maxsize=1)
def _table(cards: bytes) -> str | None:
    """Deriving it tries every set of cards, and they seldom change."""
    table = partitions.derive(msgspec.json.decode(cards, type=list[Card]))
    return msgspec.json.encode(table).decode() if table else None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
