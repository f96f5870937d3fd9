"""Explanations for people."""

import json
from collections.abc import Iterator
from typing import Any

from rich.text import Text

from koordctl.explain.pod import Explanation
from koordctl.terminal import printable


def pod_lines(explanation: Explanation) -> Iterator[Text]:
    subject, admission = explanation.subject, explanation.admission
    changes = [] if admission.denial else list(_changes(subject.pod, admission.pod, ""))
    verdict = ("denied", "bold red") if admission.denial else ("changed" if changes else "unchanged", "bold green")
    yield Text.assemble((printable(f"{subject.kind} {subject.namespace}/{subject.name}"), "bold"), ": ", verdict)
    yield from (Text(f"  {printable(reason)}") for reason in admission.reasons)
    yield from (Text(f"  warning: {printable(warning)}", "yellow") for warning in admission.warnings)
    for sign, line in changes:
        yield Text(f"  {sign} {printable(line)}", {"+": "green", "-": "red", "~": "cyan"}[sign])


def _changes(old: Any, new: Any, path: str) -> Iterator[tuple[str, str]]:
    if old == new:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None) and (old or new):
        for key in (old or {}) | (new or {}):
            child = f"{path}.{key}".removeprefix(".") if key.isidentifier() else f"{path}[{key}]"
            yield from _changes((old or {}).get(key), (new or {}).get(key), child)
    elif (before := _by_name(old)) and (after := _by_name(new)) and before != after:
        for name in before | after:
            yield from _changes(before.get(name), after.get(name), f"{path}[{name}]")
    elif old is None or new is None:
        yield ("+", f"{path}: {_show(new)}") if old is None else ("-", f"{path}: {_show(old)}")
    else:
        yield "~", f"{path}: {_show(old)} -> {_show(new)}"


def _by_name(items: Any) -> dict[str, Any]:
    if isinstance(items, list) and all(isinstance(item, dict) and "name" in item for item in items):
        return {str(item["name"]): item for item in items}
    return {}


def _show(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
