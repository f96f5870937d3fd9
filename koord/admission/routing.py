"""ACK's manifests name no scheduler. A pod that needs one of our features is sent to ours."""

from collections.abc import Iterable, Mapping

from koord.api import names
from koord.api.pod import Pod
from koord.api.reservation import Reservation

DEFAULT_SCHEDULER = ("", "default-scheduler")
_ANNOTATIONS = (
    *(names.RESERVATION_AFFINITY, names.EXACT_RESERVATION),
    *(names.LOAD_FACTORS, names.LOAD_SECONDS_SCHEDULED, names.LOAD_SECONDS_INITIALIZED),
)
_LENT = frozenset((*names.BATCH, *names.MID))


def reason(pod: Pod, namespace: str, namespace_labels: Mapping[str, str], open_to: Iterable[Reservation]) -> str:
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
    if lent := _LENT.intersection(pod.spec.resource_names()):
        return f"it requests {min(lent)}"
    owned = (each for each in open_to if each.spec and each.spec.is_for(metadata, namespace))
    return next((f"it is an owner of Reservation {each.name}" for each in owned), "")
