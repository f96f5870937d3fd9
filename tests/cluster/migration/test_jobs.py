"""The eviction policies, and what a user can do to a job."""

import json

from koord.api import names
from tests.cluster.migration.observer import uid
from tests.cluster.migration.stage import RESERVING, limited
from tests.support import eventually

ABORT = {"status": {"phase": "Aborted"}}


def blocked_job(stage, descheduler, **spec):
    """Its room is held, and a budget refuses its eviction."""
    pod, _ = stage.workload("web", 2)
    stage.budget("web", 0)
    descheduler.start()
    descheduler.wait_for("working")
    stage.reaches(job := stage.job(pod, RESERVING, **spec), "Running", "FailedEvict")
    return job


def test_delete_is_an_eviction_unless_the_administrator_allows_it(stage, descheduler):
    stage.configure()

    job = blocked_job(stage, descheduler, labels={names.EVICT_POLICY: "Delete"})

    (event,) = eventually(lambda: stage.events("PolicyIgnored", "descheduler.allowDelete"))
    assert event["involvedObject"]["name"] == job.name
    assert stage.observer.disrupted() == set()


def test_delete_passes_a_budget_once_the_administrator_allows_it(stage, descheduler, flags_to_delete):
    stage.configure(limited(evictionPolicy="Delete"))
    pod, _ = stage.workload("web", 2)
    stage.budget("web", 0)
    descheduler.start(*flags_to_delete)

    stage.reaches(stage.job(pod), "Succeeded")

    assert (stage.observer.disrupted(), descheduler.tap.evictions()) == ({uid(pod)}, [])
    assert descheduler.metric("descheduler_pods_evicted", result="success", node=pod["spec"]["nodeName"]) == 1
    assert descheduler.metric("koord_descheduler_ended_jobs_total", phase="Succeeded") == 1


def test_a_soft_eviction_only_asks_and_an_abort_takes_it_back(stage, descheduler):
    stage.configure(limited(evictionPolicy="SoftEviction"))
    obedient, stubborn = stage.workload("web", 2)
    descheduler.start()
    jobs = [stage.job(each, deleteOptions={"gracePeriodSeconds": 7}) for each in (obedient, stubborn)]

    def ask(pod):
        return stage.observer.pods[uid(pod)]["metadata"].get("annotations", {}).get(names.SOFT_EVICTION)

    eventually(lambda: ask(obedient) and ask(stubborn))
    assert json.loads(ask(obedient))["deleteOptions"] == {"gracePeriodSeconds": 7}
    assert stage.observer.disrupted() == set()
    stage.remove(obedient)
    stage.change(jobs[1], ABORT, "status")
    stage.reaches(jobs[0], "Succeeded")
    eventually(lambda: not ask(stubborn))


def test_a_paused_job_evicts_nothing_until_it_is_resumed(stage, descheduler):
    stage.configure()
    job = blocked_job(stage, descheduler)
    (other,) = stage.workload("other", 1)
    waiting = stage.job(other, paused=True)

    stage.change(job, {"spec": {"paused": True}})

    stage.reaches(job, "Running", "Paused")
    stage.reaches(waiting, "Pending", "Paused")
    stage.budget("web", 1)
    (third,) = stage.workload("third", 1)
    stage.reaches(stage.job(third), "Succeeded")
    assert stage.observer.disrupted() == {uid(third)}
    for each in (job, waiting):
        stage.change(each, {"spec": {"paused": False}})
    stage.all_succeed([job, waiting])


def test_an_aborted_job_gives_up_its_reservation_and_leaves_its_pod(stage, descheduler):
    stage.configure()
    job = blocked_job(stage, descheduler)
    assert [each["status"]["phase"] for each in stage.reservations()] == ["Available"]

    stage.change(job, ABORT, "status")

    eventually(lambda: not stage.reservations())
    assert (stage.status(job)["phase"], stage.observer.disrupted()) == ("Aborted", set())


def test_a_job_that_is_aborted_while_another_is_served_is_not_tried_again(stage, descheduler):
    stage.configure()
    pods = stage.workload("web", 2)
    stage.budget("web", 0)
    jobs = {each["metadata"]["name"]: stage.job(each) for each in pods}
    descheduler.start()
    for job in jobs.values():
        stage.reaches(job, "Running", "FailedEvict")
    descheduler.kill()
    descheduler.free_lease()
    stage.budget("web", 2)
    descheduler.tap.catch(lambda line: line.endswith("/eviction"))
    descheduler.start()
    served = jobs.pop(eventually(lambda: descheduler.tap.caught).split("/")[-2])

    stage.change(*jobs.values(), ABORT, "status")
    descheduler.tap.release()

    stage.reaches(served, "Succeeded")
    assert len(stage.observer.disrupted()) == 1


def test_a_job_whose_time_runs_out_says_what_held_it_and_gives_up_its_reservation(stage, descheduler):
    stage.configure()
    job = blocked_job(stage, descheduler, ttl="8s")

    status = stage.reaches(job, "Failed", "Timeout")

    assert "disruption budget" in status["message"]
    eventually(lambda: not stage.reservations())
    assert stage.observer.disrupted() == set()


def test_with_no_room_elsewhere_nothing_is_evicted_and_the_job_says_why(stage, descheduler):
    stage.configure()
    (pod,) = stage.workload("web", 1, nodeSelector={"kubernetes.io/hostname": stage.nodes[0]})
    descheduler.start()

    status = stage.reaches(stage.job(pod, RESERVING), "Failed", "Unschedulable")

    assert "no other node has room" in status["message"]
    eventually(lambda: not stage.reservations())
    assert stage.observer.disrupted() == set()
