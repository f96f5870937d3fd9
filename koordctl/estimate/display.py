"""Estimates as bars. They read the same without colour."""

from collections.abc import Iterator

from rich.text import Text

from koord.api.amounts import Amounts
from koordctl.estimate.figures import Estimate
from koordctl.terminal import RESOURCES, bar, printable

_WIDTH = 16


def estimate_lines(each: Estimate, title: str, *, plain_text: bool) -> Iterator[Text]:
    """`plain_text` is for an output that cannot take block characters."""
    sizes = " and ".join(f"{getattr(each.capacity, unit) / size:.1f} {word}" for unit, size, word in RESOURCES)
    yield Text.assemble((printable(title), "bold"), f": {sizes}")
    if each.used is None:
        yield Text("  metrics-server has no figures for it, so it is left out of the total", "yellow")
        return
    for label, amounts, colour in (
        ("requested", each.requested, "blue"),
        ("used", each.used, "yellow"),
        ("could lend", each.lendable, "green"),
    ):
        yield Text.assemble(f"  {label:<10}", *_bars(amounts, each.capacity, colour, plain_text))


def _bars(amounts: Amounts, capacity: Amounts, colour: str, is_plain: bool) -> Iterator[str | Text]:
    for unit, size, word in RESOURCES:
        value, whole = getattr(amounts, unit), getattr(capacity, unit)
        share = value / whole if whole else 0.0
        yield from (" ", bar(share, _WIDTH, colour, is_plain=is_plain))
        yield f"{share:>5.0%} {value / size:>6.1f} {word}"
