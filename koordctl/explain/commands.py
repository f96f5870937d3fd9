"""koordctl explain ..."""

import argparse
import time
from dataclasses import replace
from functools import cache
from typing import Annotated

import typer

from koord.admission import advice
from koord.admission.catalog import Catalog
from koord.admission.mutation import Settings
from koord.api.names import DEFAULT_NAMESPACE
from koord.api.pod import Pod
from koord.kube.client import Client
from koord.runtime.flags import parse_feature_gates
from koordctl import completion, manifests, options, terminal
from koordctl.errors import UserError
from koordctl.explain import components, display, live
from koordctl.explain.descheduling import descheduling
from koordctl.explain.node_command import node
from koordctl.explain.pod import explain
from koordctl.explain.profile import Trial
from koordctl.explain.recommendation import recommendation
from koordctl.explain.running import explain_running
from koordctl.explain.scene import Scene
from koordctl.explain.waiting import Survey, why_waiting
from koordctl.options import Format
from webhook.routes import FEATURE_GATES

app = typer.Typer(help="Say what would be decided, and why.")
app.command()(node)
app.command()(descheduling)
app.command()(recommendation)

AddonNamespace = Annotated[
    str | None, typer.Option(help=f"Where the addon runs; its pods are exempt. Without a cluster, {DEFAULT_NAMESPACE}.")
]
Gates = Annotated[str | None, typer.Option(metavar="NAME=true,...", help="The webhook's, if not its current ones.")]


@app.command()
def pod(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Pods; after -f, more files.", autocompletion=completion.pods),
    ] = None,
    files: options.Files = None,
    recursive: options.Recursive = False,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            help="That of the named pods, or for pods in files that have none.",
            autocompletion=completion.namespaces,
        ),
    ] = None,
    addon_namespace: AddonNamespace = None,
    feature_gates: Gates = None,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show what profiles did to a pod, or would do to each Pod and workload in the files.

    For a pending pod it also says, node by node, why it waits.
    With files it needs no cluster, and takes the profiles, Namespaces and PriorityClasses from them.
    Exits 1 if a pod is denied.
    """
    if files:
        settings = _settings(Settings(DEFAULT_NAMESPACE, FEATURE_GATES), addon_namespace, feature_gates)
        _from_files([*files, *(names or [])], recursive, namespace or "default", settings, output)
    elif not names:
        raise UserError("name a pod, or give files with -f (see --help)")
    else:
        options.refuse_files(names)
        client = options.connect(kubeconfig, context)
        settings = _settings(components.settings_of(client), addon_namespace, feature_gates)
        _from_cluster(client, names, namespace or client.transport.default_namespace, settings, output)


def _from_files(paths: list[str], recursive: bool, namespace: str, settings: Settings, output: Format) -> None:
    scene = Scene.built_in()
    scene.add(manifests.read(paths, recursive=recursive), namespace)
    if not (scene.subjects or scene.unreadable):
        terminal.warn_all(scene.warnings)
        raise UserError(f"no Pod or workload in {', '.join(paths)}")
    catalog, errors, found = Catalog.of(scene.profiles.values()), scene.unreadable, []
    for subject in scene.subjects:
        try:
            found.append(explain(subject, scene, scene.facts(subject.namespace, catalog), settings))
        except ValueError as error:
            errors.append(UserError(f"{subject.kind} {subject.name}: {error}"))
    if found:
        terminal.warn_all([*(f"{each}, so the profile would be refused" for each in scene.refusals), *scene.warnings])
        options.show(
            output, [each.as_json() for each in found], (line for each in found for line in display.pod_lines(each))
        )
    options.finish(errors, denied=any(each.denial for each in found))


def _from_cluster(client: Client, names: list[str], namespace: str, settings: Settings, output: Format) -> None:
    scene = live.scene_of(client, namespace)
    catalog, errors, found = Catalog.of(scene.profiles.values()), [], []
    now = time.time()
    survey = cache(lambda: Survey(client, settings.own_namespace, now=now))
    for name in (each.removeprefix("pod/").removeprefix("pods/") for each in names):
        if not name or (whole := client.get_whole(Pod.KIND, name, namespace)) is None:
            errors.append(UserError(f"there is no pod {name} in namespace {namespace}"))
            continue
        ratio = live.cpu_ratio_of(client, whole["spec"].get("nodeName", ""))
        account = components.account_of(client, whole, settings.own_namespace)
        running = explain_running(live.subject_of(whole), scene, catalog, settings, ratio, account)
        found.append(replace(running, waiting=why_waiting(client, whole, survey, now=now)))
    if found:
        terminal.warn_all(scene.warnings)
        options.show(
            output, [each.as_json() for each in found], (line for each in found for line in display.running_lines(each))
        )
    options.finish(errors, denied=any(each.now.denial for each in found))


@app.command()
def profile(
    files: options.Files,
    more_files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="More of them.")] = None,
    recursive: options.Recursive = False,
    namespace: Annotated[
        str,
        typer.Option("--namespace", "-n", help="Look only there, not in all.", autocompletion=completion.namespaces),
    ] = "",
    addon_namespace: AddonNamespace = None,
    feature_gates: Gates = None,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """List the running workloads that the profiles in the files would alter. It changes nothing.

    Exits 1 if a profile would be refused, or would have a pod denied.
    """
    paths = [*(files or []), *(more_files or [])]
    given = manifests.read(paths, recursive=recursive)
    client = options.connect(kubeconfig, context)
    scene = live.scene_of(client, namespace)
    installed = Catalog.of(scene.profiles.values())
    scene.add(given, namespace or "default")
    if not scene.written:
        raise UserError(f"no ClusterColocationProfile in {', '.join(paths)}")
    trial = Trial(installed, scene, _settings(components.settings_of(client), addon_namespace, feature_gates))
    candidates = trial.candidates.rules
    if scene.refusals:
        for fault in scene.refusals:
            terminal.say(f"refused: {fault}")
        raise typer.Exit(1)
    terminal.warn_all(scene.warnings)
    everyone = Catalog.of(scene.profiles.values()).rules
    terminal.warn_all(dict.fromkeys(each for rule in candidates for each in advice.against_others(rule, everyone)))

    pods = client.each_whole(Pod.KIND, namespace, fields="status.phase!=Succeeded,status.phase!=Failed")
    impacts = trial.impacts(map(live.subject_of, pods), live.Workloads(client).of)
    options.show(output, [each.as_json() for each in impacts], display.impact_lines(impacts, candidates))
    options.finish([], denied=any(each.denial for each in impacts))


def _settings(found: Settings, addon_namespace: str | None, gates: str | None) -> Settings:
    try:
        chosen = found.gates if gates is None else parse_feature_gates(gates, FEATURE_GATES)
    except argparse.ArgumentTypeError as error:
        raise UserError(f"--feature-gates: {error}") from None
    return Settings(addon_namespace or found.own_namespace, chosen, found.routes)
