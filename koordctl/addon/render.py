"""The addon, or Applications that use it, as a list of objects in the order to apply them."""

from collections.abc import Iterable

from koord.api.meta import Json
from koordctl import manifests
from koordctl.addon import cue
from koordctl.addon.application import API_GROUP, FOLDER, Application, expand
from koordctl.errors import UserError
from koordctl.manifests import Manifest
from koordctl.yaml_text import load_documents


def metadata() -> Json:
    document: Json = next(load_documents((FOLDER / "metadata.yaml").read_text(encoding="utf-8")))[1]
    return document


def check_parameters(parameters: Json) -> None:
    """Alone, so that an error is about the parameter and not about what was made from it."""
    schema = (FOLDER / "parameter.cue").read_text(encoding="utf-8")
    cue.export("parameter", [schema, f"parameter: {cue.literal(parameters)}\n"])


def render_addon(parameters: Json) -> list[Json]:
    files = [FOLDER / "parameter.cue", FOLDER / "template.cue", *sorted((FOLDER / "resources").rglob("*.cue"))]
    sources = [path.read_text(encoding="utf-8") for path in files]
    given = f"context: metadata: {cue.literal(metadata())}\nparameter: {cue.literal(parameters)}\n"
    try:
        components = cue.export("[parameter, requirements, _components]", [*sources, given])[-1]
    except cue.CueError:
        check_parameters(parameters)
        raise
    plain = manifests.read(map(str, sorted((FOLDER / "resources").rglob("*.yaml"))))
    return [*(each.body for each in plain), *(item for component in components for item in component["objects"])]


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
        if why := application.spec.obstacle():
            raise manifest.error(why)
        try:
            objects += (item for component in application.in_order() for item in expand(application, component))
        except UserError as error:
            raise manifest.error(error) from None
    return objects
