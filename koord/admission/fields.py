"""Paths to a pod's fields. A list item goes by its merge key, so a path holds when items move."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from koord.admission.pod_schema import AS_SET, field_type, split_list
from koord.api import quantity
from koord.api.meta import Json

Path = tuple[str, ...]


class Item(str):
    """A step into a list."""


class Change(NamedTuple):
    """None stands for absent."""

    path: Path
    old: Any
    new: Any

    @property
    def adds_nothing(self) -> bool:
        """For a pod that exists: a list that has all it should, if in another order or with Kubernetes' own."""
        return isinstance(self.old, list) and isinstance(self.new, list) and all(each in self.old for each in self.new)


def show(path: Path) -> str:
    steps = (f".{step}" if step.isidentifier() and not isinstance(step, Item) else f"[{step}]" for step in path)
    return "".join(steps).removeprefix(".")


def type_at(path: Path) -> str:
    type_ = "Pod"
    for step in path:
        type_ = split_list(type_)[1] if isinstance(step, Item) else field_type(type_, step)
    return type_


def related(one: Path, other: Path) -> bool:
    """Whether one is the other, or lies inside it."""
    return one[: len(other)] == other[: len(one)]


def same(one: Any, other: Any, are_quantities: bool) -> bool:
    try:
        return bool(one == other or (are_quantities and quantity.parse(one) == quantity.parse(other)))
    except (ValueError, TypeError):
        return False


def changes(old: Any, new: Any, type_: str = "Pod", path: Path = ()) -> Iterator[Change]:
    if same(old, new, type_ == "Quantity") or (old in (None, {}) and new in (None, {})):
        return
    key, item_type = split_list(type_)
    if isinstance(old, dict | None) and isinstance(new, dict | None):
        old, new = old or {}, new or {}
        for field in old | new:
            yield from changes(old.get(field), new.get(field), field_type(type_, field), (*path, field))
    elif (before := _by_key(old, key)) is not None and (after := _by_key(new, key)) is not None and before != after:
        for name in before | after:
            if name in before and name in after:
                yield from changes(before[name], after[name], item_type, (*path, name))
            else:
                yield Change((*path, name), before.get(name), after.get(name))
    else:
        yield Change(path, old, new)


def written_by(patch: Any, type_: str = "Pod", path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each field that a strategic merge patch sets, with its value. None removes."""
    key, item_type = split_list(type_)
    if isinstance(patch, dict) and "$patch" in patch:
        kept = {field: value for field, value in patch.items() if not field.startswith("$")}
        yield path, kept if patch["$patch"] == "replace" else None
    elif isinstance(patch, dict):
        for field, value in patch.items():
            if not field.startswith("$"):
                yield from written_by(value, field_type(type_, field), (*path, field))
    elif isinstance(patch, list) and (items := _by_key(patch, key)) is not None:
        for name, item in items.items():
            yield from written_by(item, item_type, (*path, name))
    else:
        yield path, patch


def without(parent: Any, path: Path, value: Any, type_: str = "Pod") -> Any:
    """A copy that lacks the field at `path`, if that holds `value`. A list item that is only a name goes too."""
    key, item_type = split_list(type_)
    if not path:
        return None if same(parent, value, type_ == "Quantity") else parent
    if isinstance(parent, dict) and path[0] in parent:
        child = without(parent[path[0]], path[1:], value, field_type(type_, path[0]))
        emptied = child is None or (not child and child != parent[path[0]])
        return {k: child if k == path[0] else v for k, v in parent.items() if not (emptied and k == path[0])}
    if path[1:] != (key,) and path[0] in (items := _by_key(parent, key) or {}):
        items[Item(path[0])] = without(items[Item(path[0])], path[1:], value, item_type)
        return [item for item in items.values() if item is not None and (key == AS_SET or list(item) != [key])]
    return parent


def _by_key(items: Any, key: str) -> dict[Item, Json] | None:
    """None unless this is a list that merges, and its keys are all there and all different."""
    if not key or not isinstance(items, list | None):
        return None
    found = {}
    for item in items or ():
        name = item if key == AS_SET else item.get(key) if isinstance(item, dict) else None
        if not isinstance(name, str | int) or Item(name) in found:
            return None
        found[Item(name)] = item
    return found
