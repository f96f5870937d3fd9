"""cpu-normalization-config: how many standard cores one core of each CPU model is worth."""

from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from koord.api import names
from koord.api.core import Node
from koord.api.meta import Struct
from koord.api.nodemetric import CpuInfo
from koord.api.selector import LabelSelector
from koord.config import entries, lenient
from koord.config.entries import Entry

KEY = "cpu-normalization-config"
Ratio = Annotated[float, Meta(ge=1, le=5)]


class _Model(Struct, frozen=True, kw_only=True):
    base_ratio: Ratio | None = None
    hyper_thread_enabled_ratio: Ratio | None = None
    turbo_enabled_ratio: Ratio | None = None
    hyper_thread_turbo_enabled_ratio: Ratio | None = None

    def ratio(self, cpu: CpuInfo) -> float | None:
        if cpu.hyper_thread_enabled:
            return self.hyper_thread_turbo_enabled_ratio if cpu.turbo_enabled else self.hyper_thread_enabled_ratio
        return self.turbo_enabled_ratio if cpu.turbo_enabled else self.base_ratio


class _Strategy(Struct, frozen=True, kw_only=True):
    enable: bool | None = None
    default_ratio: Ratio | None = None
    ratio_model: dict[str, _Model] = {}


class _NodeEntry(_Strategy, frozen=True, kw_only=True):
    name: str = ""
    node_selector: LabelSelector | None = None


class _Document(_Strategy, frozen=True, kw_only=True):
    node_configs: tuple[_NodeEntry, ...] = ()


@dataclass(frozen=True)
class NormalizationConfig:
    top: _Strategy
    nodes: tuple[tuple[Entry, _Strategy], ...]
    warnings: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "NormalizationConfig":
        """Raises ValueError."""
        warnings: list[str] = []
        document = lenient.parse(text, _Document, warnings)
        return cls(document, entries.placed(document.node_configs, warnings), tuple(warnings))

    def is_on(self, node: Node) -> bool:
        """The node's own label wins over the settings, either way."""
        label = {"true": True, "false": False}.get(node.metadata.labels.get(names.CPU_NORMALIZATION_ENABLED, ""))
        return next((each for each in (label, self._entry(node).enable, self.top.enable) if each is not None), False)

    def ratio(self, node: Node, cpu: CpuInfo) -> float | None:
        entry = self._entry(node)
        model = (self.top.ratio_model | entry.ratio_model).get(cpu.cpu_model, _Model())
        return model.ratio(cpu) or entry.default_ratio or self.top.default_ratio

    def _entry(self, node: Node) -> _Strategy:
        return entries.first_match(self.nodes, node.metadata.labels) or _Strategy()
