"""The shape of a Pod: each field's type, and how each list merges.

pod_schema.json maps type names to their fields. A field's type is a scalar (see _SCALARS), another type's
name, `{}T` for a map, `[]T` for a list that a patch replaces, `[KEY]T` for one that merges by KEY, or `[*]T`
for one that merges as a set. Fields that it does not list, as on a newer Kubernetes, may hold anything.
"""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import msgspec

from koord.api import quantity

ANY = "any"
AS_SET = "*"
TYPES = msgspec.json.decode(
    files("koord.admission").joinpath("pod_schema.json").read_bytes(), type=dict[str, dict[str, str]]
)

# Of any other kind, only the metadata is known.
OTHER_KIND = "OtherKind"
TYPES[OTHER_KIND] = {"metadata": "ObjectMeta"}

_SCALARS: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "a string (quote it)"),
    "boolean": ((bool,), "true or false"),
    "int32": ((int,), "an integer"),
    "int64": ((int,), "an integer"),
    "IntOrString": ((int, str), "an integer or a string"),
    "Quantity": ((str, int, float), "a quantity"),
}
_BITS = {"int32": 31, "int64": 63}


def field_type(parent: str, field: str) -> str:
    return parent[2:] if parent.startswith("{}") else TYPES.get(parent, {}).get(field, ANY)


def split_list(type_: str) -> tuple[str, str]:
    """The merge key, which is empty if the list is replaced whole, and the type of the items."""
    if not type_.startswith("["):
        return "", ANY
    key, _, item = type_[1:].partition("]")
    return key, item


def type_problems(value: Any, type_: str = "Pod", path: str = "") -> Iterator[str]:
    """What would keep the API server from reading `value`."""
    if value is None or type_ == ANY:
        return
    if type_ in _SCALARS:
        yield from _scalar_problems(value, type_, path)
    elif type_.startswith("["):
        if not isinstance(value, list):
            yield f"{path} must be a list"
            return
        for position, item in enumerate(value):
            yield from type_problems(item, split_list(type_)[1], f"{path}[{position}]")
    elif not isinstance(value, dict):
        yield f"{path or 'it'} must be an object"
    else:
        for field, item in value.items():
            yield from type_problems(item, field_type(type_, field), f"{path}.{field}".removeprefix("."))


def unknown_fields(value: Any, type_: str = "Pod", path: str = "") -> Iterator[str]:
    """The paths of fields that Kubernetes would drop, unless it is newer than this schema."""
    if isinstance(value, list):
        for position, item in enumerate(value):
            yield from unknown_fields(item, split_list(type_)[1], f"{path}[{position}]")
    elif isinstance(value, dict) and type_ in TYPES:
        for field, item in value.items():
            child = f"{path}.{field}".removeprefix(".")
            if field in TYPES[type_]:
                yield from unknown_fields(item, TYPES[type_][field], child)
            elif not field.startswith("$"):
                yield child


def _scalar_problems(value: Any, type_: str, path: str) -> Iterator[str]:
    accepted, description = _SCALARS[type_]
    if type(value) not in accepted:
        yield f"{path} must be {description}, not {msgspec.json.encode(value).decode()[:64]}"
    elif type_ in _BITS and not -(2 ** _BITS[type_]) <= value < 2 ** _BITS[type_]:
        yield f"{path} is too large"
    elif type_ == "Quantity":
        try:
            quantity.parse(value)
        except quantity.QuantityError as error:
            yield f"{path}: {error}"
