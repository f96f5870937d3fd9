"""Results go to standard output; progress and warnings to standard error."""

import locale
import sys
import time
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from rich.console import Console
from rich.text import Text

# The fields of Amounts, each with the size and the name of the unit that people read it in.
RESOURCES = (("millicores", 1000, "cores"), ("bytes", 2**30, "GiB"))


def console(*, stderr: bool = False) -> Console:
    """Takes text as text: no markup, emoji or wrapping."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def is_plain() -> bool:
    """Whether the output cannot take block characters. Under LC_ALL=C, Python would write UTF-8 all the same."""
    return not all(each.lower().startswith("utf") for each in (sys.stdout.encoding or "", locale.getencoding()))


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


def spinner(title: str) -> AbstractContextManager[object]:
    """Like `step`, but it leaves nothing behind, and writes nothing into a log."""
    return console(stderr=True).status(Text(title), spinner="line") if sys.stderr.isatty() else nullcontext()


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


def bar(share: float, width: int, colour: str, *, is_plain: bool) -> Text:
    """It reads the same without colour."""
    full, empty = "#." if is_plain else "█░"
    filled = max(0, min(width, round(share * width)))
    return Text.assemble((full * filled, colour), (empty * (width - filled), "dim"))


def cut(line: Text, width: int, *, is_plain: bool) -> Text:
    """To that many columns, with a mark if anything is lost."""
    if is_plain and not line.plain.isascii():
        line = Text(line.plain.encode("ascii", "backslashreplace").decode())
    if line.cell_len <= width:
        return line
    mark, line = "..." if is_plain else "…", line.copy()
    line.truncate(max(0, width - len(mark)))
    return line.append(mark[:width])
