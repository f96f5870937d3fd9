"""koordctl explain ..."""

import json
from typing import Annotated

import typer

from koord.api.names import DEFAULT_NAMESPACE
from koordctl import manifests, options, terminal
from koordctl.errors import UserError
from koordctl.explain import display
from koordctl.explain.pod import explain
from koordctl.explain.scene import Scene
from koordctl.options import Format

app = typer.Typer(help="Say what would be decided, and why.")


@app.command()
def pod(
    files: Annotated[
        list[str], typer.Option("--filename", "-f", metavar="FILE", help="A file, a folder, or - for standard input.")
    ],
    more_files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]...", help="More of them.")] = None,
    namespace: Annotated[str, typer.Option("--namespace", "-n", help="For pods that name none.")] = "default",
    addon_namespace: Annotated[
        str, typer.Option(help="Where the addon runs; its pods are exempt.")
    ] = DEFAULT_NAMESPACE,
    output: options.Output = Format.TEXT,
) -> None:
    """Admit each Pod or workload in the files against the profiles, Namespaces and PriorityClasses in them.

    Needs no cluster. Exits 1 if a pod is denied.
    """
    paths = [*files, *(more_files or [])]
    scene = Scene.of(manifests.read(paths), namespace)
    for warning in scene.warnings:
        terminal.warn(warning)
    if not scene.subjects:
        raise UserError(f"no Pod or workload in {', '.join(paths)}")
    explanations = [explain(subject, scene, addon_namespace) for subject in scene.subjects]
    if output is Format.JSON:
        print(json.dumps([each.as_json() for each in explanations], indent=2))
    else:
        screen = terminal.console()
        for line in (line for each in explanations for line in display.pod_lines(each)):
            screen.print(line)
    if any(each.admission.denial for each in explanations):
        raise typer.Exit(1)
