"""Estimates as bars. They read the same without colour."""

from collections.abc import Iterator

from rich.text import Text

from koord.api.amounts import Amounts
from koordctl.estimate.figures import Estimate
from koordctl.terminal import printable

_WIDTH = 16
_RESOURCES = (("millicores", 1000, "cores"), ("bytes", 2**30, "GiB"))


def estimate_lines(each: Estimate, title: str, *, plain_text: bool) -> Iterator[Text]:
    """`plain_text` is for an output that cannot take block characters."""
    sizes = " and ".join(f"{getattr(each.capacity, unit) / size:.1f} {word}" for unit, size, word in _RESOURCES)
    yield Text.assemble((printable(title), "bold"), f": {sizes}")
    if each.used is None:
        yield Text("  metrics-server has no figures for it, so it is left out of the total", "yellow")
        return
    for label, amounts, colour in (
        ("requested", each.requested, "blue"),
        ("used", each.used, "yellow"),
        ("could lend", each.lendable, "green"),
    ):
        yield Text.assemble(f"  {label:<10}", *_bars(amounts, each.capacity, colour, "#." if plain_text else "█░"))


def _bars(amounts: Amounts, capacity: Amounts, colour: str, glyphs: str) -> Iterator[str | tuple[str, str]]:
    for unit, size, word in _RESOURCES:
        value, whole = getattr(amounts, unit), getattr(capacity, unit)
        share = value / whole if whole else 0.0
        filled = max(0, min(_WIDTH, round(share * _WIDTH)))
        yield from (" ", (glyphs[0] * filled, colour), (glyphs[1] * (_WIDTH - filled), "dim"))
        yield f"{share:>5.0%} {value / size:>6.1f} {word}"
