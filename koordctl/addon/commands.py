"""koordctl addon ..."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from koord.kube.errors import KubeError
from koordctl import manifests, options, terminal, yaml_text
from koordctl.addon import arguments
from koordctl.addon.package import write_repository
from koordctl.addon.render import check_parameters, is_application, render_addon, render_files
from koordctl.errors import UserError

app = typer.Typer(help="The addon as plain manifests, or as a repository for vela.")


@app.command()
def render(
    parameters: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Addon parameters.")] = None,
    files: Annotated[
        list[str] | None, typer.Option("--filename", "-f", metavar="FILE", help="Render this Application instead.")
    ] = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Print the addon, or an Application that uses its components, for `kubectl apply -f -`.

    Unless kubernetesVersion is given, it is read from the cluster.
    """
    if not files:
        given = arguments.parse(parameters or [])
        check_parameters(given)
        if "kubernetesVersion" not in given:
            given |= _cluster_version(kubeconfig, context)
        objects = render_addon(given)
    elif parameters:
        raise UserError(f"{parameters[0]}: parameters are for the addon, and -f renders an Application")
    else:
        found = manifests.read(files)
        if not any(map(is_application, found)):
            raise UserError(f"no Application in {', '.join(files)}")
        objects = render_files(found)
    sys.stdout.buffer.write(yaml_text.dump_documents(objects).encode())


@app.command()
def package(
    image: Annotated[str, typer.Option(help="The image that the addon will run by default.")],
    destination: Annotated[Path, typer.Option("--destination", "-d", metavar="DIR")] = Path("dist/addons"),
) -> None:
    """Write a static repository for `vela addon registry add NAME --type helm --endpoint URL`."""
    for path in write_repository(destination, image):
        print(path)


def _cluster_version(kubeconfig: str | None, context: str | None) -> dict[str, str]:
    try:
        return {"kubernetesVersion": options.connect(kubeconfig, context, timeout=3).server_version()}
    except KubeError as error:
        if kubeconfig or context:
            raise
        terminal.warn(f"kubernetesVersion keeps its default; give it, or a cluster to ask ({error})")
        return {}
