"""Objects that ask for a part of the addon that is switched off, or cannot serve them."""

from collections.abc import Iterator

from controllers.descheduler.config.document import Found
from controllers.overcommit.publication import RESOURCES
from koord.api import cgroups, metrics_server
from koord.api.reservation import Phase
from koord.api.times import format_duration
from koordctl.doctor.checks.settings import edit, ignored
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Finding, failure, kubectl, warning
from koordctl.installed import AGENT, DESCHEDULER, MANAGER, SCHEDULER

_WAITING_SECONDS = 300
_ADVICE_PROBLEMS = {
    "NoMetrics": "Run the agent on its pods' nodes, or install metrics-server",
    "InvalidTarget": "Correct its target",
    "PrometheusFailed": "Check recommender.prometheusURL and recommender.prometheusSecret",
}


def scheduler(facts: Facts) -> Iterator[Finding]:
    if facts.has(SCHEDULER):
        return
    rules = (each for each in facts.catalog().rules if not each.audit)
    subjects = (
        *(f"profile/{each.name}" for each in rules if each.writes.get(("spec", "schedulerName")) == SCHEDULER),
        *(f"reservation/{each.name}" for each in facts.reservations() if each.status.phase == Phase.PENDING),
        *(f"pod/{each.key}" for each in facts.pods().unplaced if each.spec.scheduler_name == SCHEDULER),
    )
    if subjects:
        cause = f"{SCHEDULER} is switched off, so what is meant for it stays Pending"
        yield failure("SchedulerOff", cause, *facts.setting("scheduler.enabled=true"), subjects=subjects)


def waiting_pods(facts: Facts) -> Iterator[Finding]:
    for pod in (each for each in facts.pods().unplaced if facts.age(each) > _WAITING_SECONDS):
        if pod.spec.scheduler_name == SCHEDULER or not pod.spec.resource_names().isdisjoint(RESOURCES):
            cause = f"it has waited for a node for over {format_duration(_WAITING_SECONDS)}"
            command = ("koordctl", "explain", "pod", pod.name, f"--namespace={pod.metadata.namespace}")
            yield warning("PodWaiting", cause, "See why, node by node", command).about("pod", pod.key)


def descheduler(facts: Facts) -> Iterator[Finding]:
    own, ack = facts.descheduler_settings()
    found = Found.among(own, ack, facts.namespace)
    if not facts.has(DESCHEDULER):
        open_jobs = (each for each in facts.migrations() if each.status.phase in ("", "Pending", "Running"))
        subjects = (
            *(f"configmap/{each.key}" for each in (own, ack) if each),
            *(f"podmigrationjob/{each.name}" for each in open_jobs),
        )
        if subjects:
            cause = "the descheduler is switched off, so no pod is moved"
            yield failure("DeschedulerOff", cause, *facts.setting("descheduler.enabled=true"), subjects=subjects)
    elif found.source and found.config:
        yield from (ignored(found.source, cause) for cause in found.config.warnings)
    elif found.source:
        cause = f"the descheduler evicts nothing: {found.error}"
        yield failure("DeschedulerRefuses", cause, "Correct it", edit(found.source))
    else:
        fix = "Create one, as in examples/manifests/descheduler-config.yaml"
        yield warning("DeschedulerIdle", f"the descheduler evicts nothing: {found.error}", fix)


def live_changes(facts: Facts) -> Iterator[Finding]:
    for each in facts.live_changes():
        if each.status.phase == cgroups.Phase.DISABLED:
            cause = "live changes are switched off, so it changes no pod"
            yield failure("LiveChangesOff", cause, *facts.setting("liveChanges=true")).about("cgroups", each.key)
        elif each.status.phase in (cgroups.Phase.REFUSED, cgroups.Phase.FAILED):
            cause = f"its phase is {each.status.phase}: {each.status.message}"
            command = kubectl("edit", f"cgroups/{each.name}", namespace=each.metadata.namespace)
            yield warning("LiveChangeRefused", cause, "Correct or delete it", command).about("cgroups", each.key)


def recommender(facts: Facts) -> Iterator[Finding]:
    subjects = (
        *(f"recommendationprofile/{each.name}" for each in facts.advice_profiles()),
        *(f"recommendation/{each.key}" for each in facts.advice()),
    )
    if not subjects:
        return
    if not facts.has(MANAGER) or facts.flags(MANAGER).get("--recommender") == "false":
        fix = facts.setting("recommender.enabled=true", "manager.enabled=true")
        yield failure("RecommenderOff", "the recommender is switched off, so no advice comes", *fix, subjects=subjects)
        return
    agents_report = facts.has(AGENT) and facts.flags(AGENT).get("--report-containers") != "false"
    if not agents_report and (why := facts.metrics_server_problem()):
        cause = f"no use is measured: no agent reports on containers, and as for {metrics_server.API}, {why}"
        yield failure("RecommenderWithoutMetrics", cause, *facts.setting("agent.enabled=true"), subjects=subjects)
        return
    for profile in facts.advice_profiles():
        kinds = profile.spec.controller_kind
        if not any(profile.covers(kind, name) for kind in kinds for name in facts.namespaces()):
            cause = "its controllerKind is empty, or none of its enabledNamespaces exists"
            command = kubectl("edit", f"recommendationprofile/{profile.name}")
            yield warning("AdviceForNothing", cause, "Correct it", command).about("recommendationprofile", profile.name)
    for each in facts.advice():
        for condition in each.status.conditions:
            if fix_text := _ADVICE_PROBLEMS.get(condition.reason):
                yield warning("AdviceHindered", condition.message, fix_text).about("recommendation", each.key)
