"""The JSON patch from one document to another. It names only what differs, so all else survives."""

from collections.abc import Iterator
from typing import Any

from koord.api.meta import Json


def json_patch(old: Any, new: Any, path: str = "") -> Iterator[Json]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key not in new:
                yield {"op": "remove", "path": _child(path, key)}
        for key, value in new.items():
            if key in old:
                yield from json_patch(old[key], value, _child(path, key))
            else:
                yield {"op": "add", "path": _child(path, key), "value": value}
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from json_patch(before, after, f"{path}/{position}")
    else:
        yield {"op": "replace", "path": path, "value": new}


def _child(path: str, key: str) -> str:
    return f"{path}/{key.replace('~', '~0').replace('/', '~1')}"
