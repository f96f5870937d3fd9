"""Pods and Reservations: applying profiles to new ones, and refusing pods that break the rules."""

import logging
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http import HTTPStatus

from koord.admission import reservations, validation
from koord.admission.audit import audit
from koord.admission.diff import json_patch
from koord.admission.editing import peek, updated
from koord.admission.mutation import Admission, Effect, Facts, Outcome, Settings, Visit, admit, exemption
from koord.api.meta import Json, Object, convert
from koord.api.pod import Pod
from koord.api.reservation import Reservation
from koord.kube.errors import KubeError
from koord.kube.events import Notice
from webhook import metrics, review
from webhook.cluster import Cluster
from webhook.marks import Marks

log = logging.getLogger(__name__)

# The same words for every pod, so that each replica raises one Event and not one a pod.
_AUDIT_NOTICES = {
    Effect.WOULD_CHANGE: Notice(
        "WouldChangePods", "it is under audit, and would have changed a new pod", warning=False
    ),
    Effect.WOULD_DENY: Notice("WouldDenyPods", "it is under audit, and would have had a new pod denied"),
}


@dataclass(frozen=True)
class Pods:
    cluster: Cluster
    settings: Settings
    marks: Marks
    roll: Callable[[str], int] = lambda _profile: random.randrange(100)

    def mutate(self, request: review.Request) -> Json:
        if request.operation != "CREATE" or not request.is_for("pods"):
            return review.allow()
        pod = request.subject()
        namespace = convert(pod, Object).metadata.namespace or request.namespace
        visit = self.marks.visit_of(peek(pod, "metadata").get("selfLink"), request)
        cluster = self.cluster
        labels = self._labels_of(namespace)
        facts = Facts(namespace, labels, cluster.catalog(), cluster.priority_class, self.roll, cluster.reservations())

        admission = admit(pod, facts, self.settings, visit)

        admitted, next_visit = admission.pod, admission.next_visit
        if not request.dry_run and visit is Visit.FIRST:
            self._report(admission)
            if admission.selection.audited:
                self._audit(admission, facts)
                next_visit = Visit.AUDITED if next_visit is Visit.FIRST else next_visit
        if next_visit is not Visit.FIRST:
            admitted = updated(admitted, "metadata", values={"selfLink": self.marks.make(next_visit, request)})
        return _answer(admission, pod, admitted)

    def validate(self, request: review.Request) -> Json:
        if request.operation not in ("CREATE", "UPDATE") or not (
            request.is_for("pods") or request.is_for("pods", "resize")
        ):
            return review.allow()
        pod = convert(request.subject(), Pod)
        old = convert(request.old_object, Pod) if request.operation == "UPDATE" and request.old_object else None
        namespace = pod.metadata.namespace or request.namespace
        why = validation.refusal(pod, self.settings.gates, old)
        if why and not exemption(namespace, self._labels_of(namespace), self.settings):
            return review.deny(HTTPStatus.BAD_REQUEST, why)
        return review.allow()

    def mutate_reservation(self, request: review.Request) -> Json:
        if request.operation != "CREATE" or not request.is_for(Reservation.KIND.plural):
            return review.allow()
        received = request.subject()
        admission = reservations.admit(received, self.cluster.catalog(), self.cluster.priority_class, self.roll)
        return _answer(admission, received, admission.pod)

    def _labels_of(self, namespace: str) -> dict[str, str] | None:
        try:
            found = self.cluster.namespace(namespace) if namespace else None
        except KubeError as error:
            log.warning("cannot read a Namespace", extra={"namespace": namespace, "error": error})
            return None
        return found.metadata.labels if found else None

    def _report(self, admission: Admission) -> None:
        _count(admission.outcomes)
        for outcome in admission.outcomes:
            if outcome.effect is not Effect.NOT_DRAWN:
                notices = [Notice("PodDenied", outcome.message)] if admission.denial else []
                self.cluster.report(outcome.rule.profile, "admission", notices)
        for caution in admission.cautions:
            metrics.WARNINGS.labels(caution.kind).inc()
            if caution.about:
                notice = Notice(caution.kind, f"a later profile overrides it: {caution.topic}")
                self.cluster.report(caution.about, caution.topic, [notice])

    def _audit(self, admission: Admission, facts: Facts) -> None:
        """Whatever goes wrong here is no concern of the pod's."""
        try:
            outcomes = list(audit(admission, facts, self.settings))
        except (KubeError, ValueError) as error:
            log.warning("cannot audit a pod", extra={"error": error})
            return
        _count(outcomes)
        for outcome in outcomes:
            if notice := _AUDIT_NOTICES.get(outcome.effect):
                self.cluster.report(outcome.rule.profile, notice.reason, [notice])


def _count(outcomes: Iterable[Outcome]) -> None:
    for outcome in outcomes:
        metrics.PROFILE_RESULTS.labels(outcome.rule.name, outcome.effect).inc()


def _answer(admission: Admission, received: Json, admitted: Json) -> Json:
    if admission.denial:
        return review.deny(HTTPStatus.INTERNAL_SERVER_ERROR, admission.denial)
    return review.allow(json_patch(received, admitted), admission.warnings)
