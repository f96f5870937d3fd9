"""vela 1.9 keeps the revisions of our definitions after the definitions have gone. From 1.10 it removes them."""

from koord.api.meta import Kind, Object
from koord.kube.client import Client
from koord.kube.errors import NotFoundError
from koordctl.addon.application import FOLDER

_API, _NAMESPACE = "core.oam.dev/v1beta1", "vela-system"


class DefinitionRevision(Object, frozen=True, kw_only=True):
    KIND = Kind(_API, "DefinitionRevision", "definitionrevisions", namespaced=True)


class _ComponentDefinition(Object, frozen=True, kw_only=True):
    KIND = Kind(_API, "ComponentDefinition", "componentdefinitions", namespaced=True)


class _TraitDefinition(Object, frozen=True, kw_only=True):
    KIND = Kind(_API, "TraitDefinition", "traitdefinitions", namespaced=True)


def orphaned_revisions(client: Client) -> list[DefinitionRevision]:
    try:
        revisions = client.list_all(DefinitionRevision, _NAMESPACE).items
    except NotFoundError:  # There is no KubeVela here.
        return []
    gone = {
        path.stem
        for path in (FOLDER / "definitions").glob("*.cue")
        if not (
            client.get(_ComponentDefinition, path.stem, _NAMESPACE)
            or client.get(_TraitDefinition, path.stem, _NAMESPACE)
        )
    }
    return [each for each in revisions if each.name.rpartition("-v")[0] in gone]
