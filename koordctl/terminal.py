"""Results go to standard output; progress and warnings to standard error."""

import sys
import time
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text


def console(*, stderr: bool = False) -> Console:
    """Takes text as text: no markup, emoji or wrapping."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """On one line, and with no character that would steer the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in " ".join(text.split()))


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


def warn_all(texts: Iterable[str]) -> None:
    for text in texts:
        warn(text)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Shows that something slow is under way and, on a terminal, how long it took."""
    screen = console(stderr=True)
    if not screen.is_terminal:
        say(f"{title} ...")
        yield
        return
    started = time.monotonic()
    with screen.status(Text(title)):
        yield
    screen.print(Text.assemble(("done ", "green"), title, (f" ({time.monotonic() - started:.1f} s)", "dim")))


def table(heads: Sequence[str], rows: Iterable[Sequence[str | Text]], *, right: Container[int] = ()) -> Iterator[Text]:
    """As kubectl prints one: never wrapped or cut. `right` are the columns of figures."""
    lines = [[Text(each, "bold") for each in heads]]
    lines += ([cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row] for row in rows)
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    for line in lines:
        padded = []
        for position, (cell, width) in enumerate(zip(line, widths, strict=True)):
            padding = " " * (width - cell.cell_len)
            padded.append(Text.assemble(padding, cell) if position in right else Text.assemble(cell, padding))
        (joined := Text("  ").join(padded)).rstrip()
        yield joined
