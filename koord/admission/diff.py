"""The JSON patch from one document to another. It names only what differs, so all else survives."""

from functools import lru_cache
from typing import Any

from koord.api.meta import Json


def json_patch(old: Any, new: Any) -> list[Json]:
    patch: list[Json] = []
    _compare(old, new, "", patch)
    return patch


def _compare(old: Any, new: Any, path: str, patch: list[Json]) -> None:
    """An edit shares with its original all that it left alone, so most is passed over by identity."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key not in new:
                patch.append({"op": "remove", "path": f"{path}/{_escaped(key)}"})
        for key, value in new.items():
            if key not in old:
                patch.append({"op": "add", "path": f"{path}/{_escaped(key)}", "value": value})
            elif old[key] is not value:
                _compare(old[key], value, f"{path}/{_escaped(key)}", patch)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for position, item in enumerate(new):
            if old[position] is not item:
                _compare(old[position], item, f"{path}/{position}", patch)
    elif old != new:
        patch.append({"op": "replace", "path": path, "value": new})


@lru_cache(maxsize=1024)
def _escaped(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")
