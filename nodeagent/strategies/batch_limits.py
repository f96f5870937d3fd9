"""What a batch or mid pod's cgroups should hold.

The kubelet knows only native CPU and memory, so it leaves these pods unlimited. We only ever tighten: where
no batch amount is given nothing is written, and a native limit beside a batch one still holds.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction

from koord.api import classes, names, quantity
from koord.api.amounts import Amounts
from koord.api.classes import QoS, Tier
from koord.api.meta import decode
from koord.api.names import BATCH, MID
from koord.api.pod import Container, Pod, Resources
from koord.api.quantity import ResourceList
from koord.api.resource_spec import ExtendedResourceSpec, batch_part
from koord.kube.events import Notice
from nodeagent.cgroups.knobs import Knob

Settings = dict[Knob, int]


@dataclass(frozen=True)
class Limits:
    pod: Settings
    containers: dict[str, Settings]
    notices: tuple[Notice, ...] = ()
    widest_native_millicores: int = 0  # The largest quota that the runtime writes to a container.


def batch_limits(pod: Pod, cpu_ratio: Fraction = Fraction(1)) -> Limits | None:
    """None for a pod with no lent resources. `cpu_ratio` is the node's CPU normalization."""
    batch = _batch_resources(pod)
    if not batch:
        return None
    containers: dict[str, Settings] = {name: {} for name in batch}
    whole_pod: Settings = {}

    def batch_limit(container: Container) -> Amounts:
        limit = Amounts.read(batch.get(container.name, Resources()).limit, BATCH)
        return Amounts(math.ceil(limit.millicores / cpu_ratio), limit.bytes)

    for knob, unit in ((Knob.CPU_LIMIT, "millicores"), (Knob.MEMORY_LIMIT, "bytes")):
        lent = {each.name: getattr(batch_limit(each), unit) for each in pod.spec.all_containers}
        native = {each.name: getattr(Amounts.read(each.resources.limit), unit) for each in pod.spec.all_containers}
        limits = {name: _tightest(lent[name], native[name]) for name in lent}
        limited = [name for name in lent if lent[name] > 0]
        for name in limited:
            containers[name][knob] = limits[name]
        if limited and all(limits.values()):  # As for the kubelet, one unlimited container frees the pod.
            total = pod.spec.peak(_by_name(limits), 0) + getattr(Amounts.of(pod.spec.overhead), unit)
            whole_pod[knob] = _tightest(total, getattr(Amounts.read(pod.spec.resources.limit), unit))

    if (tier := classes.tier(pod)) is not Tier.BEST_EFFORT:
        # Weight given here would be taken from the services beside it.
        message = f"native cpu or memory makes this batch pod {tier}, so it competes with services for CPU"
        widest = max(Amounts.read(each.resources.limit).millicores for each in pod.spec.all_containers)
        return Limits(whole_pod, containers, (Notice("BatchPodNotBestEffort", message),), widest)
    # Only from the spec: anyone can write the annotation, and the scheduler charges nothing for it.
    requests = {
        each.name: Amounts.read(_lent_part(each.resources).request, BATCH).millicores
        for each in pod.spec.all_containers
    }
    for name, millicores in requests.items():
        if millicores > 0:
            containers[name][Knob.CPU_REQUEST] = millicores
    if (millicores := pod.spec.peak(_by_name(requests), 0)) > 0:
        whole_pod[Knob.CPU_REQUEST] = millicores
    return Limits(whole_pod, containers)


def _batch_resources(pod: Pod) -> dict[str, Resources]:
    """By container name: from its spec, or else, in a pod labelled BE, from the annotation."""
    annotated: dict[str, Resources] = {}
    text = pod.metadata.annotations.get(names.EXTENDED_RESOURCE_SPEC)
    if text and classes.declared_qos(pod) is QoS.BE:
        with suppress(ValueError):
            given = decode(text, ExtendedResourceSpec).containers
            annotated = {name: batch_part(resources) for name, resources in given.items()}
    found = {}
    for container in pod.spec.all_containers:
        for resources in (_lent_part(container.resources), annotated.get(container.name, Resources())):
            if resources != Resources():
                found[container.name] = resources
                break
    return found


def _lent_part(resources: Resources) -> Resources:
    """Mid amounts are enforced just as batch ones are, so here they go by the batch names. Both together add up."""

    def summed(amounts: ResourceList) -> ResourceList:
        pairs = (
            (name, [amounts[each] for each in (name, mid) if each in amounts])
            for name, mid in zip(BATCH, MID, strict=True)
        )
        return {name: sum(map(quantity.whole, given)) for name, given in pairs if given}

    return Resources(requests=summed(resources.limits | resources.requests), limits=summed(resources.limits))


def _tightest(*limits: int) -> int:
    """Zero means unlimited."""
    return min((limit for limit in limits if limit > 0), default=0)


def _by_name(amounts: dict[str, int]) -> Callable[[Container], int]:
    return lambda container: amounts.get(container.name, 0)
