"""Which pods are refused. The rules go by declared classes, and need no profile.

addon/resources/conditions.cue repeats in CEL which pods they concern, so that the others cost no call.
"""

import math
from collections.abc import Iterator, Mapping

from koord.admission import allocations, devices, routing
from koord.admission.record import Record
from koord.api import classes, names
from koord.api.classes import Priority, QoS
from koord.api.device import GPU
from koord.api.pod import Pod
from koord.config import device_asks
from koord.config.pinning import Pinning, requested_cpu

SKIP_PRIORITY_GATE = "ColocationProfileSkipValidatingPriority"
_QOS_FIELD = f"labels.{names.QOS_CLASS}"


def refusal(pod: Pod, gates: Mapping[str, bool], old: Pod | None = None) -> str:
    """Why the pod, or the change from `old`, is refused, or nothing.

    A pod that got in while the webhook was down can still be edited, as long as it gets no worse.
    """
    if names.RESERVE_POD in pod.metadata.annotations and not (old and names.RESERVE_POD in old.metadata.annotations):
        return f"annotations.{names.RESERVE_POD}: it is the scheduler's own, and no pod may have it"
    known = dict(_violations(old)) if old else {}
    problems = [message for rule, message in _violations(pod) if rule not in known]
    if old is not None:
        labels = (message for _, message in frozen_changes(old, pod, gates))
        return "; ".join([*labels, *allocations.frozen_changes(old, pod), *problems])
    if problems and (record := Record.of(pod.metadata.annotations)) and record.profiles:
        problems.append(f"the pod was changed by ClusterColocationProfile {', '.join(record.profiles)}")
    return "; ".join(problems)


def frozen_changes(old: Pod, new: Pod, gates: Mapping[str, bool]) -> Iterator[tuple[str, str]]:
    """Each label whose change is not allowed once a pod exists, with the reason."""
    sub_priorities = [each.metadata.labels.get(names.SUB_PRIORITY, "") for each in (old, new)]
    for label, field, (before, after) in (
        (names.QOS_CLASS, _QOS_FIELD, map(classes.declared_qos, (old, new))),
        (names.PRIORITY_CLASS, "spec.priority", map(classes.declared_priority, (old, new))),
        (names.SUB_PRIORITY, f"labels.{names.SUB_PRIORITY}", ("", "") if gates[SKIP_PRIORITY_GATE] else sub_priorities),
    ):
        if before != after:
            yield label, f"{field}: it cannot change from {before or 'none'} to {after or 'none'}; replace the pod"


def class_conflict(qos: QoS | None, priority: Priority | None) -> str:
    if qos is QoS.BE and priority is Priority.PROD:
        return f"QoS class BE does not go with priority class {priority}; use koord-batch, koord-mid or koord-free"
    if qos is QoS.LSR and priority is not Priority.PROD:
        return f"QoS class LSR needs priority class {Priority.PROD}, not {priority or 'none'}"
    return ""


def _violations(pod: Pod) -> Iterator[tuple[str, str]]:
    qos = classes.declared_qos(pod)
    if qos is not QoS.BE and (batch := [name for name in names.BATCH if pod.spec.request(name)]):
        yield "batch", f"{_QOS_FIELD}: it must be BE, not {qos or 'none'}, as the pod requests {' and '.join(batch)}"
    if conflict := class_conflict(qos, classes.declared_priority(pod)):
        yield "classes", f"Pod: {conflict}"
    if qos in (QoS.LSR, QoS.LSE) and (not (cpu := pod.spec.request("cpu")) or cpu.denominator != 1):
        wanted = f"an {qos} pod must request whole cores in all, not {requested_cpu(pod)}"
        yield "cores", f"pod.spec.containers[*].resources.requests: {wanted}"
    elif routing.may_be_pinned(pod):
        try:
            Pinning.of(pod)
        except ValueError as error:
            yield "pinning", f"Pod: {error}"
    if why := device_problem(pod):
        yield "devices", why


def device_problem(pod: Pod) -> str:
    """A pod that asks only device plugins for cards, and has no hint for us, is no concern of ours."""
    used, annotations = pod.spec.resource_names() & device_asks.ALL_NAMES, pod.metadata.annotations
    if used.isdisjoint(device_asks.OUR_NAMES) and annotations.keys().isdisjoint(device_asks.ANNOTATIONS):
        return ""
    where, whole = "Pod", ""
    try:
        for each in pod.spec.all_containers:
            where = f"container {each.name}"
            ask = device_asks.ask_of({}, devices.cards_of(each.resources.requests, each.resources.limits))
            whole = each.name if _has_whole_cards(ask) else whole
        where = "Pod" if len(pod.spec.all_containers) == 1 else "Pod, with its containers' requests summed"
        summed = device_ask(pod)
    except ValueError as error:
        return f"{where}: {error}"
    if whole and not _has_whole_cards(summed):
        return f"{where}: container {whole} requests whole cards, and would get parts; make all whole or none"
    return ""


def _has_whole_cards(ask: device_asks.DeviceAsk | None) -> bool:
    return bool(ask and any(each.type == GPU and each.percent == device_asks.WHOLE for each in ask.wants))


def device_ask(pod: Pod) -> device_asks.DeviceAsk | None:
    """Raises ValueError."""
    used = pod.spec.resource_names() & device_asks.ALL_NAMES
    return device_asks.ask_of(pod.metadata.annotations, {name: math.ceil(pod.spec.request(name)) for name in used})
