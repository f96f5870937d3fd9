"""Reading settings as Koordinator does: any case in field names, null for unset, unknown fields ignored."""

import difflib
import json
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from koord.api.meta import Json, T, convert, is_shallow

S = TypeVar("S", bound=msgspec.Struct)

_MAX_ANNOTATION = 8192
_MAX_DEPTH = 50
_TOO_DEEP = f"JSON is nested over {_MAX_DEPTH} deep"


def load_object(text: str) -> Json:
    """Raises ValueError. An editor's byte order mark survives `kubectl create configmap --from-file`."""
    text = text.removeprefix("\ufeff")
    try:
        try:
            value = msgspec.json.decode(text)
        except msgspec.ValidationError:  # A number such as 1e400. As infinity, it is refused by its field's name.
            value = json.loads(text)
            json.dumps(value, ensure_ascii=False).encode()  # Unlike msgspec, it lets half a surrogate pair through.
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if not is_shallow(value, _MAX_DEPTH):
        raise ValueError(_TOO_DEEP)
    if not isinstance(value, dict | None):
        raise ValueError("expected a JSON object")
    return value or {}


def parse(text: str, target: type[S], ignored: list[str]) -> S:
    """Raises ValueError, which names the field."""
    return convert(normalize(load_object(text), target, ignored), target)


def parse_annotation(text: str, target: type[S]) -> S:
    """An unknown field may be a later version's, unless nothing else is there."""
    unknown: list[str] = []
    known = normalize(load_object(text), target, unknown)
    if not known:
        refuse_unknown(unknown)
    return convert(known, target)


def annotation(given: Mapping[str, str], key: str, target: type[S]) -> S | None:
    """None if it is absent or blank. Raises ValueError, which names it."""
    try:
        if len(text := given.get(key, "")) > _MAX_ANNOTATION:
            raise ValueError(f"it is over {_MAX_ANNOTATION} characters long")
        return parse_annotation(text, target) if text.strip() else None
    except ValueError as error:
        raise ValueError(f"annotation {key} is malformed: {error}") from None


def normalize(raw: Any, target: type[msgspec.Struct], ignored: list[str], path: str = "") -> Any:
    """`raw` with the field names that `target` has. A sentence for each other field is added to `ignored`."""
    return _normalize(raw, inspect.type_info(target), ignored, path)


def refuse_unknown(ignored: list[str]) -> None:
    """Raises ValueError for the first field that `normalize` passed over, if there was one."""
    if ignored:
        raise ValueError(ignored[0].replace(" is ignored", ""))


def _normalize(raw: Any, info: inspect.Type, ignored: list[str], path: str) -> Any:
    if isinstance(info, inspect.Metadata):
        return _normalize(raw, info.type, ignored, path)
    if isinstance(info, inspect.UnionType):
        return _normalize(raw, info.types[0], ignored, path)
    if isinstance(info, inspect.VarTupleType) and isinstance(raw, list):
        return [_normalize(item, info.item_type, ignored, f"{path}[{n}]") for n, item in enumerate(raw)]
    if isinstance(info, inspect.DictType) and isinstance(raw, dict):
        return {key: _normalize(item, info.value_type, ignored, f"{path}.{key[:64]}") for key, item in raw.items()}
    if not (isinstance(info, inspect.StructType) and isinstance(raw, dict)):
        return raw
    fields = {field.encode_name.lower(): field for field in info.fields}
    result = {}
    for name, value in raw.items():
        where = f"{path}.{name[:64]}".removeprefix(".")
        if (field := fields.get(name.lower())) is None:
            close = difflib.get_close_matches(name[:64].lower(), fields, n=1) if len(ignored) < 20 else []
            hint = f"; did you mean {fields[close[0]].encode_name}?" if close else ""
            ignored.append(f"unknown field {where} is ignored{hint}")
        elif value is not None:
            result[field.encode_name] = _normalize(value, field.type, ignored, where)
    return result


def convert_at(raw: Any, target: type[T], path: str) -> T:
    """For a part of a document: an error gives the field's path from the document's root."""
    try:
        return convert(raw, target)
    except ValueError as error:
        raise ValueError(str(error).replace("`$", f"`$.{path}")) from None
