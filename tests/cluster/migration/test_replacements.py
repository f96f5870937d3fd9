"""A StatefulSet's pod comes back under its name, and that one is never evicted in its place."""

import pytest

from koord.api import names
from koord.api.pod import Pod
from tests.cluster.migration.observer import is_serving, uid
from tests.cluster.migration.stage import DIRECTLY, RESERVING, limited
from tests.support import eventually


def replace(stage, pod):
    stage.remove(pod)
    eventually(lambda: [each for each in stage.pods() if uid(each) != uid(pod) and is_serving(each)])


def assert_replacement_is_untouched(stage, old):
    (new,) = stage.client.each_whole(Pod.KIND, stage.namespaces[0])
    assert (new["metadata"]["name"], is_serving(new)) == (old["metadata"]["name"], True)
    assert names.SOFT_EVICTION not in new["metadata"].get("annotations", {})
    assert uid(new) != uid(old) and stage.observer.disrupted() <= {uid(old)}
    return new


def test_a_move_ends_with_the_replacement_ready_on_the_reserved_node(stage, descheduler):
    stage.configure()
    (pod,) = stage.workload("db", 1, "StatefulSet")
    descheduler.start()

    status = stage.reaches(stage.job(pod, RESERVING), "Succeeded")

    new, (held,) = assert_replacement_is_untouched(stage, pod), stage.reservations()
    assert status["podRef"]["uid"] == uid(new)
    assert status["nodeName"] == new["spec"]["nodeName"] == held["status"]["nodeName"] != pod["spec"]["nodeName"]
    assert [name for name, _ in descheduler.tap.evictions()] == ["db-0"]


def test_a_pod_that_is_replaced_before_its_job_starts_fails_the_job(stage, descheduler):
    stage.configure()
    (pod,) = stage.workload("db", 1, "StatefulSet")
    job = stage.job(pod)
    replace(stage, pod)

    descheduler.start()

    stage.reaches(job, "Failed", "MissingPod")
    assert_replacement_is_untouched(stage, pod)


def test_a_pod_that_is_replaced_while_the_leader_is_dead_is_left_by_the_next(stage, descheduler):
    stage.configure()
    (pod,) = stage.workload("db", 1, "StatefulSet")
    stage.budget("db", 0)
    descheduler.start()
    stage.reaches(job := stage.job(pod, DIRECTLY), "Running", "FailedEvict")
    descheduler.kill()
    replace(stage, pod)
    stage.budget("db", 1)
    asked = descheduler.tap.evictions()

    descheduler.start()  # It waits for the Lease to run out.

    stage.reaches(job, "Succeeded")
    assert descheduler.tap.evictions() == asked
    assert_replacement_is_untouched(stage, pod)


@pytest.mark.parametrize("policy", ["Eviction", "Delete", "SoftEviction"])
def test_a_request_that_arrives_after_the_replacement_does_not_reach_it(stage, descheduler, request, policy):
    stage.configure(limited(evictionPolicy=policy))
    (pod,) = stage.workload("db", 1, "StatefulSet")
    descheduler.tap.catch(lambda line: "/pods/" in line)
    descheduler.start(*request.getfixturevalue("flags_to_delete") if policy == "Delete" else ())
    job = stage.job(pod)
    eventually(lambda: descheduler.tap.caught)
    replace(stage, pod)

    descheduler.tap.release()

    stage.reaches(job, "Succeeded")
    assert_replacement_is_untouched(stage, pod)
