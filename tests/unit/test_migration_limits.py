"""The limits as a round and the arbitration of jobs meet them."""

import random

import pytest

from controllers.descheduler.config.evictors import MigrationArgs
from controllers.descheduler.facts.memory import EMPTY, MAX_ENTRIES
from controllers.descheduler.planning.limits import Limits
from koord.api import names
from koord.api.meta import convert
from tests.descheduling import NOW, Scene, config, moves, stays
from tests.rehearsal import Rehearsal

NO_PAUSE = {"objectLimiters": {"workload": {"duration": "0s"}}}
LOAD = {
    "lowThresholds": {"cpu": 30},
    "highThresholds": {"cpu": 60},
    "anomalyCondition": {"consecutiveAbnormalities": 1},
}


def web(replicas, *, unready=0, missing=0):
    """One pod to a node, with those that are not ready last."""
    scene, present = Scene(), replicas - missing
    scene.workload("web", replicas)
    for number in range(present):
        scene.pod(f"web{number}", f"n{number}", of="web", ready=number < present - unready)
    return scene


def admitted(scene, given):
    """How many of its pods may start, and what the first of the others is told."""
    args, refusals = convert(given, MigrationArgs), []
    limits = Limits(scene.cluster, scene.memory, now=scene.now)
    for pod in scene.cluster.pods.values():
        if why := limits.objection(pod, args):
            refusals.append(why)
        else:
            turns = limits.admit(pod, args)
            scene.memory = scene.memory.after_moves([("", scene.now, turns)], now=scene.now)
    return len(limits.moving), next(iter(refusals), "")


@pytest.mark.parametrize(
    ("given", "count", "told"),
    [
        ({}, 4, "its node already has as many moves under way as maxMigratingPerNode allows: 2"),
        ({"maxMigratingPerNode": 0}, 8, ""),
        ({"maxMigratingPerNamespace": 1}, 2, "its namespace already has as many moves under way as maxMigratingPerNa"),
        ({"maxMigratingGlobally": 3}, 3, "the cluster already has as many moves under way as maxMigratingGlobally"),
        ({"skipEvictionGates": ["MaxMigratingPerNode"]}, 8, ""),
        ({"maxMigratingGlobally": 1, "skipEvictionGates": ["MaxMigratingGlobally"]}, 4, "its node"),
        ({"maxMigratingPerNamespace": 1, "skipEvictionGates": ["MaxMigratingPerNamespace"]}, 4, "its node"),
        ({"objectLimiters": {"namespace": {"duration": "1m", "maxMigrating": 3}}}, 2, "namespace ns0 has just had"),
    ],
)
def test_nodes_namespaces_and_the_cluster_have_limits_that_the_evict_annotation_does_not_lift(given, count, told):
    scene, forced = Scene(), {"annotations": {names.EVICT: "true"}}
    for number in range(8):
        scene.pod(f"p{number}", f"n{number % 2}", namespace=f"ns{number // 4}", metadata=forced)

    found, why = admitted(scene, given)

    assert (found, why[: len(told)]) == (count, told)


@pytest.mark.parametrize(
    ("limit", "other"),
    [
        ("maxMigratingPerWorkload", "MaxUnavailablePerWorkload"),
        ("maxUnavailablePerWorkload", "MaxMigratingPerWorkload"),
    ],
)
@pytest.mark.parametrize(
    ("replicas", "share", "count"),
    [
        *[(3, None, 1), (4, None, 2), (10, None, 2), (11, None, 1), (39, None, 3)],
        *[(10, 4, 4), (10, 0, 1), (3, 9, 3), (10, "39%", 3), (10, "1%", 1)],
    ],
)
def test_a_workloads_limits_go_by_its_size_and_are_never_zero(limit, other, replicas, share, count):
    assert admitted(web(replicas), NO_PAUSE | {limit: share, "skipEvictionGates": [other]})[0] == count


@pytest.mark.parametrize(
    ("lacks", "count"),
    [
        pytest.param({"missing": 1}, 1, id="a missing replica is unavailable"),
        pytest.param({"missing": 2}, 0, id="two use up the limit"),
        pytest.param({"unready": 3}, 3, id="then only pods that are not ready may move"),
    ],
)
def test_what_is_unavailable_already_counts(lacks, count):
    found, why = admitted(web(8, **lacks), NO_PAUSE | {"maxMigratingPerWorkload": 5})

    assert found == count
    assert why.endswith(f"{3 + ('unready' in lacks)} pods unavailable, and maxUnavailablePerWorkload allows 2")


def test_the_replica_sets_of_one_deployment_share_its_limits():
    scene, owner = Scene(), {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "web"}
    scene.workload("web", 3, kind="Deployment")
    for name in ("old", "older", "new"):
        metadata = {"name": name, "namespace": "shop", "uid": name, "ownerReferences": [owner | {"controller": True}]}
        scene.put("ReplicaSet", {"metadata": metadata})
        scene.pod(name, name)

    assert admitted(scene, NO_PAUSE)[0] == 1


@pytest.mark.parametrize(
    ("replicas", "limiter", "pause"), [(3, {}, 300), (8, {}, 150), (8, {"duration": "1m", "maxMigrating": "50%"}, 15)]
)
def test_a_workload_gets_its_next_turn_after_its_share_of_the_window(replicas, limiter, pause):
    scene, given, counts = web(replicas), {"objectLimiters": {"workload": limiter}}, []
    for scene.now in (NOW, NOW + pause - 1, NOW + pause):
        counts.append(admitted(scene, given)[0])

    assert counts == [1, 0, 1]


@pytest.mark.parametrize("fraction", [0, 0.0004, 0.0006, 0.3339])
def test_a_whole_burst_may_go_at_any_fraction_of_a_second(fraction):
    scene = web(70)
    scene.now += fraction

    assert admitted(scene, {"objectLimiters": {"workload": {"burst": 5}}})[0] == 5


@pytest.mark.parametrize("field", ["turns", "moved"])
def test_nothing_more_moves_than_can_be_remembered(field):
    scene = web(3)
    entries = [(f"w{each}", NOW, {f"w{each}": NOW + 9} if field == "turns" else {}) for each in range(MAX_ENTRIES)]
    scene.memory = EMPTY.after_moves(entries, now=NOW)

    count, why = admitted(scene, {})

    assert (count, why[:14]) == (0, "3000 workloads")


def crowded(migration):
    scene = Rehearsal(random.Random(1))
    scene.settings = config(migration, LowNodeLoad=LOAD)
    for node in "ab":
        scene.node(node)
    scene.workload("web", 9)
    for number in range(9):
        scene.pod(f"web{number}", "a", of="web", use={"cpu": "1"})
    scene.measure()
    return scene


def test_jobs_count_against_the_limits_until_they_end():
    scene = crowded(NO_PAUSE)

    first, meanwhile = scene.start_round(), scene.start_round()
    scene.finish()

    assert [len(each.moves) for each in (first, meanwhile, scene.start_round())] == [2, 0, 1]


def test_a_workload_is_left_alone_after_a_move_even_if_the_memory_is_lost():
    scene = crowded({})
    scene.start_round()
    scene.finish()
    scene.memory = EMPTY

    plan = scene.plan(scene.settings)

    assert moves(plan) == {}
    assert (
        stays(plan)["web1"] == "ReplicaSet web has just had a pod moved, and is left alone until 2033-05-18T03:35:50Z"
    )


def test_a_pod_that_has_just_arrived_is_left_alone_for_five_minutes():
    scene = crowded(NO_PAUSE | {"maxMigratingGlobally": 1})
    scene.start_round()
    scene.finish()
    scene.node("c")
    scene.systems["b"] = {"cpu": "9"}

    scene.wait(290)
    assert stays(scene.plan(scene.settings))["web-j1"] == "it has just arrived, and is left alone for 5 minutes"
    scene.wait(10)
    assert moves(scene.plan(scene.settings)) == {"web-j1": "c"}
