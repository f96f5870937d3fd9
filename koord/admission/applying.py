"""Applying to a new pod all the profiles that match it, and then translating its resources."""

from collections.abc import Sequence

from msgspec.structs import replace

from koord.admission import limit_range, record
from koord.admission.decision import Admission, Effect, Facts, Outcome, Settings, Visit
from koord.admission.editing import peek
from koord.admission.profiles import Rule
from koord.admission.record import Record
from koord.admission.translation import translate, untranslate
from koord.api import classes, names
from koord.api.meta import Json, convert
from koord.api.names import ResourceNames
from koord.api.pod import Pod, PodStatus

SKIP_TRANSLATION_GATE = "ColocationProfileSkipMutatingResources"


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


def first_visit(pod: Json, typed: Pod, facts: Facts, settings: Settings) -> Admission:
    """Applies the profiles, and leaves a record of that. A pod that has one already is admitted as it was then."""
    earlier = Record.of(typed.metadata.annotations)
    return (earlier and _replay(pod, typed, earlier, facts, settings)) or _first(pod, facts, settings)


def repeat_visit(pod: Json, visit: Visit, settings: Settings) -> Admission:
    admission = Admission(pod, next_visit=visit)
    if visit is not Visit.REPEAT_TRANSLATING:
        return admission
    # Native amounts beside lent ones are now a LimitRange's defaults, not the user's.
    return _translate(admission, settings, overwrite=False)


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
    applied = [each.rule for each in admission.outcomes if each.effect is Effect.APPLIED]
    labels, annotations = record.overwritten(admission.received, admission.pod, applied)
    return Record(
        version=record.VERSION,
        profiles=tuple(rule.name for rule in applied),
        not_drawn=tuple(each.rule.name for each in admission.outcomes if each.effect is Effect.NOT_DRAWN),
        translated=admission.translated,
        labels=labels,
        annotations=annotations,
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
