"""Rewrites the generated files: the CRDs and the reference from the types and, in a sandbox, the Pod schema."""

import json
import os
from functools import cache
from pathlib import Path

from koord.api import crd
from koord.api.meta import Json, Object
from koord.api.recommendation import AckRecommendation
from koord.kube.client import Client
from koord.kube.transport import Transport
from koordctl import yaml_text
from scripts import fields, reference

ROOT = Path(__file__).resolve().parents[1]
POD_SCHEMA = ROOT / "koord/admission/pod_schema.json"
_SCALAR_TYPES = {"Quantity": "Quantity", "IntOrString": "IntOrString", "Time": "any", "FieldsV1": "any"}


@cache
def definitions() -> dict[str, tuple[type[Object], Json]]:
    """Each custom kind and its CRD, by the name of its files."""
    found = {}
    for kind in crd.CUSTOM_KINDS:
        definition = crd.definition(kind)
        for struct, version in zip(crd.versions_of(kind), definition["spec"]["versions"], strict=True):
            fields.describe(version["schema"]["openAPIV3Schema"], struct)
        found["ack-" * (kind is AckRecommendation) + kind.KIND.plural] = kind, definition
    return found


def crd_files() -> dict[Path, str]:
    header = "# Generated from koord/api by `make generate`.\n"
    return {
        ROOT / f"addon/resources/crds/{name}.yaml": header + yaml_text.dump_documents([definition])
        for name, (_, definition) in definitions().items()
    }


def reference_files() -> dict[Path, str]:
    return {ROOT / "docs" / path: text for path, text in reference.pages(definitions()).items()}


def pod_schema(client: Client) -> str:
    """In the notation of koord/admission/pod_schema.py, one type to a line."""
    schemas = json.loads(client.send("GET", "/openapi/v3/api/v1"))["components"]["schemas"]
    types: dict[str, Json] = {}

    def name_of(field: Json) -> str:
        if reference := field.get("allOf", [field])[0].get("$ref"):
            full_name = reference.rpartition("/")[2]
            name: str = full_name.rpartition(".")[2]
            if name not in _SCALAR_TYPES and name not in types:
                types[name] = {}
                types[name] = {key: name_of(each) for key, each in schemas[full_name].get("properties", {}).items()}
            return _SCALAR_TYPES.get(name, name)
        if field["type"] == "array":
            merges = "merge" in field.get("x-kubernetes-patch-strategy", "")
            return f"[{field.get('x-kubernetes-patch-merge-key', '*') if merges else ''}]{name_of(field['items'])}"
        if field["type"] == "object":
            return "{}" + name_of(field["additionalProperties"])
        return str(field["format"] if field["type"] == "integer" else field["type"])

    name_of({"$ref": "io.k8s.api.core.v1.Pod"})
    return "{\n" + ",\n".join(f'"{name}": {json.dumps(types[name])}' for name in sorted(types)) + "\n}\n"


if __name__ == "__main__":
    for path, text in (crd_files() | reference_files()).items():
        path.write_text(text)
    if "KOORD_SANDBOX" in os.environ:
        POD_SCHEMA.write_text(pod_schema(Client(Transport(agent="generate"))))
