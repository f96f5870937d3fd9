"""The keys that hold a clusterStrategy, and nodeStrategies that are laid over it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from koord.api import slo, slo_checks
from koord.api.meta import Json, Struct
from koord.api.selector import LabelSelector
from koord.config import entries, lenient
from koord.config.entries import Entry


class Key(NamedTuple):
    field: str  # Of the NodeSLO's spec.
    type: type[Struct]
    defaults: Json


KEYS = {
    "resource-threshold-config": Key(
        "resourceUsedThresholdWithBE",
        slo.ThresholdStrategy,
        {
            "enable": False,
            "cpuSuppressThresholdPercent": 65,
            "cpuSuppressPolicy": "cpuset",
            "memoryEvictThresholdPercent": 70,
            "cpuEvictPolicy": "evictByRealLimit",
        },
    ),
    "resource-qos-config": Key("resourceQOSStrategy", slo.QoSStrategy, {}),
    "cpu-burst-config": Key(
        "cpuBurstStrategy",
        slo.BurstStrategy,
        {
            "policy": "none",
            "cpuBurstPercent": 1000,
            "cfsQuotaBurstPercent": 300,
            "cfsQuotaBurstPeriodSeconds": -1,
            "sharePoolThresholdPercent": 50,
        },
    ),
    "system-config": Key("systemStrategy", slo.SystemStrategy, {"totalNetworkBandwidth": "0"}),
}


_NOT_YET = "has no effect yet: it reaches each NodeSLO, but this version's agent does not act on it"


class _Document(Struct, frozen=True, kw_only=True):
    cluster_strategy: dict[str, Any] = {}
    node_strategies: tuple[dict[str, Any], ...] = ()


class _Header(Struct, frozen=True, kw_only=True):
    name: str = ""
    node_selector: LabelSelector | None = None


@dataclass(frozen=True)
class Strategies:
    """The cluster's has the defaults in it. A node's has only the fields that it sets."""

    cluster: Json
    nodes: tuple[tuple[Entry, Json], ...]
    warnings: tuple[str, ...]

    @classmethod
    def parse(cls, key: str, text: str) -> "Strategies":
        """Raises ValueError, which names the field."""
        warnings: list[str] = []
        document = lenient.parse(text, _Document, warnings)
        cluster = _layer(document.cluster_strategy, KEYS[key].type, "clusterStrategy", warnings)
        nodes = []
        for position, raw in enumerate(document.node_strategies):
            where = f"nodeStrategies[{position}]"
            own = {name: value for name, value in raw.items() if name.lower() in ("name", "nodeselector")}
            header = lenient.convert_at(lenient.normalize(own, _Header, warnings, where), _Header, where)
            layer = _layer({name: raw[name] for name in raw if name not in own}, KEYS[key].type, where, warnings)
            nodes.append((Entry(where, header.name, header.node_selector), layer))
        warnings += entries.unusable(entry for entry, _ in nodes)
        warnings += dict.fromkeys(_inert(key, [cluster, *(layer for _, layer in nodes)]))
        return cls(_merged(KEYS[key].defaults, cluster), tuple(nodes), tuple(warnings))

    def for_node(self, labels: Mapping[str, str]) -> Json:
        return _merged(self.cluster, entries.first_match(self.nodes, labels) or {})


def _inert(key: str, layers: list[Json]) -> Iterator[str]:
    if key == "system-config" and any(layer.get("totalNetworkBandwidth") not in (None, 0, "0") for layer in layers):
        yield f"totalNetworkBandwidth {_NOT_YET}"
    parts = (each for layer in layers for each in layer.items()) if key == "resource-qos-config" else ()
    for part, blocks in parts:
        for name, block in blocks.items():
            if name in ("networkQOS", "netQOSPolicy"):
                yield f"{name} {_NOT_YET}"
            elif part == "policies" or not (block.get("enable") or name == "memoryLocality"):
                continue
            elif name == "blkioQOS" and part not in ("beClass", "cgroupRoot"):
                yield f"{part}.{name} has no effect: it is only for beClass and cgroupRoot"
            elif name != "blkioQOS" and part == "cgroupRoot":
                yield f"{part}.{name} has no effect: {part} takes only blkioQOS"


def _merged(below: Json, above: Json) -> Json:
    """Field by field. A list is replaced whole."""
    nested = {
        k: _merged(below[k], v) for k, v in above.items() if isinstance(v, dict) and isinstance(below.get(k), dict)
    }
    return below | above | nested


def _layer(raw: Json, target: type[Struct], where: str, warnings: list[str]) -> Json:
    layer: Json = lenient.normalize(raw, target, warnings, where)
    strategy = lenient.convert_at(layer, target, where)
    if problem := next(slo_checks.problems(strategy, where), None):
        raise ValueError(problem)
    warnings += slo_checks.unknown_choices(strategy, where)
    return layer
