"""What to tell the author of a profile that is sound, but may not do what they expect."""

from collections.abc import Iterable, Iterator

from koord.admission import cautions, pod_schema, validation
from koord.admission.conflicts import conflicts
from koord.admission.profiles import FindPriorityClass, Rule
from koord.api import classes, names
from koord.api.classes import Priority, QoS
from koord.api.meta import ObjectMeta
from koord.api.pod import Pod, PodSpec


def about_profile(rule: Rule, priority_class: FindPriorityClass) -> Iterator[str]:
    if rule.faults:
        return
    for path in pod_schema.unknown_fields(rule.spec.patch):
        yield f"its patch sets {path}, which a pod does not have, so Kubernetes will drop it"
    labels, annotations = (
        {
            path[2]: value
            for path, value in rule.writes.items()
            if path[:-1] == ("metadata", field) and value is not None
        }
        for field in ("labels", "annotations")
    )
    yield from (each.message for each in cautions.about_keys(labels, annotations, rule.spec.scheduler_name))
    for key in (names.AUDIT, names.SKIP_UPDATE_RESOURCES):
        if key in rule.profile.metadata.labels:
            yield f"label {key} has no effect: it must be an annotation"
    if names.CONTROLLER_MANAGED in rule.profile.metadata.annotations:
        yield f"annotation {names.CONTROLLER_MANAGED} has no effect: it must be a label"
    if names.RESERVE_POD in annotations:
        yield f"matching pods will be denied: no pod may have the annotation {names.RESERVE_POD}"
    name = rule.writes.get(("spec", "priorityClassName"))
    found = priority_class(name) if name else None
    if name and found is None:
        yield f"PriorityClass {name!r} does not exist: matching pods will be denied"
    elif (value := rule.writes.get(("spec", "priority"))) is not None and (found is None or found.value != value):
        yield "Kubernetes refuses a pod whose spec.priority is not its class's; set priorityClassName instead"
    elif found or names.PRIORITY_CLASS in labels:
        pod = Pod(metadata=ObjectMeta(labels=labels), spec=PodSpec(priority=found.value if found else None))
        yield from _about_classes(pod, rule)


def _about_classes(pod: Pod, rule: Rule) -> Iterator[str]:
    qos, priority = classes.declared_qos(pod), classes.declared_priority(pod)
    if conflict := validation.class_conflict(qos, priority):
        yield f"matching pods will be denied: {conflict}"
    elif priority is Priority.BATCH and qos is not QoS.BE and not rule.skips_translation:
        yield "matching pods get batch resources, and will be denied unless they are BE; set qosClass: BE"


def against_others(rule: Rule, others: Iterable[Rule]) -> Iterator[str]:
    """A controller makes most pods, and shows no one the warnings that it gets. So say it here too."""
    for other in others:
        if other.name == rule.name or other.audit or other.selector_problems or rule.selector_problems:
            continue
        pair = sorted((rule, other), key=lambda each: each.name)
        conflict = next(conflicts((each.name, each.writes) for each in pair), None)
        if (
            conflict
            and rule.selector.can_overlap(other.selector)
            and rule.spec.namespace_selector.can_overlap(other.spec.namespace_selector)
        ):
            yield f"for a pod that matches both, {conflict.describe()}"
