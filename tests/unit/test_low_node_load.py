"""Nodes have 10 cores, so one core is 10%."""

import pytest

from controllers.descheduler.config.load import Anomaly
from controllers.descheduler.facts.memory import Streak
from controllers.descheduler.policies.load import next_streak
from koord.api import names
from koord.api.times import format_time
from tests.descheduling import NOW, UNLIMITED, Scene, config, moves, stays

USUAL = {
    "lowThresholds": {"cpu": 30},
    "highThresholds": {"cpu": 60},
    "anomalyCondition": {"consecutiveAbnormalities": 1},
}
PROD, BATCH = ({names.PRIORITY_CLASS: each} for each in ("koord-prod", "koord-batch"))
PROD_BAND = {"prodLowThresholds": {"cpu": 10}, "prodHighThresholds": {"cpu": 40}}


def settings(top=None, **args):
    return config(UNLIMITED, top, LowNodeLoad=USUAL | args)


def scene_of(**nodes):
    """Each node with the cores that its pods use. Those of node `a` are a0, a1 and so on."""
    scene = Scene()
    for node, uses in nodes.items():
        scene.node(node)
        for number, cores in enumerate(uses):
            scene.pod(f"{node}{number}", node, use={"cpu": str(cores)}, labels=PROD)
    scene.report()
    return scene


def add(scene, name, node, cores, **fields):
    scene.pod(name, node, use={"cpu": str(cores), "memory": fields.pop("memory", "0")}, **fields)
    scene.report(node)


def states(plan):
    return {each.node: each.state for each in plan.readings}


def remarks(plan):
    return {each.node: each.remark for each in plan.readings if each.remark}


def run_round(scene, given, *, then=10):
    plan = scene.plan(given)
    scene.memory = scene.memory.after_round(plan.streaks, now=scene.now)
    scene.now += then
    scene.report()
    return plan


def test_a_node_is_cold_up_to_the_low_threshold_and_hot_only_above_the_high_one():
    plan = scene_of(a=[3], b=[3.001], c=[6], d=[6.001]).plan(settings())

    assert states(plan) == {"a": "cold", "b": "normal", "c": "normal", "d": "hot"}


def test_thresholds_are_truncated_to_amounts():
    plan = scene_of(a=[6.666], b=[6.667]).plan(settings(highThresholds={"cpu": 66.669}))

    assert states(plan) == {"a": "normal", "b": "hot"}


def test_load_includes_the_system_and_the_reason_gives_the_figures():
    scene = scene_of(a=[1], b=[])
    scene.report("a", system={"cpu": "5853m"})

    [move] = scene.plan(settings(highThresholds={"cpu": 50})).moves

    assert move.reason == "node is overutilized, node cpu usage(68.53%)>threshold(50.00%)"


def test_a_pod_that_has_gone_since_the_report_no_longer_counts():
    scene = scene_of(a=[4, 3], b=[])
    scene.drop("Pod", "shop/a1")

    assert states(scene.plan(settings()))["a"] == "normal"


def test_no_pod_leaves_in_place_of_one_that_is_terminating():
    scene = scene_of(a=[2, 2], b=[])
    add(scene, "going", "a", 3, metadata={"deletionTimestamp": format_time(NOW)})

    plan = scene.plan(settings())

    assert moves(plan) == {}
    assert remarks(plan) == {"a": "it will be within its thresholds once its terminating pods have gone"}


def test_an_unreported_pod_makes_no_node_hot_but_keeps_others_away():
    scene = scene_of(a=[4, 3], b=[])
    scene.pod("new", "b", requests={"cpu": "7"})

    plan = scene.plan(settings())

    assert (moves(plan), states(plan)) == ({}, {"a": "hot", "b": "normal"})


def test_an_unreported_pod_is_not_moved():
    scene = scene_of(a=[7], b=[])
    scene.pod("new", "a")

    assert stays(scene.plan(settings()))["new"] == "no report has its use yet"


@pytest.mark.parametrize("node", ["a", "b"])
@pytest.mark.parametrize(
    ("args", "age", "is_fresh"), [({}, 180, True), ({}, 181, False), ({"nodeMetricExpirationSeconds": 20}, 21, False)]
)
def test_a_node_with_an_old_report_is_neither_source_nor_target(node, args, age, is_fresh):
    scene = scene_of(a=[4, 3], b=[])
    scene.report(node, age=age)

    plan = scene.plan(settings(**args))

    assert (len(plan.moves), states(plan)[node] != "unmeasured") == (is_fresh, is_fresh)


@pytest.mark.parametrize("how", [{"unschedulable": True}, {"ready": False}])
def test_a_node_that_is_cordoned_or_not_ready_is_no_target_even_without_node_fit(how):
    scene = scene_of(a=[4, 3], b=[], c=[5])
    scene.node("b", **how)

    plan = scene.plan(settings(nodeFit=False))

    assert (moves(plan), remarks(plan), plan.readings[0].is_stuck) == ({}, {"a": "no node is cold"}, True)


def test_the_number_of_pods_can_have_a_threshold():
    plan = scene_of(a=[0.1] * 5, b=[]).plan(settings(highThresholds={"pods": 3}))

    assert list(moves(plan).values()) == ["b", "b"]


def test_memory_without_a_threshold_is_held_to_all_of_the_node():
    scene = scene_of(a=[], b=[])
    add(scene, "fat", "a", 2, memory="60Gi")
    add(scene, "lean", "a", 5)
    add(scene, "there", "b", 0, memory="41Gi")

    plan = scene.plan(settings())

    assert moves(plan) == {"lean": "b"}
    assert "its memory would be at 101.0%, over the threshold of 100.0%" in stays(plan)["fat"]


def test_a_high_threshold_without_a_low_one_is_honoured_and_stands_for_both():
    plan = scene_of(a=[6, 1], b=[5]).plan(settings(lowThresholds={}))

    assert (moves(plan), states(plan)["b"]) == ({"a1": "b"}, "cold")


@pytest.mark.parametrize(
    ("uses", "victims"),
    [
        pytest.param([0.5, 1.5, 2, 3], ["a1"], id="the smallest pod that cures the node"),
        pytest.param([0.5, 1, 2, 3.5], ["a1"], id="one that cures it exactly"),
        pytest.param([2.5, 2, 1.9, 1.8, 1, 0.3], ["a0", "a4"], id="else the largest, and then one for what is left"),
    ],
)
def test_victims_are_chosen_for_the_excess(uses, victims):
    assert list(moves(scene_of(a=uses, b=[]).plan(settings()))) == victims


@pytest.mark.parametrize(("weights", "first"), [({"cpu": 3}, "fat"), ({"memory": 3}, "busy")])
def test_of_two_pods_that_cure_the_node_the_one_smaller_in_the_weightier_resource_goes(weights, first):
    scene = scene_of(a=[], b=[], c=[])
    add(scene, "busy", "a", 5.5, memory="10Gi")
    add(scene, "fat", "a", 1, memory="55Gi")

    plan = scene.plan(settings(highThresholds={"cpu": 60, "memory": 60}, resourceWeights=weights))

    assert list(moves(plan)) == [first]


def test_a_lower_priority_goes_before_a_better_size():
    scene = scene_of(a=[5, 1], b=[])
    add(scene, "batch", "a", 0.5, labels=BATCH)
    add(scene, "idle", "a", 0, labels={names.PRIORITY_CLASS: "koord-free"})

    plan = scene.plan(settings())

    assert (moves(plan), stays(plan)["idle"]) == ({"batch": "b"}, "it has none of what is too high")


def test_the_last_room_goes_to_the_first_victim_of_the_hottest_node():
    plan = scene_of(a=[3.5, 3], b=[3, 2.9, 2.1], c=[3]).plan(settings())

    assert moves(plan) == {"b2": "c"}


@pytest.mark.parametrize("node_fit", [True, False])
@pytest.mark.parametrize(("there", "expected"), [(2, {"a0": "b"}), (2.001, {})])
def test_a_target_may_reach_its_threshold_but_not_pass_it(node_fit, there, expected):
    assert moves(scene_of(a=[4, 5], b=[there]).plan(settings(nodeFit=node_fit))) == expected


@pytest.mark.parametrize(("node_fit", "expected"), [(True, {}), (False, {"a1": "b"})])
def test_node_fit_looks_at_taints(node_fit, expected):
    scene = scene_of(a=[4, 3], b=[])
    scene.node("b", taints=[{"key": "gpu", "effect": "NoSchedule"}])

    assert moves(scene.plan(settings(nodeFit=node_fit))) == expected


@pytest.mark.parametrize(("requested", "used"), [(8, 0.8), (0.1, 5)], ids=["by requests", "by use"])
def test_of_ten_large_pods_only_one_moves_if_there_is_room_for_one(requested, used):
    scene = Scene()
    scene.node("target", cpu=10)
    scene.report("target")
    for number in range(10):
        scene.node(f"n{number}")
        scene.pod(f"p{number}", f"n{number}", requests={"cpu": str(requested)}, use={"cpu": str(used)})
        scene.report(f"n{number}", system={"cpu": "5.5"})

    plan = scene.plan(settings())

    assert (moves(plan), len(plan.stays)) == ({"p0": "target"}, 9)


@pytest.mark.parametrize(("number", "count"), [(1, 1), (2, 0)])
def test_it_needs_more_cold_nodes_than_number_of_nodes(number, count):
    assert len(scene_of(a=[4, 3], b=[], c=[]).plan(settings(numberOfNodes=number)).moves) == count


def test_a_prod_hot_node_loses_only_prod_pods_to_a_node_that_is_prod_cold():
    scene = scene_of(a=[3, 1.5], b=[1.1], c=[])
    add(scene, "batch", "a", 1, labels=BATCH)
    add(scene, "other", "c", 4, labels=BATCH)

    plan = scene.plan(settings(**PROD_BAND))

    assert (moves(plan), states(plan)["a"]) == ({"a1": "c"}, "prod-hot")
    assert plan.moves[0].reason == "node is overutilized, prod cpu usage(45.00%)>threshold(40.00%)"


def test_a_cold_node_that_is_prod_hot_is_no_target():
    scene = scene_of(a=[], b=[2.5])
    add(scene, "batch", "a", 1, labels=BATCH)
    scene.report("a", system={"cpu": "6"})

    assert moves(scene.plan(settings(prodHighThresholds={"cpu": 20}))) == {}


def test_prod_moves_get_only_the_room_that_is_left_and_each_pod_is_explained_once():
    scene = scene_of(a=[3, 1.5], b=[])
    add(scene, "batch", "a", 5, labels=BATCH)

    plan = scene.plan(settings(**PROD_BAND))

    assert moves(plan) == {"batch": "b"}
    assert sorted(each.pod.name for each in plan.stays) == ["a0", "a1"]
    assert "its cpu would be at 65.0%" in stays(plan)["a1"]


def deviating(low, high):
    return settings(useDeviationThresholds=True, lowThresholds={"cpu": low}, highThresholds={"cpu": high})


@pytest.mark.parametrize(
    ("low", "high", "band"),
    [
        pytest.param(10, 20, (2000, 5000), id="around the mean"),
        pytest.param(40, 80, (0, 10_000), id="within the node"),
        pytest.param(0, 20, (10_000, 10_000), id="off with a low value of zero"),
    ],
)
def test_deviation_thresholds_follow_a_mean_that_is_weighted_and_counts_cordoned_nodes(low, high, band):
    scene = scene_of(a=[5, 3], b=[1], c=[3])
    scene.node("c", cpu=20, unschedulable=True)

    gauge = scene.plan(deviating(low, high)).readings[0].gauge

    assert (gauge.low[0], gauge.high[0]) == band


def test_a_pod_that_no_report_has_yet_does_not_lower_the_mean():
    scene = scene_of(a=[2.5, 2], b=[])
    scene.pod("arrived", "b", requests={"cpu": "3500m"})

    assert states(scene.plan(deviating(10, 10)))["a"] == "normal"


def pool(name, **args):
    return {"name": name, "nodeSelector": {"matchLabels": {name: "yes"}}} | args


def test_a_node_is_in_the_first_pool_that_selects_it_and_pods_stay_in_their_pool():
    scene = scene_of(a=[4, 3], b=[], c=[4, 3], d=[1], e=[4, 3])
    scene.node("a", labels={"lax": "yes", "strict": "yes"})
    scene.node("b", labels={"lax": "yes"})
    scene.node("e", labels={"strict": "yes"})

    plan = scene.plan(settings(nodePools=[pool("lax", highThresholds={"cpu": 80}), pool("strict")]))

    assert {each.node: each.pool for each in plan.readings} == {"a": "lax", "b": "lax", "c": "", "d": "", "e": "strict"}
    assert (moves(plan), remarks(plan)) == ({"c1": "d"}, {"e": "no node is cold"})


def test_a_pool_inherits_deviation_and_has_a_mean_of_its_own():
    scene = scene_of(a=[2, 2], b=[], c=[9])
    for node in "ab":
        scene.node(node, labels={"own": "yes"})
    band = {"lowThresholds": {"cpu": 10}, "highThresholds": {"cpu": 10}}

    plan = scene.plan(settings(useDeviationThresholds=True, nodePools=[pool("own")], **band))

    assert states(plan) == {"a": "hot", "b": "cold", "c": "normal"}


def test_the_node_selector_leaves_other_nodes_out():
    scene = scene_of(a=[4, 3], b=[])
    scene.node("a", labels={"in": "yes"})

    plan = scene.plan(settings(nodeSelector={"matchLabels": {"in": "yes"}}))

    assert (moves(plan), states(plan)) == ({}, {"a": "hot"})


@pytest.mark.parametrize(
    ("args", "victim"),
    [
        ({}, "a0"),
        ({"evictableNamespaces": {"exclude": ["shop"]}}, "lab"),
        ({"evictableNamespaces": {"include": ["lab"]}}, "lab"),
        ({"podSelectors": [{"selector": {"matchLabels": {"app": each}}} for each in ("none", "lab")]}, "lab"),
    ],
)
def test_namespaces_and_any_of_the_pod_selectors_choose_the_candidates(args, victim):
    scene = scene_of(a=[2], b=[])
    add(scene, "lab", "a", 5, namespace="lab", labels=PROD | {"app": "lab"})

    assert moves(scene.plan(settings(**args))) == {victim: "b"}


def test_paused_it_plans_nothing():
    plan = scene_of(a=[4, 3], b=[]).plan(settings(paused=True))

    assert (plan.moves, plan.remarks) == ([], ["LowNodeLoad: it is paused"])


def test_a_dry_run_plans_what_a_real_one_would():
    scene = scene_of(a=[3, 2, 2, 2], b=[], c=[1])

    real, dry = scene.plan(settings()), scene.plan(settings(dryRun=True))

    assert dry.moves == [each._replace(is_dry=True) for each in real.moves] != []
    assert dry.stays == real.stays


@pytest.mark.parametrize(
    ("condition", "rounds"), [({}, 5), ({"timeout": "2m"}, 5), ({"consecutiveAbnormalities": 2}, 2)]
)
def test_it_takes_exactly_so_many_hot_rounds(condition, rounds):
    scene, given = scene_of(a=[4, 3], b=[]), settings(anomalyCondition=condition)

    assert [len(run_round(scene, given).moves) for _ in range(rounds)] == [0] * (rounds - 1) + [1]


def test_one_calm_round_starts_the_count_again():
    scene, given = scene_of(a=[4, 3], b=[]), settings(anomalyCondition={"consecutiveAbnormalities": 2})
    run_round(scene, given)
    add(scene, "a1", "a", 1)
    run_round(scene, given)
    add(scene, "a1", "a", 3)

    assert remarks(run_round(scene, given)) == {"a": "this is hot round 1 of the 2 that it takes"}


@pytest.mark.parametrize(
    ("args", "pause", "count"), [({}, 300, 1), ({}, 301, 0), ({"detectorCacheTimeout": "10m"}, 600, 1)]
)
def test_hot_rounds_are_forgotten_after_a_long_pause(args, pause, count):
    scene, given = scene_of(a=[4, 3], b=[]), settings(anomalyCondition={"consecutiveAbnormalities": 2}, **args)
    run_round(scene, given, then=pause)

    assert len(run_round(scene, given).moves) == count


def test_relieving_one_node_keeps_the_count_of_another():
    scene, given = scene_of(a=[4, 3], b=[], c=[4]), settings(anomalyCondition={"consecutiveAbnormalities": 2})
    run_round(scene, given)
    add(scene, "late", "c", 3)

    plan = run_round(scene, given)

    assert (moves(plan), plan.streaks) == ({"a1": "b"}, {"main": {"c": Streak(hot_rounds=1)}})


@pytest.mark.parametrize(
    ("before", "is_hot", "now", "after"),
    [
        pytest.param(Streak(0, 1, 100), False, 110, Streak(0, 2, 100), id="through two calm rounds"),
        pytest.param(Streak(0, 2, 100), False, 110, Streak(), id="but not three"),
        pytest.param(Streak(0, 2, 100), True, 159, Streak(0, 0, 100), id="which must be in a row"),
        pytest.param(Streak(0, 0, 100), True, 160, Streak(1), id="until the timeout"),
    ],
)
def test_a_source_stays_one(before, is_hot, now, after):
    assert next_streak(before, Anomaly(), is_hot=is_hot, now=now) == after
