"""The two decisions that cannot be taken back: a bind, and letting pods be preempted. It does no I/O."""

from collections.abc import Collection
from typing import NamedTuple

from msgspec import structs

from koord.api import names
from scheduler.judge import Judge
from scheduler.ledger.allotments import Allotment
from scheduler.ledger.tenants import Tenant
from scheduler.modules.base import Objection

UNSETTLED = Objection("an earlier bind of this pod is not settled yet")
BOUND_ELSEWHERE = Objection("the pod is bound to another node")
PROBE_PLACED = Objection("the reservation is placed, so its probe is not bound")
PROTECTED_VICTIM = Objection("one of the victims may not be preempted")
UNKNOWN_VICTIM = Objection("one of the victims is not known to the extender")


class Commitment(NamedTuple):
    """With neither, the pod is already on that node."""

    objection: Objection | None = None
    annotations: dict[str, str] | None = None  # Of the Binding that is now due.


def commit(judge: Judge, pod: Tenant, node: str, *, now: float) -> Commitment:
    """Repeats every check, and enters the pod in the ledger."""
    ledger = judge.ledger
    if pod.uid in ledger.in_flight:
        return Commitment(UNSETTLED)
    if bound_to := ledger.node_of(pod.uid):
        return Commitment(None if bound_to == node else BOUND_ELSEWHERE)
    trial = judge.trial(judge.case(pod), node, now=now)
    if trial.objection:
        return Commitment(trial.objection)
    given = trial.allot()
    if pod.stands_for:
        ledger.place(pod, node, given)
        given = {}  # The Reservation has them, and its placeholder needs none.
        if not ledger.holds[pod.stands_for].uses_placeholder:
            return Commitment(PROBE_PLACED)
    draws_on = trial.reservation.hold.uid if trial.reservation else ""
    annotations = _blanks(pod) | trial.annotations | given
    allotment = None
    if given:  # Read back from the text, as it will be after a restart.
        is_shared = bool(pod.wants and pod.wants.pinning.shared)
        stored = (pod.metadata.annotations if pod.metadata else {}) | annotations
        allotment = Allotment.of(stored, pod.needs.millicores, is_shared=is_shared)
    bound = structs.replace(pod, node_name=node, scheduled_at=now, draws_on=draws_on, nominated="", allotment=allotment)
    ledger.assume(bound)
    return Commitment(annotations=annotations)


def _blanks(pod: Tenant) -> dict[str, str]:
    """What a template has copied from another pod would count from now on."""
    given = pod.metadata.annotations if pod.metadata else {}
    keys = (key for key in (names.RESERVATION_ALLOCATED, *names.ALLOCATIONS) if key in given)
    return {
        key: "" if key in (names.GPU_MINORS, names.GPU_IDS) else "{}"
        for key in keys
        if key != names.ACK_CPUSET or names.ACK_PINNING in given  # Otherwise that word may be anyone's.
    }


def veto(judge: Judge, pod: Tenant, node: str, victims: Collection[str], *, now: float) -> Objection | None:
    """Unless the pod would then pass. What the victims are reported to use stays until the next report, as it will."""
    book = judge.ledger.books.get(node)
    known = [book.pods[uid] for uid in victims if uid in book.pods] if book else []
    if any(each.stands_for or not each.is_preemptible for each in known):
        return PROTECTED_VICTIM
    if len(known) < len(victims):  # It may be protected. If it has gone instead, the scheduler hears and tries again.
        return UNKNOWN_VICTIM
    return judge.trial(judge.case(pod), node, now=now, gone=victims).objection
