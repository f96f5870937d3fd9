"""Which memory settings hold for a pod: its class's, with its annotation on top as far as that is allowed."""

import math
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
_PAGE_CACHE = ("page_cache_enable", "page_cache_limit_percent", "page_cache_limit_size")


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
    if (values.get("throttling_percent") or math.inf) > (own.get("throttling_percent") or math.inf):
        yield "throttling_percent", own["throttling_percent"]
    if values.get("wmark_min_adj", 0) < own.get("wmark_min_adj", 0):
        yield "wmark_min_adj", own.get("wmark_min_adj", 0)
    if own.get("page_cache_enable", 1) and any(map(own.get, _PAGE_CACHE[1:])):
        own = {"page_cache_enable": 1} | own
        values = {"page_cache_enable": 1} | values
        yield from ((name, own.get(name, 0)) for name in _PAGE_CACHE if values.get(name, 0) != own.get(name, 0))
