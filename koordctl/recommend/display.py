"""Advice as a table. It reads the same without colour."""

import math
from collections.abc import Iterator, Sequence

from rich.text import Text

from koord.api.amounts import ZERO, Amounts
from koordctl import terminal
from koordctl.recommend.rows import Row


def cpu(millicores: int) -> str:
    return f"{millicores}m" if abs(millicores) < 10_000 else f"{millicores / 1000:.1f}"


def memory(amount: int) -> str:
    mebibytes = math.ceil(abs(amount) / 2**20) * (-1 if amount < 0 else 1)
    return f"{mebibytes}Mi" if abs(mebibytes) < 10_240 else f"{amount / 2**30:.1f}Gi"


def _note(row: Row) -> Text:
    short = [Text(f"too little {' and '.join(row.too_little)}", "red")] if row.too_little else []
    return Text(", ").join([*short, *([] if row.is_confident else [Text("low confidence", "yellow")])])


def _figures(*columns: Amounts | None) -> list[str]:
    return [
        *(cpu(each.millicores) if each else "-" for each in columns),
        *(memory(each.bytes) if each else "-" for each in columns),
    ]


def cluster_lines(rows: Sequence[Row]) -> Iterator[Text]:
    heads = ["NAMESPACE", "WORKLOAD", "CONTAINER", "PODS"]
    heads += [each for first in ("CPU REQUEST", "MEMORY REQUEST") for each in (first, "USE", "ADVICE", "SAVING")]
    body: list[list[str | Text]] = [
        [
            *(row.namespace, f"{row.kind.lower()}/{row.workload}", row.container, str(row.replicas)),
            *_figures(row.request, row.use, row.advice, row.saving if row.request else None),
            _note(row),
        ]
        for row in rows
    ]
    yield from terminal.table([*heads, "NOTE"], body, right=range(3, len(heads)))
    total = sum((row.saving for row in rows), ZERO)
    yield Text(f"In all, the advice frees {cpu(total.millicores)} of CPU and {memory(total.bytes)} of memory.", "bold")
    yield Text("Use is mean CPU and peak memory. A saving is over all of a workload's pods.", "dim")


def file_lines(rows: Sequence[Row]) -> Iterator[Text]:
    heads = ["WORKLOAD", "CPU USE", "ADVICE", "MEMORY USE", "ADVICE", "NOTE"]
    body: list[list[str | Text]] = [[row.workload, *_figures(row.use, row.advice), _note(row)] for row in rows]
    yield from terminal.table(heads, body, right=range(1, 5))
    yield Text("Use is mean CPU and peak memory.", "dim")
