"""The entries of a key that are for some nodes only. A node gets the first that matches, so none should overlap."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple, Protocol, TypeVar

from koord.api.bits import positions
from koord.api.meta import Object, T
from koord.api.selector import LabelSelector
from koord.api.selector_index import SelectorIndex

MAX_ENTRIES = 1000
_MAX_LABEL_SETS = 64  # For one selector. Their number is a product, and so can be astronomic.


class Entry(NamedTuple):
    where: str
    name: str
    selector: LabelSelector | None

    @property
    def title(self) -> str:
        return f"{self.where} ({self.name[:64]})" if self.name else self.where


class _ForNodes(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def node_selector(self) -> LabelSelector | None: ...


ForNodes = TypeVar("ForNodes", bound=_ForNodes)


def placed(node_configs: Sequence[ForNodes], warnings: list[str]) -> tuple[tuple[Entry, ForNodes], ...]:
    found = [Entry(f"nodeConfigs[{n}]", each.name, each.node_selector) for n, each in enumerate(node_configs)]
    warnings += unusable(found)
    return tuple(zip(found, node_configs, strict=True))


def first_match(layers: Iterable[tuple[Entry, T]], labels: Mapping[str, str]) -> T | None:
    return next((layer for entry, layer in layers if entry.selector and entry.selector.matches(labels)), None)


def unusable(entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        if why := "it has no nodeSelector" if entry.selector is None else next(entry.selector.problems(), ""):
            yield f"{entry.title} matches no node: {why}"


def problems(entries: Sequence[Entry], *, names_required: bool) -> list[str]:
    if len(entries) > MAX_ENTRIES:
        return [f"it has {len(entries)} entries for nodes, and at most {MAX_ENTRIES} are allowed"]
    found = []
    uses = Counter(entry.name for entry in entries)
    for entry in entries:
        if entry.selector is None or entry.selector == LabelSelector():
            found.append(f"{entry.title} needs a nodeSelector that is not empty")
        else:
            found += (f"{entry.title}: nodeSelector: {problem}" for problem in entry.selector.problems())
        if names_required and (not entry.name or uses[entry.name] > 1):
            found.append(f"{entry.title} needs a name of its own")
    if found:
        return found
    overlaps = Overlaps(entries)
    for labels in (labels for entry in entries if entry.selector for labels in _label_sets(entry.selector)):
        if both := overlaps.among(labels):
            return [f"a node labelled {','.join(map('='.join, labels.items())) or 'with nothing'} would match {both}"]
    return []


class Overlaps:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._index = SelectorIndex(
            None if each.selector is None or any(each.selector.problems()) else each.selector for each in entries
        )

    def among(self, labels: Mapping[str, str]) -> str:
        """Names two entries that both match, or gives nothing."""
        matched = [self._entries[each].title for each in islice(positions(self._index.matching(labels)), 2)]
        return f"both {matched[0]} and {matched[1]}" if len(matched) == 2 else ""

    def on_nodes(self, nodes: Iterable[Object]) -> Iterator[str]:
        for node in nodes:
            if both := self.among(node.metadata.labels):
                yield f"node {node.name} matches {both}"


def _label_sets(selector: LabelSelector) -> Iterator[dict[str, str]]:
    """Its matchLabels, with one of the listed values for each expression."""
    listed = [[(each.key, value) for value in each.values] for each in selector.match_expressions if each.values]
    for choice in islice(product(*listed), _MAX_LABEL_SETS):
        yield selector.match_labels | dict(choice)
