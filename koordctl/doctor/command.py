"""koordctl doctor"""

import re
from typing import Annotated

import typer

from koordctl import options
from koordctl.doctor import display
from koordctl.doctor.examination import examine
from koordctl.doctor.gather import gather
from koordctl.errors import UserError
from koordctl.options import Format

_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def doctor(
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="The addon's, if that cannot be seen."),
    ] = None,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Check whether the addon will work on this cluster or, once it is installed, why anything does not.

    Each finding comes with its fix. It changes nothing, and exits 1 if a check fails.
    """
    if namespace is not None and not _NAMESPACE.fullmatch(namespace):
        raise UserError(f"--namespace {namespace!r} is not a namespace's name")
    found = examine(gather(options.connect(kubeconfig, context), namespace))
    target = display.Target(kubeconfig, context)
    options.show(output, display.as_json(found, target), display.lines(found, target))
    options.finish([], denied=found.has_failed)
