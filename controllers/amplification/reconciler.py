"""Keeps each node's resource-amplification-ratio as the settings say. The webhook does the multiplying."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

import msgspec

from controllers.config.source import ConfigSource
from koord.api import names
from koord.api.core import Node
from koord.kube.client import Client
from koord.kube.events import Notice, Recorder
from koord.kube.informer import Informer

GATE = "NodeMutatingWebhook"


def annotation(configured: Mapping[str, Fraction], node: Node) -> str | None:
    """A node whose cores are faster than the standard one has that many more of them."""
    ratios = dict(configured)
    with suppress(ValueError):  # The overcommit controller reports it.
        if (normalization := node.cpu_normalization_ratio()) > 1:
            ratios["cpu"] = ratios.get("cpu", Fraction(1)) * normalization
    pairs = (f"{msgspec.json.encode(name).decode()}:{float(ratios[name]):.2f}" for name in sorted(ratios))
    return f"{{{','.join(pairs)}}}" if ratios else None


@dataclass(frozen=True)
class Amplification:
    client: Client
    events: Recorder
    nodes: Informer[Node]
    config: ConfigSource

    def reconcile(self, name: str) -> None:
        node, colocation, amplification = self.nodes.get(name), self.config.colocation, self.config.amplification
        if node is None or colocation is None or amplification is None:
            return
        wanted = annotation(amplification.for_node(node), node) if colocation.for_node(node).strategy.enable else None
        if wanted != node.metadata.annotations.get(names.AMPLIFICATION_RATIO):
            # Through the status, so that the webhook applies it in the same write.
            self.client.patch(
                node, {"metadata": {"annotations": {names.AMPLIFICATION_RATIO: wanted}}}, subresource="status"
            )
            message = f"allocatable is multiplied by {wanted}" if wanted else "allocatable is no longer multiplied"
            self.events.emit(node, Notice("AmplificationChanged", message, warning=False))
