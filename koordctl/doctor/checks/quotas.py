"""Quotas and LimitRanges that refuse a pod for having no native CPU or memory, or that count nothing."""

import json
from collections.abc import Iterator, Sequence

from controllers.overcommit.publication import RESOURCES
from koord.api.meta import Object
from koord.api.names import NATIVE
from koord.api.selector import LabelSelector
from koordctl.doctor.checks.profiles import Translator, reaches, translating
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Command, Finding, failure, kubectl, warning
from koordctl.doctor.objects import ResourceQuota

_NATIVE = frozenset(prefix + name for prefix in ("", "requests.", "limits.") for name in NATIVE)
_EITHER_WAY = ("Terminating", "NotTerminating")  # That depends on the pod.
_MAX_NAMED = 3


def _clash(found: Object, profiles: Sequence[Translator], what: str, fix: str, command: Command) -> Finding:
    """A profile for all namespaces may never meet a pod in this one."""
    listed = ", ".join(each.rule.name for each in profiles[:_MAX_NAMED]) + " and more" * (len(profiles) > _MAX_NAMED)
    cause = f"it {what}, so it refuses the pods that profile {listed} translates, which have none"
    if any(each.rule.spec.namespace_selector != LabelSelector() for each in profiles):
        return failure("QuotaRefusesPods", cause, fix, command).about(found.KIND.name.lower(), found.key)
    return warning("QuotaMayRefusePods", cause, fix, command).about(found.KIND.name.lower(), found.key)


def _beside(facts: Facts, found: Object, profiles: Sequence[Translator]) -> list[Translator]:
    return [each for each in profiles if reaches(facts, each.rule, facts.namespaces().get(found.metadata.namespace))]


def _covers(quota: ResourceQuota, profile: Translator) -> bool:
    """To Kubernetes, a translated pod is a BestEffort one."""
    traits = {"BestEffort": ""} | ({"PriorityClass": profile.priority_class} if profile.priority_class else {})
    return all(each.key in _EITHER_WAY or each.matches(traits) for each in quota.scopes())


def _exempting(quota: ResourceQuota, profiles: Sequence[Translator]) -> tuple[str, Command]:
    """A scope holds for the whole quota, so it would also lift a limit on the number of batch pods."""
    name, where = f"resourcequota/{quota.name}", quota.metadata.namespace
    classes = sorted({each.priority_class for each in profiles})
    if "" in classes or quota.spec.scope_selector.match_expressions or not quota.spec.hard.keys() <= _NATIVE:
        fix = "Move CPU and memory to a quota of their own, with the scope NotBestEffort"
        return fix, kubectl("edit", name, namespace=where)
    scope = {"scopeName": "PriorityClass", "operator": "NotIn", "values": classes}
    patch = json.dumps({"spec": {"scopeSelector": {"matchExpressions": [scope]}}})
    return "Leave their priority class out of it", kubectl("patch", name, "--type=merge", "-p", patch, namespace=where)


def resource_quotas(facts: Facts) -> Iterator[Finding]:
    profiles = list(translating(facts))
    for quota in facts.quotas():
        native = sorted(_NATIVE.intersection(quota.spec.hard))
        if native and (refused := [each for each in _beside(facts, quota, profiles) if _covers(quota, each)]):
            yield _clash(quota, refused, f"wants every pod to give {', '.join(native)}", *_exempting(quota, refused))
        if lent := [name for name in sorted(quota.spec.hard) if name.endswith(RESOURCES)]:
            cause = f"it limits nothing by {', '.join(lent)}: Kubernetes counts no such name under kubernetes.io/"
            fix = "Limit the number of pods instead, with a scopeSelector for their PriorityClass"
            command = kubectl("edit", f"resourcequota/{quota.name}", namespace=quota.metadata.namespace)
            yield warning("QuotaNotCounted", cause, fix, command).about("resourcequota", quota.key)


def limit_ranges(facts: Facts) -> Iterator[Finding]:
    profiles = list(translating(facts))
    for found in facts.limit_ranges():
        bounds = found.native_bounds()
        if bounds and (refused := _beside(facts, found, profiles)):
            command = kubectl("edit", f"limitrange/{found.name}", namespace=found.metadata.namespace)
            what = f"bounds native amounts with {', '.join(sorted(bounds))}"
            yield _clash(found, refused, what, "Keep only its defaults", command)
