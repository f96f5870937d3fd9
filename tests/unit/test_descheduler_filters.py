"""Which pods may go, in what order and how many in a round. PodLifeTime offers every pod."""

import pytest

from controllers.descheduler.config.document import Config
from koord.api import names
from tests.builders import QOS
from tests.descheduling import UNLIMITED, Scene, config, moves, raw_config, stays

EVERY_POD = {"maxPodLifeTimeSeconds": 1}
FORCED = {names.EVICT: "true"}
DAEMON = {"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "d", "uid": "d"}]}
CLAIM = {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}
NOT_RATED = {"objectLimiters": UNLIMITED["objectLimiters"]}


@pytest.fixture
def scene():
    made = Scene()
    made.node("a")
    made.node("b")
    made.put("PriorityClass", {"metadata": {"name": "gold"}, "value": 100})
    return made


def plan(scene, top=None, **args):
    return scene.plan(config(UNLIMITED | args, top, PodLifeTime=EVERY_POD))


def budget(scene, name="pdb", status=None, **spec):
    spec = {"selector": {"matchLabels": {"app": "web"}}} | spec
    metadata = {"name": name, "namespace": "shop"}
    scene.put("PodDisruptionBudget", {"metadata": metadata, "spec": spec, "status": status or {}})


# The pod, the arguments, the gate, and the reason.
FILTERS = [
    ({"of": ""}, {}, "BarePods", "no controller would replace it"),
    ({"of": ""}, {"evictFailedBarePods": True}, "BarePods", "no controller would replace it"),
    ({"priority": 2_000_000_000}, {}, "SystemCritical", "it is system-critical"),
    ({"priority": 100}, {"priorityThreshold": {"value": 100}}, "PriorityThreshold", "its priority, 100, is not below"),
    ({"priority": 100}, {"priorityThreshold": {"name": "gold"}}, "PriorityThreshold", "priorityThreshold of 100"),
    ({}, {"priorityThreshold": {"name": "tin"}}, "PriorityThreshold", "PriorityClass tin, which does not exist"),
    ({"volumes": [{"emptyDir": {}}]}, {}, "LocalStorage", "an emptyDir or a hostPath"),
    ({"volumes": [{"hostPath": {"path": "/"}}]}, {}, "LocalStorage", "an emptyDir or a hostPath"),
    (CLAIM, {"ignorePvcPods": True}, "PVC", "it has a volume claim"),
    ({}, {"labelSelector": {"matchLabels": {"app": "db"}}}, "LabelSelector", "it wants app=db, but it is 'web'"),
    ({}, {"namespaces": {"exclude": ["shop"]}}, "Namespaces", "namespaces leaves out shop"),
    ({}, {"namespaces": {"include": ["lab"]}}, "Namespaces", "namespaces leaves out shop"),
    ({"requests": {"cpu": "11"}}, {"nodeFit": True}, "NodeFit", "it fits no other node"),
    ({}, {"nodeFit": True, "nodeSelector": "kubernetes.io/hostname=a"}, "NodeFit", "it fits no other node"),
]


@pytest.mark.parametrize(("pod", "args", "gate", "reason"), FILTERS, ids=[each[2] for each in FILTERS])
def test_a_filter_keeps_a_pod_unless_its_gate_is_skipped_or_the_pod_asks(scene, pod, args, gate, reason):
    scene.pod("web", "a", **pod)
    assert reason in stays(plan(scene, **args))["web"]
    assert moves(plan(scene, **args, skipEvictionGates=[gate, "ExpectedReplicas"])) == {"web": ""}

    scene.pod("web", "a", **pod, annotations={names.EVICT: "false"})
    assert reason in stays(plan(scene, **args))["web"]

    scene.pod("web", "a", **pod, annotations={names.EVICT: ""})
    assert moves(plan(scene, **args)) == {"web": ""}


@pytest.mark.parametrize(
    ("pod", "args"),
    [
        ({"of": ""}, {"evictAllBarePods": True}),
        ({"of": "", "status": {"phase": "Failed"}}, {"evictFailedBarePods": True}),
        ({"priority": 1_999_999_999}, {}),
        ({"priority": 2_000_000_000}, {"evictSystemCriticalPods": True, "priorityThreshold": {"value": 1}}),
        ({"priority": 99}, {"priorityThreshold": {"name": "gold"}}),
        ({"volumes": [{"emptyDir": {}}]}, {"evictLocalStoragePods": True}),
        (CLAIM, {}),
        ({}, {"labelSelector": {"matchLabels": {"app": "web"}}, "namespaces": {"include": ["shop"]}}),
        ({"requests": {"cpu": "10"}}, {"nodeFit": True}),
        ({"schedulerName": "other"}, {"schedulerNames": ["other"]}),
        ({"schedulerName": "other"}, {"defaultJobMode": "EvictDirectly"}),
        ({"annotations": {names.EVICTION_COST: "2147483646"}}, {}),
    ],
    ids=str,
)
def test_a_pod_that_the_arguments_allow_goes(scene, pod, args):
    scene.pod("web", "a", **pod)

    assert moves(plan(scene, **args)) == {"web": ""}


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        ({"metadata": DAEMON}, "it belongs to a DaemonSet"),
        ({"annotations": {names.STATIC_POD_UID: "x"}}, "it is a static pod"),
        ({"annotations": {"kubernetes.io/config.source": "file"}}, "it is a static pod"),
        ({"annotations": {names.EVICTION_COST: "2147483647"}}, "it has the highest eviction cost"),
        ({"labels": {names.STANDS_FOR: "x"}}, "it stands for a Reservation"),
        ({"schedulerName": "other"}, "its scheduler, other, is not in schedulerNames"),
    ],
)
def test_the_evict_annotation_does_not_unlock(scene, pod, reason):
    scene.pod("web", "a", **pod | {"annotations": FORCED | pod.get("annotations", {})})

    assert stays(plan(scene))["web"].startswith(reason)


def test_a_pod_that_is_terminating_or_has_a_job_is_not_moved_again(scene):
    scene.pod("old", "a", annotations=FORCED, metadata={"deletionTimestamp": "2030-01-01T00:00:00Z"})
    scene.pod("web", "a", annotations=FORCED)
    job = {"metadata": {"name": "j", "uid": "j"}, "spec": {"podRef": {"namespace": "shop", "name": "web"}}}
    scene.put("PodMigrationJob", job)

    assert (moves(plan(scene)), stays(plan(scene))) == ({}, {"web": "it has the job j already"})


@pytest.mark.parametrize(
    ("replicas", "args", "count"),
    [
        pytest.param(1, {}, 0, id="the only replica stays"),
        pytest.param(1, {"skipCheckExpectedReplicas": True}, 1, id="unless the check is off"),
        pytest.param(1, {"skipEvictionGates": ["ExpectedReplicas"]}, 1, id="or its gate is skipped"),
        pytest.param(2, {}, 1, id="one of two goes"),
        pytest.param(2, {"maxMigratingPerWorkload": 2}, 0, id="none goes if all could migrate at once"),
        pytest.param(2, {"maxUnavailablePerWorkload": "100%"}, 0, id="or all be unavailable"),
    ],
)
def test_small_workloads(scene, replicas, args, count):
    scene.workload("web", replicas)
    for number in range(replicas):
        scene.pod(f"web{number}", "a", of="web")

    assert len(scene.plan(config(NOT_RATED | args, PodLifeTime=EVERY_POD)).moves) == count


@pytest.mark.parametrize(
    ("gate", "limit"),
    [
        ("MaxMigratingGlobally", "maxMigratingGlobally"),
        ("MaxMigratingPerNode", "maxMigratingPerNode"),
        ("MaxMigratingPerNamespace", "maxMigratingPerNamespace"),
        ("MaxMigratingPerWorkload", "maxMigratingPerWorkload"),
        ("MaxUnavailablePerWorkload", "maxUnavailablePerWorkload"),
    ],
)
def test_a_limit_yields_to_its_gate_but_not_to_the_evict_annotation(scene, gate, limit):
    for number in range(3):
        scene.pod(f"web{number}", "a", of="web", annotations=FORCED)
    args = {"maxMigratingPerWorkload": 3, "maxUnavailablePerWorkload": 3, limit: 1}

    held = plan(scene, **args, skipEvictionGates=[])

    assert list(moves(held)) == ["web0"]
    assert limit in stays(held)["web1"]
    assert len(plan(scene, **args, skipEvictionGates=[gate]).moves) == 3


def test_victims_go_by_class_priority_both_kinds_of_qos_costs_and_youth(scene):
    whole = {"cpu": "1", "memory": "1Gi"}
    guaranteed = {"priority": 9500, "containers": [{"name": "a", "resources": {"requests": whole, "limits": whole}}]}
    lsr, deletion = guaranteed | {"labels": {QOS: "LSR"}}, "controller.kubernetes.io/pod-deletion-cost"
    in_order = [
        {"priority": 3500},
        {"priority": 5500},
        {"priority": 7500},
        {"priority": 9000},
        {"priority": 9500, "requests": {}},
        {"priority": 9500},
        guaranteed | {"labels": {QOS: "LS"}},
        lsr | {"annotations": {deletion: "-1", names.EVICTION_COST: "9"}},
        lsr | {"annotations": {names.EVICTION_COST: "-1"}},
        lsr | {"age": 100, "annotations": {names.EVICTION_COST: "malformed"}},
        lsr,
        guaranteed | {"labels": {QOS: "LSE"}},
    ]
    for position, pod in enumerate(in_order):
        scene.pod(f"p{99 - position}", "a", **pod)
    scene.node("a", taints=[{"key": "old", "effect": "NoSchedule"}])

    found = moves(scene.plan(config(RemovePodsViolatingNodeTaints={})))

    assert list(found) == [f"p{99 - position}" for position in range(len(in_order))]


@pytest.mark.parametrize(
    ("cap", "value", "moved"),
    [
        ("maxNoOfPodsToEvictTotal", 0, ""),
        ("maxNoOfPodsToEvictTotal", 3, "pqr"),
        ("maxNoOfPodsToEvictPerNode", 1, "pr"),
        ("maxNoOfPodsToEvictPerNamespace", 1, "pq"),
    ],
)
def test_a_cap_holds_for_all_plugins_of_a_round(scene, cap, value, moved):
    for age, (name, node, namespace) in enumerate(zip("pqrs", "aabb", "xyxy", strict=True)):
        scene.pod(name, node, namespace=namespace, age=100 - age, annotations=FORCED)
    scene.node("a", taints=[{"key": "old", "effect": "NoSchedule"}])

    found = scene.plan(config(UNLIMITED, {cap: value}, PodLifeTime=EVERY_POD, RemovePodsViolatingNodeTaints={}))

    assert "".join(each.pod.name for each in found.moves) == moved
    assert stays(found)["s"] == f"this round has as many moves as {cap} allows: {value}"


MET, SHORT = {"currentHealthy": 2, "desiredHealthy": 2}, {"currentHealthy": 1, "desiredHealthy": 2}


@pytest.mark.parametrize(
    ("pod", "status", "spec", "count"),
    [
        pytest.param({}, {"disruptionsAllowed": 2}, {}, 2, id="as many go as it allows"),
        pytest.param({"annotations": FORCED}, MET, {}, 0, id="the evict annotation does not lift it"),
        pytest.param({}, {}, {"selector": {}}, 0, id="an empty selector covers all"),
        pytest.param({}, {}, {"selector": None}, 3, id="no selector covers none"),
        pytest.param({"namespace": "lab"}, {}, {}, 3, id="it ends at its namespace"),
        pytest.param({"ready": False}, MET, {}, 3, id="unready pods go while it is met"),
        pytest.param({"ready": False}, SHORT, {}, 0, id="but not while it is short"),
        pytest.param({"ready": False}, SHORT, {"unhealthyPodEvictionPolicy": "AlwaysAllow"}, 3, id="unless it says so"),
        pytest.param({"ready": False, "status": {"phase": "Pending"}}, SHORT, {}, 3, id="pending pods go"),
        pytest.param({"ready": False, "status": {"phase": "Failed"}}, SHORT, {}, 3, id="ended pods go"),
    ],
)
def test_a_disruption_budget(scene, pod, status, spec, count):
    for number in range(3):
        scene.pod(f"web{number}", "a", of="web", **pod)
    budget(scene, status=status, **spec)

    found = plan(scene)

    assert len(found.moves) == count
    assert list(stays(found).values()) == ["the disruption budget pdb allows no more now"] * (3 - count)


def test_a_pod_with_two_budgets_stays(scene):
    scene.pod("web", "a")
    for name in ("one", "two"):
        budget(scene, name, {"disruptionsAllowed": 5})

    assert stays(plan(scene))["web"].endswith("two disruption budgets: one and two")


@pytest.mark.parametrize("may_delete", [False, True])
def test_delete_passes_a_budget_only_with_the_administrators_switch(scene, may_delete):
    scene.pod("web", "a", labels={"app": "web", names.EVICT_POLICY: "Delete"})
    budget(scene)

    assert len(scene.plan(config(PodLifeTime=EVERY_POD), may_delete=may_delete).moves) == may_delete


def by_default_evictor(args, points=("evict", "filter")):
    raw = raw_config({}, PodLifeTime=EVERY_POD)
    only = {"disabled": [{"name": "*"}], "enabled": [{"name": "DefaultEvictor"}]}
    raw["profiles"][0]["plugins"] |= dict.fromkeys(points, only)
    raw["profiles"][0]["pluginConfig"].append({"name": "DefaultEvictor", "args": args})
    return Config.of(raw)


def test_the_default_evictor_makes_no_job_and_takes_pods_of_any_scheduler(scene):
    scene.pod("web", "a", schedulerName="other")

    (move,) = scene.plan(by_default_evictor({"minReplicas": 1, "minPodAge": "1h"})).moves

    assert (move.pod.name, move.makes_job) == ("web", False)


@pytest.mark.parametrize(
    ("args", "reason"),
    [
        ({"minReplicas": 2}, "ReplicaSet web has fewer pods than minReplicas"),
        ({"minPodAge": "61m"}, "it is younger than minPodAge"),
        ({"ignorePodsWithoutPDB": True}, "no disruption budget covers it (ignorePodsWithoutPDB)"),
        ({"namespaces": {"exclude": ["shop"]}}, "namespaces leaves out shop"),
    ],
)
def test_the_default_evictor_has_filters_of_its_own(scene, args, reason):
    scene.pod("web", "a")

    assert stays(scene.plan(by_default_evictor(args))) == {"web": reason}


@pytest.mark.parametrize("point", ["evict", "filter"])
def test_the_migration_controllers_filters_hold_while_it_is_enabled_anywhere(scene, point):
    scene.pod("web", "a")

    assert "only replica" in stays(scene.plan(by_default_evictor({}, [point])))["web"]


@pytest.mark.parametrize(("top", "args"), [({"dryRun": True}, {}), ({}, {"dryRun": True})])
def test_a_dry_run_plans_what_the_real_one_would(scene, top, args):
    for name in "pqr":
        scene.pod(name, "a")

    real, dry = plan(scene, maxMigratingPerNode=2), plan(scene, top, maxMigratingPerNode=2, **args)

    assert [(each.pod.name, each.is_dry) for each in real.moves] == [("p", False), ("q", False)]
    assert (dry.moves, dry.stays) == ([each._replace(is_dry=True) for each in real.moves], real.stays)


def test_a_dry_profile_uses_up_neither_a_cap_nor_a_budget(scene):
    scene.pod("web", "a")
    budget(scene, status={"disruptionsAllowed": 1})
    raw = raw_config(top={"maxNoOfPodsToEvictTotal": 1}, PodLifeTime=EVERY_POD)
    (trial,) = raw_config(UNLIMITED | {"dryRun": True}, PodLifeTime=EVERY_POD)["profiles"]
    raw["profiles"].insert(0, trial | {"name": "trial"})

    found = scene.plan(Config.of(raw))

    assert [(each.profile, each.is_dry) for each in found.moves] == [("trial", True), ("main", False)]


def test_a_round_takes_only_ready_nodes_that_are_selected_and_needs_two(scene):
    scene.node("c", ready=False)
    scene.pod("web", "a")
    scene.pod("lost", "c")
    only_a = {"nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "a"}}}

    assert moves(plan(scene)) == {"web": ""}
    assert plan(scene, only_a).remarks == ["PodLifeTime: it needs two Ready nodes, and has 1"]
