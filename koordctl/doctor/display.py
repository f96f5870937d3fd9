"""An examination for people, and as JSON."""

import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from koord.api.meta import Json
from koordctl.doctor.examination import Examination
from koordctl.doctor.findings import Command, Finding, Severity
from koordctl.terminal import printable

_STYLES = {Severity.FAILURE: "bold red", Severity.WARNING: "bold yellow", Severity.UNCHECKED: "bold magenta"}
_MAX_SUBJECTS, _MAX_OF_A_CODE, _MAX_CAUSE = 4, 5, 600


class Target(NamedTuple):
    """The cluster that was named. A command that is pasted must not go to another."""

    kubeconfig: str | None = None
    context: str | None = None

    def line(self, command: Command) -> str:
        if not command or (command[0] == "vela" and self.context):  # It cannot be told a context.
            return ""
        if command[0] == "vela":
            return shlex.join([*(["env", f"KUBECONFIG={self.kubeconfig}"] if self.kubeconfig else []), *command])
        return shlex.join([*command, *(f"--{name}={value}" for name, value in self._asdict().items() if value)])


def as_json(examination: Examination, target: Target) -> Json:
    facts = examination.facts
    return {
        "ok": not examination.has_failed,
        "installed": facts.is_installed,
        "namespace": facts.namespace,
        "kubernetesVersion": facts.version,
        "checks": [{"name": name, "result": worst or "passed"} for name, worst in examination.results.items()],
        "findings": [
            {
                "code": each.code,
                "severity": each.severity,
                "subjects": list(each.subjects),
                "cause": each.cause,
                "fix": each.fix,
                "command": target.line(each.command) or None,
            }
            for each in examination.findings
        ],
    }


def lines(examination: Examination, target: Target) -> Iterator[Text]:
    facts = examination.facts
    stage = "the addon is installed in" if facts.is_installed else "the addon is not installed, and would go in"
    yield Text(printable(f"Kubernetes {facts.version}; {stage} {facts.namespace}"), "bold")
    for code, group in groupby(examination.findings, lambda each: each.code):
        alike = list(group)
        for each in alike[:_MAX_OF_A_CODE]:
            yield from (Text(), *_finding(each, target))
        if rest := alike[_MAX_OF_A_CODE:]:
            yield from (Text(), Text(f"... and {len(rest)} more of {code}; -o json has them all", "dim"))
    yield Text()
    if passed := [name for name, worst in examination.results.items() if worst is None]:
        yield Text.assemble(("passed", "bold green"), f"  {', '.join(passed)}")
    counts = Counter(examination.results.values())
    yield Text(
        f"Of {len(examination.results)} checks, {counts[None]} passed, {counts[Severity.FAILURE]} failed, "
        f"{counts[Severity.WARNING]} warned and {counts[Severity.UNCHECKED]} could not run in full.",
        "bold",
    )


def _finding(finding: Finding, target: Target) -> Iterator[Text]:
    more = len(finding.subjects) - _MAX_SUBJECTS
    subjects = ", ".join(finding.subjects[:_MAX_SUBJECTS]) + f" and {more} more" * (more > 0)
    title = Text.assemble((finding.severity, _STYLES.get(finding.severity, "bold")), "  ", (finding.code, "bold"))
    yield title.append(f"  {printable(subjects)}" if subjects else "")
    cause = printable(finding.cause)
    yield Text(f"  cause: {cause[:_MAX_CAUSE]}{'...' * (len(cause) > _MAX_CAUSE)}")
    command = target.line(finding.command)
    yield Text(f"  fix:   {printable(finding.fix)}{':' * bool(command)}")
    if command:
        yield Text(f"         {command if command.isprintable() else printable(command)}", "cyan")
