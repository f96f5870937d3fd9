"""Explanations for people."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.text import Text

from koord.admission import fields
from koord.admission.profiles import Rule
from koordctl.explain.attribution import Attributed
from koordctl.explain.pod import Explanation
from koordctl.explain.profile import Impact
from koordctl.explain.running import RunningPod
from koordctl.explain.waiting import NodeVerdict, Waiting
from koordctl.terminal import printable
from nodeagent.control.account import Value

_GOOD, _BAD = "bold green", "bold red"
_NODES_SHOWN = 20  # For each reason.


def pod_lines(explanation: Explanation) -> Iterator[Text]:
    subject = explanation.subject
    verdict = ("denied", _BAD) if explanation.denial else ("changed" if explanation.changes else "unchanged", _GOOD)
    yield _title(subject.kind, subject.namespace, subject.name, verdict)
    yield from _body(explanation)


def running_lines(running: RunningPod) -> Iterator[Text]:
    now, subject = running.now, running.now.subject
    verdict = f"changed by profile {', '.join(running.profiles)}" if running.profiles else "changed by no profile"
    yield _title(subject.kind, subject.namespace, subject.name, (verdict, _GOOD))
    yield from _diff(running.done)
    yield from _plain((*running.enforced, *running.account.remarks))
    yield from _cgroup_lines(running.account.values)
    yield from _waiting_lines(running.waiting) if running.waiting else ()
    if now.denial or now.changes:
        yield Text.assemble(
            "Created now, it would be ", ("denied", _BAD) if now.denial else ("different", "bold yellow")
        )
    else:
        yield Text("Created now, it would be the same")
    yield from _body(now, omit=running.enforced)


def _waiting_lines(waiting: Waiting) -> Iterator[Text]:
    yield Text("It waits for a node", "bold yellow")
    yield from _plain(waiting.remarks)
    groups: dict[str, list[NodeVerdict]] = {}
    for each in waiting.nodes:
        groups.setdefault(each.reason, []).append(each)
    for reason, its in sorted(groups.items(), key=lambda group: len(group[1])):
        yield from (
            Text("  " + printable(f"{each.node}: {each.detail}"), "" if reason else "green")
            for each in its[:_NODES_SHOWN]
        )
        if len(its) > _NODES_SHOWN:
            yield Text(f"  and {len(its) - _NODES_SHOWN} more nodes likewise; -o json lists them all", "dim")


def _cgroup_lines(values: Sequence[Value]) -> Iterator[Text]:
    head = ("on its node", "file", "wanted", "applied", "set by")
    cells = ((each.target, each.file, each.wanted, each.applied or "(empty)", each.strategy) for each in values)
    rows = [tuple(map(printable, row)) for row in cells]
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        return "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()

    if values:
        yield Text(line(head), "bold")
    for row, value in zip(rows, values, strict=True):
        yield Text(line(row), "" if value.wanted == value.applied else "yellow")
    yield from (
        Text(f"  {printable(each)}", "dim") for each in dict.fromkeys(f"{v.strategy}: {v.why}" for v in values if v.why)
    )
    yield from (Text(f"  {printable(f'{each.target}: {each.error}')}", "red") for each in values if each.error)


def impact_lines(impacts: Sequence[Impact], candidates: Sequence[Rule]) -> Iterator[Text]:
    for impact in impacts:
        pods = _count(impact.pods, "pod")
        verdict = (f"{pods} would be denied", _BAD) if impact.denial else (f"{pods} would change", _GOOD)
        yield _title(impact.kind, impact.namespace, impact.name, verdict)
        yield from _plain([impact.denial] if impact.denial else [])
        yield from _diff(impact.changes.values())
    for rule in candidates:
        its = [impact for impact in impacts if rule.name in impact.profiles]
        share = f"; it would draw {rule.percent}% of these pods" if its and rule.percent < 100 else ""
        summary = f"{_count(len(its), 'running workload')}, with {_count(sum(each.pods for each in its), 'pod')}{share}"
        yield Text(printable(f"Profile {rule.name} would alter {summary if its else 'no running workload'}"), "bold")
    if impacts:
        yield Text("A pod changes only when it is replaced.")


def _title(kind: str, namespace: str, name: str, verdict: tuple[str, str]) -> Text:
    return Text.assemble((printable(f"{kind} {namespace}/{name}"), "bold"), ": ", (printable(verdict[0]), verdict[1]))


def _body(explanation: Explanation, omit: Sequence[str] = ()) -> Iterator[Text]:
    if explanation.denial:
        yield Text(f"  {printable(explanation.denial)}", "red")
    yield from _plain(reason for reason in explanation.reasons if reason not in omit)
    yield from (Text(f"  warning: {printable(warning)}", "yellow") for warning in explanation.warnings)
    yield from _diff(explanation.changes)


def _plain(lines: Iterable[str]) -> Iterator[Text]:
    return (Text(f"  {printable(line)}") for line in lines)


def _diff(changes: Iterable[Attributed]) -> Iterator[Text]:
    for (path, old, new), _, cause in changes:
        sign, colour = ("+", "green") if old is None else ("-", "red") if new is None else ("~", "cyan")
        values = " -> ".join(_show(each) for each in (old, new) if each is not None)
        line = printable(f"{sign} {fields.show(path)}: {values}")
        yield Text.assemble("  ", (line, colour), (f"  ({printable(cause)})", "dim"))


def _show(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
