"""The addon, or Applications that use it, as a list of objects in the order to apply them."""

from collections.abc import Iterable

from koord.api.meta import Json, convert
from koordctl import manifests
from koordctl.addon import cue
from koordctl.addon.application import API_GROUP, FOLDER, Application, expand
from koordctl.errors import UserError
from koordctl.manifests import Manifest
from koordctl.yaml_text import load_documents


def metadata() -> Json:
    document: Json = next(load_documents((FOLDER / "metadata.yaml").read_text(encoding="utf-8")))[1]
    return document


def render_addon(parameters: Json) -> list[Json]:
    files = [FOLDER / "parameter.cue", FOLDER / "template.cue", *sorted((FOLDER / "resources").rglob("*.cue"))]
    sources = [path.read_text(encoding="utf-8") for path in files]
    given = f"context: metadata: {cue.literal(metadata())}\nparameter: {cue.literal(parameters)}\n"
    cue.export("parameter", [sources[0], given])  # Alone first, so that an error is about the parameter.
    raw = cue.export("output", [*sources, given])
    plain = manifests.read(map(str, sorted((FOLDER / "resources").rglob("*.yaml"))))
    raw["spec"]["components"].insert(
        0,
        {
            "name": f"{metadata()['name']}-resources",
            "type": "k8s-objects",
            "properties": {"objects": [each.body for each in plain]},
        },
    )
    return _objects(convert(raw, Application))


def is_application(manifest: Manifest) -> bool:
    return manifest.kind == "Application" and manifest.group == API_GROUP


def render_files(found: Iterable[Manifest]) -> list[Json]:
    """Objects beside the Applications pass through, so that nothing in a file is lost."""
    objects = []
    for manifest in found:
        if not is_application(manifest):
            objects.append(manifest.body)
            continue
        application = manifest.typed(Application)
        try:
            objects += _objects(application)
        except UserError as error:
            raise manifest.error(error) from None
    return objects


def _objects(application: Application) -> list[Json]:
    return [item for component in application.in_order() for item in expand(application, component)]
