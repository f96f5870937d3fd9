"""CustomResourceDefinitions, generated from the types."""

import msgspec

from koord.api.cgroups import Cgroups
from koord.api.device import Device
from koord.api.meta import Json, Object
from koord.api.migration import PodMigrationJob
from koord.api.nodemetric import NodeMetric
from koord.api.nodeslo import NodeSLO
from koord.api.profile import ClusterColocationProfile
from koord.api.recommendation import AckRecommendation, Recommendation, RecommendationCheckpoint, RecommendationProfile
from koord.api.reservation import Reservation
from koord.api.topology import NodeResourceTopology, NodeResourceTopologyV1alpha2

_AGE = ("Age", "date", ".metadata.creationTimestamp")
_CONFIDENCE = ("History", "string", '.status.conditions[?(@.type=="LowConfidence")].reason')
# Each custom kind, with its columns for `kubectl get`.
CUSTOM_KINDS: dict[type[Object], list[tuple[str, str, str]]] = {
    ClusterColocationProfile: [
        ("QoS", "string", ".spec.qosClass"),
        ("Priority", "string", ".spec.priorityClassName"),
        ("Scheduler", "string", ".spec.schedulerName"),
        _AGE,
    ],
    NodeMetric: [
        ("CPU", "string", ".status.nodeMetric.nodeUsage.resources.cpu"),
        ("Memory", "string", ".status.nodeMetric.nodeUsage.resources.memory"),
        ("Reported", "date", ".status.updateTime"),
        _AGE,
    ],
    NodeSLO: [
        ("Thresholds", "boolean", ".spec.resourceUsedThresholdWithBE.enable"),
        ("Burst", "string", ".spec.cpuBurstStrategy.policy"),
        _AGE,
    ],
    Cgroups: [
        ("Phase", "string", ".status.phase"),
        ("Matched", "integer", ".status.matchedPods"),
        ("Applied", "integer", ".status.appliedPods"),
        _AGE,
        ("Message", "string", ".status.message"),
    ],
    Reservation: [
        ("Phase", "string", ".status.phase"),
        _AGE,
        ("Node", "string", ".status.nodeName"),
        ("TTL", "string", ".spec.ttl"),
        ("Expires", "string", ".spec.expires"),
    ],
    PodMigrationJob: [
        ("Phase", "string", ".status.phase"),
        ("Status", "string", ".status.status"),
        _AGE,
        ("Node", "string", ".status.nodeName"),
        ("PodNamespace", "string", ".spec.podRef.namespace"),
        ("Pod", "string", ".spec.podRef.name"),
        ("NewPod", "string", ".status.podRef.name"),
        ("Reason", "string", ".status.reason"),
    ],
    NodeResourceTopology: [("Policy", "string", ".topologyPolicies[0]"), _AGE],
    Device: [_AGE],
    RecommendationProfile: [
        ("Kinds", "string", ".spec.controllerKind"),
        ("Namespaces", "string", ".spec.enabledNamespaces"),
        _AGE,
    ],
    AckRecommendation: [
        ("Kind", "string", ".spec.workloadRef.kind"),
        ("Workload", "string", ".spec.workloadRef.name"),
        ("CPU", "string", ".status.recommendResources.containerRecommendations[0].target.cpu"),
        ("Memory", "string", ".status.recommendResources.containerRecommendations[0].target.memory"),
        _CONFIDENCE,
        _AGE,
    ],
    Recommendation: [
        _AGE,
        ("Type", "string", ".spec.target.type"),
        ("Kind", "string", ".spec.target.workload.kind"),
        ("Name", "string", ".spec.target.workload.name"),
        ("LastUpdateTime", "date", ".status.updateTime"),
        ("CPU", "string", ".status.podStatus.containerStatuses[0].resources.cpu"),
        ("Memory", "string", ".status.podStatus.containerStatuses[0].resources.memory"),
        _CONFIDENCE,
    ],
    RecommendationCheckpoint: [
        ("Kind", "string", ".metadata.ownerReferences[0].kind"),
        ("Owner", "string", ".metadata.ownerReferences[0].name"),
        _AGE,
    ],
}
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


def definition(custom: type[Object]) -> Json:
    kind, versions = custom.KIND, (custom, *_LATER_VERSIONS.get(custom, ()))
    group = kind.api_version.partition("/")[0]
    columns = [{"name": name, "type": type_, "jsonPath": path} for name, type_, path in CUSTOM_KINDS[custom]]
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
