"""What managed profiles do to a pod that exists, but is not placed yet."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from koord.admission import record, validation
from koord.admission.catalog import Catalog
from koord.admission.editing import peek, updated
from koord.admission.profiles import ProfileError, Rule
from koord.admission.record import Record
from koord.api import names
from koord.api.meta import Json, convert
from koord.api.pod import Pod
from koord.kube.events import Notice


@dataclass(frozen=True)
class Edit:
    pod: Json
    applied: tuple[str, ...]
    notices: tuple[Notice, ...]


def due(pod: Pod, namespace_labels: Mapping[str, str], catalog: Catalog, *, manage_all: bool) -> list[Rule]:
    """The profiles that have yet to be applied to it. As at creation, no label from one makes another match."""
    earlier = Record.of(pod.metadata.annotations) or Record(version=record.VERSION)
    labels = updated(pod.metadata.labels, values=earlier.labels)
    done = {*earlier.profiles, *earlier.not_drawn, *earlier.while_pending}
    return [
        rule
        for rule in catalog.at(catalog.select(labels, namespace_labels).matched)
        if rule.name not in done and is_managed(rule, manage_all=manage_all) and _wins(rule, pod)
    ]


def is_managed(rule: Rule, *, manage_all: bool) -> bool:
    """To reach every pending pod, a profile must say `selector: {}`. Leaving it out is not enough."""
    metadata = rule.profile.metadata
    wanted = manage_all or metadata.labels.get(names.CONTROLLER_MANAGED) == "true"
    return wanted and rule.spec.selector is not None and metadata.deletion_timestamp is None


def _wins(rule: Rule, pod: Pod) -> bool:
    """The same for this pod and profile on every pass, and under every leader."""
    digest = hashlib.sha256(f"{pod.metadata.uid}/{rule.name}".encode()).digest()
    try:
        return int.from_bytes(digest) % 100 < rule.percent
    except ProfileError:
        return True  # So that `edit` reports it.


def edit(pod: Json, rules: Sequence[Rule], gates: Mapping[str, bool], *, spec_refused: str = "") -> Edit:
    """`spec_refused` is the API server's answer to an attempt that included the spec, most of which is frozen."""
    before, result, applied, notices = convert(pod, Pod), pod, [], []
    for rule in rules:
        try:
            if problem := next(rule.problems(), None):
                raise ProfileError(problem)
            changed = rule.with_patch(rule.with_metadata(result))
            left_out = dict(validation.frozen_changes(before, convert(changed, Pod), gates))
        except ValueError as error:
            notices.append(Notice("ProfileNotApplied", f"ClusterColocationProfile {rule.name} is broken: {error}"))
            continue
        changed = updated(
            changed, "metadata", "labels", values={key: before.metadata.labels.get(key) for key in left_out}
        )
        omitted = [f"label {key}" for key in left_out]
        if names.RESERVE_POD in peek(changed, "metadata", "annotations").keys() - before.metadata.annotations.keys():
            changed = updated(changed, "metadata", "annotations", values={names.RESERVE_POD: None})
            omitted.append(f"annotation {names.RESERVE_POD}")
        if spec_refused and changed.get("spec") != result["spec"]:
            changed = {**changed, "spec": result["spec"]}
            omitted.append(f"its patch of the spec ({spec_refused})")
        if omitted:
            message = f"ClusterColocationProfile {rule.name}: only a new pod can get {', '.join(omitted)}"
            notices.append(Notice("ProfilePartlyApplied", message))
        if changed != result:
            result = changed
            applied.append(rule)
    if applied:
        result = _record(pod, result, applied).put_on(result)
    return Edit(result, tuple(rule.name for rule in applied), tuple(notices))


def _record(before: Json, after: Json, applied: Sequence[Rule]) -> Record:
    old, new = peek(before, "metadata"), peek(after, "metadata")
    earlier = Record.of(peek(old, "annotations")) or Record(version=record.VERSION)
    sources = {key for rule in applied for key in rule.spec.annotation_keys_mapping}
    return structs.replace(
        earlier,
        while_pending=(*earlier.while_pending, *(rule.name for rule in applied)),
        labels=record.earlier(peek(old, "labels"), peek(new, "labels")) | earlier.labels,
        annotations=record.earlier(peek(old, "annotations"), peek(new, "annotations"), sources) | earlier.annotations,
    )
