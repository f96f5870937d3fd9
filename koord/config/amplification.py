"""resource-amplification-config: by what factor a node overstates its allocatable CPU and memory."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from msgspec import Meta

from koord.api.core import Node
from koord.api.meta import Struct
from koord.api.selector import LabelSelector
from koord.config import entries, lenient
from koord.config.entries import Entry

KEY = "resource-amplification-config"
MAX_RATIO = 1000


class _Strategy(Struct, frozen=True, kw_only=True):
    enable: bool | None = None
    resource_amplification_ratio: dict[str, Annotated[float, Meta(ge=1, le=MAX_RATIO)]] = {}


class _NodeEntry(_Strategy, frozen=True, kw_only=True):
    name: str = ""
    node_selector: LabelSelector | None = None


class _Document(_Strategy, frozen=True, kw_only=True):
    node_configs: tuple[_NodeEntry, ...] = ()


@dataclass(frozen=True)
class AmplificationConfig:
    top: _Strategy
    nodes: tuple[tuple[Entry, _Strategy], ...]
    warnings: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "AmplificationConfig":
        """Raises ValueError."""
        warnings: list[str] = []
        document = lenient.parse(text, _Document, warnings)
        named = {name for each in (document, *document.node_configs) for name in each.resource_amplification_ratio}
        warnings += (
            f"only cpu and memory are amplified, not {name[:64]}" for name in sorted(named - {"cpu", "memory"})
        )
        return cls(document, entries.placed(document.node_configs, warnings), tuple(warnings))

    def for_node(self, node: Node) -> dict[str, Fraction]:
        """Empty while it is switched off."""
        entry = entries.first_match(self.nodes, node.metadata.labels) or _Strategy()
        if not (self.top.enable if entry.enable is None else entry.enable):
            return {}
        ratios = self.top.resource_amplification_ratio | entry.resource_amplification_ratio
        return {name: Fraction(str(ratio)) for name, ratio in ratios.items()}
