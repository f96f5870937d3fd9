"""Whether profiles are sound, and reach their pods."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec import structs

from controllers.profiles import missed, pending
from controllers.profiles.watch import CONTROLLER_GATE
from koord.admission import advice, mutation
from koord.admission.profiles import Rule
from koord.api import names
from koord.api.core import Namespace
from koord.runtime.flags import parse_feature_gates
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Finding, failure, kubectl, note, unchecked, unreadable, warning
from koordctl.installed import MANAGER

_PLAIN_POD = {"metadata": {}, "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]}}


class Translator(NamedTuple):
    rule: Rule
    priority_class: str


def _admission_facts(facts: Facts, namespace: Namespace) -> mutation.Facts:
    classes = facts.priority_classes()
    return mutation.Facts(namespace.name, namespace.metadata.labels, facts.catalog(), classes.get, lambda _: 0)


def translating(facts: Facts) -> Iterator[Translator]:
    """The profiles that move a plain pod's CPU and memory to what nodes lend."""
    for rule in (each for each in facts.catalog().rules if not (each.audit or any(each.problems()))):
        # A patch may be for a container that this pod lacks.
        unpatched = Rule(structs.replace(rule.profile, spec=structs.replace(rule.spec, patch=None)))
        given = _admission_facts(facts, Namespace())
        tries = (mutation.apply_profiles(_PLAIN_POD, [each], given, facts.admission()) for each in (rule, unpatched))
        if (found := next((each for each in tries if not each.denial), None)) and found.translated:
            yield Translator(rule, found.pod["spec"].get("priorityClassName", ""))


def reaches(facts: Facts, rule: Rule, namespace: Namespace | None) -> bool:
    if namespace is None or mutation.exemption(namespace.name, namespace.metadata.labels, facts.admission()):
        return False
    return rule.spec.namespace_selector.matches(namespace.metadata.labels)


def soundness(facts: Facts) -> Iterator[Finding]:
    rules = facts.catalog().rules
    for position, rule in enumerate(rules):
        yield from (each.about("profile", rule.name) for each in _about(facts, rule, rules[position + 1 :]))


def _about(facts: Facts, rule: Rule, later: list[Rule]) -> Iterator[Finding]:
    edit = kubectl("edit", f"clustercolocationprofile/{rule.name}")
    if problems := list(rule.problems()):
        yield failure("ProfileInvalid", "; ".join(problems), "Correct it", edit)
        return
    if rule.audit:
        yield note("ProfileAudited", "it is under audit, and changes no pod", "Remove its annotation when done", edit)
        return
    for cause in advice.about_profile(rule, facts.priority_classes().get):
        if "pods will be denied" in cause:
            yield failure("ProfileDeniesPods", cause, "Correct it", edit)
        else:
            yield warning("ProfileDoubtful", cause, "Correct it", edit)
    for cause in advice.against_others(rule, later):
        yield warning("ProfileConflict", cause, "Narrow the selector of one, or make them agree", edit)
    if not rule.percent:
        yield warning("ProfileReachesNothing", "its probability is 0", "Raise it", edit)
    elif not any(reaches(facts, rule, each) for each in facts.namespaces().values()):
        wanted = ",".join(each.describe() for each in rule.spec.namespace_selector.requirements())
        cause = f"no namespace that the webhook serves fits its namespaceSelector {wanted}"
        yield warning("ProfileReachesNothing", cause, "Label a namespace, or correct it", edit)
    if rule.profile.metadata.labels.get(names.CONTROLLER_MANAGED) != "true":
        return
    if not pending.is_managed(rule, manage_all=False):
        yield warning("ProfileDoubtful", "with no selector it reaches no pending pod", "Give it `selector: {}`", edit)
    elif MANAGER in facts.workloads() and not _patches_pending(facts):
        cause = f"it is labelled for pending pods, but the gate {CONTROLLER_GATE} is off"
        yield warning("ProfileControllerOff", cause, f"Add {CONTROLLER_GATE}=true to the parameter featureGates")


def _patches_pending(facts: Facts) -> bool:
    given = facts.flags(MANAGER).get("--feature-gates", "").split(",")
    bearing = (each for each in given if each.partition("=")[0] in (CONTROLLER_GATE, "AllAlpha"))
    return parse_feature_gates(",".join(bearing), {CONTROLLER_GATE: False})[CONTROLLER_GATE]


def missed_pods(facts: Facts) -> Iterator[Finding]:
    suspects = facts.suspects()
    for pod, whole in suspects.whole:
        where, _, name = pod.key.partition("/")
        namespace = facts.namespaces()[where]
        rules = missed.in_force(pod, namespace, facts.catalog())
        try:
            miss = missed.miss(whole, rules, _admission_facts(facts, namespace), facts.admission())
        except ValueError:
            yield unreadable("pod", pod.key)
            continue
        if miss:
            cause = f"it was admitted without the webhook, and lacks what profile {', '.join(miss.profiles)} gives"
            fix = "Replace it. With webhook.failurePolicy=Fail no pod is missed. For what it lacks"
            command = ("koordctl", "explain", "pod", name, f"--namespace={where}")
            yield warning("PodMissed", cause, fix, command).about("pod", pod.key)
    if suspects.unread:
        cause = f"{suspects.unread} more pods match a profile and have no record of it; they were not read"
        events = kubectl("get", "events", "--all-namespaces", "--field-selector=reason=ProfileMissed")
        yield unchecked("TooManyPods", cause, "The manager judges them all", events)
