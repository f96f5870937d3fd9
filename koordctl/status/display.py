"""The screen, and what gives way when it is small."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

from koord.api.lifecycle import Phase
from koord.api.times import format_time
from koordctl import terminal
from koordctl.status.components import Component
from koordctl.status.node_display import BLOCK_LINES, Painter, age, flag_words
from koordctl.status.nodes import NodeStatus
from koordctl.status.overview import Overview
from koordctl.terminal import printable

_PHASES = {
    Phase.ABSENT: "The addon is not installed there; if it runs elsewhere, give --addon-namespace.",
    Phase.PAUSED: "koordctl cleanup has paused the addon, so nothing is lent or protected.",
    Phase.REMOVING: "The addon or its manager is switched off, so nothing is being published.",
}
_LABEL_WIDTH = 9
_MANY_NODES = 10  # More get a distribution.
_FEWEST_BLOCKS = 4  # With room for fewer, nodes get a line each.
_PIPED_NODES, _PIPED_ACTIVITY = 20, 10
_CALM_OUTCOMES = ("Succeeded", "WouldEvict", "Descheduled", "Running", "Pending")


class Page(NamedTuple):
    width: int = 80
    height: int | None = None  # A terminal's, which the lines are then cut to fit.
    is_plain: bool = False
    shows_all: bool = False


def lines(overview: Overview, page: Page, notices: Sequence[str] = ()) -> list[Text]:
    """`notices` go under the title."""
    painter, nodes = Painter(page.width, is_plain=page.is_plain, now=overview.at), overview.nodes
    top = [_title(overview), *(Text(printable(each), "bold red") for each in notices), *_health(overview, page.width)]
    if len(nodes) > 1:
        top += _row("Nodes", flag_words(nodes), page.width)
    summary = [painter.heads(), *(painter.total(nodes, overview.total) if len(nodes) > 1 else ())] if nodes else []
    is_spread = len(nodes) > _MANY_NODES and overview.total.used and overview.total.capacity
    spread = list(painter.distribution(nodes)) if is_spread else []
    if page.height is None or page.shows_all:
        listed = _nodes(painter, nodes, BLOCK_LINES * len(nodes) if page.shows_all else BLOCK_LINES * _PIPED_NODES + 1)
        recent = _recent(overview, None if page.shows_all else _PIPED_ACTIVITY)
        return _joined([top, spread, summary + listed, recent], gaps=3)

    room = page.height - len(top) - len(summary) - len(spread)
    recent = _recent(overview, max(1, room // 4, room - BLOCK_LINES * len(nodes) - 4))
    listed = _nodes(painter, nodes, room - len(recent) - (3 if page.height > 30 else 0))
    parts = _joined([top, spread, summary + listed, recent], gaps=room - len(recent) - len(listed))
    return [terminal.cut(each, page.width, is_plain=page.is_plain) for each in parts[: page.height]]


def _joined(sections: list[list[Text]], *, gaps: int) -> list[Text]:
    """With blank lines between them, if there is room for all of those."""
    sections = [each for each in sections if each]
    gap = [Text()] if gaps >= len(sections) - 1 else []
    return [line for each in sections for line in (*gap, *each)][len(gap) :]


def _title(overview: Overview) -> Text:
    phase, name = overview.addon.phase, " ".join(filter(None, ("koordinator", overview.version)))
    title = Text.assemble((printable(name), "bold"), f" in {printable(overview.addon.namespace)}")
    if phase:
        title.append(": ").append(phase, "green" if phase is Phase.ACTIVE else "bold red")
    return title.append(f"  {format_time(overview.at)}", "dim")


def _health(overview: Overview, width: int) -> Iterator[Text]:
    if overview.addon.phase in _PHASES:
        yield Text(_PHASES[overview.addon.phase], "yellow")
    found = overview.components
    ready = (_state(each, f"{each.ready}/{each.wanted}") for each in found if each.wanted is not None)
    yield from _row("Ready", ready, width)
    # A pod is known by the end of its name.
    yield from _row("Leaders", (_state(it, it.leader.rpartition("-")[2]) for it in found if it.leader), width)
    problems = [f"{each.name}: {', and '.join(each.problems)}" for each in found if each.problems]
    for problem in (*problems, *overview.problems):
        yield Text(f"{'Problem':<{_LABEL_WIDTH}}{printable(problem)}", "bold red")


def _state(component: Component, text: str) -> Text:
    return Text.assemble(f"{component.name} ", (printable(text), "bold red" if component.problems else "green"))


def _row(label: str, words: Iterable[Text], width: int) -> Iterator[Text]:
    """Wrapped between the words. Without any, there is no row."""
    line = None
    for word in words:
        if line is None:
            line = Text.assemble((f"{label:<{_LABEL_WIDTH}}", "bold"), word)
        elif line.cell_len + 2 + word.cell_len <= width:
            line = Text.assemble(line, "  ", word)
        else:
            yield line
            line = Text.assemble(" " * _LABEL_WIDTH, word)
    if line is not None:
        yield line


def _nodes(painter: Painter, nodes: list[NodeStatus], room: int) -> list[Text]:
    if BLOCK_LINES * len(nodes) <= room or not nodes:
        return [line for each in nodes for line in painter.node(each)]
    pressing = sorted(nodes, key=lambda each: (each.rank, -each.figures.load, each.name))
    if (count := (room - 1) // BLOCK_LINES) >= _FEWEST_BLOCKS:
        shown = [line for each in pressing[:count] for line in painter.node(each)]
    elif len(nodes) < room:
        return list(painter.brief(nodes))
    else:
        shown = list(painter.brief(pressing[:count])) if (count := max(0, room - 2)) else []
    return [*shown, Text(f"{len(nodes) - count} of {len(nodes)} nodes are not shown; --all shows them", "dim")]


def _recent(overview: Overview, most: int | None) -> list[Text]:
    """Migrations that are under way, and then the latest of either kind."""
    evictions, migrations = overview.evictions, overview.migrations
    kinds = [(word, its) for word, its in (("eviction", evictions), ("migration", migrations)) if its is not None]
    if not kinds:
        return []
    entries = [(True, -each.at, each.outcome, each.pod, each.node or "", each.message) for each in evictions or ()]
    for each in migrations or ():
        route = f"{each.node or '?'} -> {each.target}" if each.target else each.node or ""
        entries.append((not each.is_open, -each.at, each.phase, each.pod, route, each.message))
    shown = sorted(entries)[:most]
    counts = " and ".join(f"{len(its) or 'no'} {word}{'' if len(its) == 1 else 's'}" for word, its in kinds)
    title = Text.assemble((f"Last {age(overview.since_seconds)}", "bold"), f": {counts}")
    if len(shown) < len(entries):
        title.append(f"; {len(entries) - len(shown)} not shown", "dim")
    rows: list[list[str | Text]] = [
        [f"{age(overview.at + minus_at)} ago", _outcome(outcome), pod, place, Text(printable(message), "dim")]
        for _, minus_at, outcome, pod, place, message in shown
    ]
    _, *table = terminal.table([""] * 5, rows, right=[0])
    return [title, *(Text("  ") + each for each in table)]


def _outcome(outcome: str) -> Text:
    word = {"Succeeded": "Moved", "Running": "Moving", "Pending": "ToMove", "Failed": "MoveFailed"}.get(outcome)
    return Text(word or printable(outcome), "cyan" if outcome in _CALM_OUTCOMES else "yellow")
