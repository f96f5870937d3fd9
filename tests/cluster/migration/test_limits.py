"""No limit and no budget is exceeded at any moment, however many jobs there are and whenever the process dies."""

import itertools
import time
from collections import Counter

import pytest

from controllers.descheduler.facts.jobs import Job
from koord.api.migration import PodMigrationJob
from tests.cluster.migration.observer import uid
from tests.cluster.migration.stage import DIRECTLY, RESERVING, limited
from tests.support import eventually


def gaps(moments):
    return [later - earlier for earlier, later in itertools.pairwise(sorted(moments))]


def assert_only_these_went(stage, pods):
    assert stage.observer.disrupted() == set(map(uid, pods))


@pytest.mark.parametrize(
    ("setting", "scope", "in_all"),
    [
        ("maxMigratingGlobally", "cluster", 2),
        ("maxMigratingPerNode", "node", 4),
        ("maxMigratingPerNamespace", "namespace", 4),
        ("maxMigratingPerWorkload", "workload", 4),
        ("maxUnavailablePerWorkload", "unavailable", 4),
    ],
)
def test_each_limit_is_reached_and_never_passed(stage, descheduler, setting, scope, in_all):
    stage.configure(limited(**{setting: 2}))
    pods = []
    for name, namespace, node in zip(("web", "api"), stage.namespaces, stage.nodes, strict=False):
        pods += stage.workload(name, 4, namespace=namespace, nodeName=node)
    jobs = [stage.job(each) for each in pods]

    descheduler.start()

    stage.all_succeed(jobs)
    peaks = stage.observer.peaks()
    assert peaks[scope] == 2
    assert peaks["cluster"] >= in_all
    assert_only_these_went(stage, pods)


def test_thirty_jobs_of_both_modes_keep_to_all_limits_and_to_a_budget(stage, descheduler):
    limits = {"maxMigratingGlobally": 6, "maxMigratingPerNode": 3, "maxMigratingPerNamespace": 4}
    stage.configure(limited(**limits, maxMigratingPerWorkload=3, maxUnavailablePerWorkload=3))
    web, api = stage.workload("web", 6), stage.workload("api", 8)
    db = stage.workload("db", 8, "StatefulSet", namespace=stage.namespaces[1])
    cache = stage.workload("cache", 8, namespace=stage.namespaces[1])
    stage.budget("web", 2)
    descheduler.start()

    jobs = [stage.job(each, RESERVING) for each in web + db + cache] + [stage.job(each) for each in api]

    stage.all_succeed(jobs)
    peaks = stage.observer.peaks()
    allowed = Counter(cluster=6, node=3, namespace=4, workload=3, unavailable=3) + Counter({"unavailable in web": 2})
    assert {scope: peaks[scope] for scope, limit in allowed.items() if peaks[scope] > limit} == {}
    assert peaks["cluster"] > 3
    assert_only_these_went(stage, web + api + db + cache)


def test_a_budget_that_allows_nothing_holds_a_job_until_it_allows_one(stage, descheduler):
    stage.configure()
    pod, _ = stage.workload("web", 2)
    stage.budget("web", 0)
    descheduler.start()

    job = stage.job(pod)

    assert "disruption budget" in stage.reaches(job, "Running", "FailedEvict")["message"]
    assert_only_these_went(stage, [])
    assert descheduler.metric("descheduler_pods_evicted", result="error") >= 1
    assert descheduler.metric("koord_descheduler_open_jobs", phase="Running") == 1
    stage.budget("web", 1)
    stage.reaches(job, "Succeeded")


@pytest.mark.parametrize("scope", ["workload", "namespace"])
def test_an_object_limiter_spaces_moves_out_even_if_jobs_are_deleted_across_a_restart(stage, descheduler, scope):
    limiters = {"workload": {"duration": "0s"}} | {scope: {"duration": "6s", "maxMigrating": 1}}
    stage.configure(limited(objectLimiters=limiters))
    jobs = [stage.job(each) for each in stage.workload("web", 2)]
    descheduler.start()

    def admitted_at(job):
        return Job.of(stage.client.get(PodMigrationJob, job.name)).record.at

    (first,) = eventually(lambda: [each for each in jobs if stage.have_ended([each])])
    (second,), first_at = (each for each in jobs if each is not first), admitted_at(first)
    descheduler.kill()
    stage.client.delete(first)
    descheduler.free_lease()
    descheduler.start()

    stage.all_succeed([second])
    assert admitted_at(second) - first_at >= 5.99


def test_evict_qps_spaces_evictions_out_across_a_restart_too(stage, descheduler):
    stage.configure(limited(evictQPS="0.4"))
    jobs = [stage.job(each) for each in stage.workload("web", 3)]
    descheduler.start()

    eventually(lambda: len(stage.observer.disrupted()) == 2)
    descheduler.kill()
    descheduler.free_lease()
    descheduler.start()

    stage.all_succeed(jobs)
    first, second = gaps(at for _, at in descheduler.tap.evictions())
    assert min(first, second) > 2.25  # 2.5 s, as seen after a link that may be late.


def test_killed_after_each_write_it_keeps_to_the_limits_and_evicts_each_pod_once(stage, descheduler):
    stage.configure(limited(maxMigratingGlobally=3, maxMigratingPerWorkload=2, maxUnavailablePerWorkload="50%"))
    web, db = stage.workload("web", 4)[:2], stage.workload("db", 3, "StatefulSet")[:2]
    stage.budget("web", 1)
    jobs = [stage.job(each, DIRECTLY) for each in web] + [stage.job(each, RESERVING) for each in db]
    tap, fatal = descheduler.tap, []

    def is_fatal(line):
        """A write that the next leader has to repeat, such as a refused eviction, kills only once."""
        return "/leases" not in line and "/events" not in line and (line.endswith("/status") or line not in fatal)

    while not stage.have_ended(jobs):
        assert len(fatal) < 60, fatal
        tap.catch(is_fatal)
        descheduler.start()
        eventually(lambda: tap.caught or stage.have_ended(jobs))
        time.sleep(0.1)  # For the request's body.
        descheduler.kill()
        fatal.append(tap.caught or "")
        tap.release()
        descheduler.free_lease()

    stage.all_succeed(jobs)
    peaks = stage.observer.peaks()
    assert peaks["cluster"] <= 3 and peaks["workload"] <= 2
    assert (peaks["unavailable in web"], peaks["unavailable in db"]) == (1, 1)
    assert_only_these_went(stage, web + db)
    requests = Counter(name for name, _ in tap.evictions())
    assert (requests["db-0"], requests["db-1"], len(stage.reservations())) == (1, 1, 2)
    last_parts = Counter(each.rpartition("/")[2] for each in fatal)
    assert (last_parts["eviction"], last_parts["reservations"], last_parts["koord-descheduler-state"]) == (4, 1, 1)
    assert all(last_parts[each.name] == 1 for each in jobs) and last_parts["status"] >= 12
    print(f"killed {len(fatal)} times")
