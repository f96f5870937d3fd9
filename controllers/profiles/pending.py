"""What managed profiles do to a pod that exists, but is not placed yet."""

import hashlib
from collections.abc import Mapping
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
    is_applied: bool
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


def edit(pod: Json, rule: Rule, gates: Mapping[str, bool], *, spec_refused: str = "") -> Edit:
    """`spec_refused` is the API server's answer to an attempt that included the spec, most of which is frozen."""
    before, title = convert(pod, Pod), f"ClusterColocationProfile {rule.name}"
    try:
        if problem := next(rule.problems(), None):
            raise ProfileError(problem)
        changed = rule.with_patch(rule.with_metadata(pod))
        left_out = dict(validation.frozen_changes(before, convert(changed, Pod), gates))
    except ValueError as error:
        return Edit(pod, False, (Notice("ProfileNotApplied", f"{title} is broken: {error}"),))
    changed = updated(changed, "metadata", "labels", values={key: before.metadata.labels.get(key) for key in left_out})
    omitted = [f"label {key}" for key in left_out]
    if names.RESERVE_POD in peek(changed, "metadata", "annotations").keys() - before.metadata.annotations.keys():
        changed = updated(changed, "metadata", "annotations", values={names.RESERVE_POD: None})
        omitted.append(f"annotation {names.RESERVE_POD}")
    if spec_refused and changed.get("spec") != pod["spec"]:
        changed = {**changed, "spec": pod["spec"]}
        omitted.append(f"its patch of the spec ({spec_refused})")
    message = f"{title}: only a new pod can get {', '.join(omitted)}"
    notices = (Notice("ProfilePartlyApplied", message),) if omitted else ()
    if changed == pod:
        return Edit(pod, False, notices)
    return Edit(_record(pod, changed, rule).put_on(changed), True, notices)


def _record(before: Json, after: Json, rule: Rule) -> Record:
    earlier = Record.of(peek(before, "metadata", "annotations")) or Record(version=record.VERSION)
    labels, annotations = record.overwritten(before, after, [rule])
    return structs.replace(
        earlier,
        while_pending=(*earlier.while_pending, rule.name),
        labels=labels | earlier.labels,
        annotations=annotations | earlier.annotations,
    )
