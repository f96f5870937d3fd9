"""The objects that a move is made of. It does no I/O."""

from collections.abc import Iterable

from controllers.descheduler.config.evictors import MigrationArgs, Mode
from controllers.descheduler.config.parts import seconds
from controllers.descheduler.config.policies import PREFERRED, REQUIRED
from controllers.descheduler.facts.jobs import Job, Record
from controllers.descheduler.planning.plan import Move
from controllers.descheduler.planning.turn import reserves
from koord.api import names
from koord.api.meta import Json, OwnerReference, convert, to_json
from koord.api.migration import ReservationOptions
from koord.api.times import format_duration
from koord.config import device_asks, pinning

COMPONENT = "koord-descheduler"
_CREATED_BY = {"app.kubernetes.io/created-by": COMPONENT}
# A Reservation can be read from outside the pod's namespace, so it gets only what bears on placement.
_OF_POD = (
    "nodeSelector",
    "affinity",
    "tolerations",
    "topologySpreadConstraints",
    "runtimeClassName",
    "overhead",
    "resources",
    "resourceClaims",
    "hostNetwork",
    "priorityClassName",
    "schedulerName",
)
_OF_CONTAINER = ("name", "resources", "ports", "restartPolicy")


def job_for(move: Move, args: MigrationArgs, owner: OwnerReference | None) -> Json:
    pod = move.pod
    record = Record(version=1, pod=pod.uid, profile=move.profile, plugin=move.plugin, target=move.target)
    metadata = {
        "generateName": f"{pod.name[:50].rstrip('.-')}-",
        "labels": _CREATED_BY,
        "annotations": {
            names.EVICT_REASON: move.reason,
            names.EVICT_TRIGGER: move.plugin,
            names.MIGRATION: record.encode(),
        },
        "ownerReferences": [to_json(owner)] if owner else [],
    }
    spec = {
        "podRef": {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid},
        "mode": Mode.RESERVATION_FIRST.value if reserves(pod, args) else Mode.EVICT_DIRECTLY.value,
        "ttl": format_duration(max(1, ttl)) if (ttl := seconds(args.default_job_ttl)) else None,
    }
    return {"metadata": metadata, "spec": spec}


def reservation_for(job: Job, pod: Json, *, now: float) -> Json:
    """What the job's template gives replaces that part. Raises ValueError if that is malformed."""
    try:
        given = convert((job.spec.reservation_options or ReservationOptions()).template or {}, dict[str, Json])
        metadata, spec = given.get("metadata", {}), given.get("spec", {})
        template = spec.get("template") or _template(pod)
        placement = _only(template["spec"], template["spec"].keys() - {"nodeName"})
        placement["affinity"] = _affinity(placement.get("affinity") or {}, job.record)
        labels = (metadata.get("labels") or {}) | _CREATED_BY | {names.RESERVATION_ORDER: str(int(now * 1000))}
    except (TypeError, AttributeError, KeyError, ValueError):
        raise ValueError("spec.reservationOptions.template is not a Reservation's metadata and spec") from None
    usual = {"ttl": format_duration(max(1, job.deadline - job.created_at)), "owners": [_owner(pod)]}
    return {
        "metadata": {
            "name": job.record.reservation,
            "labels": labels,
            "annotations": metadata.get("annotations"),
            "ownerReferences": [to_json(job.source.as_owner())],
        },
        "spec": usual | _only(spec, spec) | {"template": template | {"spec": placement}, "allocateOnce": True},
    }


def _only(given: Json, keys: Iterable[str]) -> Json:
    return {key: given[key] for key in keys if given.get(key)}


def _template(pod: Json) -> Json:
    spec = _only(pod["spec"], _OF_POD)
    for kind in _only(pod["spec"], ("containers", "initContainers")):
        spec[kind] = [_only(each, _OF_CONTAINER) for each in pod["spec"][kind]]
    spec["volumes"] = [each for each in pod["spec"].get("volumes") or () if each.get("persistentVolumeClaim")]
    for kind in ("podAffinity", "podAntiAffinity"):
        rules = spec.get("affinity", {}).get(kind, {})
        for term in (*rules.get(REQUIRED, ()), *(each["podAffinityTerm"] for each in rules.get(PREFERRED, ()))):
            for key in ("matchLabelKeys", "mismatchLabelKeys"):  # The API server has worked them into the selector.
                term.pop(key, None)
    asks = _only(pod["metadata"].get("annotations") or {}, (*pinning.ANNOTATIONS, *device_asks.ANNOTATIONS))
    return {
        "metadata": _only(pod["metadata"] | {"annotations": asks}, ("namespace", "labels", "annotations")),
        "spec": spec,
    }


def _affinity(affinity: Json, record: Record) -> Json:
    """Never the node that it leaves, and if possible the one that was planned."""
    by_node = dict(affinity.get("nodeAffinity") or {})

    def named(operator: str, node: str) -> Json:
        return {"key": "metadata.name", "operator": operator, "values": [node]}

    if record.node:
        terms = (by_node.get(REQUIRED) or {}).get("nodeSelectorTerms")
        barred = [
            each | {"matchFields": [*(each.get("matchFields") or ()), named("NotIn", record.node)]}
            for each in ([each for each in terms if any(each.values())] if terms else [{}])
        ]
        by_node[REQUIRED] = {"nodeSelectorTerms": barred or terms}
    if record.target:
        by_node[PREFERRED] = [{"weight": 100, "preference": {"matchFields": [named("In", record.target)]}}]
    return affinity | {"nodeAffinity": by_node}


def _owner(pod: Json) -> Json:
    """A StatefulSet's pod comes back under its name, which keeps two moves from taking each other's room."""
    metadata = pod["metadata"]
    itself = _only(metadata, ("namespace", "name"))
    controller = next((each for each in metadata.get("ownerReferences") or () if each.get("controller")), None)
    if not pod["spec"].get("nodeName"):
        return {"object": itself | {"uid": metadata["uid"]}}
    if controller is None:
        return {"object": itself}
    by_controller = {
        "controller": _only(controller, ("apiVersion", "kind", "name", "uid")) | {"namespace": metadata["namespace"]}
    }
    return by_controller | ({"object": itself} if controller["kind"] == "StatefulSet" else {})
