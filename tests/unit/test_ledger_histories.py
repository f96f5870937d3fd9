"""The ledger against a small model of the API server, over random histories.

What is booked is worked out from the model's own objects, never from the ledger's sums.
"""

import json
import random
from collections import Counter, deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from koord.api import names
from scheduler.commit import PROBE_PLACED
from scheduler.ledger.ledger import Ledger
from tests.placing import NOW, Site, owner, probe, raw_node, raw_report, raw_reservation, waiting

NODES, CPUS = ("node1", "node2"), 6
KINDS = ("nodes", "reports", "pods", "reservations")
STEPS = 200
WEIGHTS = {
    "create_pod": 5,
    "delete_pod": 3,
    "nominate": 1,
    "create_reservation": 2,
    "delete_reservation": 0.4,
    "report": 1,
    "wait": 0.5,
    "filter": 10,
    "bind": 10,
    "answer": 6,
    "arrive_late": 1,
    "settle": 2,
    "deliver": 12,
    "list_again": 0.5,
    "reconcile": 5,
    "write_status": 4,
    "crash": 1,
}


def cpus(spec):
    return int(spec["containers"][0]["resources"]["requests"]["cpu"])


def drawn_on(annotations):
    return json.loads(annotations.get(names.RESERVATION_ALLOCATED, "{}")).get("uid")


class History:
    """Each name in WEIGHTS is a step, which does nothing when it has nothing to act on."""

    def __init__(self, seed, ledger_type=Ledger):
        self.random, self.ledger_type = random.Random(seed), ledger_type
        self.now, self.serial, self.happened = NOW, 0, Counter()
        self.stored = {kind: {} for kind in KINDS} | {"nodes": {each: raw_node(each, CPUS) for each in NODES}}
        self.deadlines = {}
        self.start()

    def run(self):
        for step in self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
            getattr(self, step)()
            self.check_bookings()
        self.come_to_rest()
        self.check_bookings()
        before = self.contents()
        self.start()
        assert before == self.contents(), "leaked"
        self.check_emptying()
        return self.happened

    def pick(self, among):
        return self.random.choice(list(among)) if among else None

    def store(self, kind, key, raw):
        if raw is None:
            del self.stored[kind][key]
        else:
            self.stored[kind][key] = raw
        self.events[kind].append((key, raw))

    def fresh(self, prefix):
        self.serial += 1
        return f"{prefix}{self.serial}"

    def unbound(self):
        return [uid for uid, each in self.stored["pods"].items() if "nodeName" not in each["spec"]]

    # Users, agents and time.

    def create_pod(self):
        name, size = self.fresh("pod"), self.random.randint(1, 3)
        choices = waiting(name, size), owner(name, size), owner(name, size, affinity={})
        if len(self.unbound()) < 6:
            self.store("pods", name, self.pick(choices))

    def delete_pod(self):
        if uid := self.pick(self.stored["pods"]):
            self.store("pods", uid, None)

    def nominate(self):
        if uid := self.pick(self.unbound()):
            status = {"nominatedNodeName": self.pick(("", *NODES))}
            self.store("pods", uid, self.stored["pods"][uid] | {"status": status})

    def create_reservation(self):
        if sum(each["status"].get("phase") in (None, "Available") for each in self.stored["reservations"].values()) > 2:
            return
        name, ttl = self.fresh("kept"), self.pick((100, 300, 10_000))
        spec = {"allocateOnce": self.random.random() < 0.6, "allocatePolicy": self.pick(("Aligned", "Restricted"))}
        raw = raw_reservation(name, self.random.randint(2, 5), node=None, age=NOW - self.now, ttl=f"{ttl}s", **spec)
        self.deadlines[name] = self.now + ttl
        self.store("reservations", name, raw)

    def delete_reservation(self):
        if uid := self.pick(self.stored["reservations"]):
            self.store("reservations", uid, None)

    def report(self):
        node = self.pick(NODES)
        self.store("reports", node, raw_report(self.pick((0, 1, 5)), node=node, age=NOW - self.now))

    def wait(self):
        self.now = self.site.now = self.now + self.pick((1, 50, 100))

    # The scheduler. It sees pods before the extender's watch may, and binds on advice that has gone stale.

    def filter(self):
        if uid := self.pick(self.unbound()):
            pod, judge = self.stored["pods"][uid], self.site.judge
            case = judge.case(self.site.tenant(pod))
            table = judge.table(case, NODES, now=self.now)
            for node in NODES:
                trial = judge.trial(case, node, now=self.now)
                reason, score = (trial.objection.reason, 0) if trial.objection else (None, trial.score)
                assert (table.reasons.get(node), json.loads(table.scores[node])["Score"]) == (reason, score), "stale"
            if passed := [each for each in NODES if each not in table.reasons]:
                self.chosen.append((pod, max(passed, key=lambda each: json.loads(table.scores[each])["Score"])))

    def bind(self):
        if not self.chosen:
            return
        pod, node = self.chosen.pop(self.random.randrange(len(self.chosen)))
        objection, annotations = self.site.commit(pod, node)
        if objection is PROBE_PLACED:
            self.placed[pod["metadata"]["labels"][names.STANDS_FOR]] = node
        elif annotations is not None:
            assert drawn_on(annotations) not in self.spent, "used twice"
            self.happened["owner" if drawn_on(annotations) else "stranger"] += 1
            self.sent[pod["metadata"]["uid"]] = node, annotations

    # Bindings.

    def apply(self, uid, node, annotations):
        if uid not in self.unbound():
            return False
        pod = self.stored["pods"][uid]
        metadata = pod["metadata"] | {"annotations": pod["metadata"]["annotations"] | annotations}
        self.store("pods", uid, pod | {"metadata": metadata, "spec": pod["spec"] | {"nodeName": node}})
        return True

    def answer(self):
        if uid := self.pick(self.sent):
            binding, fate = self.sent.pop(uid), self.pick(("applied", "applied", "applied", "refused", "timed out"))
            self.happened[fate] += 1
            if fate == "timed out":
                self.late[uid] = binding
            elif fate == "refused" or not self.apply(uid, *binding):
                self.site.ledger.roll_back(uid)

    def arrive_late(self):
        if uid := self.pick(self.late):
            self.apply(uid, *self.late.pop(uid))

    def settle(self):
        """The Binding can no longer arrive, and the pod is read."""
        if uid := self.pick([each for each in self.site.ledger.in_flight if each not in self.sent]):
            self.late.pop(uid, None)
            if uid not in self.stored["pods"] or uid in self.unbound():
                self.site.ledger.roll_back(uid)

    # Watches.

    def deliver(self):
        if kind := self.pick([each for each in KINDS if self.events[each]]):
            for _ in range(self.random.randint(1, len(self.events[kind]))):
                self.show(kind, *self.events[kind].popleft())

    def list_again(self, kind=None):
        """What came and went in between is never shown."""
        kind = kind or self.pick(KINDS)
        self.events[kind].clear()
        for key in sorted(self.shown[kind] - self.stored[kind].keys()):
            self.show(kind, key, None)
        for key in self.random.sample(list(self.stored[kind]), len(self.stored[kind])):
            self.show(kind, key, self.stored[kind][key])

    def show(self, kind, key, raw):
        if raw is None:
            self.shown[kind].discard(key)
            (self.site.ledger.forget_pod if kind == "pods" else self.site.ledger.forget_reservation)(key)
            return
        self.shown[kind].add(key)
        getattr(self.site, kind)(raw)
        if kind == "pods" and self.is_single_use(uid := drawn_on(raw["metadata"]["annotations"])):
            self.spent.add(uid)

    def is_single_use(self, uid):
        return uid in self.stored["reservations"] and self.stored["reservations"][uid]["spec"]["allocateOnce"]

    # The controller of Reservations, which has one write under way at most.

    def reconcile(self, uid=None):
        ledger = self.site.ledger
        uid = uid or self.pick([uid for uid, each in ledger.reservations.items() if not each.is_finished])
        if uid is None or self.unwritten or ledger.reservations[uid].is_finished:
            return
        if self.now >= ledger.reservations[uid].expires_at:
            ledger.expire(uid)
        pods = self.stored["pods"]
        probes = [key for key, each in pods.items() if each["metadata"].get("labels", {}).get(names.STANDS_FOR) == uid]
        if uid in ledger.ended:
            self.unwritten = uid, {"phase": "Succeeded" if ledger.ended[uid] else "Failed"}
        elif hold := ledger.holds.get(uid):
            size = {"cpu": f"{hold.allocatable['cpu']}m"}
            self.unwritten = uid, {"phase": "Available", "nodeName": hold.node_name, "allocatable": size}
        elif not probes:
            name = self.fresh("probe")
            self.store("pods", name, probe(uid, cpus(ledger.reservations[uid].spec.template["spec"]), name=name))
        for each in probes if self.unwritten else ():
            self.store("pods", each, None)

    def write_status(self):
        (uid, status), self.unwritten = self.unwritten or (None, None), None
        if (raw := self.stored["reservations"].get(uid)) and raw["status"] != status:
            if status["phase"] == "Available":
                assert not raw["status"], "placed twice"
            self.happened[status["phase"]] += 1
            self.store("reservations", uid, raw | {"status": status})

    # The process.

    def crash(self):
        """The next leader lists only when each request of the last has arrived or is lost."""
        for uid, binding in (self.sent | self.late).items():
            self.happened["crash in a bind"] += 1
            if self.random.random() < 0.5:
                self.apply(uid, *binding)
        if self.random.random() < 0.5:
            self.write_status()
        self.start()

    def start(self):
        self.site = Site(ledger=self.ledger_type(), usageThresholds={"cpu": 95})
        self.site.now = self.now
        self.events, self.shown = {kind: deque() for kind in KINDS}, {kind: set() for kind in KINDS}
        self.chosen, self.sent, self.late, self.placed, self.unwritten, self.spent = [], {}, {}, {}, None, set()
        for kind in self.random.sample(KINDS, len(KINDS)):
            self.list_again(kind)

    def come_to_rest(self):
        while self.sent:
            self.answer()
        for _ in range(2):
            self.write_status()
            self.deliver_all()
            for uid in list(self.site.ledger.reservations):
                self.reconcile(uid)
                self.write_status()
        self.deliver_all()
        for _ in range(len(self.site.ledger.in_flight)):
            self.settle()
        self.late.clear()

    def deliver_all(self):
        while any(self.events.values()):
            self.deliver()

    # What must hold.

    def check_bookings(self):
        """A Binding that may yet arrive counts as if it had."""
        booked, drawn, under_way = Counter(), {}, self.sent | self.late
        for uid, pod in self.stored["pods"].items():
            is_bound = "nodeName" in pod["spec"]
            binding = (pod["spec"]["nodeName"], pod["metadata"]["annotations"]) if is_bound else under_way.get(uid)
            if binding:
                booked[binding[0]] += cpus(pod["spec"])
                drawn.setdefault(drawn_on(binding[1]), []).append(cpus(pod["spec"]))
        for uid, raw in self.stored["reservations"].items():
            size, owners = cpus(raw["spec"]["template"]["spec"]), drawn.get(uid, [])
            assert len(owners) <= 1 or not raw["spec"]["allocateOnce"], "two owners"
            assert sum(owners) <= size or raw["spec"]["allocatePolicy"] == "Aligned", "overdrawn"
            node = raw["status"].get("nodeName") if raw["status"] else self.placed.get(uid)
            if node and self.now < self.deadlines[uid]:
                booked[node] += max(0, size - sum(owners))
        assert max(booked.values(), default=0) <= CPUS, "double-booked"

    def contents(self):
        ledger = self.site.ledger
        books = {
            name: (
                {uid: (each.needs, each.draws_on) for uid, each in book.pods.items()},
                book.nominees,
                book.holds,
                book.sums().used,
                book.sums().reserved,
            )
            for name, book in ledger.books.items()
        }
        return books, ledger.pending, ledger.in_flight, ledger.holds, ledger.reservations

    def check_emptying(self):
        for kind in ("pods", "reservations"):
            self.stored[kind].clear()
            self.list_again(kind)
        for node in NODES:
            self.site.ledger.see_node(node, None)
            self.site.ledger.see_report(node, None)
        left = {name: each for name, each in vars(self.site.ledger).items() if each and "listeners" not in name}
        assert not left, "leaked"


@settings(max_examples=100)
@given(st.integers(0, 2**32))
def test_no_history_double_books_leaks_or_gives_stale_advice(seed):
    History(seed).run()


def test_histories_reach_the_cases_that_matter():
    happened = sum((History(seed).run() for seed in range(40)), Counter())

    wanted = ("owner", "stranger", "refused", "timed out", "crash in a bind", "Available", "Succeeded", "Failed")
    assert {each: happened[each] for each in wanted if happened[each] < 5} == {}


class CountsOnlyBoundPods(Ledger):
    def assume(self, pod):
        self.in_flight[pod.uid] = pod


class TrustsAnOldPod(Ledger):
    def see_pod(self, pod):
        self.roll_back(pod.uid)
        super().see_pod(pod)


class TrustsAnOldStatus(Ledger):
    def see_reservation(self, hold):
        self._release(hold.uid)
        super().see_reservation(hold)


class NeverRollsBack(Ledger):
    def roll_back(self, uid):
        self.in_flight.pop(uid, None)


class NeverUsesUp(Ledger):
    def _use_up(self, pod):
        pass


class FreesTheSurplusEarly(Ledger):
    def _use_up(self, pod):
        super()._use_up(pod)
        if self.ended.get(pod.draws_on):
            self._release(pod.draws_on)


class KeepsReportsToItself(Ledger):
    def see_report(self, name, report):
        listeners, self.listeners = self.listeners, []
        super().see_report(name, report)
        self.listeners = listeners


@pytest.mark.parametrize(
    ("broken", "symptom"),
    [
        (CountsOnlyBoundPods, "double-booked|two owners"),
        (TrustsAnOldPod, "double-booked|two owners"),
        (TrustsAnOldStatus, "double-booked|placed twice"),
        (NeverRollsBack, "leaked"),
        (NeverUsesUp, "used twice"),
        (FreesTheSurplusEarly, "double-booked"),
        (KeepsReportsToItself, "stale"),
    ],
)
def test_the_histories_expose_a_broken_ledger(broken, symptom):
    with pytest.raises(AssertionError, match=f"^({symptom})"):
        for seed in range(300):
            History(seed, broken).run()
