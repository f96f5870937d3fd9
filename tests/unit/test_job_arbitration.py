"""Which PodMigrationJobs start, which wait and which fail."""

import pytest

from controllers.descheduler.facts.jobs import Record
from controllers.descheduler.jobs.arbitration import Halt
from koord.api import names
from tests.descheduling import NOW, UNLIMITED, config
from tests.migrating import JOB, Migration


@pytest.fixture
def scene():
    return Migration()


def outcomes(scene):
    return {name: (each.phase, each.reason) for name, each in scene.arbitrate().items()}


@pytest.mark.parametrize(
    ("spec", "reason", "told"),
    [
        pytest.param({"podRef": {"name": "web-0"}}, "InvalidPodRef", "namespace", id="no namespace"),
        pytest.param({"pod": "../web-0"}, "InvalidPodRef", "name of a Pod", id="a path for a name"),
        pytest.param({"podRef": {"namespace": "shop", "name": "web-0", "kind": "Node"}}, "InvalidPodRef", "Pod"),
        pytest.param({"mode": "Fast"}, "InvalidSpec", "'Fast'", id="an unknown mode"),
        pytest.param({"ttl": "soon"}, "InvalidSpec", "spec.ttl", id="a ttl that is no duration"),
        pytest.param({"reservationOptions": {"template": {"metadata": {"name": 7}}}}, "InvalidSpec", "name"),
        pytest.param({"pod": "web-9"}, "MissingPod", "no pod shop/web-9", id="no such pod"),
        pytest.param({"podRef": {"namespace": "shop", "name": "web-0", "uid": "old"}}, "MissingPod", "replaced"),
    ],
)
def test_a_job_that_cannot_be_followed_fails_and_says_why(scene, spec, reason, told):
    scene.job(**spec)

    status = scene.arbitrate()["job"]

    assert (status.phase, status.reason) == ("Failed", reason)
    assert told in status.message


def test_a_job_without_a_uid_does_not_mean_a_pod_that_came_after_it(scene):
    scene.job()
    scene.pod("web-0", "a", of="web", age=-1)

    assert outcomes(scene) == {"job": ("Failed", "MissingPod")}


@pytest.mark.parametrize(
    ("kind", "age", "uid", "phase"),
    [
        pytest.param("StatefulSet", 0, "", "Failed", id="a StatefulSet's may be a replacement"),
        pytest.param("StatefulSet", 0, "db-0", "Running", id="unless the job has its UID"),
        pytest.param("StatefulSet", 1, "", "Running", id="or it is a second older"),
        pytest.param("ReplicaSet", 0, "", "Running", id="a ReplicaSet uses no name twice"),
    ],
)
def test_a_pod_of_the_same_second_as_its_job(scene, kind, age, uid, phase):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": "db", "uid": "db", "controller": True}
    scene.pod("db-0", "a", age=age, metadata={"ownerReferences": [owner]})
    scene.job(podRef={"namespace": "shop", "name": "db-0", "uid": uid})

    assert scene.arbitrate()["job"].phase == phase


@pytest.mark.parametrize(
    ("fields", "told"),
    [
        pytest.param({"of": ""}, "no controller", id="a bare pod"),
        pytest.param({"schedulerName": "default-scheduler"}, "would not honour a Reservation", id="another scheduler"),
        pytest.param({"annotations": {names.EVICTION_COST: "2147483647", names.EVICT: ""}}, "highest eviction cost"),
    ],
)
def test_a_filter_fails_a_job(scene, fields, told):
    scene.pod("odd", "a", **fields)
    scene.job(pod="odd")

    status = scene.arbitrate()["job"]

    assert (status.phase, status.reason) == ("Failed", "ForbiddenMigratePod")
    assert told in status.message


def test_a_pod_has_one_job_at_a_time(scene):
    scene.job("first")
    scene.job("second")

    assert outcomes(scene) == {"first": ("Running", ""), "second": ("Failed", "ForbiddenMigratePod")}


def test_the_evict_annotation_lifts_no_limit_and_an_abort_frees_one(scene):
    scene.config = config(UNLIMITED | {"maxMigratingGlobally": 1})
    scene.start()
    scene.pod("forced", "b", of="", annotations={names.EVICT: "true"})
    scene.job("next", "forced")

    assert outcomes(scene) == {"next": ("Pending", "WaitForLimit")}
    scene.edit(JOB, "job", status={"phase": "Aborted"})
    assert outcomes(scene) == {"next": ("Running", "")}


def test_a_waiting_job_expires_at_its_ttl_unless_it_is_paused(scene):
    scene.halt = Halt("NotConfigured", "there is no configuration")
    scene.job()
    scene.job("paused", "web-1", paused=True)

    scene.now += 299
    assert outcomes(scene) == {"job": ("Pending", "NotConfigured"), "paused": ("Pending", "Paused")}
    scene.now += 1
    assert outcomes(scene) == {"job": ("Failed", "Timeout"), "paused": ("Pending", "Paused")}
    assert scene.cluster.jobs["job"].source.status.message == "its time ran out: there is no configuration"


def test_a_copy_of_a_job_is_judged_anew_and_reserves_for_itself(scene):
    scene.start()
    raw = scene.objects[JOB, "job"]

    copy = scene.job("copy", "web-1", annotations=raw["metadata"]["annotations"], **without_pod(raw["spec"]))

    assert not copy.is_active
    assert outcomes(scene) == {"copy": ("Running", "")}
    record = scene.cluster.jobs["copy"].record
    assert (record.pod, record.reservation, record.makes_reservation) == ("web-1", "uid-of-copy", True)


def without_pod(spec):
    return {key: value for key, value in spec.items() if key != "podRef"}


def test_a_job_whose_start_was_half_written_starts_again_with_the_same_record(scene):
    before = scene.start().record
    scene.edit(JOB, "job", status={"phase": ""})

    assert outcomes(scene) == {"job": ("Running", "")}
    assert scene.cluster.jobs["job"].record == before


@pytest.mark.parametrize(
    ("options", "name", "is_made"),
    [
        pytest.param({}, "uid-of-job", True, id="its own"),
        pytest.param({"template": {"metadata": {"name": "wish"}}}, "wish", True, id="named by the template"),
        pytest.param({"reservationRef": {"name": "mine"}}, "mine", False, id="the user's"),
    ],
)
def test_which_reservation_a_job_uses(scene, options, name, is_made):
    record = scene.start(reservationOptions=options).record

    assert (record.reservation, record.makes_reservation) == (name, is_made)


def test_a_record_of_version_1_opens_whole(scene):
    text = (
        '{"version":1,"pod":"web-0","profile":"main","plugin":"LowNodeLoad","target":"b","job":"uid-of-job",'
        '"key":"shop/web-0","node":"a","workload":"web","millicores":1500,"bytes":4096,"isProd":true,'
        '"at":2000000000.0,"turns":{"web":2000000150.0},"reservation":"room","makesReservation":true}'
    )

    record = scene.job(annotations={names.MIGRATION: text}).record

    planned = {"pod": "web-0", "profile": "main", "plugin": "LowNodeLoad", "target": "b"}
    moved = {"key": "shop/web-0", "node": "a", "workload": "web", "millicores": 1500, "bytes": 4096, "is_prod": True}
    admitted = {"job": "uid-of-job", "at": NOW, "turns": {"web": NOW + 150}, "reservation": "room"}
    assert record == Record(version=1, makes_reservation=True, **planned, **moved, **admitted)


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2, "pod": "web-0"}', pytest.param("[" * 5000, id="deep")])
def test_a_record_that_cannot_be_read_counts_as_none(scene, text):
    assert scene.start(annotations={names.MIGRATION: text}).record.key == "shop/web-0"
