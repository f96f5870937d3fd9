import json

from controllers.descheduler.config.document import Config
from koordctl.explain.descheduling_display import plan_json, plan_lines
from tests.descheduling import UNLIMITED, Scene, config, raw_config

LOAD = {
    "lowThresholds": {"cpu": 30},
    "highThresholds": {"cpu": 60},
    "anomalyCondition": {"consecutiveAbnormalities": 1},
}
REASON = "node is overutilized, node cpu usage(70.00%)>threshold(60.00%)"


def lopsided():
    scene = Scene()
    for node in ("busy", "idle"):
        scene.node(node)
    scene.pod("large", "busy", use={"cpu": "5", "memory": "20Gi"})
    scene.pod("small", "busy", use={"cpu": "2", "memory": "10Gi"})
    scene.pod("new", "idle", requests={"cpu": "1"})
    scene.report()
    scene.node("silent")
    return scene


def text(plan):
    return "\n".join(each.plain for each in plan_lines(plan))


def test_the_text_has_the_moves_the_loads_and_why_the_others_stay():
    assert text(lopsided().plan(config(LowNodeLoad=LOAD))).splitlines() == [
        "The next round moves 1 pod",
        f"  shop/small from busy to idle. LowNodeLoad: {REASON}",
        "",
        "Load before and after, against the high threshold",
        "  busy    hot         cpu  70% ->  50% of  60%  memory  30% ->  20% of 100%",
        "  idle    cold        cpu   0% ->  20% of  60% (10% more expected)  memory   0% ->  10% of 100%",
        "  silent  unmeasured  it has no report from the last 180 s",
        "",
        "These stay",
        "  shop/large on busy (LowNodeLoad): its node is within its thresholds without it moving",
    ]


def test_the_json_has_the_same():
    found = json.loads(json.dumps(plan_json(lopsided().plan(config(LowNodeLoad=LOAD)))))

    by, (busy, idle, silent) = {"profile": "main", "plugin": "LowNodeLoad"}, found["nodes"]
    assert found["moves"] == [
        {"pod": "shop/small", "from": "busy", "to": "idle", "reason": REASON, "dryRun": False} | by
    ]
    assert found["stays"] == [
        {"pod": "shop/large", "node": "busy", "reason": "its node is within its thresholds without it moving"} | by
    ]
    assert busy["after"] == {"cpu": 50, "memory": 20, "pods": 1, "prodCpu": 50, "prodMemory": 20, "prodPods": 1}
    assert [idle[each]["cpu"] for each in ("before", "after", "expected", "low", "high")] == [0, 20, 10, 30, 60]
    assert (silent["state"], "before" in silent, found["remarks"]) == ("unmeasured", False, [])


def test_a_dry_move_does_not_look_like_a_real_one():
    plan = lopsided().plan(config(UNLIMITED, {"dryRun": True}, LowNodeLoad=LOAD))

    assert text(plan).splitlines()[:2] == [
        "The next round moves no pods, and would move 1 more but for dryRun",
        f"  shop/small from busy to idle (dry run). LowNodeLoad: {REASON}",
    ]
    assert plan_json(plan)["moves"][0]["dryRun"] is True


def test_with_no_plugin_it_says_so():
    assert text(lopsided().plan(config())) == (
        "The next round moves no pods\n  no plugin is enabled under deschedule or balance"
    )


def test_a_move_without_a_target_is_left_to_the_scheduler_and_takes_no_unmeasured_load_away():
    scene = lopsided()
    scene.pod("new", "idle", requests={"cpu": "1"}, age=9000)

    plan = scene.plan(config(LowNodeLoad=LOAD, PodLifeTime={"maxPodLifeTimeSeconds": 5000}))

    assert "shop/new from idle to where the scheduler puts it. PodLifeTime: " in text(plan)
    assert (plan_json(plan)["moves"][0]["to"], plan_json(plan)["nodes"][1]["after"]["cpu"]) == (None, 20)


def test_of_a_large_cluster_the_text_has_only_the_nodes_that_matter():
    scene = lopsided()
    for number in range(20):
        scene.node(f"quiet{number}")

    plan = scene.plan(config(LowNodeLoad=LOAD))

    assert "quiet" not in text(plan)
    assert "21 more nodes are as they were; -o json has them all" in text(plan)
    assert len(plan_json(plan)["nodes"]) == 23


def test_other_thresholds_pools_and_profiles_are_named_without_control_characters():
    raw = raw_config(LowNodeLoad=LOAD | {"prodHighThresholds": {"cpu": 55}, "nodePools": [{"name": "all\x1b[2J"}]})
    raw["profiles"].append(raw["profiles"][0] | {"name": "second"})

    shown = text(lopsided().plan(Config.of(raw)))

    assert "prod cpu  70% ->  50% of  55%  profile second  pool all" in shown
    assert "\x1b" not in shown
