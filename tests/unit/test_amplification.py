import base64
import json

import jsonpatch
import pytest

from controllers.cleanup.plan import plan
from controllers.ratios.reconciler import amplification
from koord.config.amplification import AmplificationConfig
from tests.admitting import Cluster, ask, serve
from tests.builders import node

RATIO, RAW = "node.koordinator.sh/resource-amplification-ratio", "node.koordinator.sh/raw-allocatable"
TRUE = {"cpu": "31", "memory": "96G"}
SAVED = '{"cpu":"31","memory":"96G"}'


def raw_node(annotations, allocatable):
    return {
        "metadata": {"annotations": annotations},
        "status": {"capacity": dict(TRUE), "allocatable": dict(allocatable)},
    }


def update(incoming, stored):
    client = serve(Cluster(), "--feature-gates=NodeMutatingWebhook=true")
    response = ask(client, "/mutate-node-status", incoming, raw_node({}, stored), subResource="status")
    assert response["allowed"]
    return jsonpatch.apply_patch(incoming, json.loads(base64.b64decode(response.get("patch", "W10=")))), response


@pytest.mark.parametrize(
    ("annotations", "incoming", "stored", "result"),
    [
        pytest.param({RATIO: '{"cpu":1.50}'}, TRUE, TRUE, {"cpu": "46500m"}, id="the first time"),
        pytest.param(
            {RATIO: '{"cpu":1.5}', RAW: '{"cpu":"9"}'}, TRUE, {"cpu": "9"}, {"cpu": "46500m"}, id="the kubelet"
        ),
        pytest.param(
            {RATIO: '{"cpu":2}', RAW: SAVED},
            TRUE | {"cpu": "46500m"},
            TRUE | {"cpu": "46.5"},
            {"cpu": "62"},
            id="another writer never multiplies twice",
        ),
        pytest.param(
            {RATIO: '{"cpu":0.5,"memory":1.00000000001}'}, TRUE, TRUE, {"memory": "96000000096"}, id="at most 1"
        ),
    ],
)
def test_allocatable_is_the_true_amount_times_the_ratio(annotations, incoming, stored, result):
    changed, _ = update(raw_node(annotations, incoming), stored)

    assert changed == raw_node(annotations | {RAW: SAVED}, TRUE | result)


def test_f13_bytes_stay_whole():
    changed, _ = update(raw_node({RATIO: '{"memory":1.5}'}, {"memory": "1001"}), {})

    assert changed["status"]["allocatable"] == {"memory": "1501"}


@pytest.mark.parametrize(
    "annotations", [{RATIO: "{"}, {RATIO: '{"cpu":"NaN"}'}, {RATIO: '{"cpu":2}', RAW: '{"cpu":"x"}'}]
)
def test_f13_a_bad_annotation_blocks_no_status(annotations):
    changed, response = update(raw_node(annotations, TRUE), TRUE)

    assert changed == raw_node(annotations, TRUE)
    assert "annotation node.koordinator.sh/" in response["warnings"][0]


def test_without_a_ratio_the_saved_amounts_go():
    assert update(raw_node({RAW: SAVED}, TRUE), TRUE)[0] == raw_node({}, TRUE)


ON = {"enable": True, "resourceAmplificationRatio": {"cpu": 1.5, "memory": 1.2}}


@pytest.mark.parametrize(
    ("config", "normalization", "wanted"),
    [
        (ON, "1", '{"cpu":1.50,"memory":1.20}'),
        (ON, "1.2", '{"cpu":1.80,"memory":1.20}'),
        (
            ON | {"nodeConfigs": [{"nodeSelector": {}, "resourceAmplificationRatio": {"cpu": 2}}]},
            "1",
            '{"cpu":2.00,"memory":1.20}',
        ),
        (ON | {"nodeConfigs": [{"nodeSelector": {}, "enable": False}]}, "1", None),
        (ON | {"enable": None}, "bad", None),
        ({}, "1.25", '{"cpu":1.25}'),
    ],
)
def test_the_annotation_comes_from_the_settings(config, normalization, wanted):
    subject = node(annotations={"node.koordinator.sh/cpu-normalization-ratio": normalization})

    assert amplification(AmplificationConfig.parse(json.dumps(config)).for_node(subject), subject) == wanted


def test_a_ratio_below_one_is_refused():
    with pytest.raises(ValueError, match=r">= 1\.0"):
        AmplificationConfig.parse('{"resourceAmplificationRatio": {"cpu": 0.9}}')


@pytest.mark.parametrize("annotations", [{RATIO: "{}", RAW: SAVED}, {RATIO: "{}"}])
def test_cleanup_removes_the_annotations(annotations):
    (change,) = plan([node(annotations=annotations)], [], [], keep_held=True).nodes

    assert set(change.annotations) == set(annotations)
