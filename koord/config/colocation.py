"""colocation-config: parsing it, and building one node's strategy from its layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from msgspec import structs

from koord.api import names
from koord.api.core import Node, parse_ratio
from koord.api.meta import Json, convert
from koord.api.selector import LabelSelector
from koord.config import entries, lenient
from koord.config.entries import Entry
from koord.config.strategy import Strategy

KEY = "colocation-config"
_ACK_DEFAULTS = {"cpuReclaimThresholdPercent": 65, "metricAggregateDurationSeconds": 60}

_RATIO_LABELS = {
    names.NODE_PREFIX + "cpu-reclaim-ratio": "cpuReclaimThresholdPercent",
    names.NODE_PREFIX + "memory-reclaim-ratio": "memoryReclaimThresholdPercent",
    names.NODE_PREFIX + "mid-static-cpu-reserved-ratio": "midStaticCPUReservedPercent",
    names.NODE_PREFIX + "mid-static-memory-reserved-ratio": "midStaticMemoryReservedPercent",
}


class RangeError(ValueError):
    """The JSON is well formed, but a value is not allowed."""


class NodeEntry(Strategy, frozen=True, kw_only=True):
    name: str = ""
    node_selector: LabelSelector | None = None


class Document(Strategy, frozen=True, kw_only=True):
    node_configs: tuple[NodeEntry, ...] = ()


class Layer(NamedTuple):
    origin: str
    values: Json


@dataclass(frozen=True)
class NodeStrategy:
    strategy: Strategy
    layers: tuple[Layer, ...]  # Above the defaults, from the lowest up.
    warnings: tuple[str, ...]  # About the node's own annotation and labels.
    has_bad_value: bool = False  # One of those could not be read.

    def origin_of(self, setting: str) -> str:
        if setting == "enable" and not any(layer.values.get(setting) for layer in self.layers[:2]):
            return self.layers[1].origin if setting in self.layers[1].values else "the default"
        return next((layer.origin for layer in reversed(self.layers) if setting in layer.values), "the default")


@dataclass(frozen=True)
class ColocationConfig:
    defaults: Layer
    top: Layer
    node_configs: tuple[tuple[Entry, Layer], ...]
    warnings: tuple[str, ...]

    @classmethod
    def parse(cls, text: str, origin: str = KEY, *, for_ack: bool = False) -> "ColocationConfig":
        """Raises ValueError for bad JSON or a wrong type, and RangeError for a bad cluster-wide value."""
        warnings: list[str] = []
        top = lenient.normalize(lenient.load_object(text), Document, warnings)
        document = convert(top, Document)
        if problems := list(document.range_problems()):
            raise RangeError("; ".join(problems))
        warnings += document.inert_settings()

        node_configs = []
        placed = entries.placed(document.node_configs, warnings)
        for (place, entry), raw in zip(placed, top.pop("nodeConfigs", []), strict=True):
            title, problems = place.title, list(entry.range_problems())
            warnings += (f"{title} changes nothing: {problem}" for problem in problems)
            warnings += (f"{title}: {setting}" for setting in entry.inert_settings())
            node_configs.append((place, Layer(f"{title} of {origin}", {} if problems else raw)))
        defaults = Layer("ACK's default", _ACK_DEFAULTS if for_ack else {})
        return cls(defaults, Layer(origin, top), tuple(node_configs), tuple(warnings))

    def for_node(self, node: Node) -> NodeStrategy:
        warnings: list[str] = []
        labels, layers, has_bad_value = node.metadata.labels, [self.defaults, self.top], False
        layers += filter(None, [entries.first_match(self.node_configs, labels)])
        for place, key, parse in NODE_SETTINGS:
            if (
                text := labels.get(key) if place == "label" else node.metadata.annotations.get(key) or None
            ) is not None:
                remarks: list[str] = []
                try:
                    layers.append(Layer(f"{place} {key}", parse(text, remarks)))
                except ValueError as error:
                    warnings.append(f"{place} {key} is ignored: {error}")
                    has_bad_value = True
                else:
                    warnings += (f"{place} {key}: {remark}" for remark in remarks)
        strategy = convert({key: value for layer in layers for key, value in layer.values.items()}, Strategy)
        if strategy.enable and not self.top.values.get("enable"):
            warnings.append("enable has no effect for one node while colocation is off for the cluster")
            strategy = structs.replace(strategy, enable=False)
        return NodeStrategy(strategy, tuple(layers), tuple(warnings), has_bad_value)


def _checked(values: Json, remarks: list[str]) -> Json:
    strategy = convert(values, Strategy)
    if problem := next(strategy.range_problems(), None):
        raise RangeError(problem)
    remarks += strategy.inert_settings()
    return values


def _from_annotation(text: str, remarks: list[str]) -> Json:
    return _checked(lenient.normalize(lenient.load_object(text), Strategy, remarks), remarks)


def _from_ratio(setting: str, text: str, remarks: list[str]) -> Json:
    return _checked({setting: int(parse_ratio(text) * 100)}, remarks)


# What a node can set for itself, from the lowest layer up. Each parser raises ValueError.
NODE_SETTINGS: tuple[tuple[str, str, Callable[[str, list[str]], Json]], ...] = (
    ("annotation", names.COLOCATION_STRATEGY, _from_annotation),
    *(("label", label, partial(_from_ratio, setting)) for label, setting in _RATIO_LABELS.items()),
)
