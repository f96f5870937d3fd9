"""What is written to a Reservation as time passes."""

import time
from types import SimpleNamespace

import pytest

from koord.api import names
from koord.api.meta import convert, to_json
from koord.api.reservation import Reservation, ReservationStatus
from koord.api.times import format_time
from koord.config.scheduling import ReservationArgs, SchedulingConfig
from koord.kube.errors import for_status
from scheduler.ledger.holds import Hold
from scheduler.ledger.nodes import Room
from scheduler.ledger.tenants import SeenPod
from scheduler.reservations import handover, status
from scheduler.reservations.controller import Controller
from scheduler.reservations.stand_ins import StandIn, Workshop
from scheduler.state import State
from tests.builders import container, node, pod_in

START = 1_800_000_000
PLACED = {"phase": "Available", "nodeName": "node1", "allocatable": {"cpu": "4"}}


def raw_reservation(status, annotations=None, **spec):
    metadata = {"name": "room", "uid": "room", "creationTimestamp": format_time(START)}
    spec = {"template": {"spec": {"containers": [container(requests={"cpu": "4"})]}}, "owners": [{}]} | spec
    return {"metadata": metadata | {"annotations": annotations or {}, "labels": {}}, "spec": spec, "status": status}


class Cluster:
    """A controller on node1, node2 and one Reservation. It stands for the clock, the API server and the watches."""

    def __init__(self, monkeypatch, reservation):
        self.now, self.reservation, self.placeholders, self.notices = START, reservation, [], []
        self.reported = {}
        for clock in ("time", "monotonic"):
            monkeypatch.setattr(time, clock, lambda: self.now)
        self.state = State(SchedulingConfig.of({}), "ours")
        for name in ("node1", "node2"):
            self.state.ledger.see_node(name, Room.of(node())._replace(name=name))
        pods = SimpleNamespace(subscribe=lambda _listener: None, indexed=lambda _uid: list(self.placeholders))
        events = SimpleNamespace(
            emit=lambda _about, notice: self.notices.append(notice),
            report=lambda _about, topic, notices: self.reported.setdefault(topic, []).extend(notices),
        )
        daemon = SimpleNamespace(events=events, informer=lambda *_, **__: pods)
        workshop = Workshop(self, "ours", "lease", "image", ())
        self._controller = Controller(daemon, self, self.state, workshop, ReservationArgs(gc_duration_seconds=600))

    def at(self, seconds):
        """Reconciles, and returns after how long it wants to again."""
        self.now = START + seconds
        for _ in range(2):  # The second time, it sees what it wrote.
            if self.reservation:
                self.state.ledger.see_reservation(Hold.of(convert(self.reservation, Reservation)))
                again = self._controller.reconcile("room")
        return again and again.after_seconds

    def tenant(self, name, *containers, **fields):
        pod = pod_in("shop", *containers, name=name, metadata={"uid": name}, schedulerName=names.SCHEDULER, **fields)
        return self.state.reader.tenant(convert(pod, SeenPod), None, now=self.now)

    @property
    def is_fenced(self):
        return names.FENCED in self.reservation["metadata"]["labels"]

    def patch(self, _target, patch, subresource=""):
        if subresource:
            self.reservation["status"] = patch[-1]["value"]
        else:
            self.reservation["metadata"]["labels"] = {k: v for k, v in patch["metadata"]["labels"].items() if v}

    def send(self, *_arguments, **_options):
        if self.is_fenced:
            raise for_status(422, f"policy {names.FENCE_POLICY} denied the request")

    def get(self, kind, name, _namespace):
        return convert({"metadata": {"name": name}}, kind)

    def list_all(self, *_arguments, **_selection):
        return SimpleNamespace(items=list(self.placeholders))

    def create(self, _kind, pod):
        if all(each.name != pod["metadata"]["name"] for each in self.placeholders):
            self.placeholders.append(convert(pod, StandIn))

    def delete(self, target):
        if isinstance(target, Reservation):
            self.reservation = None
        else:
            self.placeholders.remove(target)


def test_a_status_that_says_the_same_is_equal_however_late_it_is_worked_out():
    first = status.dated(status.pending("Unschedulable", "no room"), ReservationStatus(), now=START)

    assert status.dated(status.pending("Unschedulable", "no room"), first, now=START + 60) == first


def test_another_message_moves_the_time_of_the_probe_and_not_that_of_the_transition():
    first = status.dated(status.pending("Unschedulable", "no room"), ReservationStatus(), now=START)

    (now,) = status.dated(status.pending("Unschedulable", "too busy"), first, now=START + 60).conditions

    assert (now.last_transition_time.timestamp(), now.last_probe_time.timestamp()) == (START, START + 60)


def test_allocated_counts_only_the_kinds_that_are_reserved(monkeypatch):
    cluster = Cluster(monkeypatch, raw_reservation(PLACED))
    owners = [cluster.tenant(name, container(requests={"cpu": "750m", "memory": "1Gi"})) for name in "ba"]

    found = to_json(status.available(Hold.of(convert(cluster.reservation, Reservation)), owners, ()))

    assert (found["allocated"], [each["name"] for each in found["currentOwners"]]) == ({"cpu": "1500m"}, ["a", "b"])


@pytest.mark.parametrize("before", [pytest.param(PLACED, id="placed"), pytest.param({}, id="never placed")])
def test_one_that_has_expired_is_kept_for_the_gc_duration_and_then_deleted(monkeypatch, before):
    cluster = Cluster(monkeypatch, raw_reservation(before, ttl="100s"))
    assert cluster.at(99) == 1

    assert (cluster.at(100), cluster.reservation["status"]["phase"]) == (600, "Failed")
    assert (cluster.state.ledger.holds, cluster.placeholders) == ({}, [])
    assert cluster.at(699) == 1
    cluster.at(700)

    assert cluster.reservation is None


def test_an_owner_that_does_not_take_its_place_is_passed_over_and_may_go_elsewhere(monkeypatch):
    cluster = Cluster(monkeypatch, raw_reservation(PLACED, {names.RESERVATION_MODE: "Placeholder"}))
    owner, judge = cluster.tenant("owner", container(requests={"cpu": "1"})), cluster.state.judge

    def stage(seconds):
        cluster.at(seconds)
        may_go_elsewhere = judge.trial(judge.case(owner), "node2", now=cluster.now).objection is None
        return cluster.is_fenced, len(cluster.placeholders), may_go_elsewhere

    cluster.at(0)
    cluster.state.ledger.see_pod(owner)

    assert stage(10) == (True, 1, False)
    assert stage(11) == (True, 0, False)
    assert stage(10 + handover.PATIENCE_SECONDS) == (True, 0, False)
    assert stage(11 + handover.PATIENCE_SECONDS) == (False, 1, True)
    assert [each.message for each in cluster.notices] == [
        "pod shop/owner is passed over: it did not settle on that node"
    ]


def test_the_fence_outlasts_a_single_use_until_other_schedulers_have_seen_the_owner(monkeypatch):
    cluster = Cluster(monkeypatch, raw_reservation(PLACED, {names.RESERVATION_MODE: "Placeholder"}))
    app, given = container(requests={"cpu": "1"}), {names.RESERVATION_ALLOCATED: '{"uid": "room"}'}
    cluster.state.ledger.see_pod(cluster.tenant("owner", app))
    cluster.at(0)
    cluster.state.ledger.see_pod(cluster.tenant("owner", app, nodeName="node1", annotations=given))

    assert (cluster.at(1), cluster.reservation["status"]["phase"], cluster.is_fenced) == (2, "Succeeded", True)
    cluster.at(3)

    assert not cluster.is_fenced


def test_a_placeholder_stays_while_the_fence_is_not_in_force(monkeypatch):
    cluster = Cluster(monkeypatch, raw_reservation(PLACED, {names.RESERVATION_MODE: "Placeholder"}))
    cluster.send = lambda *_, **__: b"{}"
    cluster.at(0)
    (placeholder,) = cluster.placeholders
    cluster.state.ledger.see_pod(cluster.tenant("owner", container(requests={"cpu": "1"})))

    for seconds in (10, 11, 11 + handover.PATIENCE_SECONDS):
        cluster.at(seconds)
        assert [each is placeholder for each in cluster.placeholders] == [True]

    assert not cluster.is_fenced
    assert cluster.notices[0].message.endswith("the fence did not come into force")


def test_the_fence_comes_down_although_no_placeholder_can_be_made(monkeypatch):
    def refuse(*_arguments):
        raise for_status(403, "exceeded quota")

    cluster = Cluster(monkeypatch, raw_reservation(PLACED, {names.RESERVATION_MODE: "Placeholder"}))
    cluster.reservation["metadata"]["labels"], cluster.create = {names.FENCED: "true"}, refuse

    cluster.at(0)

    assert (cluster.is_fenced, cluster.placeholders) == (False, [])
    assert [each.message for each in cluster.reported["placeholder"]] == ["exceeded quota (HTTP 403)"]
