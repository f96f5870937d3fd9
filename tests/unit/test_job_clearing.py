"""What is deleted once a PodMigrationJob has ended."""

import threading
import time
from types import SimpleNamespace

import pytest

from controllers.descheduler.jobs.controller import Controller
from koord.api import names
from tests.migrating import JOB, Migration


def deleted(scene):
    kinds = []
    state = SimpleNamespace(cluster=scene.cluster, lock=threading.Lock(), refresh=lambda _job: False)
    client = SimpleNamespace(delete=lambda target: kinds.append(target.KIND.name))
    Controller(state, client, events=None, evictor=None).follow()
    return kinds


def started(seconds_ago=0):
    scene = Migration()
    scene.now = time.time() - seconds_ago
    scene.start(podRef={"namespace": "shop", "name": "web-0", "uid": "web-0"})
    return scene


@pytest.mark.parametrize(
    ("age", "labels", "kinds"),
    [
        pytest.param(570, {}, [], id="stays for five minutes past its ttl"),
        pytest.param(601, {}, [JOB], id="and then goes"),
        pytest.param(601, {names.APPLICATION_NAME: "shop"}, [], id="unless an Application would make it again"),
    ],
)
def test_a_job_that_has_ended(age, labels, kinds):
    scene = started(age)
    scene.edit(JOB, "job", metadata={"labels": labels}, status={"phase": "Succeeded"})

    assert deleted(scene) == kinds


@pytest.mark.parametrize(
    ("phase", "is_evicted", "is_ours", "kinds"),
    [
        pytest.param("Failed", False, True, ["Reservation"], id="goes if the pod stays"),
        pytest.param("Failed", True, True, [], id="stays for a replacement that may still come"),
        pytest.param("Aborted", True, True, ["Reservation"], id="goes with an abort"),
        pytest.param("Aborted", False, False, [], id="stays if it is the user's"),
    ],
)
def test_the_reservation_of_a_job_that_did_not_succeed(phase, is_evicted, is_ours, kinds):
    scene = started()
    held = scene.reserve()
    scene.step()
    if is_evicted:
        scene.drop("Pod", "shop/web-0")
    if not is_ours:
        scene.edit("Reservation", held.name, metadata={"ownerReferences": []})
    scene.edit(JOB, "job", status={"phase": phase})

    assert deleted(scene) == kinds
