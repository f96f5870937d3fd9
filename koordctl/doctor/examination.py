"""Which checks run when, and what they come to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from http import HTTPStatus

from koord.kube.errors import ApiError, KubeError
from koordctl.doctor.checks import (
    addon,
    admission,
    cluster,
    components,
    lending,
    nodes,
    profiles,
    quotas,
    reports,
    requests,
    rivals,
    settings,
)
from koordctl.doctor.facts import Facts
from koordctl.doctor.findings import Finding, Severity, grouped, unchecked, unreadable

Check = Callable[[Facts], Iterator[Finding]]


def _objects(facts: Facts) -> Iterator[Finding]:
    return (unreadable(kind, key) for kind, key in facts.unreadable)


# The parts of a check need different rights, and so each can fail to run by itself.
ALWAYS: dict[str, tuple[Check, ...]] = {
    "kubernetes": (cluster.kubernetes,),
    "kubevela": (cluster.kubevela,),
    "nodes": (nodes.nodes, nodes.runtimes),
    "pod-security": (cluster.pod_security,),
    "rivals": (rivals.workloads, rivals.webhooks),
    "objects": (_objects,),
}
BEFORE: dict[str, tuple[Check, ...]] = {
    "rights": (cluster.rights,),
    "kernels": (nodes.kernels,),
    "leftovers": (nodes.leftovers,),
}
AFTER: dict[str, tuple[Check, ...]] = {
    "addon": (addon.phase, addon.objects),
    "components": (components.deployments, components.agents, components.restarts),
    "leaders": (components.leaders,),
    "certificates": (admission.certificates,),
    "webhook": (admission.dry_run,),
    "version-skew": (addon.skew,),
    "settings": (settings.values, settings.overlaps, settings.places),
    "reports": (reports.freshness,),
    "features": (reports.features, rivals.kubelets),
    "lending": (lending.switch, lending.capacity, lending.protection),
    "profiles": (profiles.soundness, addon.applications),
    "missed-pods": (profiles.missed_pods,),
    "quotas": (quotas.resource_quotas, quotas.limit_ranges),
    "scheduling": (requests.scheduler, requests.waiting_pods),
    "descheduler": (requests.descheduler,),
    "live-changes": (requests.live_changes,),
    "recommender": (requests.recommender,),
}


@dataclass(frozen=True)
class Examination:
    facts: Facts
    results: dict[str, Severity | None]  # The worst of each check. None if it passed.
    findings: list[Finding]

    @property
    def has_failed(self) -> bool:
        return Severity.FAILURE in self.results.values()


def examine(facts: Facts) -> Examination:
    checks = ALWAYS | (AFTER if facts.is_installed else BEFORE)
    found = {name: [each for part in parts for each in _run(name, part, facts)] for name, parts in checks.items()}
    results = {name: _worst(its) for name, its in found.items()}
    return Examination(facts, results, grouped(each for its in found.values() for each in its))


def _worst(findings: list[Finding]) -> Severity | None:
    severities = {each.severity for each in findings} - {Severity.NOTE}
    return next((each for each in Severity if each in severities), None)


def _run(name: str, check: Check, facts: Facts) -> Iterator[Finding]:
    try:
        yield from check(facts)
    except Exception as error:  # Whatever one check trips over, the others still have something to say.
        if isinstance(error, ApiError) and error.status == HTTPStatus.FORBIDDEN:
            found = unchecked("NoRight", str(error), "Run this as a user who may read that")
        elif isinstance(error, KubeError):
            found = unchecked("NoAnswer", str(error), "Try again, and see whether the API server is well")
        else:
            found = unchecked("CheckStopped", f"{type(error).__name__}: {error}", "Mend the object with this value")
        yield found.about("check", name)
