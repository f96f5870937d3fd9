"""koordctl addon ..."""

import sys
from typing import Annotated

import typer

from koordctl import manifests, yaml_text
from koordctl.addon import arguments
from koordctl.addon.render import is_application, render_addon, render_files
from koordctl.errors import UserError

app = typer.Typer(help="The addon as plain manifests.")


@app.command()
def render(
    parameters: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Addon parameters.")] = None,
    files: Annotated[
        list[str] | None, typer.Option("--filename", "-f", metavar="FILE", help="Render this Application instead.")
    ] = None,
) -> None:
    """Print the addon, or an Application that uses its components, for `kubectl apply -f -`."""
    if not files:
        objects = render_addon(arguments.parse(parameters or []))
    elif parameters:
        raise UserError(f"{parameters[0]}: parameters are for the addon, and -f renders an Application")
    else:
        found = manifests.read(files)
        if not any(map(is_application, found)):
            raise UserError(f"no Application in {', '.join(files)}")
        objects = render_files(found)
    sys.stdout.buffer.write(yaml_text.dump_documents(objects).encode())
