"""Whether a pod's requests fit: beside other pods, within what the node really lends, and around Reservations."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from koord.api import names
from koord.api.reservation import Allocated
from koord.api.shape import PODS, Port, show
from scheduler.ledger.book import Standing
from scheduler.ledger.claims import Claim
from scheduler.ledger.ledger import Ledger
from scheduler.ledger.tenants import Needs, Tenant
from scheduler.modules.base import Objection, Trial

OWNER_WEIGHT = 5000  # Above all other scores together.
_ORDERED = 2**46
_USED = frozenset((*names.NATIVE, *names.BATCH, *names.MID))
_NO_CLAIM = Claim()
HANDING_OVER = Objection("waiting for a reservation to be handed over", "its placeholder is making way for an owner")
PLACED = Objection("the reservation needs no place")


class Terms(NamedTuple):
    needs: Needs
    owned: frozenset[str] = frozenset()  # The Reservations that it may use, if they have room.
    must_draw: bool = False
    ignores: bool = False
    awaited: frozenset[str] = frozenset()  # The nodes on which a placeholder will make way for it.
    refusal: Objection | None = None  # On every node.


class Capacity:
    def terms(self, pod: Tenant, ledger: Ledger) -> Terms:
        claim = pod.claim or _NO_CLAIM
        if pod.stands_for:
            known = ledger.reservations.get(pod.stands_for)
            is_due = known and not known.is_finished and not (known.uid in ledger.holds or known.uid in ledger.ended)
            return Terms(pod.needs, refusal=None if is_due else PLACED)
        if claim.problem:
            return Terms(
                pod.needs, refusal=Objection("the pod's request for a reservation is malformed", claim.problem)
            )
        owned = frozenset(
            uid for uid, hold in ledger.holds.items() if hold.refusal(pod) == "" and uid not in ledger.ended
        )
        awaited = frozenset(ledger.holds[uid].node_name for uid in owned if awaits(pod, uid, ledger))
        return Terms(pod.needs, owned, claim.affinity is not None, claim.ignores, awaited)

    def judge(self, terms: Terms, trial: Trial) -> Objection | None:
        if terms.refusal:
            return terms.refusal
        if terms.awaited and trial.room.name not in terms.awaited:
            return HANDING_OVER  # Or it would settle elsewhere, as the scheduler takes that node for full.
        objection = None
        if terms.owned:
            usable = []
            for each in (its for uid, its in trial.book.sums().standings.items() if uid in terms.owned):
                trial.valid_until = min(trial.valid_until, each.hold.expires_at)
                if (why := _closed(terms.needs, each, trial.now) or _shortage(terms, trial, each)) is None:
                    usable.append(each)
                objection = objection or why
            if usable:
                _draw(terms.needs, max(usable, key=lambda each: (_score(terms.needs, each), each.hold.name)), trial)
                return None
        if terms.must_draw:
            return objection or Objection("node(s) had no reservation for the pod", "no Reservation here is open to it")
        return _shortage(terms, trial, None)


def awaits(pod: Tenant, uid: str, ledger: Ledger) -> bool:
    """Whether the Reservation's placeholder should make way for one of its owners."""
    hold = ledger.holds[uid]
    if not hold.uses_placeholder or pod.uid in ledger.passed_over.get(uid, ()) or pod.is_leaving or pod.is_gated:
        return False
    book = ledger.books[hold.node_name].supposing(gone=(pod.uid,))
    if book.room is None:
        return False
    standing = book.sums().standings[uid]._replace(hold=hold._replace(is_offered=True), placeholders=[])
    has_room = any(standing.remaining.get(name) for name, _ in pod.needs.requests)
    trial = Trial(book.room, book, 0)
    return has_room and not (_closed(pod.needs, standing, 0) or _shortage(Terms(pod.needs), trial, standing))


def _closed(needs: Needs, standing: Standing, now: float) -> Objection | None:
    hold = standing.hold
    if now >= hold.expires_at or (hold.spec.allocate_once and standing.owners):
        state = "has expired" if now >= hold.expires_at else f"is taken by {standing.owners[0].key}"
        return Objection("node(s) reservation is no longer available", f"Reservation {hold.name} {state}")
    if standing.placeholders or (hold.uses_placeholder and not hold.is_offered):
        return HANDING_OVER
    for name, amount in needs.requests if hold.restricted is not None else ():
        is_bound = name != PODS and name in standing.remaining and (not hold.restricted or name in hold.restricted)
        if is_bound and amount > (left := standing.remaining[name]):
            detail = (
                f"it requests {show(name, amount)} of {name}, and Reservation {hold.name} has {show(name, left)} left"
            )
            return Objection(f"node(s) reservation had insufficient {name}", f"{detail} and is Restricted")
    return None


def _shortage(terms: Terms, trial: Trial, own: Standing | None) -> Objection | None:
    """One formula for every pod: its own Reservation, if any, is all that sets an owner apart."""
    used, reserved, standings = trial.book.sums()
    allocatable = trial.room.allocatable
    for name, amount in terms.needs.requests:
        if name not in allocatable:
            continue  # The scheduler knows better: the node lacks it, or gets it in some other way.
        free = allocatable[name] - used.get(name, 0)
        kept = 0 if terms.ignores or not standings else reserved[name] - (own.remaining.get(name, 0) if own else 0)
        if amount > free - kept:
            return _explained(name, amount, free, kept, trial)
    if terms.needs.ports and (taken := min(terms.needs.ports.intersection(_ports(terms, trial, own)), default=None)):
        return Objection("node(s) had a host port in use or reserved", f"host port {taken[1]}/{taken[0]} is not free")
    return None


def _ports(terms: Terms, trial: Trial, own: Standing | None) -> Iterator[Port]:
    """Those of pods are the scheduler's to check, which knows their addresses too."""
    for uid, hold in trial.book.holds.items():
        if not terms.ignores and (own is None or uid != own.hold.uid):
            yield from hold.ports


def _explained(name: str, amount: int, free: int, kept: int, trial: Trial) -> Objection:
    whole, advertised = trial.room.allocatable[name], trial.room.advertised[name]
    detail = f"it requests {show(name, amount)} of {name}; of {show(name, whole)}, pods hold {show(name, whole - free)}"
    if amount <= free:
        holders = [each.hold.name for each in trial.book.sums().standings.values() if each.remaining.get(name)]
        return Objection(
            f"node(s) {name} is reserved", f"{detail}, and Reservation {', '.join(holders[:3])} {show(name, kept)}"
        )
    if whole < advertised:
        detail += f". The node advertises {show(name, advertised)} only so that its pods keep running"
        return Objection(f"node(s) lent too little {name}", detail)
    return Objection(f"Insufficient {name}", detail)


def _score(needs: Needs, standing: Standing) -> int:
    """The lowest order wins, and without one the fullest."""
    hold, requests = standing.hold, dict(needs.requests)
    if hold.order:
        return _ORDERED - hold.order
    kinds = [
        (standing.allocated.get(name, 0) + requests.get(name, 0), size)
        for name, size in hold.allocatable.items()
        if name != PODS
    ]
    return 1 + sum(100 * taken // size for taken, size in kinds if 0 < taken <= size) // max(1, len(kinds))


def _draw(needs: Needs, standing: Standing, trial: Trial) -> None:
    trial.reservation = standing
    # Or any number of owners that request nothing would get past the load filter.
    is_spent = not any(standing.remaining.get(name) for name, _ in needs.requests)
    trial.is_covered = not is_spent and all(
        amount <= standing.remaining.get(name, 0) for name, amount in needs.requests if name in _USED
    )
    trial.score += OWNER_WEIGHT * _score(needs, standing)
    allocated = Allocated(name=standing.hold.name, uid=standing.hold.uid)
    trial.annotations[names.RESERVATION_ALLOCATED] = msgspec.json.encode(allocated).decode()
