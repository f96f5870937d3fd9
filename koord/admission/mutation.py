"""The admission of a new pod, as one decision. The webhook and `koordctl explain` both show it."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from enum import StrEnum
from itertools import islice
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from koord.admission import (
    allocations,
    cautions,
    devices,
    fields,
    limit_range,
    old_spellings,
    record,
    routing,
    validation,
)
from koord.admission.catalog import Catalog, Selection
from koord.admission.cautions import Caution
from koord.admission.editing import peek, updated
from koord.admission.fields import Path
from koord.admission.profiles import FindPriorityClass, Rule
from koord.admission.record import Record
from koord.admission.translation import translate, untranslate
from koord.api import classes, names
from koord.api.meta import Json, convert, decode
from koord.api.names import ResourceNames
from koord.api.pod import Pod, PodStatus
from koord.api.reservation import Reservation
from koord.api.resource_spec import ExtendedResourceSpec
from koord.config import device_asks

SYSTEM_NAMESPACES = ("kube-system", "vela-system")
SKIP_TRANSLATION_GATE = "ColocationProfileSkipMutatingResources"
FEATURE_GATES = {
    SKIP_TRANSLATION_GATE: False,
    validation.SKIP_PRIORITY_GATE: False,
    "DisableExtendedResourceSpec": False,
}
_MAX_NAMED = 3
_SCHEDULER_NAME = ("spec", "schedulerName")


class Visit(StrEnum):
    """The API server calls again if anything changed the pod after us. A repeat applies no profile."""

    FIRST = "first"
    AUDITED = "audited"  # No profile in force matched, so this is as good as a first call, but is not counted again.
    REPEAT = "repeat"
    REPEAT_TRANSLATING = "repeat-translating"


class Effect(StrEnum):
    APPLIED = "Applied"
    NOT_MATCHED = "NotMatched"
    NOT_DRAWN = "NotDrawn"
    BROKEN = "Broken"
    # These are for a profile under audit.
    WOULD_CHANGE = "WouldChange"
    WOULD_NOT_CHANGE = "WouldNotChange"
    WOULD_DENY = "WouldDeny"


class Outcome(Struct, frozen=True):
    rule: Rule
    effect: Effect
    message: str
    writes: Mapping[Path, Any] = {}


class Settings(Struct, frozen=True):
    own_namespace: str
    gates: Mapping[str, bool]
    routes: bool | None = None  # Pods that need our scheduler are sent to it. None if there is no webhook to ask.


class Facts(Struct, frozen=True):
    namespace: str
    namespace_labels: Mapping[str, str] | None  # None if they could not be read.
    catalog: Catalog
    priority_class: FindPriorityClass
    roll: Callable[[str], int]  # For the profile of that name. Uniform over 0..99.
    reservations: Sequence[Reservation] = ()  # Those that have not ended.

    def with_draws(self, won: Mapping[str, bool]) -> "Facts":
        """These profiles win or lose as given, unless their probability leaves nothing to chance."""
        return replace(self, roll=lambda name: self.roll(name) if name not in won else 0 if won[name] else 99)


class Admission(Struct, frozen=True):
    pod: Json
    received: Json = {}  # What the profiles were matched against and applied to.
    exempt: bool = False
    selection: Selection = Selection()
    outcomes: tuple[Outcome, ...] = ()  # Of the profiles that matched.
    notes: tuple[str, ...] = ()
    cautions: tuple[Caution, ...] = ()
    denial: str = ""
    translating: bool = False  # The pod's priority and the settings call for translation.
    translated: bool = False  # And there was something to translate.
    next_visit: Visit = Visit.FIRST

    @property
    def warnings(self) -> list[str]:
        return [caution.message for caution in self.cautions]


def admit(pod: Json, facts: Facts, settings: Settings, visit: Visit = Visit.FIRST) -> Admission:
    """Never changes `pod`. Raises ValueError if it is not a pod."""
    typed = convert(pod, Pod)
    if why := exemption(facts.namespace, facts.namespace_labels, settings):
        return Admission(pod, exempt=True, notes=(why,))
    pod = old_spellings.modernized(pod, typed)
    if visit in (Visit.FIRST, Visit.AUDITED):
        earlier = Record.of(typed.metadata.annotations)
        admission = (earlier and _replay(pod, typed, earlier, facts, settings)) or _first(pod, facts, settings)
    else:
        admission = Admission(pod, next_visit=visit)
        if visit is Visit.REPEAT_TRANSLATING:
            # Native amounts beside lent ones are now a LimitRange's defaults, not the user's.
            admission = _translate(admission, settings, overwrite=False)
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


def apply_profiles(received: Json, rules: Sequence[Rule], facts: Facts, settings: Settings) -> Admission:
    """Applies the profiles that match, each if it wins its draw, and then translates."""
    pod, outcomes = received, []
    for rule in rules:
        try:
            if rule.percent < 100 and facts.roll(rule.name) >= rule.percent:
                message = f"profile {rule.name} matches, but applies to only {rule.percent}% of pods, and not this one"
                outcomes.append(Outcome(rule, Effect.NOT_DRAWN, message))
                continue
            pod = rule.apply(pod, facts.priority_class)
        except ValueError as error:
            denial = f"ClusterColocationProfile {rule.name} is broken: {error}"
            return Admission(received, received, outcomes=(Outcome(rule, Effect.BROKEN, denial),), denial=denial)
        chance = f" (to {rule.percent}% of pods)" if rule.percent < 100 else ""
        outcomes.append(Outcome(rule, Effect.APPLIED, f"profile {rule.name} applies{chance}", rule.writes_in(pod)))

    admission = Admission(pod, received, outcomes=tuple(outcomes), next_visit=Visit.REPEAT_TRANSLATING)
    if not rules:
        return replace(admission, notes=("no profile matches",), next_visit=Visit.FIRST)
    if skipping := [rule.name for rule in rules if rule.skips_translation]:
        note = f"resources are not translated: profile {skipping[0]} has {names.SKIP_UPDATE_RESOURCES}"
        return replace(admission, notes=(note,), next_visit=Visit.REPEAT)
    return _translate(admission, settings, overwrite=True)


def _first(pod: Json, facts: Facts, settings: Settings, earlier: Record | None = None) -> Admission:
    received = record.without_record(pod)
    selection = facts.catalog.select(peek(received, "metadata", "labels"), facts.namespace_labels)
    admission = apply_profiles(received, list(facts.catalog.at(selection.matched)), facts, settings)
    admitted = admission.pod
    by_chance = not admission.denial and any(0 < each.rule.percent < 100 for each in admission.outcomes)
    if earlier and earlier.translated:  # Even if all that it did was to fill in a request.
        admission = replace(admission, translated=admission.translating)
    if admitted != received or by_chance or (earlier and admission.outcomes):
        admitted = _record_of(admission).put_on(admitted)
    return replace(admission, pod=admitted, selection=selection)


def _replay(pod: Json, typed: Pod, earlier: Record, facts: Facts, settings: Settings) -> Admission | None:
    """Admits a pod that was admitted before as it was then. None if its translation would be undone.

    A label is rewound only if that leads back to its present value. So the result is that of some pod that
    its author could have sent, and a forged record can choose no more than a draw.
    """
    received = earlier.rewind(pod)
    if earlier.translated and (lent := translated_to(typed)):
        received = untranslate(limit_range.without_defaults(received, lent), lent)
    admission = _first(received, facts.with_draws(earlier.draws()), settings, earlier)
    if admission.denial or (earlier.translated and not admission.translated):
        return None
    borne_out = earlier.where_equal(admission.pod, pod)
    return admission if borne_out == earlier else _replay(pod, typed, borne_out, facts, settings)


def _record_of(admission: Admission) -> Record:
    before, after = peek(admission.received, "metadata"), peek(admission.pod, "metadata")
    applied = [each.rule for each in admission.outcomes if each.effect is Effect.APPLIED]
    sources = {key for rule in applied for key in rule.spec.annotation_keys_mapping}
    return Record(
        version=record.VERSION,
        profiles=tuple(rule.name for rule in applied),
        not_drawn=tuple(each.rule.name for each in admission.outcomes if each.effect is Effect.NOT_DRAWN),
        translated=admission.translated,
        labels=record.earlier(peek(before, "labels"), peek(after, "labels")),
        annotations=record.earlier(peek(before, "annotations"), peek(after, "annotations"), sources) if sources else {},
    )


def _translate(admission: Admission, settings: Settings, *, overwrite: bool) -> Admission:
    if settings.gates[SKIP_TRANSLATION_GATE]:
        return replace(admission, notes=(f"resources are not translated: gate {SKIP_TRANSLATION_GATE} is on",))
    priority = _priority_of_new(convert(admission.pod, Pod))
    if (lent := classes.LENT_NAMES.get(priority)) is None:
        return replace(admission, notes=(f"cpu and memory stay native: the pod's priority is {priority}",))
    note = f"cpu and memory become {lent.cpu} and {lent.memory}: the pod's priority is {priority}"
    pod = admission.pod
    if limit_range.ANNOTATION in peek(pod, "metadata", "annotations"):
        pod = limit_range.without_defaults(
            pod, lent, keep=[path for each in admission.outcomes for path in each.writes]
        )
    pod = translate(pod, lent, overwrite=overwrite)
    return replace(admission, pod=pod, notes=(note,), translating=True, translated=pod is not admission.pod)


def translated_to(pod: Pod) -> ResourceNames | None:
    """For a pod that has been translated. One that declares no class is batch only if it never had native amounts."""
    declares = classes.declared_priority(pod) or classes.declared_qos(pod)
    return classes.LENT_NAMES.get(classes.effective_priority(pod)) if declares else None


def _priority_of_new(pod: Pod) -> classes.Priority:
    """The API server discards a new pod's status, so a tier in it means nothing."""
    return classes.effective_priority(replace(pod, status=PodStatus()))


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
        for conflict in cautions.conflicts((each.rule.name, each.writes) for each in admission.outcomes):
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
