"""The built-in kinds that we read, other than Pod."""

import math
from fractions import Fraction

from koord.api import names, quantity
from koord.api.amounts import Amounts
from koord.api.meta import DatedMeta, Kind, Object, Struct, decode
from koord.api.quantity import ResourceList


class Namespace(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "Namespace", "namespaces", namespaced=False)

    metadata: DatedMeta = DatedMeta()


class NodeStatus(Struct, frozen=True, kw_only=True):
    capacity: ResourceList = {}
    allocatable: ResourceList = {}


class OriginAllocatable(Struct, frozen=True, kw_only=True):
    """The annotation with the formulas' own figures. What a node advertises never falls below what its pods hold."""

    resources: ResourceList = {}


class Node(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "Node", "nodes", namespaced=False)

    status: NodeStatus = NodeStatus()

    def cpu_normalization_ratio(self) -> Fraction:
        """How many standard cores one of this node's is worth, at least 1. Raises ValueError."""
        text = self.metadata.annotations.get(names.CPU_NORMALIZATION_RATIO, "1")
        return max(Fraction(1), parse_ratio(text))

    def true_allocatable(self) -> Amounts:
        """Before any amplification, which would hide the kubelet's reservation. Raises ValueError."""
        text = self.metadata.annotations.get(names.RAW_ALLOCATABLE)
        return Amounts.of(self.status.allocatable | (decode(text, ResourceList) if text else {})).checked()


def parse_ratio(text: str) -> Fraction:
    """A decimal fraction such as 0.58, exactly. Raises ValueError."""
    try:
        if math.isfinite(float(text)) and (ratio := quantity.parse(text)) >= 0:
            return ratio
    except ValueError:
        pass
    raise ValueError(f"{text[: quantity.MAX_LENGTH]!r} is not a decimal number of at least 0")


class ConfigMap(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "ConfigMap", "configmaps", namespaced=True)

    data: dict[str, str] = {}


class Secret(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "Secret", "secrets", namespaced=True)

    data: dict[str, bytes] = {}


class Event(Object, frozen=True, kw_only=True):
    KIND = Kind("v1", "Event", "events", namespaced=True)


class PriorityClass(Object, frozen=True, kw_only=True):
    KIND = Kind("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False)

    value: int = 0
    preemption_policy: str = "PreemptLowerPriority"
    global_default: bool = False


class LeaseSpec(Struct, frozen=True, kw_only=True):
    holder_identity: str = ""
    lease_duration_seconds: int = 0
    lease_transitions: int = 0


class Lease(Object, frozen=True, kw_only=True):
    KIND = Kind("coordination.k8s.io/v1", "Lease", "leases", namespaced=True)

    spec: LeaseSpec = LeaseSpec()


class WebhookClient(Struct, frozen=True, kw_only=True):
    ca_bundle: bytes = b""


class Webhook(Struct, frozen=True, kw_only=True):
    name: str
    client_config: WebhookClient = WebhookClient()


class WebhookConfiguration(Object, frozen=True, kw_only=True):
    webhooks: tuple[Webhook, ...] = ()


_ADMISSION = "admissionregistration.k8s.io/v1"


class MutatingWebhookConfiguration(WebhookConfiguration, frozen=True, kw_only=True):
    KIND = Kind(_ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", False)


class ValidatingWebhookConfiguration(WebhookConfiguration, frozen=True, kw_only=True):
    KIND = Kind(_ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", False)
