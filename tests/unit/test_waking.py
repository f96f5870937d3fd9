"""Which refused pods are woken, and what no single pod can do to the others."""

import json
import threading
import time
from types import SimpleNamespace

import pytest

from koord.api import names
from koord.kube.errors import ApiError
from scheduler.modules.capacity import awaits
from scheduler.serving.verbs import Verbs
from scheduler.serving.waking import Waker
from tests.builders import container
from tests.placing import NOW, Site, drawing_on, owner, probe, raw_node, raw_report, raw_reservation, running, waiting
from tests.support import eventually


class Api:
    def __init__(self):
        self.patched = []

    def patch(self, pod, _patch, *, subresource):
        self.patched.append(pod.name)
        if pod.name.startswith("bad"):
            raise ApiError(422, "its annotations are too long")


@pytest.fixture
def refusing():
    """Starts a waker, has two busy nodes refuse the pods, and gives the site, its lock and the patches."""
    site, api, stop = (
        Site(raw_node("node1"), raw_node("node2"), nodeMetricExpirationSeconds=10**9),
        Api(),
        threading.Event(),
    )
    site.reports(raw_report(9, node="node1"), raw_report(9, node="node2"))
    state = SimpleNamespace(lock=threading.Lock(), ledger=site.ledger, judge=site.judge, on_pending=[])
    waker = Waker(state, api, SimpleNamespace(emit=lambda *_: None))
    (thread := threading.Thread(target=waker.run, args=[stop])).start()

    def refuse(*pods):
        time.sleep(0.1)
        with state.lock:
            for each in map(site.pods(*pods).tenant, pods):
                reasons = site.judge.table(case := site.judge.case(each), ["node1", "node2"], now=NOW).reasons
                waker.refused(each, case, dict(reasons), now=NOW)
        return site, state.lock, api.patched

    yield refuse
    stop.set()
    thread.join()


def test_of_many_shapes_only_those_that_now_fit_are_woken_and_each_once(refusing):
    site, lock, patched = refusing(*(waiting(f"p{each}", {"cpu": f"{each}00m"}) for each in range(1, 100)))

    with lock:
        site.reports(raw_report(4, node="node2"))

    fitting = {f"p{each}" for each in range(1, 30)}  # 4 CPUs and 85% of 2.9 are 65% of 10.
    eventually(lambda: set(patched) >= fitting, 10)
    time.sleep(0.3)
    assert sorted(patched) == sorted(fitting)


def test_pods_that_cannot_be_patched_keep_no_other_asleep(refusing):
    site, lock, patched = refusing(*(waiting(f"bad{each}", priority=9) for each in range(16)), waiting("web"))

    with lock:
        site.reports(raw_report(1))

    eventually(lambda: "web" in patched, 10)
    assert len(patched) == 17


def test_a_victim_that_the_watch_has_yet_to_show_is_spared_and_each_new_reason_is_told():
    site, told = Site(raw_node()).pods(urgent := waiting("urgent", 4, priority=9000)), []
    state = SimpleNamespace(lock=threading.Lock(), ledger=site.ledger, judge=site.judge, on_pending=[])
    events = SimpleNamespace(emit=lambda _about, notice: told.append(notice.message))
    verbs = Verbs(state, None, Waker(state, Api(), events), events)
    state.reader = SimpleNamespace(tenant=lambda *_, now: site.tenant(urgent))
    request = json.dumps({"Pod": urgent, "NodeNameToMetaVictims": {"node1": {"Pods": [{"UID": "old"}]}}}).encode()

    def allowed():
        return list(json.loads(verbs.preempt(request))["NodeNameToMetaVictims"])

    assert (allowed(), allowed()) == ([], [])
    site.pods(running(requests=8, labels={names.PREEMPTIBLE: "false"}))
    assert (allowed(), allowed()) == ([], [])
    site.pods(running(requests=8))
    assert allowed() == ["node1"]
    assert told == [
        "no pod is preempted on node1: one of the victims is not known to the extender",
        "no pod is preempted on node1: one of the victims may not be preempted",
    ]


def test_a_pod_with_an_absurd_request_only_fills_its_own_node():
    site = Site(raw_node("node1"), raw_node("node2")).pods(running(requests={"memory": "1e70"}))

    reasons = [site.reason(waiting(requests={"memory": "1Gi"}), node) for node in ("node1", "node2")]

    assert reasons == ["Insufficient memory", ""]


def test_each_of_a_thousand_containers_may_have_its_own_resource():
    containers = [container(f"c{each}", {f"example.com/r{each}": "2", "cpu": "1m"}) for each in range(1000)]

    requests = dict(Site().tenant(waiting(containers=containers)).needs.requests)

    assert (len(requests), requests["cpu"], requests["example.com/r999"]) == (1002, 1000, 2)


def test_a_reservation_does_not_take_the_room_that_a_preemption_made():
    site = Site(raw_node(cpu=4)).reservations(raw_reservation(node=None))
    site.pods(waiting("urgent", 4, priority=9000, status={"nominatedNodeName": "node1"}))

    assert site.reason(probe("kept", 4, priority=10**9, preemptionPolicy="Never")) == "Insufficient cpu"


def test_another_schedulers_pod_cannot_use_a_reservation_up_by_a_copied_annotation():
    site = Site(raw_node()).reservations(raw_reservation())

    site.pods(running(annotations=drawing_on("kept"), schedulerName="default-scheduler"))

    assert (site.ledger.ended, site.trial(owner()).reservation.remaining["cpu"]) == ({}, 4000)


@pytest.mark.parametrize(("gates", "is_awaited"), [([], True), ([{"name": "example.com/later"}], False)])
def test_a_placeholder_makes_no_way_for_an_owner_behind_a_gate(gates, is_awaited):
    site = Site(raw_node()).reservations(raw_reservation(annotations={names.RESERVATION_MODE: "Placeholder"}))

    assert awaits(site.tenant(owner(schedulingGates=gates)), "kept", site.ledger) is is_awaited
