"""A Reservation's status, from the ledger. It does no I/O."""

from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import structs

from koord.api.quantity import ResourceList
from koord.api.references import Condition, ObjectReference
from koord.api.reservation import Phase, ReservationStatus
from koord.api.shape import PODS, Quantities, show
from scheduler.ledger.book import total
from scheduler.ledger.holds import Hold
from scheduler.ledger.tenants import Tenant

_MAX_MESSAGE = 1024


def pending(reason: str, message: str, left_out: Sequence[str] = ()) -> ReservationStatus:
    return ReservationStatus(conditions=(_condition("Scheduled", False, reason, message), *_gaps(left_out)))


def available(hold: Hold, owners: Sequence[Tenant], left_out: Sequence[str]) -> ReservationStatus:
    ready = _condition("Ready", not hold.problem, "Invalid" if hold.problem else "Available", hold.problem)
    placed = ReservationStatus(
        phase=Phase.AVAILABLE.value,
        node_name=hold.node_name,
        allocatable=_listed(hold.allocatable),
        assigned=hold.assigned,
        conditions=(_condition("Scheduled", True, "Scheduled"), ready, *_gaps(left_out)),
    )
    return _owned_by(placed, owners)


def used_up(before: ReservationStatus, owner: Tenant) -> ReservationStatus:
    return _owned_by(_ended(before, Phase.SUCCEEDED, "Succeeded", f"pod {owner.key} has used it"), [owner])


def expired(before: ReservationStatus, why: str) -> ReservationStatus:
    return _ended(before, Phase.FAILED, "Expired", why)


def dated(status: ReservationStatus, before: ReservationStatus, *, now: float) -> ReservationStatus:
    """A condition that is as it was keeps its times, so that an equal status is never written."""
    moment, known = datetime.fromtimestamp(int(now), UTC), {each.type: each for each in before.conditions}

    def stamped(new: Condition) -> Condition:
        old = known.get(new.type, Condition())
        if (old.status, old.reason, old.message) == (new.status, new.reason, new.message):
            return old
        since = old.last_transition_time if old.status == new.status and status.phase == before.phase else None
        return structs.replace(new, last_probe_time=moment, last_transition_time=since or moment)

    return structs.replace(status, conditions=tuple(map(stamped, status.conditions)))


def finished_at(hold: Hold) -> float:
    times = (each.last_transition_time for each in hold.source.status.conditions if each.type == "Ready")
    moment = next(times, None) or hold.source.metadata.creation_timestamp
    return moment.timestamp() if moment else 0.0


def _ended(before: ReservationStatus, phase: Phase, reason: str, message: str) -> ReservationStatus:
    others = (each for each in before.conditions if each.type != "Ready")
    return structs.replace(before, phase=phase.value, conditions=(*others, _condition("Ready", False, reason, message)))


def _owned_by(status: ReservationStatus, owners: Sequence[Tenant]) -> ReservationStatus:
    allocated = {name: amount for name, amount in total(owners).items() if name in status.allocatable}
    references = (each.reference().metadata for each in sorted(owners, key=lambda each: each.key))
    current = tuple(ObjectReference(namespace=each.namespace, name=each.name, uid=each.uid) for each in references)
    return structs.replace(status, allocated=_listed(allocated), current_owners=current)


def _gaps(left_out: Sequence[str]) -> list[Condition]:
    return [_condition("FullySupported", False, "Unsupported", "; ".join(left_out))] if left_out else []


def _condition(kind: str, holds: bool, reason: str, message: str = "") -> Condition:
    return Condition(type=kind, status=str(holds), reason=reason, message=message[:_MAX_MESSAGE])


def _listed(amounts: Quantities) -> ResourceList:
    return {name: show(name, amount) for name, amount in amounts.items() if name != PODS}
