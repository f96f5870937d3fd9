import json
from datetime import datetime

import pytest
from msgspec import structs

from koord.config import sources
from koord.config.cluster import ClusterConfig
from koordctl import manifests, yaml_text
from koordctl.explain.node import explain_node
from koordctl.explain.node_scene import NodeScene
from tests.builders import BATCH_CPU, BATCH_MEMORY, EXAMPLES, MID_CPU, MID_MEMORY, batch, container, raw_pod
from tests.support import koordctl

EXAMPLE = EXAMPLES / "snapshots/node.yaml"
OBJECTS = [document for _, document in yaml_text.load_documents(EXAMPLE.read_text())]
THEN = "--now=2030-01-01T10:15:00Z"
G = 10**9


def explain(*more, flags=(THEN, "-ojson"), leave_out=""):
    objects = [each for each in OBJECTS if each["kind"] != leave_out]
    return koordctl("explain", "node", "-f-", *flags, feed=json.dumps([*objects, *more], indent=1), check=False)


def test_the_worked_example():
    (result,) = json.loads(koordctl("explain", "node", "-f", EXAMPLE, THEN, "-o", "json").stdout)

    assert set(result) == {"name", "resources", "reasons"}
    assert result["resources"] == {BATCH_CPU: 7700, BATCH_MEMORY: 31 * G, MID_CPU: 8000, MID_MEMORY: 22 * G}
    assert "midUnallocatedPercent is 25, from ConfigMap koordinator-system/slo-controller-config" in result["reasons"]
    assert "cpuReclaimThresholdPercent is 60, from the default" in result["reasons"]


def test_the_text_is_a_sum():
    rows = [line.split() for line in explain(flags=[THEN]).stdout.splitlines()]

    def cpu(*label):
        return next(int(row[-2].removesuffix("m")) for row in rows if row[: len(label)] == list(label))

    assert rows[0] == ["Node", "big:", "Lending"]
    assert cpu("capacity") - cpu("-", "margin") - cpu("-", "system,") - cpu("-", "services") == cpu("=", "lent") == 7700
    assert cpu("+", "25%") == 4000
    assert (cpu("of", "which", "requests,"), cpu("of", "which", "pods"), cpu("its", "pods")) == (2000, 500, 6000)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"flags": ["--now=2030-01-01T10:15:01Z", "-ojson"]}, "StaleMetrics: the last report, of 2030-01-01T10:00:00Z"),
        ({"leave_out": "NodeMetric"}, "NoMetrics"),
        ({"leave_out": "ConfigMap"}, "ColocationDisabled"),
    ],
)
def test_what_is_withdrawn_says_why_and_pods_keep_what_they_hold(options, reason):
    (result,) = json.loads(explain(**options).stdout)

    assert result["reasons"][0].startswith(reason)
    assert result["resources"] == batch(6000, 9 * G)
    assert any("a restart of the kubelet would fail its pods" in each for each in result["reasons"])


def test_pods_count_as_the_api_server_would_have_stored_them():
    work = container(limits={"cpu": "1"})
    pods = [
        raw_pod(work, name="by-its-limit", nodeName="big"),
        raw_pod(work, name="batch", nodeName="big", priorityClassName="koord-batch"),
        raw_pod(work, name="done", nodeName="big", status={"phase": "Succeeded"}),
        raw_pod(work, name="unplaced"),
    ]

    assert json.loads(explain(*pods).stdout)[0]["resources"][BATCH_CPU] == 6700


def other(kind, **fields):
    return {"kind": kind, "metadata": {"name": "other"}, **fields}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([other("Node")], "Node: it has no status.capacity"),
        ([other("Node", status={"capacity": {"cpu": "many"}})], "status.capacity.cpu: 'many' is not a quantity"),
        ([other("NodeMetric", status={"updateTime": "noon", "nodeMetric": {}})], "NodeMetric: status.updateTime must"),
        ([raw_pod(container(limits={"cpu": "x"}), nodeName="other")], "limits.cpu: 'x' is not a quantity"),
    ],
)
def test_a_bad_object_costs_only_its_own_node(bad, cause):
    done = explain(*bad)

    assert (done.returncode, [each["name"] for each in json.loads(done.stdout)]) == (2, ["big"])
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        (
            [
                {
                    "kind": "ConfigMap",
                    "metadata": {"name": "slo-controller-config"},
                    "data": {"colocation-config": '{"enable": 1}'},
                }
            ],
            {},
            "data.colocation-config is refused",
        ),
        ([], {"leave_out": "Node"}, "no Node in"),
        ([], {"flags": ["--now=noon"]}, "--now 'noon' is not a time"),
    ],
)
def test_bad_input_exits_2_with_one_line(more, options, cause):
    done = explain(*more, **options)

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("place", "key", "value", "why"),
    [
        ("labels", "cpu-reclaim-ratio", "0.5", "yet to catch up"),
        ("labels", "cpu-reclaim-ratio", "half", "last good value"),
        ("annotations", "reservation", "{", "last good value"),
        ("annotations", "colocation-strategy", "{", "last good value"),
        ("annotations", "colocation-strategy", '{"misspelt": 1}', "yet to catch up"),
    ],
)
def test_a_live_node_that_advertises_something_else_is_told_why(place, key, value, why):
    scene = NodeScene.of_files(manifests.read([str(EXAMPLE)], recursive=False), sources.DEFAULT_NAME)
    node = scene.nodes["big"]
    given = getattr(node.metadata, place) | {f"node.koordinator.sh/{key}": value}
    scene.nodes["big"] = structs.replace(node, metadata=structs.replace(node.metadata, **{place: given}))
    config, _ = ClusterConfig().updated(scene.own, scene.ack)
    now = datetime.fromisoformat(THEN.removeprefix("--now=")).timestamp()

    found = explain_node("big", scene, config, config.colocation, now=now, is_live=True)

    assert why in found.remarks[-1]
