"""koordctl cleanup"""

import json
import signal
import sys
from dataclasses import asdict, dataclass, field
from typing import Annotated

import typer

from koord.api.pod import Pod
from koordctl import options, terminal
from koordctl.cleanup.revisions import orphaned_revisions
from koordctl.cleanup.steps import Cleanup
from koordctl.cleanup.survey import Survey, find_marker, labelled_as_ours
from koordctl.errors import UserError
from koordctl.options import Format


@dataclass
class Report:
    actions: list[str] = field(default_factory=list)  # Done, or in a dry run to do.
    pods: list[str] = field(default_factory=list)  # Batch pods that stand in the way.
    problems: list[str] = field(default_factory=list)

    @classmethod
    def blocked_by(cls, pods: list[Pod], problem: str) -> "Report":
        return cls(pods=[f"{pod.key} on {pod.spec.node_name}" for pod in pods], problems=[problem])


def cleanup(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and change nothing.")] = False,
    evict: Annotated[bool, typer.Option("--evict", help="Evict batch pods, within their disruption budgets.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Leave batch pods running, with no limits.")] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Undo an earlier cleanup: let the addon work again.")
    ] = False,
    timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long to wait at each step.")] = 120,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="The addon's; else it is found.")] = None,
    output: options.Output = Format.TEXT,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Restore cgroups, and remove what we put on nodes and our objects about them. Nodes then offer nothing of ours.

    While batch pods run, it names them, changes nothing and exits 1, unless given --evict or --force.
    """
    if sum((evict, force, resume)) > 1:
        raise UserError("give only one of --evict, --force and --resume")
    client = options.connect(kubeconfig, context)
    steps = Cleanup(client, find_marker(client, namespace), timeout)
    if namespace and steps.marker is None and find_marker(client, None):
        raise UserError(f"the addon is not in namespace {namespace}, but in another; leave out -n")
    report = _resume(steps, dry_run=dry_run) if resume else _clean(steps, dry_run=dry_run, evict=evict, force=force)

    if output is Format.JSON:
        print(json.dumps({"dryRun": dry_run} | asdict(report), indent=2))
    else:
        lines = [
            *(f"would {each}" if dry_run else each for each in report.actions),
            *(f"batch pod {p}" for p in report.pods),
        ]
        print("\n".join(map(terminal.printable, lines or ["nothing to clean up"])))
        for problem in report.problems:
            terminal.say(f"koordctl: {problem}")
    if report.problems:
        raise typer.Exit(1)


def _resume(steps: Cleanup, *, dry_run: bool) -> Report:
    if steps.marker is None:
        raise UserError("the addon is not installed, so there is nothing to resume")
    if not dry_run:
        steps.resume()
    return Report([f"resume the addon in {steps.marker.metadata.namespace}"])


def _clean(steps: Cleanup, *, dry_run: bool, evict: bool, force: bool) -> Report:
    survey = Survey.of(steps.client)
    plan, agents = survey.plan(keep_held=False), survey.nodes_with_an_agent(steps.marker)
    if plan.borrowers and not (evict or force):
        if steps.marker and steps.marker.metadata.deletion_timestamp:
            return _finish_disabling(steps, survey, dry_run=dry_run)
        return Report.blocked_by(plan.borrowers, "batch pods are running; wait for them, or pass --evict or --force")
    report = Report(
        [
            *([f"pause the addon in {steps.marker.metadata.namespace}"] if steps.marker else []),
            *(f"change node {change.node.name}: {change.describe()}" for change in plan.nodes),
            *(f"{'evict' if evict else 'abandon'} batch pod {pod.key}" for pod in plan.borrowers),
            *(f"restore the cgroups of node {name}" for name in sorted(agents)),
            *(f"delete {each.KIND.name} {each.name}" for each in plan.generated),
            *(f"delete {each.KIND.name} {each.key}" for each in labelled_as_ours(steps.client)),
            *(f"delete DefinitionRevision {each.key}" for each in orphaned_revisions(steps.client)),
        ]
    )
    for name in sorted({pod.spec.node_name for pod in plan.borrowers} - agents) if force else ():
        terminal.warn(f"no agent runs on {name}, so its batch pods keep their limits")
    return report if dry_run else _carry_out(steps, report, evict=evict, force=force)


def _finish_disabling(steps: Cleanup, survey: Survey, *, dry_run: bool) -> Report:
    """What the manager would have done: batch pods keep their limits and the capacity that they hold."""
    plan = survey.plan(keep_held=True)
    if not dry_run:
        if names := steps.change_nodes(keep_held=True):
            return _contested(names)
        steps.tell(plan.borrowers)
        steps.finish([])
    return Report.blocked_by(plan.borrowers, "the disable can finish, but these batch pods run on; clean up after them")


def _contested(nodes: list[str]) -> Report:
    return Report(problems=[f"something keeps changing {', '.join(nodes)}; is another Koordinator installed?"])


def _carry_out(steps: Cleanup, report: Report, *, evict: bool, force: bool) -> Report:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # So that `finally` runs.
    request_id, left = steps.request(force=force), []
    try:
        with terminal.step("Taking lent resources off the nodes"):
            if names := steps.change_nodes(keep_held=not (evict or force)):
                return _contested(names)
        if not force:
            with terminal.step("Evicting batch pods" if evict else "Checking for batch pods"):
                left = steps.evict() if evict else Survey.of(steps.client).plan(keep_held=True).borrowers
    finally:
        if evict:  # Any pod that stays must outlast a restart of its kubelet.
            steps.change_nodes(keep_held=True)
    if not force:
        if left:
            why = "did not go in time; a disruption budget may forbid it" if evict else "started meanwhile"
            return Report.blocked_by(left, f"these batch pods {why}. The addon is paused; run this again, or --resume")
        request_id = steps.request(force=False)  # Their cgroups have changed since the agents answered.
    with terminal.step("Waiting for the agents"):
        if names := steps.wait_for_agents(request_id):
            report.problems.append(f"the agents on {', '.join(names)} did not confirm that their cgroups are restored")
    steps.finish(names)
    return report
