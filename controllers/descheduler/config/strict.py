"""Reading a part of the configuration, so that an error names the field, the key in a map and the values allowed."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from koord.api.meta import Json, Struct
from koord.config import lenient

S = TypeVar("S", bound=Struct)

_SOME_KEY = "[...]"  # As msgspec writes any key of a map.


def strictly(raw: Json, target: type[S], path: str) -> S:
    """Raises ValueError. So does null in a map or a list, where it is most likely a value left out."""
    unknown: list[str] = []
    known = lenient.normalize(raw, target, unknown, path)
    lenient.refuse_unknown(unknown)
    try:
        return msgspec.convert(known, target)
    except ValueError as error:
        raise ValueError(f"{path}: " * bool(path) + _explained(str(error), known, target)) from None


def _explained(problem: str, known: Json, target: type[Struct]) -> str:
    if not (found := re.search(r" - at `\$\.([A-Za-z0-9.\[\]]+)`\Z", problem)):
        return problem
    cause, place = problem[: found.start()], found[1]
    value: Any = known
    info = inspect.type_info(target)
    for step in re.findall(r"\w+", place):
        if isinstance(info, inspect.StructType):
            value, info = value[step], _bare(next(each.type for each in info.fields if each.encode_name == step))
        elif isinstance(info, inspect.VarTupleType):
            value, info = value[int(step)], _bare(info.item_type)
    if place.endswith(_SOME_KEY) and isinstance(info, inspect.DictType):
        key = next(key for key, item in value.items() if not _suits(item, _bare(info.value_type)))
        place = f"{place.removesuffix(_SOME_KEY)}.{key[:64]}"
    allowed = info.values if isinstance(info, inspect.LiteralType) else ()
    if isinstance(info, inspect.EnumType):
        allowed = tuple(each.value for each in info.cls)
    return f"{cause[:300]} - at `{place}`" + f"; use {', '.join(map(str, allowed))}" * bool(allowed)


def _bare(info: inspect.Type) -> inspect.Type:
    if isinstance(info, inspect.Metadata):
        return _bare(info.type)
    return _bare(info.types[0]) if isinstance(info, inspect.UnionType) else info


def _suits(item: Any, info: inspect.Type) -> bool:
    """The maps hold strings, or numbers within bounds."""
    if not isinstance(info, inspect.IntType | inspect.FloatType):
        return isinstance(item, str)
    kinds = (int,) if isinstance(info, inspect.IntType) else (int, float)
    return type(item) in kinds and bool(info.ge <= item <= info.le)
