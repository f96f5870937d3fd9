"""Where a pod is sent. Its required node affinity rules out node a, where it is, and b, c and d are tried in turn."""

import pytest

from controllers.descheduler.config.policies import REQUIRED
from tests.descheduling import Scene, config, moves, stays

HOST = "kubernetes.io/hostname"
NOT_A = {REQUIRED: {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "NotIn", "values": ["a"]}]}]}}


@pytest.fixture
def scene():
    made = Scene()
    for name, zone in zip("abcd", "xxyz", strict=True):
        made.node(name, labels={"zone": zone})
    made.put("Namespace", {"metadata": {"name": "lab", "labels": {"team": "red"}}})
    return made


def term(app, key=HOST, **more):
    return {REQUIRED: [{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more}]}


def mover(scene, name="web", affinity=None, **fields):
    scene.pod(name, "a", of="web", affinity={"nodeAffinity": NOT_A, **(affinity or {})}, **fields)


def plan(scene):
    return scene.plan(config(RemovePodsViolatingNodeAffinity={"nodeAffinityType": [REQUIRED]}))


def test_moves_take_the_nodes_in_turn(scene):
    for name in "pqrs":
        mover(scene, name)

    assert moves(plan(scene)) == {"p": "b", "q": "c", "r": "d", "s": "b"}


@pytest.mark.parametrize(
    "node",
    [{"unschedulable": True}, {"ready": False}, {"cpu": 1}, {"taints": [{"key": "k", "effect": "NoExecute"}]}],
    ids=str,
)
def test_a_node_that_would_not_take_it_is_passed_over(scene, node):
    scene.node("b", **node)
    mover(scene, requests={"cpu": "2"})

    assert moves(plan(scene)) == {"web": "c"}


def test_room_is_promised_once_and_what_a_reservation_holds_is_not_room(scene):
    held = {"phase": "Available", "nodeName": "b", "allocatable": {"cpu": "5"}}
    scene.put("Reservation", {"metadata": {"name": "r"}, "status": held})
    for name in "pqr":
        mover(scene, name, requests={"cpu": "6"})

    assert moves(plan(scene)) == {"p": "c", "q": "d"}
    assert "of cpu left to request" in stays(plan(scene))["r"]


def test_a_host_port_must_be_free(scene):
    listening = [{"name": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}]
    scene.pod("proxy", "b", containers=listening)
    mover(scene, containers=listening)

    assert moves(plan(scene)) == {"web": "c"}


@pytest.mark.parametrize(
    ("other", "more", "target"),
    [
        pytest.param({}, {}, "c", id="a pod of its namespace"),
        pytest.param({"status": {"phase": "Succeeded"}}, {}, "b", id="not one that has ended"),
        pytest.param({"namespace": "lab"}, {}, "b", id="not one of another namespace"),
        pytest.param({"namespace": "lab"}, {"namespaces": ["lab"]}, "c", id="unless that is named"),
        pytest.param({"namespace": "lab"}, {"namespaceSelector": {}}, "c", id="or all are selected"),
        pytest.param({"namespace": "lab"}, {"namespaceSelector": {"matchLabels": {"team": "red"}}}, "c", id="or it is"),
        pytest.param({}, {"namespaceSelector": {"matchLabels": {"team": "red"}}}, "b", id="which leaves out its own"),
        pytest.param({}, {"labelSelector": None}, "b", id="none without a selector"),
    ],
)
def test_it_avoids(scene, other, more, target):
    scene.pod("db", "b", **other)
    mover(scene, affinity={"podAntiAffinity": term("db", **more)})

    assert moves(plan(scene)) == {"web": target}


def test_it_avoids_the_zone_of_a_pod_that_shuns_it(scene):
    scene.pod("db", "a", affinity={"podAntiAffinity": term("web", "zone")})
    mover(scene)

    assert moves(plan(scene)) == {"web": "c"}


def test_it_does_not_avoid_itself_but_does_avoid_those_sent_before_it(scene):
    mover(scene, affinity={"podAntiAffinity": term("web", "zone")})
    assert moves(plan(scene)) == {"web": "b"}

    for name in "pqr":
        mover(scene, name, affinity={"podAntiAffinity": term("web")})
    scene.drop("Pod", "shop/web")
    mover(scene, "s", affinity={"podAntiAffinity": term("web")})
    assert moves(plan(scene)) == {"p": "b", "q": "c", "r": "d"}


def test_it_goes_only_where_the_pod_that_it_seeks_is(scene):
    mover(scene, affinity={"podAffinity": term("db", "zone")})
    assert stays(plan(scene))["web"].endswith("its zone has no pod that the pod must be near")

    scene.pod("db", "d")
    assert moves(plan(scene)) == {"web": "d"}


def test_with_two_terms_of_affinity_one_pod_must_fit_both(scene):
    (near_db,), (near_gold,) = (next(iter(term(each, "zone").values())) for each in ("db", "gold"))
    near_gold["labelSelector"] = {"matchLabels": {"tier": "gold"}}
    mover(scene, affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [near_db, near_gold]}})
    scene.pod("db", "d")
    scene.pod("cache", "d", labels={"tier": "gold"})
    assert moves(plan(scene)) == {}

    scene.pod("db", "d", labels={"app": "db", "tier": "gold"})
    assert moves(plan(scene)) == {"web": "d"}


def test_the_first_of_pods_that_seek_each_other_goes_anywhere(scene):
    mover(scene, affinity={"podAffinity": term("web")})

    assert moves(plan(scene)) == {"web": "b"}


@pytest.mark.parametrize(
    ("more", "target"),
    [
        pytest.param({}, "d", id="to the zone that has none"),
        pytest.param({"maxSkew": 2}, "b", id="anywhere within the skew"),
        pytest.param({"whenUnsatisfiable": "ScheduleAnyway"}, "b", id="a soft constraint bars nothing"),
        pytest.param({"matchLabelKeys": ["version"]}, "b", id="other versions do not count"),
        pytest.param({"topologyKey": "rack"}, None, id="nowhere without the label"),
    ],
)
def test_it_keeps_its_spread(scene, more, target):
    spread = {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": "zone", "maxSkew": 1}
    for node in "bc":
        scene.pod(f"web-{node}", node, of="web")
    constraints = [spread | {"whenUnsatisfiable": "DoNotSchedule"} | more]
    mover(scene, labels={"app": "web", "version": "2"}, topologySpreadConstraints=constraints)

    assert moves(plan(scene)).get("web") == target


@pytest.mark.parametrize(("least", "target"), [(3, "b"), (4, None)])
def test_with_too_few_domains_the_emptiest_counts_as_empty(scene, least, target):
    spread = {"labelSelector": {}, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "minDomains": least}
    for node in "bcd":
        scene.pod(f"web-{node}", node)
    mover(scene, topologySpreadConstraints=[spread])

    assert moves(plan(scene)).get("web") == target
