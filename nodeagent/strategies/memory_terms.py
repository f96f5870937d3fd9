"""Which memory settings hold for a pod: its class's, with its annotation on top as far as that is allowed."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec import structs

from koord.api import slo
from koord.api.classes import QoS
from nodeagent.facts.asks import MemoryAsk

Values = dict[str, int]  # By the field's Python name. Absent or zero is off.

JSON_NAMES = {each.name: each.encode_name for each in structs.fields(slo.MemoryQoS) if each.name != "enable"}
_SERVICE = {"wmark_ratio": 95, "wmark_scale_permill": 20, "wmark_min_adj": -25}
_DEFAULTS: dict[QoS, Values] = {
    **dict.fromkeys((QoS.LSE, QoS.LSR, QoS.LS), _SERVICE),
    QoS.BE: _SERVICE | {"wmark_min_adj": 50},
    QoS.SYSTEM: {},
}
_PROTECTIONS = ("min_limit_percent", "low_limit_percent")
_SIZE, _PERCENT = "page_cache_limit_size", "page_cache_limit_percent"


class Terms(NamedTuple):
    values: Values
    asked: tuple[str, ...] = ()  # The fields that the annotation switches on.
    capped: tuple[str, ...] = ()


def written(given: slo.MemoryQoS | None) -> Values:
    return {name: int(value) for name in JSON_NAMES if (value := getattr(given, name, None)) is not None}


@lru_cache(maxsize=256)
def terms_of(qos: QoS, given: slo.MemoryQoS | None, ask: MemoryAsk | None, most_percent: int) -> Terms:
    """`given` is None for a class that has it off. `most_percent` caps the protection that a service asks for."""
    own = _DEFAULTS[qos] | written(given) if given else {}
    if ask is None:
        return Terms(own)
    asked = {} if ask.policy == "none" else written(ask)
    values = {"none": {}, "auto": _DEFAULTS[qos]}.get(ask.policy, own) | asked
    if qos is QoS.BE:
        bounds = dict(_no_better(values, own))
    else:
        ceilings = ((name, max(most_percent, own.get(name, 0))) for name in _PROTECTIONS)
        bounds = {name: most for name, most in ceilings if values.get(name, 0) > most}
    capped = tuple(f"{JSON_NAMES[name]} {values.get(name, 0)} acts as {new}" for name, new in bounds.items())
    return Terms(values | bounds, tuple(name for name in asked if (values | bounds)[name]), capped)


def _no_better(values: Values, own: Values) -> Iterator[tuple[str, int]]:
    """Lent memory has to come back, so a batch pod may only be harder on itself than its class is."""
    for name in (*_PROTECTIONS, "priority"):
        if values.get(name, 0) > own.get(name, 0):
            yield name, own.get(name, 0)
    for name in ("wmark_min_adj", "wmark_scale_permill"):
        if values.get(name, 0) < own.get(name, 0):
            yield name, own.get(name, 0)
    ceilings = ["throttling_percent", "wmark_ratio"]  # Zero is none.
    if own.get("page_cache_enable", 1) and (own.get(_SIZE, 0) > 0 or own.get(_PERCENT)):
        ceilings.append(_SIZE if own.get(_SIZE, 0) > 0 else _PERCENT)
        if not values.get("page_cache_enable", 1):
            yield "page_cache_enable", 1
        if _PERCENT in ceilings and values.get(_SIZE, 0) > 0:  # It would beat the class's percentage.
            yield _SIZE, 0
    yield from ((name, own[name]) for name in ceilings if own.get(name) and not 0 < values.get(name, 0) <= own[name])
