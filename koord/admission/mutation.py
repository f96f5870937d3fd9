"""The admission of a new pod, as one decision. The webhook and `koordctl explain pod` both show it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from koord.admission import profiles
from koord.admission.editing import copy_of, peek, put
from koord.admission.translation import translate
from koord.api import classes, names, quantity
from koord.api.core import PriorityClass
from koord.api.meta import Json, convert, decode
from koord.api.pod import Pod, Resources
from koord.api.profile import ClusterColocationProfile
from koord.api.resource_spec import ExtendedResourceSpec

SYSTEM_NAMESPACES = ("kube-system", "vela-system")
FEATURE_GATES = {"ColocationProfileSkipMutatingResources": False, "DisableExtendedResourceSpec": False}


class Visit(StrEnum):
    """The API server calls again if anything changed the pod after us. A repeat applies no profile."""

    FIRST = "first"
    REPEAT = "repeat"
    REPEAT_TRANSLATING = "repeat-translating"


class Effect(StrEnum):
    APPLIED = "Applied"
    NOT_MATCHED = "NotMatched"
    NOT_DRAWN = "NotDrawn"
    BROKEN = "Broken"


@dataclass(frozen=True)
class Outcome:
    profile: ClusterColocationProfile
    effect: Effect
    message: str


@dataclass(frozen=True)
class Settings:
    own_namespace: str
    gates: Mapping[str, bool]


@dataclass(frozen=True)
class Facts:
    namespace: str
    namespace_labels: Mapping[str, str] | None  # None if they could not be read.
    profiles: Sequence[ClusterColocationProfile]
    priority_class: Callable[[str], PriorityClass | None]
    roll: Callable[[], int]  # Uniform over 0..99.


@dataclass(frozen=True)
class Admission:
    pod: Json
    outcomes: tuple[Outcome, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    denial: str = ""
    next_visit: Visit = Visit.FIRST

    @property
    def reasons(self) -> list[str]:
        if self.denial:
            return [self.denial]
        return [*(outcome.message for outcome in self.outcomes), *self.notes]


def admit(pod: Json, facts: Facts, settings: Settings, visit: Visit = Visit.FIRST) -> Admission:
    """Never changes `pod`. Raises ValueError if it is not a pod."""
    labels = convert(pod, Pod).metadata.labels
    if exemption := _exemption(facts, settings):
        return Admission(pod, notes=(exemption,))
    admission = _apply_profiles(pod, labels, facts) if visit is Visit.FIRST else Admission(pod, next_visit=visit)
    if admission.denial:
        return admission
    if admission.next_visit is Visit.REPEAT_TRANSLATING:
        if settings.gates["ColocationProfileSkipMutatingResources"]:
            note = "resources are not translated: gate ColocationProfileSkipMutatingResources is on"
            admission = replace(admission, notes=(note,))
        else:
            # On a repeat, native amounts beside lent ones are a LimitRange's defaults, not the user's.
            admission = _translate(admission, overwrite=visit is Visit.FIRST)
    typed = convert(admission.pod, Pod)
    if not settings.gates["DisableExtendedResourceSpec"]:
        admission = replace(admission, pod=_with_resource_spec(admission.pod, typed))
    return replace(admission, warnings=(*admission.warnings, *_unit_warnings(typed)))


def _exemption(facts: Facts, settings: Settings) -> str:
    if facts.namespace in (settings.own_namespace, *SYSTEM_NAMESPACES):
        return f"pods in namespace {facts.namespace} are never changed"
    if names.CONTROL_PLANE in (facts.namespace_labels or {}):
        return f"namespace {facts.namespace} is exempt: it has the label {names.CONTROL_PLANE}"
    return ""


def _apply_profiles(received: Json, labels: Mapping[str, str], facts: Facts) -> Admission:
    pod, outcomes = received, []
    for profile in sorted(facts.profiles, key=lambda each: each.name):
        spec, title = profile.spec, f"profile {profile.name}"
        try:
            if why := profiles.mismatch(spec, labels, facts.namespace_labels):
                outcomes.append(Outcome(profile, Effect.NOT_MATCHED, f"{title} does not match: {why}"))
            elif facts.roll() >= (percent := profiles.percent(spec)):
                message = f"{title} matches, but applies to only {max(percent, 0)}% of pods, and not this one"
                outcomes.append(Outcome(profile, Effect.NOT_DRAWN, message))
            else:
                pod = profiles.apply(spec, pod, facts.priority_class)
                convert(pod, Pod)  # A patch may have removed what no pod can lack.
                chance = f" (to {percent}% of pods)" if percent < 100 else ""
                outcomes.append(Outcome(profile, Effect.APPLIED, f"{title} applies{chance}"))
        except ValueError as error:
            denial = f"ClusterColocationProfile {profile.name} is broken: {error}"
            return Admission(received, (Outcome(profile, Effect.BROKEN, denial),), denial=denial)

    matched = [outcome.profile for outcome in outcomes if outcome.effect is not Effect.NOT_MATCHED]
    if not matched:
        return Admission(pod, tuple(outcomes), notes=("no profile matches",))
    if skipping := [each.name for each in matched if names.SKIP_UPDATE_RESOURCES in each.metadata.annotations]:
        note = f"resources are not translated: profile {skipping[0]} has {names.SKIP_UPDATE_RESOURCES}"
        return Admission(pod, tuple(outcomes), notes=(note,), next_visit=Visit.REPEAT)
    return Admission(pod, tuple(outcomes), next_visit=Visit.REPEAT_TRANSLATING)


def _translate(admission: Admission, *, overwrite: bool) -> Admission:
    # The API server discards a new pod's status, so a tier in it means nothing.
    typed = convert({**admission.pod, "status": {}}, Pod)
    priority = classes.effective_priority(typed)
    if (lent := classes.LENT_NAMES.get(priority)) is None:
        return replace(admission, notes=(f"cpu and memory stay native: the pod's priority is {priority}",))
    pod = copy_of(admission.pod)
    translate(pod, lent, overwrite=overwrite)
    note = f"cpu and memory become {lent.cpu} and {lent.memory}: the pod's priority is {priority}"
    warnings: tuple[str, ...] = ()
    if typed.spec.resources != Resources():
        warnings = (f"spec.resources cannot be translated, so this pod is charged natively and as {priority}",)
    return replace(admission, pod=pod, notes=(note,), warnings=warnings)


def _with_resource_spec(pod: Json, typed: Pod) -> Json:
    wanted = ExtendedResourceSpec.of(typed)
    try:
        text = peek(pod, "metadata", "annotations").get(names.EXTENDED_RESOURCE_SPEC)
        if decode("{}" if text is None else text, ExtendedResourceSpec) == wanted:
            return pod
    except ValueError:
        pass  # What cannot be read is replaced, like what is outdated.
    pod = copy_of(pod)
    put(pod, "metadata", "annotations", values={names.EXTENDED_RESOURCE_SPEC: wanted.encode()})
    return pod


def _unit_warnings(pod: Pod) -> Iterator[str]:
    for container in pod.spec.all_containers:
        for name in (names.BATCH.cpu, names.MID.cpu):
            for value in (container.resources.limit(name), container.resources.request(name)):
                if value.denominator != 1:
                    given = quantity.format_decimal(value)
                    yield f"container {container.name}: {name} counts millicores; {given} is a part of one"
                    break
