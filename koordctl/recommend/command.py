"""koordctl recommend"""

from enum import StrEnum
from typing import Annotated

import typer

from controllers.recommender.policy import FLOORS, Advisor, Policy
from controllers.recommender.replay import replay
from koord.api import quantity
from koord.api.amounts import Amounts
from koordctl import completion, options, terminal, yaml_text
from koordctl.errors import UserError
from koordctl.recommend import display, patches, trace
from koordctl.recommend.rows import Advised, Row, gather, in_units

Names = Annotated[list[str] | None, typer.Argument(metavar="[[KIND/]NAME]...", help="Only these workloads.")]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", help="Only this one. The default is all.", autocompletion=completion.namespaces),
]


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    PATCH = "patch"


def recommend(
    names: Names = None,
    file: Annotated[
        str | None,
        typer.Option("--filename", "-f", metavar="FILE", help="A CSV of workload,seconds,cpu,memory, or - for stdin."),
    ] = None,
    policy: Annotated[Policy | None, typer.Option(help="With -f. The default is balanced.")] = None,
    min_cpu: Annotated[str | None, typer.Option(metavar="CORES", help="With -f. The default is 25m.")] = None,
    min_memory: Annotated[str | None, typer.Option(metavar="BYTES", help="With -f. The default is 262144k.")] = None,
    namespace: Namespace = None,
    all_namespaces: Annotated[bool, typer.Option("--all-namespaces", "-A", help="As without -n.")] = False,
    output: Annotated[Format, typer.Option("--output", "-o", help="The format of the result.")] = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Show what each container requests, uses and should request, with the largest saving first.

    It reads the cluster's Recommendations. With -f it needs no cluster, and advises from samples in cores and bytes.
    """
    if file is not None:
        advisor = Advisor(policy or Policy.BALANCED, _floors(min_cpu, min_memory))
        _from_file(file, names or [], advisor, output)
        return
    if policy or min_cpu or min_memory:
        raise UserError(
            "the policy and the floors are for -f; in a cluster they are the addon's recommender parameters"
        )
    if files := [each for each in names or () if each.lower().endswith((".csv", ".csv.gz"))]:
        raise UserError(f"{files[0]} looks like a file; give it with -f")
    client, namespace = options.connect(kubeconfig, context), "" if all_namespaces else namespace or ""
    found = gather(client, namespace, names or [])
    if not found:
        terminal.warn("there are no Recommendations; apply a RecommendationProfile that covers some workloads")
    if output is Format.PATCH:
        _print_patches(found, patches.pinned_workloads(client, namespace))
        return
    rows = sorted((row for each in found for row in each.rows()), key=Row.rank)
    for each in (each for each in found if not each.found.status.containers):
        why = "; ".join(doubt.message for doubt in each.doubts) or "the manager has not answered"
        terminal.warn("no advice on {} {}: ".format(*each.subject) + why)
    options.show(options.Format(output), [row.as_json() for row in rows], display.cluster_lines(rows) if rows else ())


def _floors(cpu: str | None, memory: str | None) -> Amounts:
    try:
        floors = Amounts(quantity.milli(cpu) if cpu else FLOORS.millicores, quantity.whole(memory or FLOORS.bytes))
        return floors.checked()
    except ValueError as error:
        raise UserError(f"--min-cpu and --min-memory: {error}") from None


def _from_file(file: str, names: list[str], advisor: Advisor, output: Format) -> None:
    if output is Format.PATCH:
        raise UserError("-o patch needs a cluster, as a file names no kind, namespace or container")
    samples = trace.read(file)
    if unknown := sorted(set(names) - set(samples.workloads())):
        raise UserError(f"{file} has no workload {unknown[0]}")
    rows = [
        Row.of(name, advisor.advise(replay(samples.samples(name), advisor.new_history())))
        for name in sorted(set(names)) or samples.workloads()
    ]
    if (young := sum(not row.is_confident for row in rows)) and output is Format.JSON:
        terminal.warn(f"{young} of {len(rows)} workloads have less than a day of samples, so confidence is low")
    result = [{"workload": row.workload, **in_units(row.advice)} for row in rows]
    options.show(options.Format(output), result, display.file_lines(rows))


def _print_patches(found: list[Advised], pinned: set[str]) -> None:
    documents = []
    for each in found:
        patch, remarks = patches.patch_for(each, pinned)
        documents += [patch] if patch else []
        terminal.warn_all(remarks)
    if documents:
        print(f"# Each of these rolls its workload out again. Pipe them to:\n#   {patches.APPLY}")
        print(yaml_text.dump_documents(documents), end="")
