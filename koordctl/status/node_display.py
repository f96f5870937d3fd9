"""Nodes as bars. Each state is in words too, so they read the same without colour."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.text import Text

from controllers.overcommit.formula import Reason
from koord.api.amounts import ZERO, Amounts
from koordctl import terminal
from koordctl.status.nodes import Figures, Flag, NodeStatus, flag_counts
from koordctl.terminal import RESOURCES, printable

BLOCK_LINES = 3
_COLUMNS = {"requested": "blue", "used": "yellow", "lent": "green", "borrowed": "magenta"}
_LABEL_WIDTH, _FIGURE_WIDTH, _SHARE_WIDTH = 8, 8, 5
_BANDS = 5
_GRAVE = (Flag.SILENT, Flag.EVICTING, Flag.STARVED)


def age(seconds: float) -> str:
    """As kubectl shows one."""
    size, unit = next((pair for pair in ((86400, "d"), (3600, "h"), (60, "m")) if seconds >= 2 * pair[0]), (1, "s"))
    return f"{max(0, int(seconds // size))}{unit}"


def number(value: float) -> str:
    """In five characters."""
    if value >= 99_999.5:
        return f"{value / 1000:.0f}k" if value < 10**7 else f"{value:.0e}"
    return f"{value:.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def _sizes(amounts: Amounts) -> str:
    return " and ".join(f"{_short(getattr(amounts, unit) / size)} {word}" for unit, size, word in RESOURCES)


def _short(value: float) -> str:
    return f"{round(value, 2 if value < 100 else 0):.12g}"


def _style(flag: Flag) -> str:
    return "bold red" if flag in _GRAVE else "cyan" if flag is Flag.SUPPRESSED else "yellow"


class Painter:
    def __init__(self, width: int, *, is_plain: bool, now: float) -> None:
        self._is_plain, self._now = is_plain, now
        self._span = max(4 * (_FIGURE_WIDTH + 1), min(width, 140) - _LABEL_WIDTH)
        self._column = self._span // len(_COLUMNS)
        self._has_shares = width >= 100

    def heads(self) -> Text:
        heads = "".join(f"{name.upper():<{self._column}}" for name in _COLUMNS)
        return Text(f"{'':<{_LABEL_WIDTH}}{heads}".rstrip(), "bold")

    def total(self, nodes: Sequence[NodeStatus], total: Figures) -> Iterator[Text]:
        reasons = Counter(each.reason for each in nodes if each.reason).most_common()
        notes = [Text(", ".join(f"{count} {reason}" for reason, count in reasons))] if reasons else []
        yield from self._block(f"Total of {len(nodes)} nodes", total, notes)
        if total.mid_lent and total.mid_borrowed and total.mid_borrowed != ZERO:
            yield Text(f"  {'mid':<6}{_sizes(total.mid_borrowed)} borrowed, of {_sizes(total.mid_lent)}")

    def node(self, node: NodeStatus) -> Iterator[Text]:
        return self._block(node.name, node.figures, list(self._notes(node)))

    def brief(self, nodes: Sequence[NodeStatus]) -> Iterator[Text]:
        """One line for each, under a line of heads."""
        rows: list[list[str | Text]] = []
        for each in nodes:
            shares = (each.figures.share("used", unit) for unit, _, _ in RESOURCES)
            cells = (Text("?") if it is None else self._bar(it, 5, "yellow").append(f"{it:>5.0%}") for it in shares)
            rows.append([each.name, *cells, Text("; ").join(self._notes(each))])
        return terminal.table(("NODE", "CPU USED", "MEM USED", "STATE"), rows)

    def distribution(self, nodes: Sequence[NodeStatus]) -> Iterator[Text]:
        """How many nodes are in each band of use."""
        column, step = self._span // _BANDS, 100 // _BANDS
        bands = (f"{each * step}-{(each + 1) * step}%" for each in range(_BANDS))
        heads = "".join(f"{each + (' used' if column > 12 else ''):<{column}}" for each in bands)
        yield Text(f"{'Nodes':<{_LABEL_WIDTH}}{heads}".rstrip(), "bold")
        for (unit, _, _), label in zip(RESOURCES, ("CPU", "mem"), strict=True):
            shares = (each.figures.share("used", unit) for each in nodes)
            counts = Counter(min(_BANDS - 1, int(each * _BANDS)) for each in shares if each is not None)
            line = Text(f"  {label:<{_LABEL_WIDTH - 2}}")
            for count in (counts[band] for band in range(_BANDS)):
                line += self._bar(count / len(nodes), column - 7, "yellow").append(f" {count:<6}")
            line.rstrip()
            yield line

    def _block(self, title: str, figures: Figures, notes: list[Text]) -> Iterator[Text]:
        line = Text.assemble((printable(title), "bold"))
        if figures.capacity:
            line.append(f" ({_sizes(figures.capacity)})", "dim")
        yield line + Text("  ") + Text("; ").join(notes) if notes else line
        for unit, size, word in RESOURCES:
            line = Text(f"  {word:<{_LABEL_WIDTH - 2}}")
            for name, colour in _COLUMNS.items():
                amounts, share = getattr(figures, name), figures.share(name, unit)
                text = f" {'?' if amounts is None else number(getattr(amounts, unit) / size):>5}"
                if self._has_shares:
                    text += " " * _SHARE_WIDTH if share is None else f"{share:>{_SHARE_WIDTH}.0%}"
                width = self._column - _FIGURE_WIDTH - (_SHARE_WIDTH if self._has_shares else 0)
                line += (Text(" " * width) if share is None else self._bar(share, width, colour)).append(f"{text}  ")
            line.rstrip()
            yield line

    def _bar(self, share: float, width: int, colour: str) -> Text:
        return terminal.bar(share, width, colour, is_plain=self._is_plain)

    def _notes(self, node: NodeStatus) -> Iterator[Text]:
        flags = [each for each in node.flags if not (each is Flag.SUPPRESSED and Flag.STARVED in node.flags)]
        reason = [Text(node.reason, "green" if node.reason == Reason.LENDING else "")] if node.reason else []
        yield from (Text(printable(self._note(node, each)), _style(each)) for each in flags)
        yield from reason
        if (mid := node.figures.mid_borrowed) and mid != ZERO:
            yield Text(f"mid pods hold {_sizes(mid)}", "dim")

    def _note(self, node: NodeStatus, flag: Flag) -> str:
        silence = self._now - (node.reported_at or 0)
        match flag:
            case Flag.SILENT:
                return f"silent for {age(silence)}" if silence > 0 else f"silent, or its clock is {age(-silence)} ahead"
            case Flag.EVICTING:
                return f"evicting ({node.evictions})"
            case Flag.STARVED | Flag.SUPPRESSED if node.suppression:
                cores = _short(node.suppression.millicores / 1000)
                held = f"suppressed to {cores} core{'' if cores == '1' else 's'}"
                return f"starved: {held}" if flag is Flag.STARVED else held
            case Flag.MISCONFIGURED:
                return f"{flag}: {node.problems[0]}"
        return flag


def flag_words(nodes: Sequence[NodeStatus]) -> list[Text]:
    return [Text(f"{count} {flag}", _style(flag)) for flag, count in flag_counts(nodes).items() if count]
