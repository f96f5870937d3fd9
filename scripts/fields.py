"""What each field of a custom kind means: the string under it in koord/api, or else its type's docstring.

Python drops such strings, so they are read from the source, and cost the running components nothing.
"""

import ast
import inspect
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import msgspec
from msgspec import inspect as types

from koord.api.meta import Json, Object

_UNBOUNDED = 2**31 - 1  # From here on, a bound is only that of the integer's width.


class Field(NamedTuple):
    name: str  # In JSON.
    text: str
    inner: type[msgspec.Struct] | None  # The struct that it holds: one, or a list or a map of them.


def fields_of(struct: type[msgspec.Struct]) -> Iterator[Field]:
    """Not a kind's metadata, which the API server describes itself."""
    texts = {name: text for base in reversed(struct.__mro__) for name, text in _strings_under_fields(base).items()}
    for each in msgspec.structs.fields(struct):
        if not (issubclass(struct, Object) and each.name == "metadata"):
            inner = _struct_in(types.type_info(each.type))
            yield Field(each.encode_name, texts.get(each.name) or (summary(inner) if inner else ""), inner)


def summary(struct: type[msgspec.Struct]) -> str:
    return " ".join((struct.__doc__ or "").split())


def element(schema: Json) -> Json:
    """The schema of a list's or a map's values, and else the schema itself."""
    return schema.get("items") or schema.get("additionalProperties") or schema


def describe(schema: Json, struct: type[msgspec.Struct]) -> None:
    """Gives each field in the struct's schema its description. `kubectl explain` shows no bounds, so that has them."""
    for field in fields_of(struct):
        own = schema["properties"][field.name]
        own.pop("description", None)
        if field.inner:
            element(own).pop("description", None)
            describe(element(own), field.inner)
        if field.text:
            schema["properties"][field.name] = {"description": " ".join([field.text, *_bounds(own)])} | own


def _bounds(schema: Json) -> Iterator[str]:
    least, most = (
        schema[key] if abs(schema.get(key, _UNBOUNDED)) < _UNBOUNDED else None for key in ("minimum", "maximum")
    )
    if (least, most) == (0, 1):
        yield "0 or 1."
    elif least is not None:
        yield f"At least {least}." if most is None else f"From {least} to {most}."
    if "minItems" in schema:
        yield f"At least {schema['minItems']}."
    if "maxItems" in schema:
        yield f"At most {schema['maxItems']}."


def _struct_in(info: types.Type) -> type[msgspec.Struct] | None:
    match info:
        case types.StructType():
            return info.cls
        case types.UnionType():
            return next(filter(None, map(_struct_in, info.types)), None)
        case types.VarTupleType(item_type=inner) | types.DictType(value_type=inner) | types.Metadata(type=inner):
            return _struct_in(inner)
    return None


@cache
def _strings_under_fields(base: type) -> dict[str, str]:
    if not base.__module__.startswith("koord."):
        return {}
    (definition,) = ast.parse(inspect.getsource(base)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found
