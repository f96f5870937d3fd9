"""What each profile under audit would have done to a pod, were it alone switched on."""

from collections.abc import Iterator

from koord.admission import fields, validation
from koord.admission.applying import apply_profiles
from koord.admission.decision import Admission, Effect, Facts, Outcome, Settings
from koord.api.meta import convert
from koord.api.pod import Pod


def audit(admission: Admission, facts: Facts, settings: Settings) -> Iterator[Outcome]:
    if admission.denial or not admission.selection.audited:
        return
    # The others draw as they did, so that the audited profile makes the only difference.
    facts = facts.with_draws({each.rule.name: each.effect is Effect.APPLIED for each in admission.outcomes})
    matched = [each.rule for each in admission.outcomes]
    actual = apply_profiles(admission.received, matched, facts, settings).pod
    refused_anyway = validation.refusal(convert(actual, Pod), settings.gates)
    for rule in facts.catalog.at(admission.selection.audited):
        title = f"profile {rule.name} is under audit, and would"
        tried = apply_profiles(
            admission.received, sorted([*matched, rule], key=lambda each: each.name), facts, settings
        )
        if why := tried.denial or (
            "" if refused_anyway else validation.refusal(convert(tried.pod, Pod), settings.gates)
        ):
            yield Outcome(rule, Effect.WOULD_DENY, f"{title} have the pod denied: {why}")
        elif changed := [fields.show(each.path) for each in fields.changes(actual, tried.pod)]:
            yield Outcome(rule, Effect.WOULD_CHANGE, f"{title} change {', '.join(changed)}")
        else:
            yield Outcome(rule, Effect.WOULD_NOT_CHANGE, f"{title} change nothing")
