"""What each admission route does: gather the facts, decide, and report."""

import logging
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Protocol

from prometheus_client import Counter

from koord.admission import profiles
from koord.admission.diff import json_patch
from koord.admission.editing import peek, put
from koord.admission.mutation import Admission, Effect, Facts, Settings, Visit, admit
from koord.api.core import Namespace, PriorityClass
from koord.api.meta import Json, Object, convert
from koord.api.profile import ClusterColocationProfile
from koord.kube.errors import KubeError
from koord.kube.events import Notice
from webhook import review
from webhook.marks import Marks

log = logging.getLogger(__name__)

PROFILE_RESULTS = Counter("koord_webhook_profile_results", "Pods that a profile matched.", ["profile", "effect"])


class Cluster(Protocol):
    def profiles(self) -> Sequence[ClusterColocationProfile]: ...

    def namespace(self, name: str) -> Namespace | None: ...

    def priority_class(self, name: str) -> PriorityClass | None: ...

    def report(self, about: Object, topic: str, notices: Sequence[Notice]) -> None: ...


@dataclass(frozen=True)
class Handlers:
    cluster: Cluster
    settings: Settings
    marks: Marks
    roll: Callable[[], int] = lambda: random.randrange(100)

    def mutate_pod(self, request: review.Request) -> Json:
        if request.operation != "CREATE" or not request.is_for("pods"):
            return review.allow()
        pod = request.subject()
        metadata = convert(pod, Object).metadata
        namespace = metadata.namespace or request.namespace
        visit = self.marks.visit_of(peek(pod, "metadata").get("selfLink"), request)
        facts = Facts(
            namespace, self._labels_of(namespace), self.cluster.profiles(), self.cluster.priority_class, self.roll
        )

        admission = admit(pod, facts, self.settings, visit)

        if not request.dry_run:
            self._report(admission)
        if admission.denial:
            return review.deny(HTTPStatus.INTERNAL_SERVER_ERROR, admission.denial)
        admitted = admission.pod
        if admission.next_visit is not Visit.FIRST:
            admitted = admitted | {"metadata": dict(peek(admitted, "metadata"))}
            put(admitted, "metadata", values={"selfLink": self.marks.make(admission.next_visit, request)})
        return review.allow(list(json_patch(pod, admitted)), admission.warnings)

    def validate_profile(self, request: review.Request) -> Json:
        if request.operation not in ("CREATE", "UPDATE") or not request.is_for(ClusterColocationProfile.KIND.plural):
            return review.allow()
        profile = convert(request.subject(), ClusterColocationProfile)
        # A fault that is already stored must not block, say, the removal of a finalizer.
        known = set(profiles.problems(convert(request.old_object or {}, ClusterColocationProfile).spec))
        if faults := [problem for problem in profiles.problems(profile.spec) if problem not in known]:
            return review.deny(HTTPStatus.BAD_REQUEST, f"ClusterColocationProfile {profile.name}: {'; '.join(faults)}")
        name, warnings = profile.spec.priority_class_name, list(profiles.doubts(profile.spec))
        if name and self.cluster.priority_class(name) is None:
            warnings.append(f"PriorityClass {name!r} does not exist: matching pods will be denied")
        return review.allow(warnings=warnings)

    def _labels_of(self, namespace: str) -> dict[str, str] | None:
        try:
            found = self.cluster.namespace(namespace) if namespace else None
        except KubeError as error:
            log.warning("cannot read a Namespace", extra={"namespace": namespace, "error": error})
            return None
        return found.metadata.labels if found else None

    def _report(self, admission: Admission) -> None:
        for outcome in admission.outcomes:
            if outcome.effect is not Effect.NOT_MATCHED:
                PROFILE_RESULTS.labels(outcome.profile.name, outcome.effect).inc()
            if outcome.effect in (Effect.APPLIED, Effect.BROKEN):
                notices = [Notice("PodDenied", outcome.message)] if admission.denial else []
                self.cluster.report(outcome.profile, "admission", notices)
