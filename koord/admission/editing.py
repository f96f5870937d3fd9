"""Editing a pod as raw JSON, so that fields we do not know stay as they are.

Nothing is changed in place. An edit copies the objects along its path and shares the rest, which is what
makes both the edit and the later diff cheap.
"""

from collections.abc import Callable, Mapping

from koord.api.meta import Json


def peek(parent: Json, *path: str) -> Json:
    """The object at `path`, or an empty one."""
    for key in path:
        parent = parent.get(key) or {}
    return parent


def updated(parent: Json, *path: str, values: Mapping[str, object]) -> Json:
    """With `values` set in the object at `path`, where None removes. That object exists only if it must."""
    if not values:
        return parent
    if path:
        child = parent.get(path[0]) or {}
        edited = updated(child, *path[1:], values=values)
        return parent if edited is child else {**parent, path[0]: edited}
    result = {**parent, **values}
    if None in values.values():
        result = {key: value for key, value in result.items() if value is not None or key not in values}
    return parent if result == parent else result


def with_resources(pod: Json, edit: Callable[[Json], Json]) -> Json:
    """With `edit` applied to the resources of every container. It returns what it was given for no change."""
    spec, lists = peek(pod, "spec"), {}
    for field in ("initContainers", "containers"):
        for position, container in enumerate(spec.get(field) or ()):
            before = container.get("resources") or {}
            if (after := edit(before)) is not before:
                if field not in lists:
                    lists[field] = list(spec[field])
                lists[field][position] = {**container, "resources": after}
    return {**pod, "spec": {**spec, **lists}} if lists else pod


def with_containers(pod: Json, edit: Callable[[Json], Json]) -> Json:
    """With `edit` applied to every container."""
    spec = peek(pod, "spec")
    lists = {field: list(map(edit, spec[field])) for field in ("initContainers", "containers") if spec.get(field)}
    return updated(pod, "spec", values=lists)
