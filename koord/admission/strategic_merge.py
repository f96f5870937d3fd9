"""Kubernetes' strategic merge patch, for Pods. It changes neither input."""

from typing import Any

from koord.admission.pod_schema import AS_SET, field_type, split_list
from koord.api.meta import Json

_DIRECTIVE = "$patch"
_RETAIN = "$retainKeys"
_ORDER = "$setElementOrder/"
_REMOVE = "$deleteFromPrimitiveList/"
_DIRECTIVES = (_DIRECTIVE, _RETAIN, _ORDER, _REMOVE)


class PatchError(ValueError):
    """The patch breaks the format's rules. The message says where."""


def apply(pod: Json, patch: Any, type_: str = "Pod") -> Json:
    if not isinstance(patch, dict):
        raise PatchError("patch must be an object with metadata or spec in it")
    return _merge_object(pod, patch, type_, "patch")


def _merge_object(old: Json, patch: Json, type_: str, path: str) -> Json:
    match patch.get(_DIRECTIVE):
        case None:
            merged = _retained(old, patch, path)
        case "replace":
            merged = {}
        case "delete":
            return {}
        case other:
            raise PatchError(f"{path}.{_DIRECTIVE} must be replace or delete, not {other!r}")
    before, list_directives = dict(merged), []
    for field, value in patch.items():
        if field.startswith(_DIRECTIVES):
            list_directives += [(field, value)] if field.startswith((_ORDER, _REMOVE)) else []
            continue
        current, its_type, its_path = merged.get(field), field_type(type_, field), f"{path}.{field}"
        if value is None or (current is None and _is_directive(value, "delete")):
            merged.pop(field, None)
        elif isinstance(value, dict):
            merged[field] = _merge_object(current if isinstance(current, dict) else {}, value, its_type, its_path)
        elif isinstance(value, list):
            merged[field] = _merge_list(current if isinstance(current, list) else [], value, its_type, its_path)
        else:
            merged[field] = value
    for directive, value in list_directives:
        field = directive.partition("/")[2]
        wanted = _as_list(value, f"{path}.{directive}")
        if not isinstance(merged.get(field), list):
            continue
        if directive.startswith(_REMOVE):
            merged[field] = [item for item in merged[field] if item not in wanted]
        elif key := split_list(field_type(type_, field))[0]:
            order = [_identity(item, key, f"{path}.{directive}") for item in wanted]
            merged[field] = _in_order(merged[field], order, before.get(field) or [], key, path)
    return merged


def _retained(old: Json, patch: Json, path: str) -> Json:
    if _RETAIN not in patch:
        return dict(old)
    keys = _as_list(patch[_RETAIN], f"{path}.{_RETAIN}")
    for field, value in patch.items():
        if value is not None and not field.startswith("$") and field not in keys:
            raise PatchError(f"{path} sets {field}, which its {_RETAIN} leaves out")
    return {field: value for field, value in old.items() if field in keys}


def _merge_list(old: list[Any], patch: list[Any], type_: str, path: str) -> list[Any]:
    key, item_type = split_list(type_)
    for item in patch:
        if _is_directive(item, "replace"):
            old = []
        elif _is_directive(item, "delete") and key:
            gone = _identity(item, key, path)
            old = [each for each in old if _identity(each, key, path) != gone]
        elif _is_directive(item):
            raise PatchError(f"{path} cannot take {_DIRECTIVE}: {item[_DIRECTIVE]}")
    items = [item for item in patch if not _is_directive(item)]
    if not key:
        return items

    merged = list(old)
    positions: dict[Any, int] = {}
    for position, item in enumerate(old):
        positions.setdefault(_identity(item, key, path), position)
    order = [_identity(item, key, path) for item in items]
    for identity, item in zip(order, items, strict=True):
        position = positions.setdefault(identity, len(merged))
        if position == len(merged):
            merged.append(item if key == AS_SET else {})
        if key != AS_SET:
            merged[position] = _merge_object(merged[position], item, item_type, f"{path}[{identity}]")
    return _in_order(merged, order, old, key, path)


def _in_order(items: list[Any], order: list[Any], old: list[Any], key: str, path: str) -> list[Any]:
    """Items that `order` names come in that order. Each other one stays ahead of those it was ahead of.

    So a new item goes before the old ones, as with `kubectl patch`.
    """
    rank = {identity: position for position, identity in reversed(list(enumerate(order)))}
    was = {_identity(item, key, path): position for position, item in reversed(list(enumerate(old)))}
    tagged = [(_identity(item, key, path), item) for item in items]
    others = [pair for pair in tagged if pair[0] not in rank]
    result = []
    for identity, item in sorted((pair for pair in tagged if pair[0] in rank), key=lambda pair: rank[pair[0]]):
        while others and was.get(others[0][0], len(old)) < was.get(identity, -1):
            result.append(others.pop(0)[1])
        result.append(item)
    return result + [item for _, item in others]


def _identity(item: Any, key: str, path: str) -> str | int:
    identity = item if key == AS_SET else item.get(key) if isinstance(item, dict) else None
    if not isinstance(identity, str | int):
        raise PatchError(f"each item of {path} must " + ("be a string" if key == AS_SET else f"have a {key}"))
    return identity


def _is_directive(value: Any, which: str | None = None) -> bool:
    return isinstance(value, dict) and _DIRECTIVE in value and which in (None, value[_DIRECTIVE])


def _as_list(value: Any, path: str) -> list[Any]:
    if not isinstance(value, list):
        raise PatchError(f"{path} must be a list")
    return value
