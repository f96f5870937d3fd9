"""koordctl explain node"""

import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

import typer

from koord.config import sources
from koord.config.cluster import ClusterConfig
from koordctl import completion, manifests, options, terminal
from koordctl.errors import UserError
from koordctl.explain import components
from koordctl.explain.node import explain_node
from koordctl.explain.node_display import node_lines
from koordctl.explain.node_scene import NodeScene
from koordctl.installed import MANAGER
from koordctl.options import Format


def node(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Nodes, or else all; after -f, more files.", autocompletion=completion.nodes
        ),
    ] = None,
    files: options.Files = None,
    recursive: options.Recursive = False,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Judge the age of reports from then, not from now.")
    ] = None,
    config_map: Annotated[
        str | None, typer.Option(metavar="NAME", help="The addon's configMapName, if it has another.")
    ] = None,
    addon_namespace: Annotated[str | None, typer.Option(help="Where the addon runs, if that cannot be seen.")] = None,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show what each node lends, term by term, and where each setting came from.

    With files it needs no cluster, and takes the Nodes, Pods, NodeMetrics and the ConfigMap from them.
    """
    moment = time.time() if now is None else _parse_time(now)
    if files:
        paths = [*files, *(names or [])]
        scene = NodeScene.of_files(manifests.read(paths, recursive=recursive), config_map or sources.DEFAULT_NAME)
        if not (scene.nodes or scene.errors):
            raise UserError(f"no Node in {', '.join(paths)}")
    else:
        options.refuse_files(names or [])
        client = options.connect(kubeconfig, context)
        namespace, flags = components.component(client, MANAGER)
        wanted = [each.removeprefix("node/").removeprefix("nodes/") for each in names or []]
        config_name = config_map or flags.get("--slo-config-name", sources.DEFAULT_NAME)
        scene = NodeScene.of_cluster(client, wanted, addon_namespace or namespace, config_name)

    config, remarks = ClusterConfig().updated(scene.own, scene.ack)
    for remark in remarks:
        manifest = scene.written.get(remark.about.name)
        text = (
            manifest.describe(f"data.{remark.message}")
            if manifest
            else f"ConfigMap {remark.about.key}: {remark.message}"
        )
        if config.colocation is None and remark.is_refusal:
            raise UserError(text if files else f"{text}. The manager goes by its last good value, which is not stored")
        scene.warnings.append(text)
    assert config.colocation is not None
    found = [
        explain_node(name, scene, config, config.colocation, now=moment, is_live=not files) for name in scene.nodes
    ]
    if not files:
        reports = components.agent_reports(client, wanted)
        found = [replace(each, agent=reports.get(each.node.name, each.agent)) for each in found]
    if found or not scene.errors:
        terminal.warn_all(scene.warnings)
        options.show(output, [each.as_json() for each in found], (line for each in found for line in node_lines(each)))
    options.finish(scene.errors)


def _parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise UserError(f"--now {text!r} is not a time such as 2030-01-01T10:00:00Z") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
