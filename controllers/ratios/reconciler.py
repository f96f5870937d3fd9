"""Keeps a node's two ratio annotations as the settings say. Others act on them: the formula, the agent, the webhook."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import msgspec
from msgspec import structs

from controllers.caches.all import Caches
from controllers.caches.nodes import SeenNode
from controllers.config.source import ConfigSource
from koord.api import names
from koord.api.core import Node
from koord.api.nodemetric import CpuInfo
from koord.config.normalization import NormalizationConfig
from koord.kube.client import Client
from koord.kube.events import Notice, Recorder

AMPLIFICATION_GATE = "NodeMutatingWebhook"

Annotations = dict[str, str | None]  # None removes.


def normalization(config: NormalizationConfig | None, node: Node, cpu: CpuInfo | None) -> tuple[Annotations, str]:
    """The annotations to set, and what stands in the way. With ours comes the CPU's description, so one that was
    written by hand can be told from it, and left alone."""
    if config is not None and not config.is_on(node) and names.CPU_BASIC_INFO in node.metadata.annotations:
        return {names.CPU_NORMALIZATION_RATIO: None, names.CPU_BASIC_INFO: None}, ""
    if config is None or cpu is None or not config.is_on(node):
        return {}, ""
    described = msgspec.json.encode(cpu).decode()
    ratio = config.ratio(node, cpu)
    problem = "" if ratio else f"cpu-normalization-config has no ratio for {described}, and no defaultRatio; 1 holds"
    return {names.CPU_NORMALIZATION_RATIO: f"{ratio or 1:.2f}", names.CPU_BASIC_INFO: described}, problem


def amplification(configured: Mapping[str, Fraction], node: Node) -> str | None:
    """A node whose cores are faster than the standard one has that many more of them."""
    ratios = dict(configured)
    with suppress(ValueError):  # The overcommit controller reports it.
        if (speed := node.cpu_normalization_ratio()) > 1:
            ratios["cpu"] = ratios.get("cpu", Fraction(1)) * speed
    pairs = (f"{msgspec.json.encode(name).decode()}:{float(ratios[name]):.2f}" for name in sorted(ratios))
    return f"{{{','.join(pairs)}}}" if ratios else None


def annotated(node: SeenNode, changes: Annotations) -> SeenNode:
    merged = {key: value for key, value in (node.metadata.annotations | changes).items() if value is not None}
    return structs.replace(node, metadata=structs.replace(node.metadata, annotations=merged))


@dataclass(frozen=True)
class Ratios:
    client: Client
    events: Recorder
    caches: Caches
    config: ConfigSource
    amplifying: bool

    def reconcile(self, name: str) -> None:
        node, metric, config = self.caches.nodes.get(name), self.caches.metrics.get(name), self.config.current
        if node is None:
            return
        wanted, problem = normalization(
            config.normalization, node, metric.report.cpu if metric and metric.report else None
        )
        self.events.report(node, "normalization", [Notice("SettingIgnored", problem)] if problem else [])
        if self.amplifying and config.colocation and config.amplification:
            ratios = amplification(config.amplification.for_node(node), annotated(node, wanted))
            wanted[names.AMPLIFICATION_RATIO] = ratios if config.colocation.for_node(node).strategy.enable else None
        stored = {key: value for key, value in node.metadata.annotations.items() if key not in node.faults}
        if not (changes := {key: value for key, value in wanted.items() if stored.get(key) != value}):
            return
        # Through the status, so that the webhook amplifies in the same write.
        metadata = {"resourceVersion": node.metadata.resource_version, "annotations": changes}
        self.client.patch(node, {"metadata": metadata}, subresource="status")
        for key, reason, what in (
            (names.CPU_NORMALIZATION_RATIO, "NormalizationChanged", "the CPU normalization ratio"),
            (names.AMPLIFICATION_RATIO, "AmplificationChanged", "the amplification of allocatable"),
        ):
            if key in changes:
                self.events.emit(node, Notice(reason, f"{what} is now {changes[key] or 'off'}", warning=False))
