"""One profile, made ready for use: whether it is sound, and what it does to an object."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import msgspec

from koord.admission import fields, old_spellings, pod_schema, strategic_merge
from koord.admission.editing import peek, updated
from koord.admission.fields import Path
from koord.api import names
from koord.api.core import PriorityClass
from koord.api.meta import Json, convert, is_shallow
from koord.api.pod import Pod
from koord.api.profile import ClusterColocationProfile
from koord.api.selector import LabelSelector, key_problems, label_problems

MAX_PATCH_DEPTH = 50
_PERCENT = re.compile(r"[+-]?[0-9]{1,18}%")

FindPriorityClass = Callable[[str], PriorityClass | None]


class ProfileError(ValueError):
    """The profile cannot be applied."""


class Rule:
    """What depends on the profile alone is worked out once, when it is first needed."""

    def __init__(self, profile: ClusterColocationProfile, *, audit: bool | None = None) -> None:
        self.profile, self.name, self.spec = profile, profile.name, profile.spec
        self.selector = self.spec.selector or LabelSelector()
        # A misspelt "true" must not set loose a profile that was meant to be tried.
        self.audit = profile.metadata.annotations.get(names.AUDIT, "false") != "false" if audit is None else audit
        self.skips_translation = names.SKIP_UPDATE_RESOURCES in profile.metadata.annotations

    @cached_property
    def selector_problems(self) -> tuple[str, ...]:
        return (
            *(f"namespaceSelector: {problem}" for problem in self.spec.namespace_selector.problems()),
            *(f"selector: {problem}" for problem in self.selector.problems()),
        )

    @cached_property
    def percent(self) -> int:
        """From 0 to 100. Raises ProfileError."""
        given = self.spec.probability
        if isinstance(given, str) and not _PERCENT.fullmatch(given):
            raise ProfileError(f'probability {given[:64]!r} must be an integer, or a string such as "30%"')
        return max(0, min(100, int(given[:-1]) if isinstance(given, str) else given))

    @cached_property
    def faults(self) -> tuple[str, ...]:
        """What keeps it from applying to any pod. A missing PriorityClass is not one: it may be created next."""
        spec = self.spec
        label_keys = (*spec.label_keys_mapping.values(), *spec.label_suffixes)
        annotation_keys = (*spec.annotations, *spec.annotation_keys_mapping.values())
        return (
            *(f"label {problem}" for problem in label_problems(spec.labels)),
            *(f"label {problem}" for key in label_keys for problem in key_problems(key)),
            *(
                f"labelSuffixes: no label's value can end in {suffix[:64]!r}"
                for suffix in spec.label_suffixes.values()
                if any(label_problems({"a": f"a{suffix}"}))
            ),
            *(f"annotation {problem}" for key in annotation_keys for problem in key_problems(key.lower())),
            *self._patch_faults(),
        )

    def problems(self) -> Iterator[str]:
        """All that is wrong whatever the pod."""
        yield from self.selector_problems
        try:
            _ = self.percent
        except ProfileError as error:
            yield str(error)
        yield from self.faults
        if (audit := self.profile.metadata.annotations.get(names.AUDIT, "true")) not in ("true", "false"):
            yield f'annotation {names.AUDIT} must be "true" or "false", not {audit[:64]!r}'

    @cached_property
    def writes(self) -> dict[Path, Any]:
        """The fields that it sets to the same value in every pod. None removes."""
        if self.faults:
            return {}
        spec = self.spec
        direct = {"schedulerName": spec.scheduler_name, "priorityClassName": spec.priority_class_name}
        return {
            **{("metadata", "labels", key): value for key, value in (spec.labels | self._class_labels).items()},
            **{("metadata", "annotations", key): value for key, value in spec.annotations.items()},
            **{("spec", field): value for field, value in direct.items() if value},
            **dict(fields.written_by(spec.patch or {})),
        }

    def writes_in(self, changed: Json) -> Mapping[Path, Any]:
        """With what its mappings copied, given the pod as it left it."""
        if not (self.spec.label_keys_mapping or self.spec.annotation_keys_mapping):
            return self.writes
        copies: dict[Path, Any] = {}
        for field, mapping in (
            ("labels", self.spec.label_keys_mapping),
            ("annotations", self.spec.annotation_keys_mapping),
        ):
            found = peek(changed, "metadata", field)
            copies |= {("metadata", field, to): found[to] for at, to in mapping.items() if at in found and to in found}
        return self.writes | copies

    def mismatch(self, labels: Mapping[str, str], namespace_labels: Mapping[str, str] | None) -> str:
        """Why it does not match, or nothing. `namespace_labels` is None if they cannot be read."""
        if self.selector_problems:
            return self.selector_problems[0]
        if why := self.selector.objection(labels):
            return f"the pod's labels do not fit its selector: {why}"
        if namespace_labels is None and self.spec.namespace_selector != LabelSelector():
            return "it has a namespaceSelector, and the pod's Namespace could not be read"
        if why := self.spec.namespace_selector.objection(namespace_labels or {}):
            return f"the Namespace's labels do not fit its namespaceSelector: {why}"
        return ""

    def apply(self, pod: Json, priority_class: FindPriorityClass) -> Json:
        """Every step, for a new pod. Raises ProfileError, as each step does."""
        pod = self.with_placement(self.with_metadata(pod), priority_class)
        before, pod = peek(pod, "spec").get("priorityClassName"), self.with_patch(pod)
        if (name := peek(pod, "spec").get("priorityClassName")) and name != before:
            pod = with_priority(pod, _existing(name, priority_class))
        return old_spellings.modernized(pod, convert(pod, Pod)) if self._has_old_spellings else pod

    def with_metadata(self, target: Json) -> Json:
        if self.faults:
            raise ProfileError(self.faults[0])
        spec = self.spec
        labels = _mapped(peek(target, "metadata", "labels"), spec.labels, spec.label_keys_mapping)
        annotations = _mapped(peek(target, "metadata", "annotations"), spec.annotations, spec.annotation_keys_mapping)
        labels |= {key: (labels[key] or "") + suffix for key, suffix in spec.label_suffixes.items() if key in labels}
        # The API server would refuse it too, but without saying whose fault it is.
        for problem in label_problems({key: labels[key] for key in spec.label_suffixes if key in labels}):
            raise ProfileError(f"label {problem}")
        labels |= self._class_labels
        return updated(
            target, "metadata", values={k: v for k, v in (("labels", labels), ("annotations", annotations)) if v}
        )

    def with_placement(self, pod: Json, priority_class: FindPriorityClass) -> Json:
        if self.spec.scheduler_name:
            pod = updated(pod, "spec", values={"schedulerName": self.spec.scheduler_name})
        if self.spec.priority_class_name:
            pod = with_priority(pod, _existing(self.spec.priority_class_name, priority_class))
        return pod

    def with_patch(self, target: Json, type_: str = "Pod") -> Json:
        if self.spec.patch is None:
            return target
        try:
            patched = strategic_merge.apply(target, self.spec.patch, type_)
        except strategic_merge.PatchError as error:
            raise ProfileError(str(error)) from None
        if type_ == "Pod" and (added := _without_image(patched)) and (added := added - _without_image(target)):
            raise ProfileError(f"its patch is for container {min(added)}, which the pod lacks, and gives it no image")
        return patched

    @cached_property
    def _class_labels(self) -> dict[str, str]:
        given = {names.QOS_CLASS: self.spec.qos_class, names.SUB_PRIORITY: self.spec.koordinator_priority}
        return {key: str(value) for key, value in given.items() if value is not None}

    @cached_property
    def _has_old_spellings(self) -> bool:
        return old_spellings.DOMAIN.encode() in msgspec.json.encode(self.spec)

    def _patch_faults(self) -> Iterator[str]:
        """A sound patch on a sound pod gives a sound pod, so it is enough to try it on a bare one."""
        if self.spec.patch is None:
            return
        if not is_shallow(self.spec.patch, MAX_PATCH_DEPTH):
            yield f"patch is nested over {MAX_PATCH_DEPTH} deep"
            return
        try:
            alone = strategic_merge.apply({"spec": {"containers": [{"name": ""}]}}, self.spec.patch)
        except strategic_merge.PatchError as error:
            yield str(error)
            return
        if isinstance(alone.get("spec"), dict | None) and not peek(alone, "spec").get("containers"):
            yield "its patch leaves a pod with no containers"
        if wrong_types := list(pod_schema.type_problems(alone)):
            yield from (f"after its patch, {problem}" for problem in wrong_types)
            return
        yield from (f"label {problem}" for problem in label_problems(peek(alone, "metadata", "labels")))
        for key in peek(alone, "metadata", "annotations"):
            yield from (f"annotation {problem}" for problem in key_problems(key.lower()))


def with_priority(pod: Json, source: PriorityClass) -> Json:
    """Kubernetes refuses a pod unless all three agree with the PriorityClass."""
    values = {"priorityClassName": source.name, "priority": source.value, "preemptionPolicy": source.preemption_policy}
    return updated(pod, "spec", values=values)


def _mapped(current: Json, given: Mapping[str, str], mapping: Mapping[str, str]) -> Json:
    """All sources are read before any target is written, so chained mappings have one result."""
    sources = {**current, **given}
    return sources | {to: sources[at] for at, to in sorted(mapping.items()) if at in sources} if mapping else sources


def _existing(name: str, priority_class: FindPriorityClass) -> PriorityClass:
    if (found := priority_class(name)) is None:
        raise ProfileError(f"PriorityClass {name!r} does not exist")
    return found


def _without_image(pod: Json) -> set[str]:
    spec = peek(pod, "spec")
    containers = (*(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
    return {str(each.get("name")) for each in containers if each and not each.get("image")}
