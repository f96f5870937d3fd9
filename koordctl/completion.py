"""koordctl completion, and the answers to a press of Tab. An answer is quick and quiet, whatever the cluster does."""

import logging
import os
import re
import sys
import threading
import warnings
from contextlib import suppress
from enum import StrEnum
from typing import Annotated

import typer
from typer import completion as machinery

from koord.api.core import Namespace, Node
from koord.api.meta import Object
from koord.api.pod import Pod
from koordctl import options

_PROGRAM, _VARIABLE = "koordctl", "_KOORDCTL_COMPLETE"
_PATIENCE_SECONDS = 2.0
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")  # zsh evaluates the answer.
_FILES, _NO_FILES = ":0", ":4"  # What kubectl is to offer besides.


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


def completion(shell: Annotated[Shell, typer.Argument(metavar="SHELL", help="bash, zsh or fish.")]) -> None:
    """Print the script that makes a shell complete koordctl's commands.

    For bash or zsh: source <(koordctl completion SHELL). For fish: koordctl completion fish | source
    """
    print(machinery.get_completion_script(prog_name=_PROGRAM, complete_var=_VARIABLE, shell=shell))  # type: ignore[attr-defined]


def prepare() -> None:
    """Lets the app answer, if it is that script which runs it."""
    if _VARIABLE in os.environ:
        machinery.get_completion_inspect_parameters()  # It registers the shells.
    if os.environ.get(_VARIABLE) == "complete_bash":
        # bash makes three words of --output=json, and typer would take the middle one for the value.
        words, current = os.environ["COMP_WORDS"].split("\n"), int(os.environ["COMP_CWORD"])
        before = [each for each in words[:current] if each != "="]
        os.environ.update(COMP_WORDS="\n".join(before + words[current:]), COMP_CWORD=str(len(before)))


def for_kubectl() -> None:
    """The program kubectl_complete-koord. kubectl gives it the words after `koord`, the unfinished one last."""
    from koordctl.main import app  # That imports this module.

    logging.disable()
    machinery.get_completion_inspect_parameters()
    completer = machinery.shell_completion.get_completion_class(Shell.BASH)  # type: ignore[attr-defined]
    assert completer is not None
    *words, unfinished = sys.argv[1:] or [""]
    found = completer(typer.main.get_command(app), {}, _PROGRAM, _VARIABLE).get_completions(words, unfinished)
    lines = ["\t".join(filter(None, (each.value, each.help))) for each in found if each.type == "plain"]
    print(*lines, _NO_FILES if lines else _FILES, sep="\n")


def namespaces(context: typer.Context) -> list[str]:
    return _names(Namespace, context)


def nodes(context: typer.Context) -> list[str]:
    return [] if context.params.get("files") else _names(Node, context)  # After -f, the words are files.


def pods(context: typer.Context) -> list[str]:
    return [] if context.params.get("files") else _names(Pod, context)


def _names(kind: type[Object], context: typer.Context) -> list[str]:
    """All or none: from a part of them, the shell would settle on the wrong one."""
    given, found = context.params, list[str]()

    def fetch() -> None:
        with suppress(Exception):  # A traceback would land in the middle of the user's line.
            client = options.connect(given.get("kubeconfig"), given.get("context"), timeout=_PATIENCE_SECONDS)
            namespace = given.get("namespace") or client.transport.default_namespace
            found.extend([each.name for each in client.list_all(kind, namespace, metadata_only=True).items])

    warnings.simplefilter("ignore")  # Such as that of a kubeconfig with insecure-skip-tls-verify.
    # The client's timeout bounds neither a credential plugin nor a list of many pages.
    (worker := threading.Thread(target=fetch, daemon=True)).start()
    worker.join(_PATIENCE_SECONDS)
    return list(filter(_NAME.fullmatch, found))
