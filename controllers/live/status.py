"""A Cgroups object's status, from what the agents report."""

from collections.abc import Iterable

from koord.api.cgroups import CgroupsStatus, NodeResult, Phase, PodResult
from koord.config.live import POD, Request

MAX_SHOWN = 20
_MAX_KEY = 63 + 1 + 253
_RANKS = {phase.value: position for position, phase in enumerate(Phase)}


def status_of(request: Request, reported: Iterable[NodeResult], *, is_enabled: bool) -> CgroupsStatus:
    """`reported` are the results that name the object. Those for an earlier form of it count as pending."""
    if not is_enabled or request.problem:
        phase = Phase.REFUSED if is_enabled else Phase.DISABLED
        message = request.problem if is_enabled else "an administrator has to set the addon's parameter liveChanges"
        return CgroupsStatus(observed_generation=request.generation, phase=phase.value, message=message)
    pods = sorted(
        (_shown(each, request) for each in reported if each.source_uid == request.uid),
        key=lambda each: (_RANKS[each.phase], each.namespace, each.name),
    )
    applied = sum(each.phase == Phase.APPLIED for each in pods)
    named = {(each.namespace, each.name) for each in request.targets if each.kind == POD}
    missing = named - {(each.namespace, each.name) for each in pods}
    if not pods:
        phase, message = Phase.PENDING, "no agent reports a running pod that it names"
    elif missing and _RANKS[pods[0].phase] > _RANKS[Phase.PENDING]:  # Or a misspelt name would pass unseen.
        phase, message = Phase.PENDING, f"pod {'/'.join(min(missing))[:_MAX_KEY]}: no agent reports that it runs"
    elif applied < len(pods):
        phase, message = Phase(pods[0].phase), f"pod {pods[0].namespace}/{pods[0].name}: {pods[0].message}"
    else:
        phase, message = Phase.APPLIED, ""
    return CgroupsStatus(
        observed_generation=request.generation,
        phase=phase.value,
        message=message,
        matched_pods=len(pods),
        applied_pods=applied,
        pods=tuple(pods[:MAX_SHOWN]),
    )


def _shown(result: NodeResult, request: Request) -> PodResult:
    is_current = result.generation == request.generation and result.phase in _RANKS
    phase, message = (
        (result.phase, result.message) if is_current else (Phase.PENDING.value, "its agent has yet to report")
    )
    return PodResult(namespace=result.namespace, name=result.name, phase=phase, message=message)
