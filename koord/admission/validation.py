"""Which pods are refused. The rules go by declared classes, and need no profile.

addon/resources/admission.cue repeats in CEL which pods they concern, so that the others cost no call.
"""

from collections.abc import Iterator, Mapping

from koord.admission.record import Record
from koord.api import classes, names, quantity
from koord.api.classes import Priority, QoS
from koord.api.pod import Pod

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
        return "; ".join([*(message for _, message in frozen_changes(old, pod, gates)), *problems])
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
        wanted = f"an {qos} pod must request whole cores in all, not {quantity.format_decimal(cpu)}"
        yield "cores", f"pod.spec.containers[*].resources.requests: {wanted}"
