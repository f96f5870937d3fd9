"""koordctl: exit code 0 is fine, 1 means that the answer is no, and 2 bad input or no cluster."""

import io
import logging
import sys
from typing import Annotated

import typer

from koord import __version__
from koord.kube.errors import KubeError
from koordctl import completion, terminal
from koordctl.addon import commands as addon
from koordctl.cleanup.command import cleanup
from koordctl.doctor.command import doctor
from koordctl.errors import UserError
from koordctl.estimate.command import estimate
from koordctl.explain import commands as explain
from koordctl.recommend.command import recommend
from koordctl.sandbox import commands as sandbox
from koordctl.status.command import status

app = typer.Typer(
    help="Colocate batch jobs with services on Kubernetes.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(sandbox.app, name="sandbox")
app.add_typer(addon.app, name="addon")
app.add_typer(explain.app, name="explain")
app.command()(status)
app.command()(doctor)
app.command()(estimate)
app.command()(recommend)
app.command()(cleanup)
app.command()(completion.completion)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    if version or context.invoked_subcommand is None:
        print(__version__ if version else context.get_help())
        raise typer.Exit


def main() -> None:
    logging.disable()  # The commands speak for themselves.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a character in a user's file.
    completion.prepare()
    try:
        sys.exit(app(prog_name="koordctl", standalone_mode=False))
    except (UserError, KubeError) as error:
        terminal.say(f"koordctl: {error}")
    except typer.TyperException as error:
        terminal.say(f"koordctl: {error.format_message()} (see --help)")
    sys.exit(2)
