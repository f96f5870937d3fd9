"""The ten policies that Koordinator shares with the Kubernetes descheduler. Nodes have 10 cores."""

from collections import Counter

import pytest

from controllers.descheduler.config.policies import PREFERRED, REQUIRED
from koord.api.times import format_time
from tests.descheduling import NOW, Scene, config, moves, stays

HOST = "kubernetes.io/hostname"
SPREAD = "RemovePodsViolatingTopologySpreadConstraint"
OF_JOB = {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "j", "controller": True}]}
CRASHING = {"restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
KILLED = {"restartCount": 2, "state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}
APART = {"podAntiAffinity": {REQUIRED: [{"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOST}]}}


@pytest.fixture
def scene():
    made = Scene()
    for name, zone in zip("abc", "xyz", strict=True):
        made.node(name, labels={"zone": zone})
    return made


def moved(scene, **plugins):
    return moves(scene.plan(config(**plugins)))


def targets(scene, **plugins):
    return Counter(moved(scene, **plugins).values())


def replicas(scene, nodes, **fields):
    for number, node in enumerate(nodes):
        scene.pod(f"web{number}", node, of="web", **fields)


def in_zone(zone):
    return {"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]}


def spread(**more):
    usual = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "zone", "maxSkew": 1}
    return {"topologySpreadConstraints": [usual | {"whenUnsatisfiable": "DoNotSchedule"} | more]}


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ({"maxPodLifeTimeSeconds": 3600}, "old"),
        ({"maxPodLifeTimeSeconds": 3599, "ownerKinds": {"exclude": ["Job"]}}, "old crashing debugged init"),
        ({"maxPodLifeTimeSeconds": 0, "ownerKinds": {"include": ["Job"]}}, "job"),
        ({"states": ["Pending", "CrashLoopBackOff"]}, "crashing init"),
        ({"states": ["CrashLoopBackOff"], "maxPodLifeTimeSeconds": 3600}, ""),
        ({"states": ["Evicted"]}, "job"),
        ({"states": ["OOMKilled"]}, "job"),
        ({"states": ["OOMKilled"], "includingInitContainers": True}, "init job"),
        ({"states": ["OOMKilled"], "includingEphemeralContainers": True}, "debugged job"),
        ({"exitCodes": [1, 137]}, "job"),
        ({"exitCodes": [137], "includingInitContainers": True, "includingEphemeralContainers": True}, "init job"),
        ({"conditions": [{"type": "Ready", "status": "False"}]}, "crashing"),
        ({"conditions": [{"reason": "Other"}, {"reason": "Sick"}]}, "crashing"),
        ({"conditions": [{"type": "Ready", "minTimeSinceLastTransitionSeconds": 60}]}, "crashing"),
        ({"conditions": [{"type": "Ready", "minTimeSinceLastTransitionSeconds": 61}]}, ""),
    ],
    ids=str,
)
def test_pod_life_time_takes_those_that_meet_every_argument_oldest_first(scene, args, names):
    sick = {"type": "Ready", "status": "False", "reason": "Sick", "lastTransitionTime": format_time(NOW - 60)}
    scene.pod("old", "a", age=3601)
    scene.pod("crashing", "a", status={"containerStatuses": [CRASHING], "conditions": [sick]})
    scene.pod("init", "a", status={"phase": "Pending", "initContainerStatuses": [KILLED]})
    scene.pod("debugged", "a", status={"ephemeralContainerStatuses": [KILLED]})
    scene.pod(
        "job", "a", metadata=OF_JOB, status={"phase": "Failed", "reason": "Evicted", "containerStatuses": [KILLED]}
    )

    assert list(moved(scene, PodLifeTime=args)) == names.split()


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ({}, "init job refused"),
        ({"minPodLifetimeSeconds": 60}, "init job refused young"),
        ({"excludeOwnerKinds": ["Job"]}, "init refused"),
        ({"reasons": ["NodeAffinity", "OOMKilled"]}, "job refused"),
        ({"reasons": ["OOMKilled"], "includingInitContainers": True}, "init job"),
        ({"exitCodes": [137]}, "job"),
        ({"exitCodes": [137], "includingInitContainers": True}, "init job"),
        ({"exitCodes": [1], "reasons": ["OOMKilled"]}, ""),
    ],
    ids=str,
)
def test_failed_pods_are_removed(scene, args, names):
    failed = {"phase": "Failed"}
    scene.pod("running", "a", status={"containerStatuses": [KILLED]})
    scene.pod("young", "a", age=60, status=failed)
    scene.pod("refused", "a", status=failed | {"reason": "NodeAffinity"})
    scene.pod("init", "a", status=failed | {"initContainerStatuses": [KILLED]})
    scene.pod("job", "a", metadata=OF_JOB, status=failed | {"containerStatuses": [KILLED]})

    assert sorted(moved(scene, RemoveFailedPods=args)) == names.split()


@pytest.mark.parametrize(
    ("threshold", "args", "names"),
    [
        (4, {}, "two"),
        (5, {}, ""),
        (5, {"includingInitContainers": True}, "crashing"),
        (1, {"states": ["CrashLoopBackOff"]}, "crashing"),
        (1, {"states": ["Running"]}, "crashing two"),
    ],
    ids=str,
)
def test_restarts_are_summed_over_the_containers(scene, threshold, args, names):
    scene.pod("two", "a", status={"containerStatuses": [KILLED, KILLED]})
    scene.pod("crashing", "a", status={"containerStatuses": [CRASHING], "initContainerStatuses": [KILLED]})
    scene.pod("ended", "a", status={"phase": "Failed", "containerStatuses": [CRASHING] * 2})

    assert (
        sorted(moved(scene, RemovePodsHavingTooManyRestarts={"podRestartThreshold": threshold} | args)) == names.split()
    )


@pytest.mark.parametrize(
    ("args", "names"),
    [
        ({}, "hard"),
        ({"includePreferNoSchedule": True}, "hard soft"),
        ({"excludedTaints": ["team"]}, ""),
        ({"excludedTaints": ["team=red"]}, ""),
        ({"excludedTaints": ["team=blue"]}, "hard"),
        ({"includedTaints": ["team=red"], "includePreferNoSchedule": True}, "hard"),
        ({"includedTaints": ["old"]}, ""),
    ],
    ids=str,
)
def test_pods_leave_taints_that_they_do_not_tolerate(scene, args, names):
    scene.node("a", taints=[{"key": "team", "value": "red", "effect": "NoSchedule"}])
    scene.node("b", taints=[{"key": "old", "effect": "PreferNoSchedule"}])
    scene.pod("hard", "a", tolerations=[{"key": "team", "value": "blue"}])
    scene.pod("tolerant", "a", tolerations=[{"key": "team", "operator": "Exists"}])
    scene.pod("soft", "b")

    assert sorted(moved(scene, RemovePodsViolatingNodeTaints=args)) == names.split()


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [([REQUIRED], {"must": "b"}), ([PREFERRED], {"likes": "c"}), ([REQUIRED, PREFERRED], {"must": "b", "likes": "c"})],
)
def test_a_pod_follows_its_node_affinity_if_some_node_meets_it(scene, kinds, expected):
    for name, zone in {"must": "y", "content": "x", "homeless": "w"}.items():
        scene.pod(name, "a", affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [in_zone(zone)]}}})
    likes = [{"weight": 1, "preference": in_zone("y")}, {"weight": 2, "preference": in_zone("z")}]
    for name, node in {"likes": "a", "pleased": "c"}.items():
        scene.pod(name, node, affinity={"nodeAffinity": {PREFERRED: likes}})

    assert moved(scene, RemovePodsViolatingNodeAffinity={"nodeAffinityType": kinds}) == expected


def test_nodes_that_are_liked_equally_take_turns(scene):
    likes = [{"weight": 1, "preference": in_zone(zone)} for zone in "yz"]
    replicas(scene, "aaaa", affinity={"nodeAffinity": {PREFERRED: likes}})

    assert targets(scene, RemovePodsViolatingNodeAffinity={"nodeAffinityType": [PREFERRED]}) == {"b": 2, "c": 2}


def test_of_pods_that_must_be_apart_the_oldest_stays(scene):
    replicas(scene, "aab", affinity=APART)
    scene.pod("elder", "a", of="web", age=9999, affinity=APART)

    assert list(moved(scene, RemovePodsViolatingInterPodAntiAffinity={})) == ["web0", "web1"]


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [("aaa", "bc"), ("aab", "c"), ("aabc", ""), ("aaaa", "bc"), ("aaaaaab", "bcc"), ("abc", "")],
)
def test_duplicates_are_evened_out(scene, nodes, expected):
    replicas(scene, nodes)

    assert targets(scene, RemoveDuplicates={}) == Counter(expected)


def test_duplicates_share_only_the_nodes_that_would_take_them(scene):
    replicas(scene, "aab")
    scene.node("c", taints=[{"key": "k", "effect": "NoSchedule"}])

    assert moved(scene, RemoveDuplicates={}) == {}


def test_duplicates_of_an_excluded_kind_stay(scene):
    replicas(scene, "aaa")

    assert moved(scene, RemoveDuplicates={"excludeOwnerKinds": ["ReplicaSet"]}) == {}


@pytest.mark.parametrize(
    ("nodes", "constraint", "args", "expected"),
    [
        ("aaa", {}, {}, "bc"),
        ("aabc", {}, {}, ""),
        ("aaaabb", {}, {}, "cc"),
        ("aaa", {"maxSkew": 2}, {}, "b"),
        ("aaa", {"whenUnsatisfiable": "ScheduleAnyway"}, {}, ""),
        ("aaa", {"whenUnsatisfiable": "ScheduleAnyway"}, {"constraints": ["ScheduleAnyway"]}, "bc"),
        ("aaa", {"topologyKey": "rack"}, {}, ""),
        ("aaa", {"labelSelector": {"matchLabels": {"app": "db"}}}, {}, ""),
    ],
    ids=str,
)
def test_the_fewest_pods_move_that_mend_a_spread(scene, nodes, constraint, args, expected):
    replicas(scene, nodes, **spread(**constraint))

    assert targets(scene, **{SPREAD: args}) == Counter(expected)


@pytest.mark.parametrize(
    ("node", "checks_fit", "expected"),
    [
        pytest.param({"cpu": 0}, True, "", id="must have room"),
        pytest.param({"cpu": 0}, False, "c", id="unless topologyBalanceNodeFit is off"),
        pytest.param({"unschedulable": True}, False, "", id="and even then must not be cordoned"),
        pytest.param({"ready": False}, False, "", id="or down"),
    ],
)
def test_the_emptier_domain(scene, node, checks_fit, expected):
    scene.node("c", labels={"zone": "z"}, **node)
    replicas(scene, "aab", **spread())

    assert targets(scene, **{SPREAD: {"topologyBalanceNodeFit": checks_fit}}) == Counter(expected)


@pytest.mark.parametrize(("system", "expected"), [("1", "c"), ("7", "")])
def test_a_spread_is_not_mended_onto_a_hot_node_even_without_node_fit(scene, system, expected):
    replicas(scene, "aab", use={"cpu": "100m"}, **spread())
    scene.report()
    scene.report("c", system={"cpu": system})

    plugins = {SPREAD: {"topologyBalanceNodeFit": False}, "LowNodeLoad": {"highThresholds": {"cpu": 60}}}

    assert targets(scene, **plugins) == Counter(expected)


@pytest.mark.parametrize(("policy", "expected"), [("Honor", "b"), ("Ignore", "")])
def test_a_tainted_domain_counts_as_the_constraint_says(scene, policy, expected):
    scene.node("c", labels={"zone": "z"}, taints=[{"key": "k", "effect": "NoSchedule"}])
    replicas(scene, "aaab", **spread(nodeTaintsPolicy=policy))

    assert targets(scene, **{SPREAD: {}}) == Counter(expected)


@pytest.mark.parametrize(
    ("plugin", "args"),
    [
        ("PodLifeTime", {"maxPodLifeTimeSeconds": 1}),
        ("RemoveFailedPods", {}),
        ("RemovePodsHavingTooManyRestarts", {"podRestartThreshold": 1}),
        ("RemovePodsViolatingNodeTaints", {}),
        ("RemovePodsViolatingNodeAffinity", {"nodeAffinityType": [PREFERRED]}),
        ("RemovePodsViolatingInterPodAntiAffinity", {}),
        ("RemoveDuplicates", {}),
        (SPREAD, {}),
    ],
)
def test_namespaces_and_a_label_selector_narrow_a_policy(scene, plugin, args):
    scene.node("a", labels={"zone": "x"}, taints=[{"key": "k", "effect": "NoSchedule"}])
    affinity = APART | {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": in_zone("y")}]}}
    replicas(scene, "aaa", affinity=affinity, status={"containerStatuses": [CRASHING]}, **spread())
    scene.pod("ended", "a", of="web", status={"phase": "Failed"})
    within = {"namespaces": {"include": ["shop"]}, "labelSelector": {"matchLabels": {"app": "web"}}}

    assert moved(scene, **{plugin: args | within}) == moved(scene, **{plugin: args}) != {}
    assert moved(scene, **{plugin: args | {"namespaces": {"exclude": ["shop"]}}}) == {}
    assert moved(scene, **{plugin: args | {"labelSelector": {"matchLabels": {"app": "db"}}}}) == {}


def band(low, high, name="cpu"):
    return {"thresholds": {name: low}, "targetThresholds": {name: high}}


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        pytest.param(band(20, 50), "ccc", id="until the node is at its target"),
        pytest.param(band(20, 80), "", id="not from a node at its target"),
        pytest.param(band(9, 50), "", id="not without a node under the thresholds"),
        pytest.param(band(20, 30), "cc", id="never past the target of the node that takes them"),
        pytest.param(band(2, 6, "pods"), "cc", id="by the count of pods"),
        pytest.param(band(20, 50) | {"numberOfNodes": 1}, "", id="only with more than numberOfNodes"),
        pytest.param(band(20, 50) | {"evictionLimits": {"node": 1}}, "c", id="within evictionLimits"),
        pytest.param(band(20, 50) | {"evictableNamespaces": {"exclude": ["shop"]}}, "", id="of evictable namespaces"),
        pytest.param(band(25, 20) | {"useDeviationThresholds": True}, "cc", id="around the mean of 40%"),
    ],
)
def test_low_node_utilization_spreads_requests(scene, args, expected):
    replicas(scene, "a" * 8 + "bbb" + "c", requests={"cpu": "1"})

    assert targets(scene, LowNodeUtilization=args) == Counter(expected)


def test_low_node_utilization_goes_by_an_extended_resource_and_spares_pods_without_it(scene):
    for name in "ab":
        scene.node(name, more={"x.io/card": "4"})
    replicas(scene, "aaaa", requests={"x.io/card": "1"})
    scene.pod("plain", "a", priority=-1)

    assert moved(scene, LowNodeUtilization=band(0, 50, "x.io/card")) == {"web0": "b", "web1": "b"}


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        pytest.param({}, {"small": "c", "idle": "c", "wide": "b"}, id="onto the fullest node with room"),
        pytest.param({"evictionModes": ["OnlyThresholdingResources"]}, {"small": "c", "wide": "b"}, id="by its mode"),
        pytest.param({"numberOfNodes": 1}, {}, id="only with more than numberOfNodes"),
        pytest.param({"thresholds": {"cpu": 29}}, {}, id="not from a node over the thresholds"),
        pytest.param({"thresholds": {"cpu": 90}}, {}, id="not if every node is under them"),
        pytest.param({"evictableNamespaces": {"include": ["lab"]}}, {}, id="of evictable namespaces"),
    ],
)
def test_high_node_utilization_packs_requests(scene, args, expected):
    scene.pod("idle", "a", requests={})
    for name, node, cpu in (("small", "a", 1), ("wide", "a", 2), ("half", "b", 5), ("most", "c", 9)):
        scene.pod(name, node, requests={"cpu": str(cpu)})

    assert moved(scene, HighNodeUtilization={"thresholds": {"cpu": 30}} | args) == expected


def test_a_pod_that_cannot_be_packed_stays_with_the_reason(scene):
    scene.pod("wide", "a", requests={"cpu": "2"})
    scene.pod("most", "b", requests={"cpu": "9"})

    found = scene.plan(config(HighNodeUtilization={"thresholds": {"cpu": 30}}))

    assert stays(found)["wide"].endswith("its cpu would be at 110.0%, over the threshold of 100.0%")
