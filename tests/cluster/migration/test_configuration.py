"""Without a configuration that it can use, it stays up and evicts nothing. A new one needs no restart."""

import json

from controllers.descheduler.facts import memory
from koord.api import names
from koord.api.core import ConfigMap
from tests.cluster.actions import OURS
from tests.cluster.migration.observer import uid
from tests.descheduling import raw_config
from tests.support import eventually

VALID = "koord_descheduler_config_valid"
OLD_PODS = {"maxPodLifeTimeSeconds": 0, "labelSelector": {"matchLabels": {"app": "web"}}}


def test_bad_configurations_are_reported_and_a_good_one_in_either_namespace_takes_effect(stage, descheduler):
    first, second = stage.workload("web", 2)
    job = stage.job(first)
    descheduler.start()

    stage.reaches(job, "Pending", "NotConfigured")
    eventually(lambda: stage.events("MissingConfiguration", "koord-descheduler-config"))
    for wrong, told in (
        ({"text": "profiles: ["}, "ConfigMap kube-system/"),
        ({"migration": {"maxMigratingPerNod": 1}}, "maxMigratingPerNod"),
        ({"LowNodeLode": {}}, "unknown plugin 'LowNodeLode'; did you mean LowNodeLoad?"),
    ):
        stage.configure(namespace="kube-system", **wrong)
        eventually(lambda told=told: stage.events("InvalidConfiguration", told))
    assert (descheduler.metric(VALID), stage.observer.disrupted()) == (0, set())
    assert descheduler.fetch("/readyz")

    stage.configure(namespace="kube-system")
    stage.reaches(job, "Succeeded")
    assert descheduler.metric(VALID) == 1

    stage.configure(text="kind: Pod")  # Ours wins, even if it is wrong.
    eventually(lambda: descheduler.metric(VALID) == 0)
    stage.reaches(job := stage.job(second), "Pending", "NotConfigured")
    stage.configure()
    stage.reaches(job, "Succeeded")


def test_a_round_makes_jobs_and_carries_them_out(stage, descheduler):
    pods = stage.workload("web", 2)
    stage.configure(PodLifeTime=OLD_PODS)

    descheduler.start()

    eventually(lambda: [each.get("status", {}).get("phase") for each in jobs_of(stage)] == ["Succeeded"] * 2)
    assert {each["metadata"]["annotations"][names.EVICT_TRIGGER] for each in jobs_of(stage)} == {"PodLifeTime"}
    assert stage.observer.disrupted() == set(map(uid, pods))
    assert descheduler.metric("koord_descheduler_moves_total", plugin="PodLifeTime", dry_run="false") == 2
    assert descheduler.metric("koord_descheduler_planning_seconds_count") == 1


def test_the_default_evictor_evicts_without_jobs_and_within_a_budget(stage, descheduler):
    stage.workload("web", 3)
    stage.budget("web", 1)
    settings = raw_config(PodLifeTime=OLD_PODS)
    switch = {"disabled": [{"name": "*"}], "enabled": [{"name": "DefaultEvictor"}]}
    settings["profiles"][0]["plugins"] |= {"evict": switch, "filter": switch}
    stage.configure(text=json.dumps(settings))

    descheduler.start()

    (gone,) = eventually(stage.observer.disrupted)
    eventually(lambda: [each for each in stage.events("Descheduled") if each["involvedObject"]["uid"] == gone])
    stage.serving("web", 3)
    assert (jobs_of(stage), len(descheduler.tap.evictions())) == ([], 1)


def test_a_dry_run_plans_and_stores_nothing(stage, descheduler):
    job = stage.job(stage.workload("api", 1)[0])
    stage.workload("web", 2)
    stage.configure(PodLifeTime=OLD_PODS, top={"deschedulingInterval": "1s"})

    descheduler.start("--dry-run")

    eventually(lambda: descheduler.log().count("planned a round") >= 2)
    assert descheduler.metric("koord_descheduler_moves_total", dry_run="true") >= 4
    assert [line for line, _ in descheduler.tap.noted if "/events?dryRun=All" not in line] == []
    assert (len(jobs_of(stage)), stage.status(job), stage.events("WouldMove")) == (1, {}, [])
    assert not stage.client.get(ConfigMap, memory.NAME, OURS).data


def jobs_of(stage):
    return list(stage.observer.jobs.values())
