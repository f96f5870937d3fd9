"""colocation-config: parsing it, and building one node's strategy from its layers."""

from dataclasses import dataclass, field

from msgspec import structs

from koord.api import names
from koord.api.core import Node, parse_ratio
from koord.api.meta import Json, convert
from koord.api.selector import LabelSelector
from koord.config import lenient
from koord.config.strategy import Strategy

KEY = "colocation-config"
ACK_DEFAULTS = {"cpuReclaimThresholdPercent": 65, "metricAggregateDurationSeconds": 60}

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


@dataclass(frozen=True)
class NodeConfig:
    selector: LabelSelector
    layer: Json


@dataclass(frozen=True)
class NodeStrategy:
    strategy: Strategy
    warnings: tuple[str, ...]  # About the node's own annotation and labels.


@dataclass(frozen=True)
class ColocationConfig:
    layer: Json = field(default_factory=dict)
    node_configs: tuple[NodeConfig, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, defaults: Json | None = None) -> "ColocationConfig":
        """Raises ValueError for bad JSON or a wrong type, and RangeError for a bad cluster-wide value."""
        warnings: list[str] = []
        layer = (defaults or {}) | lenient.normalize(lenient.load_object(text), Document, warnings)
        document = convert(layer, Document)
        if problems := list(document.range_problems()):
            raise RangeError("; ".join(problems))
        warnings += document.inert_settings()

        node_configs = []
        for position, (entry, raw) in enumerate(zip(document.node_configs, layer.pop("nodeConfigs", []), strict=True)):
            title = f"nodeConfigs[{position}]"
            if entry.node_selector is None or any(entry.node_selector.problems()):
                why = next(entry.node_selector.problems()) if entry.node_selector else "it has no nodeSelector"
                warnings.append(f"{title} matches no node: {why}")
                continue
            problems = list(entry.range_problems())
            warnings += (f"{title} changes nothing: {problem}" for problem in problems)
            warnings += (f"{title}: {setting}" for setting in entry.inert_settings())
            node_configs.append(NodeConfig(entry.node_selector, {} if problems else raw))
        return cls(layer, tuple(node_configs), tuple(warnings))

    def for_node(self, node: Node) -> NodeStrategy:
        warnings: list[str] = []
        entry = next((each.layer for each in self.node_configs if each.selector.matches(node.metadata.labels)), {})
        strategy = convert(
            self.layer | entry | _annotation_layer(node, warnings) | _label_layer(node, warnings), Strategy
        )
        if strategy.enable and not self.layer.get("enable"):
            warnings.append("enable has no effect for one node while colocation is off for the cluster")
            strategy = structs.replace(strategy, enable=False)
        return NodeStrategy(strategy, tuple(warnings))


def _checked(layer: Json, title: str, warnings: list[str]) -> Json:
    """Raises ValueError."""
    strategy = convert(layer, Strategy)
    if problem := next(strategy.range_problems(), None):
        raise RangeError(problem)
    warnings += (f"{title}: {setting}" for setting in strategy.inert_settings())
    return layer


def _annotation_layer(node: Node, warnings: list[str]) -> Json:
    if not (text := node.metadata.annotations.get(names.COLOCATION_STRATEGY)):
        return {}
    title = f"annotation {names.COLOCATION_STRATEGY}"
    try:
        ignored: list[str] = []
        layer = _checked(lenient.normalize(lenient.load_object(text), Strategy, ignored), title, warnings)
    except ValueError as error:
        warnings.append(f"{title} is ignored: {error}")
        return {}
    warnings += (f"{title}: {sentence}" for sentence in ignored)
    return layer


def _label_layer(node: Node, warnings: list[str]) -> Json:
    layer: Json = {}
    for label, name in _RATIO_LABELS.items():
        if (text := node.metadata.labels.get(label)) is not None:
            try:
                layer |= _checked({name: int(parse_ratio(text) * 100)}, f"label {label}", warnings)
            except ValueError as error:
                warnings.append(f"label {label} is ignored: {error}")
    return layer
