"""A node, in which a setting that has turned bad keeps its last good value."""

from collections.abc import Callable
from functools import partial

from msgspec import structs

from controllers.overcommit import annotations
from koord.api.core import Node
from koord.config import colocation

_CHECKS: tuple[tuple[str, str, Callable[[str], object]], ...] = (
    *(
        (place, key, partial(lambda parse, text: parse(text, []), parse))
        for place, key, parse in colocation.NODE_SETTINGS
    ),
    *(("annotation", key, parse) for key, parse in annotations.PARSERS.items()),
)


class SeenNode(Node, frozen=True, kw_only=True):
    faults: dict[str, str] = {}  # By the key whose stored value is not the one here.

    @classmethod
    def of(cls, node: Node, before: "SeenNode | None" = None) -> "SeenNode":
        """A bad value that had no good one before it stays, and whatever reads it reports it."""
        metadata, faults = node.metadata, {}
        for place, key, parse in _CHECKS if before and before.metadata.uid == metadata.uid else ():
            given, earlier = (getattr(each.metadata, f"{place}s") for each in (node, before) if each)
            is_set = key in given if place == "label" else given.get(key)
            if is_set and earlier.get(key) not in (None, "", given[key]):
                fault = _fault(parse, given[key])
                if fault and not _fault(parse, earlier[key]):
                    kept = getattr(metadata, f"{place}s") | {key: earlier[key]}
                    metadata = structs.replace(metadata, **{f"{place}s": kept})
                    faults[key] = f"{place} {key} is refused, and its last good value holds: {fault}"
        return cls(metadata=metadata, status=node.status, faults=faults)


def _fault(parse: Callable[[str], object], text: str) -> str:
    try:
        parse(text)
    except ValueError as error:
        return str(error)
    return ""
