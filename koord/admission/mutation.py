"""The admission of a new pod, as one decision. The webhook and `koordctl explain` both show it."""

from collections.abc import Iterator, Mapping, Set
from itertools import islice

from msgspec.structs import replace

from koord.admission import allocations, cautions, devices, fields, old_spellings, routing, validation
from koord.admission.applying import SKIP_TRANSLATION_GATE, apply_profiles, first_visit, repeat_visit, translated_to
from koord.admission.cautions import Caution
from koord.admission.conflicts import conflicts
from koord.admission.decision import Admission, Effect, Facts, Outcome, Settings, Visit
from koord.admission.editing import peek, updated
from koord.admission.record import Record
from koord.api import names
from koord.api.meta import Json, convert, decode
from koord.api.pod import Pod
from koord.api.resource_spec import ExtendedResourceSpec
from koord.config import device_asks

# Other packages take all that they need of the decision from here.
__all__ = [
    "FEATURE_GATES",
    "Admission",
    "Effect",
    "Facts",
    "Outcome",
    "Settings",
    "Visit",
    "admit",
    "apply_profiles",
    "exemption",
    "translated_to",
]

SYSTEM_NAMESPACES = ("kube-system", "vela-system")
FEATURE_GATES = {
    SKIP_TRANSLATION_GATE: False,
    validation.SKIP_PRIORITY_GATE: False,
    "DisableExtendedResourceSpec": False,
}
_MAX_NAMED = 3
_SCHEDULER_NAME = ("spec", "schedulerName")


def admit(pod: Json, facts: Facts, settings: Settings, visit: Visit = Visit.FIRST) -> Admission:
    """Never changes `pod`. Raises ValueError if it is not a pod."""
    typed = convert(pod, Pod)
    if why := exemption(facts.namespace, facts.namespace_labels, settings):
        return Admission(pod, exempt=True, notes=(why,))
    pod = old_spellings.modernized(pod, typed)
    if visit in (Visit.FIRST, Visit.AUDITED):
        admission = first_visit(pod, typed, facts, settings)
    else:
        admission = repeat_visit(pod, visit, settings)
    if admission.denial:
        return admission
    typed = convert(admission.pod, Pod)
    pod, used = admission.pod, typed.spec.resource_names()
    found = (*_about_profiles(admission, facts), *cautions.about_pod(typed, used, translating=admission.translating))
    if allocations.among(typed.metadata.annotations):
        pod = allocations.without(pod)
    if not device_asks.OUR_NAMES.isdisjoint(used):
        pod = devices.exposed(devices.spelled_out(pod))
    pod = pod if settings.gates["DisableExtendedResourceSpec"] else _with_resource_spec(pod, typed)
    if settings.routes is None:
        return replace(admission, pod=pod, cautions=(*found, *cautions.about_hardware(typed, used, may_be_routed=True)))
    return _routed(replace(admission, pod=pod, cautions=found), typed, used, facts, routes=settings.routes)


def _routed(admission: Admission, typed: Pod, used: Set[str], facts: Facts, *, routes: bool) -> Admission:
    """On a repeat too: a sidecar may have brought the pod its first lent resources."""
    why = (
        routing.reason(typed, used, facts.namespace, facts.namespace_labels or {}, facts.reservations) if routes else ""
    )
    if not why or _has_chosen_scheduler(admission, typed, facts):
        found = (*cautions.about_staying(typed), *cautions.about_hardware(typed, used, may_be_routed=False))
        return replace(admission, cautions=(*admission.cautions, *found)) if found else admission
    pod = updated(admission.pod, "spec", values={"schedulerName": names.SCHEDULER})
    return replace(admission, pod=pod, notes=(*admission.notes, f"it goes to {names.SCHEDULER}: {why}"))


def _has_chosen_scheduler(admission: Admission, typed: Pod, facts: Facts) -> bool:
    """A profile that names the default scheduler means it."""
    if admission.received:
        return any(_SCHEDULER_NAME in each.writes for each in admission.outcomes)
    # A repeat has no outcomes. Profiles that changed nothing left no record, but then they still match.
    if earlier := Record.of(typed.metadata.annotations):
        return any(rule.name in earlier.profiles and _SCHEDULER_NAME in rule.writes for rule in facts.catalog.rules)
    matched = facts.catalog.select(typed.metadata.labels, facts.namespace_labels).matched
    return any(rule.percent and _SCHEDULER_NAME in rule.writes for rule in facts.catalog.at(matched))


def exemption(namespace: str, namespace_labels: Mapping[str, str] | None, settings: Settings) -> str:
    if namespace == settings.own_namespace or namespace in SYSTEM_NAMESPACES:
        return f"pods in namespace {namespace} are never changed"
    if namespace_labels and names.CONTROL_PLANE in namespace_labels:
        return f"namespace {namespace} is exempt: it has the label {names.CONTROL_PLANE}"
    return ""


def _with_resource_spec(pod: Json, typed: Pod) -> Json:
    wanted, text = ExtendedResourceSpec.of(typed), typed.metadata.annotations.get(names.EXTENDED_RESOURCE_SPEC)
    try:
        if not wanted.containers if text is None else decode(text, ExtendedResourceSpec) == wanted:
            return pod
    except ValueError:
        pass  # What cannot be read is replaced, like what is outdated.
    return updated(pod, "metadata", "annotations", values={names.EXTENDED_RESOURCE_SPEC: wanted.encode()})


def _about_profiles(admission: Admission, facts: Facts) -> Iterator[Caution]:
    if len(admission.outcomes) > 1:
        profiles = {each.rule.name: each.rule.profile for each in admission.outcomes}
        for conflict in conflicts((each.rule.name, each.writes) for each in admission.outcomes):
            topic = f"{conflict.winner} sets {fields.show(conflict.path)} differently"
            yield Caution(cautions.Kind.CONFLICT, conflict.describe(), profiles[conflict.loser], topic)
    if passed_over := admission.selection.wrong_namespace:
        labels = peek(admission.received, "metadata", "labels")
        for rule in islice(facts.catalog.at(passed_over), _MAX_NAMED):
            why = rule.mismatch(labels, facts.namespace_labels)
            message = f"profile {rule.name} selects this pod, but not namespace {facts.namespace}: {why}"
            yield Caution(cautions.Kind.WRONG_NAMESPACE, message)
        if (more := passed_over.bit_count() - _MAX_NAMED) > 0:
            message = f"{more} more profiles select this pod, but not namespace {facts.namespace}"
            yield Caution(cautions.Kind.WRONG_NAMESPACE, message)
