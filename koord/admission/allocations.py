"""The annotations in which our scheduler gives a pod CPUs and devices. Nodes act on them, so only it may.

It writes them with the Binding, which is no update of the pod, and so does not come here.
"""

from collections.abc import Iterator, Mapping

from koord.admission.editing import peek, updated
from koord.api import names
from koord.api.meta import Json
from koord.api.pod import Pod
from koord.config import device_asks, pinning
from koord.config.pinning import Bind, Pinning

KEYS = frozenset(names.ALLOCATIONS)
ASKS = (*pinning.ANNOTATIONS, *device_asks.ANNOTATIONS)


def among(annotations: Mapping[str, str]) -> dict[str, str]:
    """ACK's bare key may be anyone's, unless the pod asks for pinning in ACK's way."""
    if KEYS.isdisjoint(annotations):
        return {}
    keys = KEYS if names.ACK_PINNING in annotations else KEYS - {names.ACK_CPUSET}
    return {key: annotations[key] for key in sorted(keys) if key in annotations}


def without(pod: Json) -> Json:
    return updated(pod, "metadata", "annotations", values=dict.fromkeys(among(peek(pod, "metadata", "annotations"))))


def frozen_changes(old: Pod, new: Pod) -> Iterator[str]:
    """Why the edit is refused. A pod that still waits may lose an allocation, as none of it counts."""
    before, after = old.metadata.annotations, new.metadata.annotations
    held, holds, is_bound = among(before), among(after), bool(old.spec.node_name)
    for key in held | holds if is_bound else holds:
        if held.get(key) != holds.get(key):
            yield f"annotations.{key}: only {names.SCHEDULER} sets it, as it binds the pod"
    for key in ASKS if is_bound else ():
        if before.get(key) != after.get(key) and _matters(key, old, new):
            yield f"annotations.{key}: it cannot change once the pod is on a node; replace the pod"
    if is_bound and not held.keys().isdisjoint((names.RESOURCE_STATUS, names.ACK_CPUSET)) and _cpus(old) != _cpus(new):
        yield "pod.spec.containers[*].resources: the CPU of a pinned pod cannot be resized; replace the pod"


def _matters(key: str, old: Pod, new: Pod) -> bool:
    """The Binding fills in the bind policy, and the pod's manifest, applied again, takes that back."""
    if key != names.RESOURCE_SPEC:
        return key != names.ACK_CPU_POLICY or names.ACK_PINNING in old.metadata.annotations
    try:
        before, after = Pinning.of(old), Pinning.of(new)
    except ValueError:
        return True
    return after.apart is not before.apart or after.bind not in (Bind.DEFAULT, before.bind)


def _cpus(pod: Pod) -> object:
    """What its CPUs were counted from."""
    if pinning.is_shared(pod):
        return [each.resources.limit("cpu") for each in pod.spec.containers]
    return pod.spec.request("cpu")
