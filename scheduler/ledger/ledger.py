"""The ledger: what the watches show, and the binds and placements that they have yet to show."""

from collections.abc import Callable

from koord.api.report import Report
from scheduler.devices.inventory import Inventory
from scheduler.ledger.book import Book
from scheduler.ledger.holds import Hold
from scheduler.ledger.machines import Machine
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import Tenant


class Ledger:
    """Its caller holds one lock around every use."""

    def __init__(self) -> None:
        self.books: dict[str, Book] = {}
        self.pending: dict[str, Tenant] = {}  # Our scheduler's unbound pods, by UID.
        self.in_flight: dict[str, Tenant] = {}  # Those that are being bound, as they will be.
        self.reservations: dict[str, Hold] = {}  # By UID, in any phase.
        self.holds: dict[str, Hold] = {}  # Those that hold capacity now.
        self.ended: dict[str, Tenant | None] = {}  # By the pod that used it up, or None by expiry. This is final.
        self.passed_over: dict[str, set[str]] = {}  # By Reservation, the pods that did not take it when it was offered.
        self.listeners: list[Callable[[str], None]] = []  # Each hears the name of a node whose book has changed.
        self.hold_listeners: list[Callable[[str], None]] = []  # Likewise the UID of a Reservation that is concerned.
        self._bound: dict[str, str] = {}  # The node of each pod in a book.

    def see_node(self, name: str, room: Room | None) -> None:
        self._open(name).room = room
        self.touch(name)

    def see_report(self, name: str, report: Report | None) -> None:
        self._open(name).report = report
        self.touch(name)

    def see_machine(self, name: str, machine: Machine | None) -> None:
        self._open(name).machine = machine
        self.touch(name)

    def see_inventory(self, name: str, inventory: Inventory | None) -> None:
        self._open(name).inventory = inventory
        self.touch(name)

    def see_pod(self, pod: Tenant) -> None:
        """An unbound one may be older than our bind, and so leaves that alone."""
        self._drop_pending(pod.uid)
        if pod.node_name:
            self.in_flight.pop(pod.uid, None)
            self._enter(pod)
            self._use_up(pod)
        elif pod.is_ours:
            self.pending[pod.uid] = pod
            if pod.nominated:
                self._open(pod.nominated).nominees[pod.uid] = pod
                self.touch(pod.nominated)

    def forget_pod(self, uid: str) -> None:
        """It is deleted, or has finished."""
        self._drop_pending(uid)
        self.in_flight.pop(uid, None)
        self._strike(uid)

    def assume(self, pod: Tenant) -> None:
        """Before its Binding is sent. It stands until `see_pod`, `forget_pod` or `roll_back`."""
        self.in_flight[pod.uid] = pod
        self._enter(pod)

    def roll_back(self, uid: str) -> None:
        """Only when it is certain that the Binding has failed."""
        if self.in_flight.pop(uid, None):
            self._strike(uid)

    def node_of(self, uid: str) -> str | None:
        return self._bound.get(uid)

    def see_reservation(self, hold: Hold) -> None:
        """A status that is behind the ledger undoes neither a placement nor an end."""
        self.reservations[hold.uid], known = hold, self.holds.get(hold.uid)
        if known:
            hold = hold.at(known.node_name, known.allocatable, known.assigned)._replace(is_offered=known.is_offered)
        if hold.is_finished:
            self._release(hold.uid)
        elif known or (hold.node_name and hold.uid not in self.ended):
            self._keep(hold)
            for pod in self.books[hold.node_name].pods.values():
                if pod.draws_on == hold.uid and pod.uid not in self.in_flight:
                    self._use_up(pod)
        self._tell(hold.uid)

    def place(self, probe: Tenant, node: str, assigned: dict[str, str]) -> None:
        """Owners are kept out of it until its status says where it is, or a crash could place it twice."""
        self._keep(self.reservations[probe.stands_for].at(node, dict(probe.needs.requests), assigned))

    def offer(self, uid: str, *, is_offered: bool) -> None:
        if (hold := self.holds.get(uid)) and hold.is_offered != is_offered:
            self._keep(hold._replace(is_offered=is_offered))

    def expire(self, uid: str) -> None:
        self.ended.setdefault(uid, None)
        self._release(uid)

    def forget_reservation(self, uid: str) -> None:
        self._release(uid)
        self.reservations.pop(uid, None)
        self.ended.pop(uid, None)
        self._tell(uid)

    def touch(self, name: str) -> None:
        if book := self.books.get(name):
            book.memo.clear()
            for uid in book.holds:
                self._tell(uid)
            if book.is_empty:
                del self.books[name]
        for listener in self.listeners:
            listener(name)

    def _tell(self, uid: str) -> None:
        for listener in self.hold_listeners:
            listener(uid)

    def _open(self, name: str) -> Book:
        return self.books.get(name) or self.books.setdefault(name, Book())

    def _enter(self, pod: Tenant) -> None:
        if self._bound.get(pod.uid, pod.node_name) != pod.node_name:
            self._strike(pod.uid)
        self._bound[pod.uid] = pod.node_name
        self._open(pod.node_name).pods[pod.uid] = pod
        self.touch(pod.node_name)

    def _strike(self, uid: str) -> None:
        if (name := self._bound.pop(uid, None)) is not None:
            del self.books[name].pods[uid]
            self.touch(name)

    def _drop_pending(self, uid: str) -> None:
        if (pod := self.pending.pop(uid, None)) and pod.nominated:
            del self.books[pod.nominated].nominees[uid]
            self.touch(pod.nominated)

    def _use_up(self, pod: Tenant) -> None:
        """Not before the pod is seen bound, as a bind may fail. The surplus is held until the status has ended too.

        If the owner went and we crashed before that write, the Reservation would be back, with its room given away.
        """
        if (hold := self.holds.get(pod.draws_on)) and hold.spec.allocate_once and hold.node_name == pod.node_name:
            self.ended.setdefault(hold.uid, pod)
            self._tell(hold.uid)

    def _keep(self, hold: Hold) -> None:
        self.holds[hold.uid] = self._open(hold.node_name).holds[hold.uid] = hold
        self.touch(hold.node_name)

    def _release(self, uid: str) -> None:
        self.passed_over.pop(uid, None)
        if hold := self.holds.pop(uid, None):
            del self.books[hold.node_name].holds[uid]
            self.touch(hold.node_name)
            self._tell(uid)
