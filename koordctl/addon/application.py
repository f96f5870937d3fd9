"""Expanding an Application's components into the objects that KubeVela would apply."""

import graphlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from koord.api.meta import Json, ObjectMeta, Struct
from koordctl.addon import cue
from koordctl.errors import UserError

FOLDER = Path(__file__).resolve().parents[2] / "addon"
API_GROUP = "core.oam.dev"
PLAIN_TYPES = ("k8s-objects", "raw")


# These decide how objects are kept, and not what they are.
_HARMLESS_POLICIES = ("apply-once", "garbage-collect", "read-only", "resource-update", "shared-resource", "take-over")


# A key that slipped out of `properties` must not be dropped: without its selector a profile matches every pod.
class Trait(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    type: str
    properties: Json | None = None


class Component(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    type: str
    properties: Json | None = None
    depends_on: tuple[str, ...] = ()
    traits: tuple[Trait, ...] = ()
    inputs: tuple[Any, ...] = ()
    outputs: tuple[Any, ...] = ()
    scopes: Json = {}
    external_revision: str = ""


class Policy(Struct, frozen=True, kw_only=True):
    type: str


class ApplicationSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    components: tuple[Component, ...]
    policies: tuple[Policy, ...] = ()
    workflow: Json | None = None

    def obstacle(self) -> str:
        """Why only KubeVela can say where and how the components are applied, or nothing."""
        foreign = [f"the policy {each.type}" for each in self.policies if each.type not in _HARMLESS_POLICIES]
        foreign += ["a workflow"] if self.workflow else []
        return f"it has {foreign[0]}, which only KubeVela can follow" if foreign else ""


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


def _definitions(kind: str) -> dict[str, str]:
    """The source of each of our component or trait definitions."""
    sources = {path.stem: path.read_text(encoding="utf-8") for path in (FOLDER / "definitions").glob("*.cue")}
    return {name: text for name, text in sources.items() if re.search(rf'^\ttype: +"{kind}"$', text, re.MULTILINE)}


def obstacle(component: Component) -> str:
    """Why only KubeVela can render this component, or nothing."""
    foreign = [] if component.type in (*PLAIN_TYPES, *_definitions("component")) else [f"type {component.type}"]
    foreign += [f"the trait {trait.type}" for trait in component.traits if trait.type not in _definitions("trait")]
    foreign += ["inputs"] if component.inputs else []
    return f"component {component.name} has {foreign[0]}, which only KubeVela can render" if foreign else ""


def expand(application: Application, component: Component) -> list[Json]:
    if why := obstacle(component):
        raise UserError(why)
    context: Json = {
        "name": component.name,
        "appName": application.metadata.name,
        "namespace": application.metadata.namespace or "default",
    }
    try:
        if component.type in PLAIN_TYPES:
            objects = list(_plain_objects(component, application.metadata.namespace))
        else:
            objects = _evaluate(_definitions("component")[component.type], component.properties, context, "output")
        for trait in component.traits:  # They apply to the first object only, and all of ours are merge patches.
            source = _definitions("trait")[trait.type]
            errors, patch = _evaluate(source, trait.properties, context | {"output": objects[0]}, "errs", "patch")
            if errors:
                raise UserError(errors[0])
            objects[0] = _merged(objects[0], patch)
    except UserError as error:
        raise UserError(f"component {component.name}: {error}") from None
    return objects


def _plain_objects(component: Component, namespace: str) -> Iterator[Json]:
    properties = component.properties or {}
    objects = [properties] if component.type == "raw" else properties.get("objects")
    if not (isinstance(objects, list) and objects):
        raise UserError("properties.objects must list at least one object")
    for item in objects:
        if not (isinstance(item, dict) and item.get("kind") and isinstance(item.get("metadata") or {}, dict)):
            raise UserError("each object needs a kind, and metadata that is an object")
        # The API server ignores a namespace on a cluster-wide object.
        defaults = {"name": component.name} | ({"namespace": namespace} if namespace else {})
        yield item | {"metadata": defaults | (item.get("metadata") or {})}


def _evaluate(source: str, properties: Json | None, context: Json, *fields: str) -> list[Any]:
    given = f"context: {cue.literal(context)}\ntemplate: parameter: {cue.literal(properties or {})}\n"
    wanted = ", ".join(f"template.{field}" for field in ("parameter", *fields))
    return list(cue.export(f"[{wanted}]", [source, given])[1:])


def _merged(old: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    return old | {key: _merged(old.get(key), value) for key, value in patch.items()}
