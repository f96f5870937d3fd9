"""What changes between a plan and its evictions, and plugins that pull in different directions."""

import json
import threading
from random import Random
from types import SimpleNamespace

import pytest

from controllers.descheduler.config.document import Found
from controllers.descheduler.jobs import checks, manifests
from controllers.descheduler.jobs.arbitration import Halt, arbitrate
from controllers.descheduler.jobs.controller import Controller
from controllers.descheduler.planning.draft import Draft
from koord.api import names
from koord.api.meta import to_json
from koord.api.times import format_time
from tests.descheduling import UNLIMITED, config, moves, stays
from tests.rehearsal import Rehearsal

LOAD = {
    "lowThresholds": {"cpu": 45},
    "highThresholds": {"cpu": 65},
    "anomalyCondition": {"consecutiveAbnormalities": 1},
    "nodePools": [{"name": "far", "nodeSelector": {"matchLabels": {"pool": "far"}}}],
}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Stage(Rehearsal):
    """Node a is at 75%, with three replicas. Node b is idle, and so is c, in another pool."""

    def __init__(self):
        super().__init__(Random(1))
        self.settings = config(LowNodeLoad=LOAD)
        for name in "abc":
            self.node(name, labels={"pool": "far" if name == "c" else "near"})
        self.workload("web", 3)
        for number in range(3):
            self.pod(f"web{number}", "a", of="web", use={"cpu": "2500m"})
        self.measure()

    def draft(self):
        return Draft(self.cluster, self.settings, self.memory, now=self.now)

    def ask(self, pod, labels=None, **spec):
        metadata = {"name": pod, "uid": f"job-{pod}", "creationTimestamp": format_time(self.now), "labels": labels}
        self.put(
            "PodMigrationJob", {"metadata": metadata, "spec": {"podRef": {"namespace": "shop", "name": pod}} | spec}
        )

    def admit(self):
        verdicts = list(arbitrate(self.cluster, self.draft(), now=self.now))
        for job, status, _, record in verdicts:
            raw = self.objects["PodMigrationJob", job.name]
            raw["metadata"]["annotations"] = {names.MIGRATION: record.encode()} if record else {}
            self.put("PodMigrationJob", raw | {"status": to_json(status)})
        return [(each.status.phase, each.status.reason) for each in verdicts]

    def obstacle(self, name=None):
        job = self.cluster.jobs[name] if name else self.active()[0]
        return checks.obstacle(job, self.cluster.subject_of(job), self.draft())


@pytest.fixture
def stage():
    return Stage()


def test_a_move_is_called_off_once_its_node_has_cooled_by_itself(stage):
    stage.start_round()
    assert stage.obstacle() is None

    stage.uses = {key: {"cpu": "1"} for key in stage.uses}
    stage.wait(60)

    assert stage.obstacle() == ("ForbiddenMigratePod", "the move is called off: a is no longer hot")


def test_a_move_is_called_off_once_its_node_has_stopped_reporting(stage):
    stage.start_round()
    stage.now += 181
    stage.measure("b")

    assert "LowNodeLoad has no fresh report of a" in stage.obstacle().message


def test_a_move_is_called_off_if_its_reservation_is_in_another_pool(stage):
    stage.start_round()
    name = stage.active()[0].record.reservation
    stage.put("Reservation", {"metadata": {"name": name}, "status": {"phase": "Available", "nodeName": "c"}})

    assert stage.obstacle().message == "the pod would go to c, but that is in another pool"


def test_a_planned_job_that_has_not_started_already_counts_as_relief(stage):
    (move,) = stage.plan(stage.settings).moves
    raw = manifests.job_for(move, stage.settings.profiles[0].migration, None)
    raw["metadata"] |= {"name": "job", "uid": "job", "creationTimestamp": format_time(stage.now)}
    stage.put("PodMigrationJob", raw)

    assert moves(stage.plan(stage.settings)) == {}


def test_the_time_of_a_round_with_moves_is_remembered_although_no_node_is_left_hot(stage):
    assert stage.memory.after_round({}, now=stage.now, has_moves=True).round_at == stage.now


def test_the_migration_controllers_dry_run_holds_jobs_that_wait_and_jobs_that_run(stage):
    stage.ask("web0", mode="EvictDirectly")
    stage.admit()
    stage.settings = config({"dryRun": True})
    stage.ask("web1")

    assert (stage.admit(), stage.obstacle().reason) == ([("Pending", "DryRun")], "DryRun")


def test_a_job_that_runs_says_so_when_the_configuration_goes(stage, monkeypatch):
    monkeypatch.setattr("time.time", lambda: stage.now)
    stage.ask("web0", mode="EvictDirectly")
    stage.admit()
    halt, written = Halt("NotConfigured", "it is gone"), []
    state = SimpleNamespace(cluster=stage.cluster, lock=threading.Lock(), found=Found(None), draft=lambda now: halt)
    state.enter = lambda _job: stage.active()[0]
    client = SimpleNamespace(patch=lambda _job, patch, subresource: written.append(patch[-1]["value"]["reason"]))

    Controller(state, client, SimpleNamespace(emit=lambda *_: None), None).follow()

    assert written == ["NotConfigured"]


def test_soft_evictions_keep_to_a_disruption_budget_between_them(stage):
    stage.budget("web", 1)
    for pod in ("web0", "web1"):
        stage.ask(pod, {names.EVICT_POLICY: "SoftEviction"}, mode="EvictDirectly")
    stage.admit()
    assert stage.obstacle("web1") is None

    raw = stage.objects["PodMigrationJob", "web0"]
    stage.put("PodMigrationJob", raw | {"status": raw["status"] | {"conditions": [{"type": "Eviction"}]}})

    assert stage.obstacle("web0") is None
    assert stage.obstacle("web1") == ("WaitForLimit", "the disruption budget web allows no more now")


@pytest.mark.parametrize("metadata", ["name", [{"name": "room"}], 7])
def test_a_template_with_malformed_metadata_fails_only_its_own_reservation(stage, metadata):
    stage.ask("web0", reservationOptions={"template": {"metadata": metadata}})
    stage.ask("web1")

    assert stage.admit() == [("Running", "")] * 2
    with pytest.raises(ValueError, match="is not a Reservation's metadata and spec"):
        manifests.reservation_for(stage.cluster.jobs["web0"], stage.objects["Pod", "shop/web0"], now=stage.now)


def test_a_record_with_an_impossible_time_is_not_believed(stage):
    stage.settings = config({}, PodLifeTime={"maxPodLifeTimeSeconds": 1})
    stage.ask("web0")
    stage.admit()
    raw = stage.objects["PodMigrationJob", "web0"]
    record = json.loads(raw["metadata"]["annotations"][names.MIGRATION]) | {"turns": {"web": 2e12}}
    raw["metadata"]["annotations"] = {names.MIGRATION: json.dumps(record)}
    stage.put("PodMigrationJob", raw | {"status": {"phase": "Aborted"}})

    plan = stage.plan(stage.settings)

    assert (len(moves(plan)), len(stays(plan))) == (1, 2)


@pytest.mark.parametrize(
    "rival", [{"RemoveDuplicates": {}}, {"RemovePodsViolatingNodeAffinity": {"nodeAffinityType": [PREFERRED]}}], ids=str
)
def test_no_plugin_brings_back_what_low_node_utilization_has_moved(rival):
    scene = Rehearsal(Random(1))
    scene.node("a", labels={"liked": "yes"})
    scene.node("b")
    liked = {"weight": 1, "preference": {"matchExpressions": [{"key": "liked", "operator": "Exists"}]}}
    affinity = {"affinity": {"nodeAffinity": {PREFERRED: [liked]}}} if "RemoveDuplicates" not in rival else {}
    scene.workload("web", 2)
    scene.pod("fixed", "a", of="", requests={"cpu": "5"})
    for node in "ab":
        scene.pod(f"web-{node}", node, of="web", requests={"cpu": "1500m"}, **affinity)
    thresholds = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 60}}
    scene.settings = config(UNLIMITED, LowNodeUtilization=thresholds, **rival)

    for _ in range(6):
        scene.start_round()
        scene.finish()
        scene.wait(600)

    assert [node for _, _, node in scene.arrivals] == ["b"]
