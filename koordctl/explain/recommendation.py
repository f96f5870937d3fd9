"""koordctl explain recommendation"""

from collections.abc import Iterator
from typing import Annotated

import typer
from rich.text import Text

from koordctl import completion, options
from koordctl.options import Format
from koordctl.recommend import display
from koordctl.recommend.rows import Advised, gather
from koordctl.terminal import printable


def recommendation(
    names: Annotated[list[str], typer.Argument(metavar="[KIND/]NAME...", help="Workloads, or Recommendations.")],
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="As for kubectl.", autocompletion=completion.namespaces)
    ] = None,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show how the advice on a workload came about, and how far it can be trusted."""
    client = options.connect(kubeconfig, context)
    found = gather(client, namespace or client.transport.default_namespace, names)
    result = [
        {
            "kind": each.subject[0],
            "name": each.subject[1],
            "reasons": [condition.message for condition in each.found.status.conditions],
            "containers": [row.as_json() for row in each.rows()],
        }
        for each in found
    ]
    options.show(output, result, (line for each in found for line in _lines(each)))


def _lines(advised: Advised) -> Iterator[Text]:
    yield Text(printable("{} {}".format(*advised.subject)), "bold")
    for each in advised.found.status.conditions:
        yield Text(f"  {printable(f'{each.reason}: {each.message}')}", "yellow" if each.status == "True" else "")
    if not advised.found.status.conditions:
        yield Text("  the manager has not answered; is the recommender enabled?", "yellow")
    for row in advised.rows():
        amounts = [display.cpu(row.advice.millicores)] * bool(row.advice.millicores) + [
            display.memory(row.advice.bytes)
        ]
        yield Text.assemble(f"  {printable(row.container)} should request ", (" and ".join(amounts), "green"))
        yield Text(f"    {printable(row.message)}")
