"""Reading a CSV of workload,seconds,cpu,memory."""

import csv
import gzip
import io
import sys
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path

from controllers.recommender.replay import Sample
from koordctl import manifests
from koordctl.errors import UserError
from koordctl.recommend import cells

MAX_BYTES = 128 * 2**20
# With the most that each may be, and what a larger figure probably is.
_FIGURES = {
    "seconds": (1e11, "is past the year 5000; the column is in seconds, not milliseconds"),
    "cpu": (1024, "is over 1,024; the column is in cores"),
    "memory": (2**46, "is over 64 TiB; the column is in bytes"),
}
COLUMNS = ("workload", *_FIGURES)
_HEADER_LINES = 20


class Trace:
    """Each workload's samples, packed."""

    def __init__(self) -> None:
        self._figures: dict[str, array[float]] = defaultdict(lambda: array("d"))

    def add(self, workload: str, figures: list[float]) -> None:
        self._figures[workload].extend(figures)

    def workloads(self) -> list[str]:
        return sorted(self._figures)

    def samples(self, workload: str) -> list[Sample]:
        held = self._figures[workload]
        rows = zip(held[::3], held[1::3], held[2::3], strict=True)
        return [Sample(at, cores * 1000, round(memory)) for at, cores, memory in rows]


def read(source: str) -> Trace:
    """`source` is a path, or - for standard input. Raises UserError."""
    try:
        trace = _parse(_text(source))
    except OSError as error:
        raise UserError(f"cannot read {source}: {error.strerror or error}") from None
    except (EOFError, zlib.error) as error:
        raise UserError(f"cannot unpack {source}: {error}") from None
    except ValueError as error:
        raise UserError(f"{source}: {error}") from None
    if not trace.workloads():
        raise UserError(f"{source} has no rows below its header")
    return trace


def _text(source: str) -> str:
    with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) <= MAX_BYTES and content.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"it has over {MAX_BYTES // 2**20} MiB of text; split it by workload")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError("it is a workbook or a zip archive; save it as CSV")
    return manifests.text_of(content)


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line and its names. A spreadsheet may have a title above it."""
    best: list[str] = []
    for line_number, line in enumerate(islice(io.StringIO(text[: 2**16], newline=None), _HEADER_LINES), 1):
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if len(found := [each for each in COLUMNS if each in names]) == len(COLUMNS):
                if twice := [each for each in COLUMNS if names.count(each) > 1]:
                    raise ValueError(f"line {line_number}: there are two columns {twice[0]}")
                return delimiter, line_number, names
            best = max(best, found, key=len)
    missing = f", and has no {' or '.join(each for each in COLUMNS if each not in best)}" if best else ""
    raise ValueError(f"it needs a header with the columns {','.join(COLUMNS)}{missing}")


def _names(row: list[str]) -> list[str]:
    return [each.strip().lstrip("\ufeff").casefold() for each in row]


def _rows(text: str, delimiter: str, header_line: int, names: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line, and its cells in the order of COLUMNS."""
    lines, positions = io.StringIO(text, newline=None), [names.index(each) for each in COLUMNS]
    reader = csv.reader(islice(lines, header_line, None), delimiter=delimiter, skipinitialspace=True)
    line, least = header_line + 1, max(positions) + 1
    try:
        for row in reader:
            if "".join(row).strip(" \t\x1a\u00a0"):
                if len(row) < least or "".join(row[len(names) :]).strip():
                    raise ValueError(f"line {line} has {len(row)} cells, and the header has {len(names)}")
                picked = [row[position] for position in positions]
                if len(picked[1]) < len("seconds") or tuple(_names(picked)) != COLUMNS:  # Files that were joined.
                    yield line, picked
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: {error}") from None


def _parse(text: str) -> Trace:
    delimiter, header_line, names = _header(text)
    figures = (cell for _, row in _rows(text, delimiter, header_line, names) for cell in row[1:])
    mark = cells.decimal_mark(figures, likely="." if delimiter == "," else None)
    trace = Trace()
    for line, (workload, *row) in _rows(text, delimiter, header_line, names):
        if not (workload := workload.strip()):
            raise ValueError(f"line {line}: workload is empty")
        trace.add(workload, [_figure(cell, name, mark, line) for name, cell in zip(_FIGURES, row, strict=True)])
    return trace


def _figure(cell: str, column: str, mark: str | None, line: int) -> float:
    most, otherwise = _FIGURES[column]
    try:
        if (value := cells.number(cell, mark)) > most:
            raise ValueError(otherwise)
    except ValueError as error:
        raise ValueError(f"line {line}: {column} {cell[:40]!r} {error}") from None
    return value
