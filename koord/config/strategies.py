"""The keys that hold a clusterStrategy, and nodeStrategies that are laid over it."""

from dataclasses import dataclass
from typing import Any

from koord.api import slo
from koord.api.meta import Json, Struct, convert
from koord.api.selector import LabelSelector
from koord.config import lenient
from koord.config.entries import Entry

TYPES: dict[str, type[Struct]] = {
    "resource-threshold-config": slo.ThresholdStrategy,
    "resource-qos-config": slo.QoSStrategy,
    "cpu-burst-config": slo.BurstStrategy,
    "system-config": slo.SystemStrategy,
}


class _Document(Struct, frozen=True, kw_only=True):
    cluster_strategy: dict[str, Any] = {}
    node_strategies: tuple[dict[str, Any], ...] = ()


class _Header(Struct, frozen=True, kw_only=True):
    name: str = ""
    node_selector: LabelSelector | None = None


@dataclass(frozen=True)
class Strategies:
    """Each layer has only the fields that it sets, under their proper names."""

    cluster: Json
    nodes: tuple[tuple[Entry, Json], ...]
    warnings: tuple[str, ...]

    @classmethod
    def parse(cls, key: str, text: str) -> "Strategies":
        """Raises ValueError, which names the field."""
        warnings: list[str] = []
        document = convert(lenient.normalize(lenient.load_object(text), _Document, warnings), _Document)
        cluster = _layer(document.cluster_strategy, TYPES[key], "clusterStrategy", warnings)
        nodes = []
        for position, raw in enumerate(document.node_strategies):
            where = f"nodeStrategies[{position}]"
            own = {name: value for name, value in raw.items() if name.lower() in ("name", "nodeselector")}
            header = lenient.convert_at(lenient.normalize(own, _Header, warnings, where), _Header, where)
            layer = _layer({name: raw[name] for name in raw if name not in own}, TYPES[key], where, warnings)
            nodes.append((Entry(where, header.name, header.node_selector), layer))
        return cls(cluster, tuple(nodes), tuple(warnings))


def _layer(raw: Json, target: type[Struct], where: str, warnings: list[str]) -> Json:
    layer: Json = lenient.normalize(raw, target, warnings, where)
    strategy = lenient.convert_at(layer, target, where)
    if problem := next(slo.problems(strategy, where), None):
        raise ValueError(problem)
    warnings += slo.unknown_choices(strategy, where)
    return layer
