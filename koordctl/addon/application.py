"""Expanding an Application's components into the objects that KubeVela would apply."""

import graphlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from koord.api.meta import Json, ObjectMeta, Struct
from koordctl.addon import cue
from koordctl.errors import UserError

FOLDER = Path(__file__).resolve().parents[2] / "addon"
API_GROUP = "core.oam.dev"
PLAIN_TYPES = ("k8s-objects", "raw")


class Trait(Struct, frozen=True, kw_only=True):
    type: str
    properties: Any = None


class Component(Struct, frozen=True, kw_only=True):
    name: str
    type: str
    properties: Any = None
    depends_on: tuple[str, ...] = ()
    traits: tuple[Trait, ...] = ()


class ApplicationSpec(Struct, frozen=True, kw_only=True):
    components: tuple[Component, ...]


class Application(Struct, frozen=True, kw_only=True):
    metadata: ObjectMeta = ObjectMeta()
    spec: ApplicationSpec

    def in_order(self) -> list[Component]:
        """Each component after those that it depends on."""
        by_name: dict[str, Component] = {}
        for component in self.spec.components:
            if by_name.setdefault(component.name, component) is not component:
                raise UserError(f"two components are named {component.name}")
        try:
            graph = {name: component.depends_on for name, component in by_name.items()}
            return [by_name[name] for name in graphlib.TopologicalSorter(graph).static_order()]
        except graphlib.CycleError as error:
            raise UserError(f"dependsOn goes round in a circle: {' > '.join(error.args[1])}") from None
        except KeyError as error:
            raise UserError(f"dependsOn names {error}, which is no component") from None


def _definitions() -> dict[str, Path]:
    return {path.stem: path for path in sorted((FOLDER / "definitions").glob("*.cue"))}


def obstacle(component: Component) -> str:
    """Why only KubeVela can render this component, or nothing."""
    if component.type not in (*PLAIN_TYPES, *_definitions()):
        return f"component {component.name} has type {component.type}, which only KubeVela can render"
    if component.traits:
        return f"component {component.name} has the trait {component.traits[0].type}, which only KubeVela can render"
    return ""


def expand(application: Application, component: Component) -> Iterator[Json]:
    if why := obstacle(component):
        raise UserError(why)
    properties = {} if component.properties is None else component.properties
    if not isinstance(properties, dict):
        raise UserError(f"component {component.name}: properties must be an object")
    if component.type in PLAIN_TYPES:
        objects = [properties] if component.type == "raw" else properties.get("objects")
    else:
        objects = [_evaluate(application, component, properties)]
    if not (isinstance(objects, list) and objects):
        raise UserError(f"component {component.name}: properties.objects must list at least one object")
    for item in objects:
        if not (isinstance(item, dict) and item.get("kind") and isinstance(item.get("metadata") or {}, dict)):
            raise UserError(f"component {component.name}: each object needs a kind, and metadata that is an object")
        metadata = {"name": component.name} | (item.get("metadata") or {})
        # The API server ignores a namespace on a cluster-wide object.
        if application.metadata.namespace and component.type in PLAIN_TYPES:
            metadata.setdefault("namespace", application.metadata.namespace)
        yield item | {"metadata": metadata}


def _evaluate(application: Application, component: Component, properties: Json) -> Any:
    context = {
        "name": component.name,
        "appName": application.metadata.name,
        "namespace": application.metadata.namespace or "default",
    }
    given = f"context: {cue.literal(context)}\ntemplate: parameter: {cue.literal(properties)}\n"
    source = _definitions()[component.type].read_text(encoding="utf-8")
    try:
        return cue.export("[template.parameter, template.output]", [source, given])[1]
    except cue.CueError as error:
        raise UserError(f"component {component.name}: {error}") from None
