"""koordctl estimate"""

import json
import sys
from collections.abc import Iterator
from typing import Annotated

import typer
from rich.text import Text

from controllers.caches.nodes import SeenNode
from koord.api.amounts import Amounts
from koord.api.core import Node
from koord.api.metrics_server import API, NodeMetrics, PodMetrics, why_not_served
from koord.config.colocation import ColocationConfig
from koord.config.strategy import DEFAULTS
from koord.kube.errors import ApiError
from koordctl import options
from koordctl.errors import UserError
from koordctl.estimate import figures
from koordctl.estimate.display import estimate_lines
from koordctl.estimate.figures import Estimate
from koordctl.explain.node_scene import NodeScene
from koordctl.options import Format


def estimate(
    selector: Annotated[str, typer.Option("--selector", "-l", help="Only the nodes with these labels.")] = "",
    cpu_threshold: Annotated[
        int, typer.Option(min=0, max=1000, help="As cpuReclaimThresholdPercent.")
    ] = DEFAULTS.cpu_reclaim_threshold_percent,
    memory_threshold: Annotated[
        int, typer.Option(min=0, max=1000, help="As memoryReclaimThresholdPercent.")
    ] = DEFAULTS.memory_reclaim_threshold_percent,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show what each node requests, uses and could lend. It only reads, and needs metrics-server but not the addon."""
    client = options.connect(kubeconfig, context)
    try:
        used = {each.name: Amounts.of(each.usage) for each in client.list_all(NodeMetrics).items if each.usage}
        by_pod = {each.key: each.amounts for page in client.pages(PodMetrics) for each in page.items if each.containers}
    except ApiError as error:
        why = why_not_served(error.status) or error
        raise UserError(f"an estimate needs the API {API}: {why}") from None
    except ValueError as error:
        raise UserError(f"the API {API} gave a figure that cannot be read: {error}") from None
    if not (nodes := client.list_all(Node, labels=selector).items):
        raise UserError(f"no node matches {selector}" if selector else "the cluster has no nodes")
    scene = NodeScene()
    scene.add_pods(client)
    thresholds = {"cpuReclaimThresholdPercent": cpu_threshold, "memoryReclaimThresholdPercent": memory_threshold}
    config = ColocationConfig.parse(json.dumps({"enable": True, **thresholds}))
    found = [
        figures.estimate(SeenNode.of(node), list(scene.pods[node.name].values()), used.get(node.name), by_pod, config)
        for node in nodes
    ]
    total = figures.total(found)
    result = {"nodes": [{"name": each.name, **each.as_json()} for each in found], "total": total.as_json()}
    options.show(output, result, _lines(found, total, cpu_threshold, memory_threshold))


def _lines(found: list[Estimate], total: Estimate, cpu_threshold: int, memory_threshold: int) -> Iterator[Text]:
    plain_text = not (sys.stdout.encoding or "").lower().startswith("utf")
    for each in found:
        yield from estimate_lines(each, each.name, plain_text=plain_text)
    yield from estimate_lines(
        total, f"Total of {sum(each.used is not None for each in found)} nodes", plain_text=plain_text
    )
    limits = f"{cpu_threshold}% of its CPU and {memory_threshold}% of its memory"
    yield Text(f"A node would lend up to {limits}, less what is in use at this moment.", "dim")
