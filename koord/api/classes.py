"""A pod's QoS and priority classes: those it declares, and those it has in effect."""

from enum import StrEnum

from koord.api import names
from koord.api.pod import Pod


class QoS(StrEnum):
    LSE = "LSE"
    LSR = "LSR"
    LS = "LS"
    BE = "BE"
    SYSTEM = "SYSTEM"


class Priority(StrEnum):
    PROD = "koord-prod"
    MID = "koord-mid"
    BATCH = "koord-batch"
    FREE = "koord-free"


class Tier(StrEnum):
    """Kubernetes' own QoS class, which decides where the pod's cgroup is."""

    GUARANTEED = "Guaranteed"
    BURSTABLE = "Burstable"
    BEST_EFFORT = "BestEffort"


# The value of each PriorityClass that the addon installs, and the first of its band of 1000.
PRIORITY_VALUES = {Priority.PROD: 9000, Priority.MID: 7000, Priority.BATCH: 5000, Priority.FREE: 3000}
LENT_NAMES = {Priority.BATCH: names.BATCH, Priority.MID: names.MID}

_QOS_BY_LABEL = {qos.value: qos for qos in QoS}
_PRIORITY_BY_LABEL = {priority.value: priority for priority in Priority}
_PRIORITY_BY_BAND = {value // 1000: priority for priority, value in PRIORITY_VALUES.items()}
_TIER_BY_NAME = {tier.value: tier for tier in Tier}
QOS_BY_TIER = {Tier.GUARANTEED: QoS.LSR, Tier.BURSTABLE: QoS.LS, Tier.BEST_EFFORT: QoS.BE}


def tier(pod: Pod) -> Tier:
    if pod.status.qos_class in _TIER_BY_NAME:
        return _TIER_BY_NAME[pod.status.qos_class]
    shared = pod.spec.resources
    blocks = [shared] if shared.requests or shared.limits else [c.resources for c in pod.spec.all_containers]
    pairs = [(block.request(name), block.limit(name)) for block in blocks for name in names.NATIVE]
    if not any(request or limit for request, limit in pairs):
        return Tier.BEST_EFFORT
    return Tier.GUARANTEED if all(0 < limit == request for request, limit in pairs) else Tier.BURSTABLE


def declared_qos(pod: Pod) -> QoS | None:
    return _QOS_BY_LABEL.get(pod.metadata.labels.get(names.QOS_CLASS, ""))


def declared_priority(pod: Pod) -> Priority | None:
    if names.PRIORITY_CLASS in pod.metadata.labels:
        return _PRIORITY_BY_LABEL.get(pod.metadata.labels[names.PRIORITY_CLASS])
    return _PRIORITY_BY_BAND.get((pod.spec.priority or 0) // 1000)


def effective_qos(pod: Pod) -> QoS:
    return declared_qos(pod) or QOS_BY_TIER[tier(pod)]


def effective_priority(pod: Pod) -> Priority:
    return declared_priority(pod) or (Priority.BATCH if effective_qos(pod) is QoS.BE else Priority.PROD)
