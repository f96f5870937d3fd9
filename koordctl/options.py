"""Flags that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer

from koord.kube.client import Client
from koord.kube.transport import Transport


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


Output = Annotated[Format, typer.Option("--output", "-o", help="The format of the result.")]
Kubeconfig = Annotated[str | None, typer.Option(metavar="FILE", help="As for kubectl.")]
Context = Annotated[str | None, typer.Option(metavar="NAME", help="As for kubectl.")]


def connect(kubeconfig: str | None, context: str | None, *, timeout: float = 30.0) -> Client:
    """Raises KubeError, as its methods do."""
    return Client(Transport(agent="koordctl", kubeconfig=kubeconfig, context=context), timeout)
