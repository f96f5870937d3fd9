"""One profile: whether it is sound, whether it matches a pod, and what it does to one."""

import re
from collections.abc import Callable, Iterator, Mapping

from koord.admission import pod_schema, strategic_merge
from koord.admission.editing import copy_of, peek, put
from koord.api import names
from koord.api.core import PriorityClass
from koord.api.meta import Json, is_shallow
from koord.api.profile import ProfileSpec
from koord.api.selector import LabelSelector, key_problems, label_problems

MAX_PATCH_DEPTH = 50
_PERCENT = re.compile(r"[+-]?[0-9]{1,18}%")


class ProfileError(ValueError):
    """The profile cannot be applied."""


def percent(spec: ProfileSpec) -> int:
    if isinstance(spec.probability, int):
        return spec.probability
    if not _PERCENT.fullmatch(spec.probability):
        raise ProfileError(f'probability {spec.probability[:64]!r} must be an integer, or a string such as "30%"')
    return int(spec.probability[:-1])


def selector_problems(spec: ProfileSpec) -> Iterator[str]:
    yield from (f"namespaceSelector: {problem}" for problem in spec.namespace_selector.problems())
    yield from (f"selector: {problem}" for problem in spec.selector.problems())


def problems(spec: ProfileSpec) -> Iterator[str]:
    """What is wrong whatever the pod. A missing PriorityClass is not, as it may be created next."""
    yield from selector_problems(spec)
    for check in (percent, _check_depth):
        try:
            check(spec)
        except ProfileError as error:
            yield str(error)


def doubts(spec: ProfileSpec) -> Iterator[str]:
    """What is allowed, but will probably have no effect."""
    if is_shallow(spec.patch, MAX_PATCH_DEPTH):
        for path in pod_schema.unknown_fields(spec.patch):
            yield f"its patch sets {path}, which a pod does not have, so Kubernetes will drop it"


def _check_depth(spec: ProfileSpec) -> None:
    if not is_shallow(spec.patch, MAX_PATCH_DEPTH):
        raise ProfileError(f"patch is nested over {MAX_PATCH_DEPTH} deep")


def mismatch(spec: ProfileSpec, labels: Mapping[str, str], namespace_labels: Mapping[str, str] | None) -> str:
    """Why the profile does not match, or nothing. `namespace_labels` is None if they cannot be read."""
    if not spec.selector.matches(labels):
        return next(selector_problems(spec), "the pod's labels do not fit its selector")
    if spec.namespace_selector == LabelSelector():
        return ""
    if namespace_labels is None:
        return "it has a namespaceSelector, and the pod's Namespace could not be read"
    if not spec.namespace_selector.matches(namespace_labels):
        return next(selector_problems(spec), "the Namespace's labels do not fit its namespaceSelector")
    return ""


def apply(spec: ProfileSpec, original: Json, priority_class: Callable[[str], PriorityClass | None]) -> Json:
    """A changed copy of the pod. Raises ProfileError."""
    pod = copy_of(original)
    for field, values, mapping in (
        ("labels", spec.labels, spec.label_keys_mapping),
        ("annotations", spec.annotations, spec.annotation_keys_mapping),
    ):
        put(pod, "metadata", field, values=values)
        # All sources are read before any target is written, so chained mappings have one result.
        sources = peek(pod, "metadata", field)
        put(pod, "metadata", field, values={to: sources[at] for at, to in sorted(mapping.items()) if at in sources})
    labels = peek(pod, "metadata", "labels")
    labels |= {key: (labels[key] or "") + suffix for key, suffix in spec.label_suffixes.items() if key in labels}

    if spec.scheduler_name:
        put(pod, "spec", values={"schedulerName": spec.scheduler_name})
    if spec.qos_class is not None:
        put(pod, "metadata", "labels", values={names.QOS_CLASS: spec.qos_class.value})
    if spec.priority_class_name:
        set_priority(pod, _existing(spec.priority_class_name, priority_class))
    if spec.koordinator_priority is not None:
        put(pod, "metadata", "labels", values={names.SUB_PRIORITY: str(spec.koordinator_priority)})
    if spec.patch is not None:
        _check_depth(spec)
        before, pod = peek(pod, "spec").get("priorityClassName"), _patched(pod, spec.patch)
        if (name := peek(pod, "spec").get("priorityClassName")) and name != before:
            set_priority(pod, _existing(name, priority_class))

    # The API server would refuse these too, but without saying whose fault they are.
    if problem := next(_metadata_problems(peek(original, "metadata"), peek(pod, "metadata")), None):
        raise ProfileError(problem)
    return pod


def set_priority(pod: Json, source: PriorityClass) -> None:
    """Kubernetes refuses a pod unless all three agree with the PriorityClass."""
    values = {"priorityClassName": source.name, "priority": source.value, "preemptionPolicy": source.preemption_policy}
    put(pod, "spec", values=values)


def _existing(name: str, priority_class: Callable[[str], PriorityClass | None]) -> PriorityClass:
    if (found := priority_class(name)) is None:
        raise ProfileError(f"PriorityClass {name!r} does not exist")
    return found


def _without_image(pod: Json) -> set[str]:
    spec = peek(pod, "spec")
    containers = (*(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
    return {str(each.get("name")) for each in containers if each and not each.get("image")}


def _patched(original: Json, patch: object) -> Json:
    try:
        pod = strategic_merge.apply(original, patch)
    except strategic_merge.PatchError as error:
        raise ProfileError(str(error)) from None
    if problem := next(pod_schema.type_problems(pod), None):
        raise ProfileError(f"after its patch, {problem}")
    if added := _without_image(pod) - _without_image(original):
        raise ProfileError(f"its patch is for container {min(added)}, which the pod lacks, and gives it no image")
    return pod


def _metadata_problems(before: Json, after: Json) -> Iterator[str]:
    old_labels, old_annotations = peek(before, "labels"), peek(before, "annotations")
    changed = {key: value for key, value in peek(after, "labels").items() if old_labels.get(key) != value}
    yield from (f"label {problem}" for problem in label_problems(changed))
    for key in sorted(peek(after, "annotations").keys() - old_annotations.keys()):
        yield from (f"annotation {problem}" for problem in key_problems(key.lower()))
