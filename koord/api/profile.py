"""ClusterColocationProfile: which new pods to change, and how."""

from typing import Annotated, Any

from msgspec import Meta

from koord.api.classes import QoS
from koord.api.meta import DatedMeta, Kind, Object, Struct
from koord.api.selector import LabelSelector

Strings = dict[str, str]


class ProfileSpec(Struct, frozen=True, kw_only=True):
    """Which new pods to change, and how. Profiles apply in name order."""

    namespace_selector: Annotated[
        LabelSelector, Meta(description="Namespaces whose pods may match. Absent or empty matches all.")
    ] = LabelSelector()
    selector: Annotated[
        LabelSelector | None, Meta(description="Pods that match, by their labels. Absent or empty matches all.")
    ] = None
    probability: Annotated[
        int | str, Meta(description='Percent of matching pods to change, as 30 or "30%". The default is 100.')
    ] = 100
    labels: Annotated[Strings, Meta(description="Labels to set on the pod.")] = {}
    annotations: Annotated[Strings, Meta(description="Annotations to set on the pod.")] = {}
    label_keys_mapping: Annotated[Strings, Meta(description="Labels to copy, from source key to target key.")] = {}
    annotation_keys_mapping: Annotated[
        Strings, Meta(description="Annotations to copy, from source key to target key.")
    ] = {}
    label_suffixes: Annotated[
        Strings, Meta(description="Text to append to the value of each of these labels that the pod has.")
    ] = {}
    scheduler_name: Annotated[str, Meta(description="The scheduler that places the pod.")] = ""
    qos_class: Annotated[QoS, Meta(description="The value for the label koordinator.sh/qosClass.")] | None = None
    priority_class_name: Annotated[
        str, Meta(description="An existing PriorityClass. In the batch or mid band, CPU and memory are translated.")
    ] = ""
    koordinator_priority: (
        Annotated[int, Meta(ge=-(2**31), le=2**31 - 1, description="The label koordinator.sh/priority.")] | None
    ) = None
    patch: Annotated[Any, Meta(description="A strategic merge patch for the whole pod, applied last.")] = None


class ProfileStatus(Struct, frozen=True, kw_only=True):
    """Always empty."""


class ClusterColocationProfile(Object, frozen=True, kw_only=True):
    """Gives matching pods a QoS class, a priority, a scheduler and batch resources as they are created."""

    KIND = Kind("config.koordinator.sh/v1alpha1", "ClusterColocationProfile", "clustercolocationprofiles", False)

    metadata: DatedMeta = DatedMeta()
    spec: ProfileSpec = ProfileSpec()
    status: ProfileStatus = ProfileStatus()
