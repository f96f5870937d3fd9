"""What is wrong with a strategy whose values each have the right type and range."""

from collections.abc import Iterator
from typing import Any

from msgspec import structs

from koord.api import quantity
from koord.api.meta import Struct
from koord.api.slo import Block, BurstStrategy, CacheQoS, MemoryLocality, QoSPolicies, SystemStrategy, ThresholdStrategy

# Pairs of fields of which the first must be below the second.
_ORDERED: dict[type[Struct], tuple[tuple[str, str], ...]] = {
    ThresholdStrategy: (
        ("satisfaction_lower_percent", "satisfaction_upper_percent"),
        *(
            (f"{what}_evict_lower_percent", f"{what}_evict_threshold_percent")
            for what in ("cpu", "memory", "cpu_allocatable", "memory_allocatable")
        ),
    ),
    CacheQoS: (("cat_range_start_percent", "cat_range_end_percent"),),
}
# What each policy may be. The first is the default.
_CHOICES: dict[type[Struct], dict[str, tuple[str, ...]]] = {
    ThresholdStrategy: {
        "cpu_suppress_policy": ("cpuset", "cfsQuota", "adaptive"),
        "cpu_evict_policy": ("evictByRealLimit", "evictByAllocatable"),
    },
    QoSPolicies: {"cpu_policy": ("groupIdentity", "coreSched"), "network_policy": ("tc", "terway-qos")},
    BurstStrategy: {"policy": ("none", "cpuBurstOnly", "cfsQuotaBurstOnly", "auto")},
    Block: {"type": ("device", "volumegroup", "podvolume")},
    MemoryLocality: {"policy": ("none", "bestEffort")},
}


def problems(strategy: Struct, path: str) -> Iterator[str]:
    for part, where in _parts(strategy, path):
        json_names = {each.name: each.encode_name for each in structs.fields(part)}
        for low, high in (pair for kind, pairs in _ORDERED.items() if isinstance(part, kind) for pair in pairs):
            lower, upper = getattr(part, low), getattr(part, high)
            if lower is not None and upper is not None and lower >= upper:
                yield f"{where}.{json_names[low]} is {lower}, but must be below {json_names[high]}, which is {upper}"
    if isinstance(strategy, SystemStrategy) and strategy.total_network_bandwidth is not None:
        try:
            quantity.parse(strategy.total_network_bandwidth)
        except ValueError as error:
            yield f"{path}.totalNetworkBandwidth: {error}"


def unknown_choices(strategy: Struct, path: str) -> Iterator[str]:
    for part, where in _parts(strategy, path):
        for each in structs.fields(part):
            known = next((choices.get(each.name) for kind, choices in _CHOICES.items() if isinstance(part, kind)), None)
            fold = str.lower if isinstance(part, MemoryLocality) else str  # ACK's guide has both spellings.
            if known and (value := getattr(part, each.name)) and fold(value) not in map(fold, known):
                yield f"{where}.{each.encode_name} {value[:64]!r} is not one of {', '.join(known)}"


def _parts(value: Any, path: str) -> Iterator[tuple[Struct, str]]:
    if isinstance(value, tuple):
        for position, item in enumerate(value):
            yield from _parts(item, f"{path}[{position}]")
    elif isinstance(value, Struct):
        yield value, path
        for each in structs.fields(value):
            yield from _parts(getattr(value, each.name), f"{path}.{each.encode_name}")
