"""ClusterColocationProfile: which new pods to change, and how."""

from typing import Annotated, Any

from msgspec import Meta

from koord.api.classes import QoS
from koord.api.meta import DatedMeta, Kind, Object, Struct
from koord.api.selector import LabelSelector

Strings = dict[str, str]


class ProfileSpec(Struct, frozen=True, kw_only=True):
    """Which new pods to change, and how. Profiles apply in name order."""

    namespace_selector: LabelSelector = LabelSelector()
    """Namespaces whose pods may match. Absent or empty matches all."""
    selector: LabelSelector | None = None
    """Pods that match, by their labels. Absent or empty matches all."""
    probability: int | str = 100
    """Percent of matching pods to change, from 0 to 100, as 30 or "30%". Default 100."""
    labels: Strings = {}
    """Labels to set on the pod, over any that it has."""
    annotations: Strings = {}
    """Annotations to set on the pod, over any that it has."""
    label_keys_mapping: Strings = {}
    """Labels to copy, from source key to target key. A missing source is skipped."""
    annotation_keys_mapping: Strings = {}
    """Annotations to copy, from source key to target key. A missing source is skipped."""
    label_suffixes: Strings = {}
    """Text to append to the value of each of these labels that the pod has."""
    scheduler_name: str = ""
    """The scheduler that places the pod, such as koord-scheduler. Default: the pod's own."""
    qos_class: QoS | None = None
    """The label koordinator.sh/qosClass: LSE, LSR, LS, BE or SYSTEM. Batch pods are BE."""
    priority_class_name: str = ""
    """An existing PriorityClass, such as koord-batch. In the batch or mid band, CPU and memory are translated."""
    koordinator_priority: Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)] | None = None
    """The label koordinator.sh/priority, which ranks pods of one priority for eviction. The lowest goes first."""
    patch: Any = None
    """A strategic merge patch for the whole pod, applied last."""


class ProfileStatus(Struct, frozen=True, kw_only=True):
    """Always empty."""


class ClusterColocationProfile(Object, frozen=True, kw_only=True):
    """Gives matching pods a QoS class, a priority, a scheduler and batch resources as they are created."""

    KIND = Kind("config.koordinator.sh/v1alpha1", "ClusterColocationProfile", "clustercolocationprofiles", False)

    metadata: DatedMeta = DatedMeta()
    spec: ProfileSpec = ProfileSpec()
    status: ProfileStatus = ProfileStatus()
