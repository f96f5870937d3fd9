"""What a check finds, and how findings about many objects become one."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

Command = tuple[str, ...]


class Severity(StrEnum):
    """The worst comes first."""

    FAILURE = "failure"
    WARNING = "warning"
    UNCHECKED = "unchecked"
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    """A cause that leaves out its subject's name can be shared with other subjects."""

    severity: Severity
    code: str
    cause: str
    fix: str
    command: Command = ()  # For the first subject.
    subjects: tuple[str, ...] = ()

    def about(self, kind: str, name: str) -> "Finding":
        return replace(self, subjects=(f"{kind}/{name}",))


failure = partial(Finding, Severity.FAILURE)
warning = partial(Finding, Severity.WARNING)
unchecked = partial(Finding, Severity.UNCHECKED)
note = partial(Finding, Severity.NOTE)


def kubectl(*arguments: str, namespace: str = "") -> Command:
    return ("kubectl", *arguments, *([f"--namespace={namespace}"] if namespace else []))


def unreadable(kind: str, key: str) -> Finding:
    cause = "it has a value that cannot be read, so the checks leave it out, as the components do"
    namespace, _, name = key.rpartition("/")
    command = kubectl("edit", f"{kind}/{name}", namespace=namespace)
    return warning("ObjectUnreadable", cause, "Mend or delete it", command).about(kind, key)


def grouped(findings: Iterable[Finding]) -> list[Finding]:
    """The worst first, and within a code the one with the most subjects."""
    alike: dict[Finding, list[Finding]] = defaultdict(list)
    for each in findings:
        alike[replace(each, command=(), subjects=())].append(each)
    merged = [
        replace(its[0], subjects=tuple(dict.fromkeys(name for each in its for name in each.subjects)))
        for its in alike.values()
    ]
    codes = list(dict.fromkeys(each.code for each in merged))
    return sorted(merged, key=lambda it: (list(Severity).index(it.severity), codes.index(it.code), -len(it.subjects)))
