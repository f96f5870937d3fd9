"""Editing a pod as raw JSON, so that fields we do not know stay as they are."""

from collections.abc import Mapping

import msgspec

from koord.api.meta import Json


def copy_of(pod: Json) -> Json:
    copy: Json = msgspec.json.decode(msgspec.json.encode(pod))
    return copy


def peek(parent: Json, *path: str) -> Json:
    """The object at `path`, or an empty one that is attached to nothing."""
    for key in path:
        parent = parent.get(key) or {}
    return parent


def put(parent: Json, *path: str, values: Mapping[str, object]) -> None:
    """Sets `values` in the object at `path`. It is created only if there is something to set."""
    if not values:
        return
    for key in path:
        if parent.get(key) is None:
            parent[key] = {}
        parent = parent[key]
    parent.update(values)
