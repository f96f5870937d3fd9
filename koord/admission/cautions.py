"""What is allowed, but will not do what its author expects."""

from collections.abc import Iterator, Mapping, Set
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from koord.admission import old_spellings, routing
from koord.api import classes, names, quantity
from koord.api.classes import Priority, QoS
from koord.api.pod import Pod, Resources
from koord.api.profile import ClusterColocationProfile
from koord.config import device_asks, pinning


class Kind(StrEnum):
    CONFLICT = "ProfileConflict"
    WRONG_NAMESPACE = "NamespaceNotSelected"
    NO_EFFECT = "NoEffect"
    RESOURCES = "Resources"


class Caution(NamedTuple):
    kind: Kind
    message: str
    # A profile that should hear of it too, and what it is about, so that one Event does for all pods.
    about: ClusterColocationProfile | None = None
    topic: str = ""


# The labels and annotations of features that this version lacks, by how their keys begin.
_UNBUILT = {
    "gang scheduling": (
        "gang.scheduling.koordinator.sh/",
        "pod-group.scheduling.sigs.k8s.io",
        "scheduling.x-k8s.io/pod-group",
    ),
    "elastic quota": ("quota.scheduling.koordinator.sh/", "quota.scheduling.sigs.k8s.io/"),
    "OOM score adjustment": ("koordinator.sh/oom-score-adj",),
    "network QoS": ("koordinator.sh/networkQOS",),
}
_OUR_SCHEDULERS = (*routing.DEFAULT_SCHEDULER, names.SCHEDULER)
_FOR_RESERVATIONS = (names.RESERVATION_AFFINITY, names.EXACT_RESERVATION)
_LABELS = (
    *(names.QOS_CLASS, names.PRIORITY_CLASS, names.SUB_PRIORITY),
    *(names.CORE_SCHED_GROUP, names.CORE_SCHED_POLICY, names.EVICTION_ENABLED),
    *(names.USE_SCHEDULER, names.RESERVATION_IGNORED, names.PREEMPTIBLE),
)
_ANNOTATIONS = (
    *(names.OPT_OUT, names.CPU_BURST, names.CPU_QOS, names.EVICTION_POLICY, names.EVICTION_PRIORITY),
    *(names.MEMORY_QOS, names.OLD_MEMORY_QOS, names.DISK_QOS, names.CACHE_QOS, names.LIVE_CHANGE),
    *(*_FOR_RESERVATIONS, *pinning.ANNOTATIONS, *device_asks.ANNOTATIONS, names.MEMORY_LOCALITY),
)
_PROFILE_KEYS = (names.SKIP_UPDATE_RESOURCES, names.AUDIT, names.CONTROLLER_MANAGED)
_NOTABLE = (*(prefix for prefixes in _UNBUILT.values() for prefix in prefixes), *_LABELS, *_PROFILE_KEYS)
_NOTABLE += (old_spellings.QOS_ANNOTATION, *_ANNOTATIONS)
_CHOICES = {
    ("label", names.QOS_CLASS): tuple(QoS),
    ("annotation", old_spellings.QOS_ANNOTATION): tuple(QoS),
    ("label", names.PRIORITY_CLASS): tuple(Priority),
    ("label", names.USE_SCHEDULER): ("true", "false"),
    ("annotation", names.ACK_PINNING): ("true", "required", "false"),
}
_OFFERED = device_asks.OUR_NAMES | {names.DSA_QUEUE}
_MAX_SHOWN = 64
_NONE = Resources()


def about_keys(labels: Mapping[str, str], annotations: Mapping[str, str], scheduler: str) -> Iterator[Caution]:
    for place, given in (("label", labels), ("annotation", annotations)):
        for key, value in given.items():
            if key.startswith(_NOTABLE) and (why := _no_effect(place, key, value[:_MAX_SHOWN], scheduler)):
                yield Caution(Kind.NO_EFFECT, f"{place} {key} has no effect: {why}")


@lru_cache(maxsize=1024)
def _no_effect(place: str, key: str, value: str, scheduler: str) -> str:
    if key in _PROFILE_KEYS:
        return "it belongs in the profile's own metadata"
    if place == "annotation" and key in _LABELS:
        return "it must be a label"
    if place == "label" and key in _ANNOTATIONS and key != names.ACK_CPU_POLICY:  # That may be anyone's label.
        return "it must be an annotation"
    if place == "label" and key == old_spellings.QOS_ANNOTATION:
        return f"the label is {names.QOS_CLASS}"
    if (choices := _CHOICES.get((place, key))) and value not in choices:
        return f"{value!r} is not one of {', '.join(choices)}"
    if key == names.SUB_PRIORITY and not value.removeprefix("-").isdecimal():
        return f"{value!r} is not an integer"
    if key == names.PREEMPTIBLE:
        return ""
    if key in _FOR_RESERVATIONS and scheduler not in _OUR_SCHEDULERS:
        return f"only {names.SCHEDULER} knows of Reservations"
    if scheduler in _OUR_SCHEDULERS or "koordinator.sh/" in key:  # Another scheduler may know the rest.
        for feature, prefixes in _UNBUILT.items():
            if key.startswith(prefixes):
                return f"this version has no {feature}"
    return ""


def about_pod(pod: Pod, used: Set[str], *, translating: bool) -> Iterator[Caution]:
    """`used` names its resources."""
    yield from about_keys(pod.metadata.labels, pod.metadata.annotations, pod.spec.scheduler_name)
    priority = classes.declared_priority(pod)
    if priority is Priority.FREE:
        yield Caution(Kind.NO_EFFECT, f"{priority} has no resources of its own: the pod only ranks below batch pods")
    if translating and pod.spec.resources != _NONE:
        message = f"spec.resources cannot be translated, so this pod is charged natively and as {priority or 'batch'}"
        yield Caution(Kind.RESOURCES, message)
    elif pod.metadata.labels.get(names.QOS_CLASS) == QoS.BE and (
        pod.spec.resources != _NONE or not used.isdisjoint(names.NATIVE)
    ):
        yield from _native_in_best_effort(pod)
    for name in (each for each in sorted(used) if each.startswith("koordinator.sh/") and each not in _OFFERED):
        current = name.replace("koordinator.sh/", "kubernetes.io/")
        hint = f"use {current}" if current in names.BATCH else "this version does not offer it"
        yield Caution(Kind.RESOURCES, f"no node will have resource {name}: {hint}")
    for name in (names.BATCH.cpu, names.MID.cpu):
        for container in pod.spec.all_containers if name in used else ():
            for amounts in (container.resources.limits, container.resources.requests):
                if name in amounts and (value := quantity.parse(amounts[name])).denominator != 1:
                    given = quantity.format_decimal(value)
                    message = f"container {container.name}: {name} counts millicores; {given} is a part of one"
                    yield Caution(Kind.RESOURCES, message)
                    break


def about_staying(pod: Pod) -> Iterator[Caution]:
    """For a pod that is not sent to our scheduler."""
    if pod.spec.scheduler_name in routing.DEFAULT_SCHEDULER:
        for key in (each for each in _FOR_RESERVATIONS if each in pod.metadata.annotations):
            why = f"only {names.SCHEDULER} knows of Reservations, and this pod stays with the default scheduler"
            yield Caution(Kind.NO_EFFECT, f"annotation {key} has no effect: {why}")


def about_hardware(pod: Pod, used: Set[str], *, may_be_routed: bool) -> Iterator[Caution]:
    """For a pod that asks for CPUs or devices, but that our scheduler will not place."""
    scheduler = pod.spec.scheduler_name
    if not (need := routing.hardware_need(pod, used)):
        return
    if pod.spec.node_name:
        why = "it has a nodeName, so no scheduler sees it"
    elif scheduler == names.SCHEDULER or (may_be_routed and scheduler in routing.DEFAULT_SCHEDULER):
        return
    else:
        why = f"its scheduler is {scheduler[:_MAX_SHOWN] or 'default-scheduler'}"
    yield Caution(Kind.NO_EFFECT, f"{need}, but only {names.SCHEDULER} gives out CPUs and devices, and {why}")


def _native_in_best_effort(pod: Pod) -> Iterator[Caution]:
    blocks = [(f"container {each.name}", each.resources) for each in pod.spec.all_containers]
    for title, resources in (("the pod", pod.spec.resources), *blocks):
        for name in names.NATIVE:
            if resources.request(name) or resources.limit(name):
                message = (
                    f"{title} has native {name} in its resources, so this BE pod is no BestEffort pod to Kubernetes, "
                    "and competes with services"
                )
                yield Caution(Kind.RESOURCES, message)
                return
