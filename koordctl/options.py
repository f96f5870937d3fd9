"""Flags that several commands share, and what they mean."""

import json
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from koord.kube.client import Client
from koord.kube.transport import Transport
from koordctl import terminal
from koordctl.errors import UserError


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="The format of the result.")]
Files = Annotated[
    list[str] | None,
    typer.Option("--filename", "-f", metavar="FILE", help="A file, a folder, or - for standard input."),
]
Recursive = Annotated[bool, typer.Option("--recursive", "-R", help="Read a folder's folders too.")]
Kubeconfig = Annotated[str | None, typer.Option(metavar="FILE", help="As for kubectl.")]
Context = Annotated[str | None, typer.Option(metavar="NAME", help="As for kubectl.")]


def connect(kubeconfig: str | None, context: str | None, *, timeout: float = 30.0) -> Client:
    """Raises KubeError, as its methods do."""
    return Client(Transport(agent="koordctl", kubeconfig=kubeconfig, context=context), timeout)


def refuse_files(names: Iterable[str]) -> None:
    """For a command that takes either names or files."""
    for name in names:
        if name.endswith((".yaml", ".yml", ".json")) and Path(name).is_file():
            raise UserError(f"{name} is a file; give it with -f")


def show(output: Format, result: object, lines: Iterable[Text]) -> None:
    if output is Format.JSON:
        print(json.dumps(result, indent=2))
        return
    screen = terminal.console()
    for line in lines:
        screen.print(line)


def finish(errors: Sequence[UserError], *, denied: bool = False) -> None:
    """After the results that could be had."""
    for error in errors:
        terminal.say(f"koordctl: {error}")
    if errors or denied:
        raise typer.Exit(2 if errors else 1)
