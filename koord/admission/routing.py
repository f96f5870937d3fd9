"""ACK's manifests name no scheduler. A pod that needs one of our features is sent to ours."""

from collections.abc import Iterable, Mapping, Set

from koord.api import names
from koord.api.classes import QoS
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.config import device_asks, pinning
from koord.config.pinning import Numa, Pinning

DEFAULT_SCHEDULER = ("", "default-scheduler")
_ANNOTATIONS = (
    *(names.RESERVATION_AFFINITY, names.EXACT_RESERVATION),
    *(names.LOAD_FACTORS, names.LOAD_SECONDS_SCHEDULED, names.LOAD_SECONDS_INITIALIZED),
)
_LENT = frozenset((*names.BATCH, *names.MID))
_PINNED_CLASSES, _PINNING = (QoS.LSE.value, QoS.LSR.value), frozenset(pinning.ANNOTATIONS)


def may_be_pinned(pod: Pod) -> bool:
    metadata = pod.metadata
    return metadata.labels.get(names.QOS_CLASS) in _PINNED_CLASSES or not _PINNING.isdisjoint(metadata.annotations)


def hardware_need(pod: Pod, used: Set[str]) -> str:
    """What it asks of CPUs and devices that only our scheduler gives, or nothing. `used` names its resources."""
    if not device_asks.OUR_NAMES.isdisjoint(used):
        for name in filter(pod.spec.request, sorted(device_asks.OUR_NAMES & used)):
            return f"it requests {name}"
    try:
        asked = Pinning.of(pod) if may_be_pinned(pod) else None
    except ValueError:  # Validation says why. Should that be off, our scheduler does.
        return "it asks for CPUs or NUMA nodes"
    if asked and (asked.is_pinned or asked.shared):
        return "it is to be pinned to CPUs"
    return f"it has the NUMA policy {asked.numa}" if asked and asked.numa is not Numa.NONE else ""


def reason(
    pod: Pod, used: Set[str], namespace: str, namespace_labels: Mapping[str, str], open_to: Iterable[Reservation]
) -> str:
    """Why the pod should go to our scheduler, or nothing. The API server has already filled in the default one."""
    metadata = pod.metadata
    chooser, choice = "it", metadata.labels.get(names.USE_SCHEDULER)
    if choice not in ("true", "false"):
        chooser, choice = "its namespace", namespace_labels.get(names.USE_SCHEDULER)
    if pod.spec.scheduler_name not in DEFAULT_SCHEDULER or pod.spec.node_name or choice == "false":
        return ""
    if choice == "true":
        return f"{chooser} has the label {names.USE_SCHEDULER}"
    if key := next((each for each in _ANNOTATIONS if each in metadata.annotations), ""):
        return f"it has the annotation {key}"
    if lent := _LENT.intersection(used):
        return f"it requests {min(lent)}"
    if need := hardware_need(pod, used):
        return need
    owned = (each for each in open_to if each.spec and each.spec.is_for(metadata, namespace))
    return next((f"it is an owner of Reservation {each.name}" for each in owned), "")
