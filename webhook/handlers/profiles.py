"""Checking a profile as it is written."""

import logging
from dataclasses import dataclass
from http import HTTPStatus

from koord.admission import advice
from koord.admission.profiles import Rule
from koord.api.meta import Json, convert
from koord.api.profile import ClusterColocationProfile
from koord.kube.errors import KubeError
from webhook import review
from webhook.cluster import Cluster

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Profiles:
    cluster: Cluster

    def validate(self, request: review.Request) -> Json:
        if request.operation not in ("CREATE", "UPDATE") or not request.is_for(ClusterColocationProfile.KIND.plural):
            return review.allow()
        rule = Rule(convert(request.subject(), ClusterColocationProfile))
        # A fault that is already stored must not block, say, the removal of a finalizer.
        known = set(Rule(convert(request.old_object or {}, ClusterColocationProfile)).problems())
        if faults := [problem for problem in rule.problems() if problem not in known]:
            return review.deny(HTTPStatus.BAD_REQUEST, f"ClusterColocationProfile {rule.name}: {'; '.join(faults)}")
        warnings = list(advice.against_others(rule, self.cluster.catalog().rules))
        try:
            warnings[:0] = advice.about_profile(rule, self.cluster.priority_class)
        except KubeError as error:
            log.warning("cannot read a PriorityClass", extra={"profile": rule.name, "error": error})
        return review.allow(warnings=warnings)
