"""CustomResourceDefinitions, generated from the types. scripts/fields.py adds the fields' descriptions."""

import msgspec

from koord.api.columns import COLUMNS
from koord.api.meta import Json, Object
from koord.api.topology import NodeResourceTopology, NodeResourceTopologyV1alpha2

CUSTOM_KINDS = tuple(COLUMNS)
# Other projects install this CRD too, so ours serves all that theirs does, and stores the same version.
_LATER_VERSIONS: dict[type[Object], tuple[type[Object], ...]] = {NodeResourceTopology: (NodeResourceTopologyV1alpha2,)}
# The API server demands this of a kind in one of Kubernetes' own groups.
_APPROVALS = {"topology.node.k8s.io": "https://github.com/kubernetes/enhancements/pull/1870"}
_KEPT = ("description", "type", "format", "enum", "pattern", "minimum", "maximum", "minItems", "maxItems", "required")


def _structural(schema: Json, definitions: Json) -> Json:
    """JSON Schema in the form that the API server demands: no references, and one type for each field."""
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        return _structural(definitions[reference.rpartition("/")[2]] | schema, definitions)
    choices = [choice for choice in schema.pop("anyOf", []) if choice.get("type") != "null"]
    if len(choices) == 1:
        return _structural(choices[0] | schema, definitions)
    result = {key: schema[key] for key in _KEPT if schema.get(key, []) != []}
    if "x-default" in schema:
        result["default"] = schema["x-default"]
    if choices:
        result |= {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}
    elif "enum" in schema:
        result["type"] = "string"
    elif "items" in schema:
        result["items"] = _structural(schema["items"], definitions)
    elif "properties" in schema:
        if fields := schema["properties"]:
            result["properties"] = {name: _structural(field, definitions) for name, field in fields.items()}
    elif schema.get("additionalProperties"):
        result["additionalProperties"] = _structural(schema["additionalProperties"], definitions)
    elif schema.get("type", "object") == "object":
        result["x-kubernetes-preserve-unknown-fields"] = True
    return result


def _version(custom: type[Object], columns: list[Json], *, is_stored: bool) -> Json:
    (root,), definitions = msgspec.json.schema_components([custom])
    schema = _structural(root, definitions)
    schema["properties"] |= {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
    }
    return {
        "name": custom.KIND.api_version.partition("/")[2],
        "served": True,
        "storage": is_stored,
        **({} if issubclass(custom, NodeResourceTopology) else {"subresources": {"status": {}}}),
        "additionalPrinterColumns": [dict(each) for each in columns],
        "schema": {"openAPIV3Schema": schema},
    }


def versions_of(custom: type[Object]) -> tuple[type[Object], ...]:
    """The last one is stored."""
    return custom, *_LATER_VERSIONS.get(custom, ())


def definition(custom: type[Object]) -> Json:
    kind, versions = custom.KIND, versions_of(custom)
    group = kind.api_version.partition("/")[0]
    columns = [each.as_json() for each in COLUMNS[custom]]
    approval = {"annotations": {"api-approved.kubernetes.io": _APPROVALS[group]}} if group in _APPROVALS else {}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{group}", **approval},
        "spec": {
            "group": group,
            "scope": "Namespaced" if kind.namespaced else "Cluster",
            "names": {
                "kind": kind.name,
                "listKind": f"{kind.name}List",
                "plural": kind.plural,
                "singular": kind.name.lower(),
                **({"shortNames": list(kind.short_names)} if kind.short_names else {}),
            },
            "versions": [_version(each, columns, is_stored=each is versions[-1]) for each in versions],
        },
    }
