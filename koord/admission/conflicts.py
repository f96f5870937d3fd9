"""Where two profiles set one field of a pod differently."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from koord.admission import fields
from koord.admission.fields import Path

_MAX_SHOWN = 64


class Conflict(NamedTuple):
    loser: str
    winner: str
    path: Path
    lost: Any
    won: Any

    def describe(self) -> str:
        return (
            f"profiles {self.loser} and {self.winner} set {fields.show(self.path)} differently "
            f"({_brief(self.lost)}, {_brief(self.won)}); {self.winner} wins, as it is later by name"
        )


def conflicts(writers: Iterable[tuple[str, Mapping[Path, Any]]]) -> Iterator[Conflict]:
    """`writers` has each profile's name and what it sets, in the order in which they apply."""
    standing: dict[Path, tuple[str, Any]] = {}
    wholes: list[Path] = []  # Removed or replaced with all that is inside.
    for name, writes in writers:
        for path, value in writes.items():
            whole = value is None or isinstance(value, dict | list)
            nested = [each for each in (standing if whole else wholes) if each != path and fields.related(each, path)]
            for each in (path, *nested):
                earlier, lost = standing.get(each, (name, value))
                if earlier != name and not _agree(each, lost, path, value):
                    yield Conflict(earlier, name, min(each, path, key=len), lost, value)
                    del standing[each]
            standing[path] = (name, value)
            if whole:
                wholes.append(path)


def _agree(one: Path, its_value: Any, other: Path, other_value: Any) -> bool:
    """One path may lie inside the other."""
    (outer, whole), (inner, part) = sorted(((one, its_value), (other, other_value)), key=lambda each: len(each[0]))
    for step in inner[len(outer) :]:
        whole = whole.get(step) if isinstance(whole, dict) else None
    return fields.same(whole, part, fields.type_at(inner) == "Quantity")


def _brief(value: Any) -> str:
    text = "removed" if value is None else msgspec.json.encode(value).decode()
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}..."
