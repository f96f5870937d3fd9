"""The steps of a PodMigrationJob that runs, and the checks just before its eviction."""

import pytest

from controllers.descheduler.facts.jobs import Record
from controllers.descheduler.jobs.arbitration import Halt
from controllers.descheduler.jobs.steps import Act
from koord.api import names
from koord.api.times import format_time
from tests.descheduling import NOW, UNLIMITED, config
from tests.migrating import JOB, Migration

HELD = "uid-of-job"
EVICTS = ("Running", "Evicting", Act.EVICT)
LEAVING = {"deletionTimestamp": format_time(NOW)}


@pytest.fixture
def scene():
    return Migration()


@pytest.fixture
def reserved(scene):
    scene.start()
    scene.reserve()
    return scene


def step(scene, name="job"):
    status, act = scene.step(name)
    return status.phase, status.reason, act


def failure(scene):
    status, act = scene.step()
    assert (status.phase, act) == ("Failed", None)
    return f"{status.reason}: {status.message}"


def taken_by(scene, name):
    owners = [{"namespace": "shop", "name": name, "uid": name}]
    scene.edit("Reservation", HELD, status={"phase": "Succeeded", "currentOwners": owners})


def refused(reason):
    return [{"type": "Scheduled", "status": "False", "reason": reason, "message": "0/2 nodes"}]


def test_evicting_directly_ends_when_that_very_pod_has_gone(scene):
    scene.start(mode="EvictDirectly")

    assert step(scene) == EVICTS
    scene.edit("Pod", "shop/web-0", metadata=LEAVING)
    assert step(scene) == ("Running", "Evicting", None)
    scene.pod("web-0", "b", of="web", metadata={"uid": "its replacement"})
    assert step(scene) == ("Succeeded", "", None)


def test_reserving_first_evicts_once_room_is_held_and_ends_when_the_new_pod_is_ready(scene):
    scene.start()

    assert step(scene) == ("Running", "", Act.RESERVE)
    scene.reserve(phase="Pending")
    assert step(scene) == ("Running", "WaitForReservation", None)
    scene.reserve()
    assert step(scene) == EVICTS
    scene.drop("Pod", "shop/web-0")
    assert step(scene) == ("Running", "WaitForPodBindReservation", None)
    scene.pod("new", "b", of="web", ready=False, age=0)
    taken_by(scene, "new")
    assert step(scene) == ("Running", "WaitForBoundPodReady", None)
    scene.pod("new", "b", of="web", age=0)
    status = scene.step().status
    assert (status.phase, status.status, status.node_name, status.pod_ref.name) == ("Succeeded", "Complete", "b", "new")
    assert [each.type for each in status.conditions if each.status == "True"] == [
        *("ReservationCreated", "ReservationScheduled", "Eviction"),
        *("ReservationBound", "PodBoundReservation", "BoundPodReady"),
    ]


def test_a_step_that_changes_nothing_gives_an_equal_status(reserved):
    before = reserved.step()
    reserved.now += 60

    assert reserved.step() == before


@pytest.mark.parametrize("mode", ["EvictDirectly", "ReservationFirst"])
def test_a_pod_that_is_replaced_before_its_eviction_fails_the_job(scene, mode):
    scene.start(mode=mode)
    scene.pod("web-0", "a", of="web", metadata={"uid": "its replacement"})

    assert failure(scene) == "MissingPod: pod shop/web-0 went before it was evicted"


def test_an_edit_of_pod_ref_does_not_redirect_a_running_job(scene):
    scene.start(mode="EvictDirectly")
    scene.edit(JOB, "job", spec={"podRef": {"namespace": "shop", "name": "web-1"}})

    assert scene.step().status.message == "pod shop/web-0 is being evicted"


@pytest.mark.parametrize(
    ("change", "reason", "told"),
    [
        ({"metadata": {"ownerReferences": []}}, "FailedCreateReservation", "another Reservation has the name"),
        ({"status": {"nodeName": "", "conditions": refused("Invalid")}}, "FailedCreateReservation", "0/2 nodes"),
        ({"status": {"phase": "Failed"}}, "ReservationExpired", "has expired"),
        ({"status": {"phase": "Succeeded"}}, "ForbiddenMigratePod", "another pod has taken"),
        ({"status": {"nodeName": "a"}}, "ForbiddenMigratePod", "the pod's own node"),
        ({"spec": {"owners": [{"object": {"name": "other"}}]}}, "ForbiddenMigratePod", "among its owners"),
        ({"spec": {"unschedulable": True}}, "ForbiddenMigratePod", "closed to new owners"),
    ],
)
def test_a_reservation_that_is_of_no_use_fails_the_job_before_any_eviction(reserved, change, reason, told):
    reserved.edit("Reservation", HELD, **change)

    assert (text := failure(reserved)).startswith(f"{reason}: ") and told in text


def test_a_reservation_that_is_deleted_is_not_made_again(reserved):
    reserved.step()
    reserved.drop("Reservation", HELD)

    assert failure(reserved) == f"MissingReservation: there is no Reservation {HELD}"


def test_a_users_reservation_is_used_and_never_made(scene):
    for name, pod in (("job", "web-0"), ("other", "web-1")):
        scene.start(name, pod, reservationOptions={"reservationRef": {"name": f"for-{name}"}})
    spec = {"template": {}, "owners": [{"labelSelector": {"matchLabels": {"app": "web"}}}]}
    status = {"phase": "Available", "nodeName": "b"}
    scene.put("Reservation", {"metadata": {"name": "for-job"}, "spec": spec, "status": status})

    assert step(scene) == EVICTS
    assert step(scene, "other") == ("Failed", "MissingReservation", None)


def test_with_no_room_for_ten_seconds_it_fails_however_long_the_scheduler_took_to_look(scene):
    scene.start()
    scene.reserve(phase="Pending")
    scene.step()
    scene.now += 60
    scene.edit("Reservation", HELD, status={"conditions": refused("Unschedulable")})

    assert step(scene) == ("Running", "Unschedulable", None)
    scene.now += 9
    assert step(scene) == ("Running", "Unschedulable", None)
    scene.now += 1
    assert failure(scene) == "Unschedulable: no other node has room for the pod: 0/2 nodes"


def test_a_new_pod_that_goes_before_it_is_ready_fails_the_job(reserved):
    reserved.step()
    reserved.drop("Pod", "shop/web-0")
    taken_by(reserved, "new")

    assert failure(reserved) == "MissingPod: the new pod, new, has gone"


def test_a_pod_without_a_node_gets_room_and_is_not_evicted(scene):
    scene.pod("waiting", "", of="", ready=False, status={"phase": "Pending"})
    scene.start(pod="waiting")

    held = scene.reserve()

    assert held.spec.owners[0].object.uid == "waiting"
    assert step(scene) == ("Running", "WaitForPodBindReservation", None)
    scene.edit("Pod", "shop/waiting", spec={"nodeName": "b"})
    assert step(scene) == ("Succeeded", "", None)


def test_a_paused_job_neither_acts_nor_expires(reserved):
    reserved.edit(JOB, "job", spec={"paused": True})
    assert step(reserved) == ("Running", "Paused", None)
    reserved.edit(JOB, "job", spec={"paused": False})
    assert step(reserved) == EVICTS
    reserved.edit(JOB, "job", spec={"paused": True})
    reserved.now += 3600
    assert step(reserved) == ("Running", "Paused", None)
    reserved.edit(JOB, "job", spec={"paused": False})
    assert step(reserved) == ("Failed", "Timeout", None)


@pytest.mark.parametrize(
    ("ttl", "age", "mode", "outcome"),
    [
        pytest.param("5m", 270, "", EVICTS, id="evicts with 30 s left"),
        pytest.param("5m", 271, "", ("Running", "", None), id="but not if the room may be gone before it is used"),
        pytest.param("5m", 299, "EvictDirectly", EVICTS, id="with no room at stake evicts to the last"),
        pytest.param("5m", 300, "", ("Failed", "Timeout", None), id="expires at its ttl"),
        pytest.param("", 1499, "EvictDirectly", EVICTS, id="has 25 minutes without one"),
        pytest.param("", 1500, "EvictDirectly", ("Failed", "Timeout", None), id="and no more"),
    ],
)
def test_a_job_near_its_end(scene, ttl, age, mode, outcome):
    if scene.start(ttl=ttl, mode=mode).record.reservation:
        scene.reserve()
    scene.now += age

    assert step(scene) == outcome


def test_a_reservation_that_expires_with_its_job_is_a_timeout(reserved):
    reserved.edit("Reservation", HELD, status={"phase": "Failed"})
    reserved.now += 300

    assert failure(reserved) == "Timeout: its time ran out"


def test_a_running_job_waits_while_there_is_no_configuration(reserved):
    reserved.halt = Halt("NotConfigured", "there is none")

    assert step(reserved) == ("Running", "NotConfigured", None)


def test_the_eviction_waits_if_another_replica_has_failed_since_the_start(scene):
    scene.config = config(UNLIMITED | {"skipEvictionGates": [], "maxUnavailablePerWorkload": 1})
    scene.start(mode="EvictDirectly")

    scene.pod("web-1", "a", of="web", ready=False)
    assert step(scene) == ("Running", "WaitForLimit", None)
    scene.pod("web-1", "a", of="web")
    assert step(scene) == EVICTS


def test_a_filter_that_has_come_to_apply_stops_the_eviction(reserved):
    reserved.config = config(UNLIMITED | {"namespaces": {"exclude": ["shop"]}})

    assert failure(reserved) == "ForbiddenMigratePod: the pod may not be moved: namespaces leaves out shop"


@pytest.mark.parametrize(
    ("node", "told"),
    [({"ready": False}, "not Ready"), ({"taints": [{"key": "drain", "effect": "NoSchedule"}]}, "drain")],
)
def test_a_reserved_node_that_has_become_unfit_stops_the_eviction(reserved, node, told):
    reserved.node("b", **node)

    assert (text := failure(reserved)).startswith("ForbiddenMigratePod: the pod would go to b, but") and told in text


@pytest.mark.parametrize(("used", "is_evicted"), [("4", True), ("5", False)])
def test_a_planned_move_is_held_to_the_threshold_of_its_target_again(scene, used, is_evicted):
    scene.config = config(LowNodeLoad={"lowThresholds": {"cpu": 45}, "highThresholds": {"cpu": 65}})
    scene.pod("web-0", "a", of="web", use={"cpu": "2"})
    scene.report()
    scene.report("a", system={"cpu": "6"})
    planned = Record(version=1, pod="web-0", profile="main", plugin="LowNodeLoad", target="b")
    scene.start(annotations={names.MIGRATION: planned.encode()})
    scene.reserve()

    scene.report("b", system={"cpu": used})

    if is_evicted:
        assert step(scene) == EVICTS
    else:
        assert failure(scene).startswith("ForbiddenMigratePod: the pod would go to b, but")


def test_replicas_leave_in_the_order_in_which_their_reservations_will_be_taken(reserved):
    reserved.now += 1
    reserved.start("later", "web-1")
    reserved.reserve("later")

    assert step(reserved, "later") == ("Running", "WaitForTurn", None)
    assert step(reserved) == EVICTS
    reserved.edit("Pod", "shop/web-0", metadata=LEAVING)
    assert step(reserved, "later") == EVICTS
