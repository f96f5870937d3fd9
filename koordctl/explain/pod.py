"""What would happen to a pod if it were created."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from koord.admission import allocations, routing, validation
from koord.admission.audit import audit
from koord.admission.editing import peek, updated, with_resources
from koord.admission.mutation import Admission, Effect, Facts, Outcome, Settings, admit
from koord.admission.profiles import with_priority
from koord.api import classes, names, quantity
from koord.api.meta import Json, convert
from koord.api.pod import Pod
from koord.api.selector import LabelSelector
from koord.config.pinning import Apart, Bind, Numa, Pinning
from koordctl.explain.attribution import Attributed, attributed
from koordctl.explain.scene import Scene, Subject
from webhook.routes import POD_VALIDATION_GATE

_OF_A_JOB = ("job-name", "batch.kubernetes.io/job-name")
# What Kubernetes adds to the pods of each kind of workload. {} is the workload's name.
_CONTROLLER_LABELS = {
    "Job": dict.fromkeys(_OF_A_JOB, "{}") | {"batch.kubernetes.io/controller-uid": "0"},
    "CronJob": dict.fromkeys(_OF_A_JOB, "{}-0") | {"batch.kubernetes.io/controller-uid": "0"},
    "Deployment": {"pod-template-hash": "0"},
    "DaemonSet": {"controller-revision-hash": "0", "pod-template-generation": "1"},
    "StatefulSet": {
        "controller-revision-hash": "{}-0",
        "statefulset.kubernetes.io/pod-name": "{}-0",
        "apps.kubernetes.io/pod-index": "0",
    },
}


@dataclass(frozen=True)
class Explanation:
    subject: Subject
    pod: Json
    denial: str = ""
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    changes: tuple[Attributed, ...] = ()

    def as_json(self) -> Json:
        return {
            "name": self.subject.name,
            "allowed": not self.denial,
            "reasons": [*filter(None, [self.denial]), *self.reasons],
            "warnings": list(self.warnings),
            "object": self.pod,
        }


def explain(subject: Subject, scene: Scene, facts: Facts, settings: Settings) -> Explanation:
    """Raises ValueError if the pod is malformed. One that our scheduler has bound keeps what that gave it."""
    metadata, spec = peek(subject.pod, "metadata"), peek(subject.pod, "spec")
    if not (metadata.get("uid") and spec.get("nodeName") and spec.get("schedulerName") == names.SCHEDULER):
        return _explain(subject, scene, facts, settings)
    given = allocations.among(convert(subject.pod, Pod).metadata.annotations)
    unbound = updated(allocations.without(subject.pod), "spec", values={"nodeName": None})
    found = _explain(replace(subject, pod=unbound), scene, facts, settings)
    pod = updated(found.pod, "spec", values={"nodeName": spec["nodeName"]})
    return replace(found, subject=subject, pod=updated(pod, "metadata", "annotations", values=given))


def _explain(subject: Subject, scene: Scene, facts: Facts, settings: Settings) -> Explanation:
    pod = _with_controller_labels(subject, facts)
    # The API server fills in the priority before any webhook sees the pod.
    if name := peek(pod, "spec").get("priorityClassName"):
        if name not in scene.priority_classes:
            return Explanation(subject, pod, f"the pod's PriorityClass {name!r} is not in the {scene.origin}")
        pod = with_priority(pod, scene.priority_classes[name])
    elif defaults := [each for each in scene.priority_classes.values() if each.global_default]:
        pod = with_priority(pod, min(defaults, key=lambda each: each.value))

    admission = admit(pod, facts, settings)
    if any("resources" in path for each in admission.outcomes for path in each.writes):
        pod = with_resources(pod, _with_default_requests)  # The order matters only to a patch of the amounts.
        admission = admit(pod, facts, settings)
    if admission.denial:
        return Explanation(subject, admission.pod, admission.denial)
    if admission.exempt:
        return Explanation(subject, pod, reasons=admission.notes)
    admitted = convert({**admission.pod, "status": {}}, Pod)
    return Explanation(
        subject,
        admission.pod,
        validation.refusal(admitted, settings.gates) if settings.gates[POD_VALIDATION_GATE] else "",
        (
            *(each.message for each in _outcomes(admission, facts, settings)),
            *admission.notes,
            treatment(admitted),
            *_hardware(admitted),
        ),
        (*admission.warnings, *_about_scene(subject, scene, facts)),
        tuple(attributed(pod, admission.pod, admission.outcomes)),
    )


def _with_default_requests(resources: Json) -> Json:
    """The API server does this too before any webhook."""
    return updated(resources, "requests", values=peek(resources, "limits") | peek(resources, "requests"))


def _with_controller_labels(subject: Subject, facts: Facts) -> Json:
    """Their values are made up, so only those are added that some profile looks at."""
    missing = _CONTROLLER_LABELS.get(subject.kind, {}).keys() - peek(subject.pod, "metadata", "labels").keys()
    wanted = missing and missing & {each.key for rule in facts.catalog.rules for each in rule.selector.requirements()}
    values = {key: _CONTROLLER_LABELS[subject.kind][key].format(subject.name) for key in sorted(wanted)}
    return updated(subject.pod, "metadata", "labels", values=values)


def treatment(pod: Pod) -> str:
    qos, priority = classes.effective_qos(pod), classes.effective_priority(pod)
    return (
        f"its QoS class is {qos}{'' if classes.declared_qos(pod) else ' by default'}, "
        f"its priority class is {priority}{'' if classes.declared_priority(pod) else ' by default'}, "
        f"and to Kubernetes it is {classes.tier(pod)}"
    )


def _hardware(pod: Pod) -> Iterator[str]:
    """What it asks of CPUs and devices. If that is malformed, the denial says so."""
    if not routing.hardware_need(pod, pod.spec.resource_names()):
        return
    with suppress(ValueError):
        asked, devices = Pinning.of(pod), validation.device_ask(pod)
        if asked.is_pinned:
            bind = f", and {'requires' if asked.is_required else 'prefers'} {asked.bind}"
            apart = f"; its exclusive policy is {asked.apart}"
            count = quantity.format_decimal(pod.spec.request("cpu"))
            yield (
                f"it asks for {count} CPU{'s' * (count != '1')} of its own"
                f"{bind * (asked.bind is not Bind.DEFAULT)}{apart * (asked.apart is not Apart.NONE)}"
            )
        for name, size in asked.shared:
            yield f"container {name} asks to be pinned to {size} CPU{'s' * (size != 1)}, which others may use too"
        if asked.numa is not Numa.NONE:
            yield f"its NUMA policy is {asked.numa}"
        yield from (f"it asks for {each.describe()}" for each in (devices.wants if devices else ()))
        if pod.spec.scheduler_name in routing.DEFAULT_SCHEDULER and not pod.spec.node_name:
            yield f"that takes {names.SCHEDULER}, to which the webhook sends it unless routing is off for it"


def _outcomes(admission: Admission, facts: Facts, settings: Settings) -> Iterator[Outcome]:
    """One for every profile, in name order."""
    matched = {each.rule.name: each for each in (*admission.outcomes, *audit(admission, facts, settings))}
    labels = peek(admission.received, "metadata", "labels")
    for rule in facts.catalog.rules:
        why = "" if rule.name in matched else rule.mismatch(labels, facts.namespace_labels)
        yield matched.get(rule.name) or Outcome(rule, Effect.NOT_MATCHED, f"profile {rule.name} does not match: {why}")


def _about_scene(subject: Subject, scene: Scene, facts: Facts) -> Iterator[str]:
    rules = facts.catalog.rules
    for rule in rules:
        yield from (f"profile {rule.name} matches nothing: {problem}" for problem in rule.selector_problems)
    if subject.namespace not in scene.namespaces and any(
        rule.spec.namespace_selector != LabelSelector() for rule in rules
    ):
        yield f"Namespace {subject.namespace} is not in the {scene.origin}, so it is taken to have no labels"
