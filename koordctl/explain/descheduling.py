"""koordctl explain descheduling"""

import time
from contextlib import suppress
from typing import Annotated

import typer

from controllers.descheduler.config import document
from controllers.descheduler.config.document import Config, Found
from controllers.descheduler.facts import memory
from controllers.descheduler.facts.cluster import Cluster
from controllers.descheduler.facts.memory import Memory
from controllers.descheduler.jobs.manifests import COMPONENT
from controllers.descheduler.planning.round import plan_round
from koord.api.core import ConfigMap
from koord.config import documents, sources
from koord.kube.client import Client
from koord.kube.errors import ApiError, NotFoundError
from koordctl import manifests, options, terminal
from koordctl.errors import UserError
from koordctl.explain import components
from koordctl.explain.descheduling_display import plan_json, plan_lines
from koordctl.installed import MANAGER
from koordctl.options import Format


def descheduling(
    config_file: Annotated[
        str | None,
        typer.Option(
            "--config", metavar="FILE", help="A configuration, or its ConfigMap, to try in place of the cluster's."
        ),
    ] = None,
    addon_namespace: Annotated[str | None, typer.Option(help="Where the addon runs, if that cannot be seen.")] = None,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show the next round's moves, each node's load before and after, and why the other candidates stay.

    It runs the descheduler's own planner on the cluster as it is now, and changes nothing.
    """
    given = None if config_file is None else _read(config_file)
    client = options.connect(kubeconfig, context)
    namespace, flags = components.component(client, COMPONENT)
    namespace = addon_namespace or (namespace if flags else components.component(client, MANAGER)[0])
    config = given or _stored(client, namespace)
    terminal.warn_all(config.warnings)
    remembered = _memory(client, namespace)
    may_delete = flags.get("--allow-delete") == "true"
    plan = plan_round(_cluster(client), config, remembered, now=time.time(), may_delete=may_delete)
    options.show(output, plan_json(plan), plan_lines(plan))


def _read(path: str) -> Config:
    name, data = manifests.read_one(path)
    try:
        return Config.of(documents.settings(documents.text_of(data), document.KEY, document.KIND))
    except ValueError as error:
        raise UserError(f"{name}: {error}") from None


def _stored(client: Client, namespace: str) -> Config:
    own = client.get(ConfigMap, document.NAME, namespace)
    ack = None if sources.has_key(own, document.KEY) else client.get(ConfigMap, document.NAME, sources.ACK_NAMESPACE)
    if (found := Found.among(own, ack, namespace)).config is None:
        raise UserError(f"the descheduler evicts nothing: {found.error}")
    return found.config


def _memory(client: Client, namespace: str) -> Memory:
    try:
        if (stored := client.get(ConfigMap, memory.NAME, namespace)) is None:
            terminal.warn("the descheduler is not enabled (descheduler.enabled), so this would be its first round")
        return Memory.of(stored)
    except (ApiError, ValueError) as error:
        terminal.warn(f"earlier rounds are not known: {error}")
        return memory.EMPTY


def _cluster(client: Client) -> Cluster:
    """As for the daemon, an object that cannot be read is left out."""
    cluster = Cluster()
    for feed in cluster.feeds():
        with suppress(NotFoundError):
            for each in (item for page in client.pages(feed.kind) for item in page.items):
                with suppress(ValueError):
                    feed.see(None, feed.digest(each, None))
    return cluster
