import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api.core import ConfigMap
from koord.api.meta import to_json
from koord.config.cluster import ClusterConfig
from koord.config.colocation import ColocationConfig
from koord.config.strategy import DEFAULTS
from tests.builders import node
from tests.strategies import json_values

ANNOTATION = "node.koordinator.sh/colocation-strategy"
RATIO = "node.koordinator.sh/cpu-reclaim-ratio"
CPU = "cpuReclaimThresholdPercent"


def layered(document, **node_fields):
    return ColocationConfig.parse(json.dumps(document)).for_node(node(**node_fields))


def entry(percent, selector):
    return {CPU: percent} | ({} if selector is None else {"nodeSelector": selector})


@pytest.mark.parametrize(
    ("document", "node_fields", "percent"),
    [
        pytest.param({}, {}, 60, id="the default"),
        pytest.param({CPU: None}, {}, 60, id="null is unset"),
        pytest.param({CPU.upper(): 150}, {}, 150, id="any case, and above 100"),
        pytest.param({"nodeConfigs": [entry(1, None), entry(2, {}), entry(3, {})]}, {}, 2, id="the first match"),
        pytest.param(
            {"nodeConfigs": [entry(1, {"MatchLabels": {"A": "b"}})]}, {"labels": {"a": "b"}}, 60, id="label case"
        ),
        pytest.param({"nodeConfigs": [entry(1, {"matchLabels": {"a": None}})]}, {}, 60, id="a null label is empty"),
        pytest.param({CPU: 50, "nodeConfigs": [entry(-1, {}), entry(3, {})]}, {}, 50, id="a bad entry still matches"),
        pytest.param(
            {"nodeConfigs": [entry(2, {})]}, {"annotations": {ANNOTATION: f'{{"{CPU}": 4}}'}}, 4, id="annotation"
        ),
        pytest.param({}, {"annotations": {ANNOTATION: f'{{"{CPU}": 4}}'}, "labels": {RATIO: "0.58"}}, 58, id="label"),
        pytest.param({}, {"labels": {RATIO: "0.999"}}, 99, id="truncated"),
    ],
)
def test_layers(document, node_fields, percent):
    assert layered(document, **node_fields).strategy.cpu_reclaim_threshold_percent == percent


@pytest.mark.parametrize(
    "node_fields",
    [
        *({"annotations": {ANNOTATION: text}} for text in ("{", "[]", f'{{"{CPU}": -1}}', f'{{"{CPU}": "9"}}')),
        *({"labels": {RATIO: text}} for text in ("NaN", "Inf", "-0.1", "half", "500m", "", "1e99")),
    ],
    ids=str,
)
def test_a_bad_node_setting_is_ignored_and_named(node_fields):
    result = layered({CPU: 50}, **node_fields)

    assert result.strategy.cpu_reclaim_threshold_percent == 50
    (warning,) = result.warnings
    assert "node.koordinator.sh/" in warning


@pytest.mark.parametrize(
    ("cluster", "own", "enabled"), [(True, True, True), (True, False, False), (False, True, False)]
)
def test_a_node_can_opt_out_but_not_in(cluster, own, enabled):
    assert (
        layered({"enable": cluster}, annotations={ANNOTATION: json.dumps({"enable": own})}).strategy.enable is enabled
    )


@pytest.mark.parametrize(
    ("document", "warning"),
    [
        ({"cpuReclaimTresholdPercent": 1}, f"did you mean {CPU}?"),
        ({"cpuCalculatePolicy": "request"}, "acts as usage"),
        ({"midReclaimMode": "Static"}, "acts as dynamic"),
        ({"nodeConfigs": [{"nodeSelector": {"matchExpressions": [{"key": "a", "operator": "?"}]}}]}, "matches no node"),
    ],
)
def test_a_setting_without_effect_is_reported(document, warning):
    (given_,) = ColocationConfig.parse(json.dumps(document)).warnings

    assert warning in given_


def test_the_collect_policy_comes_from_the_metric_fields():
    document = {"metricReportIntervalSeconds": 7, "metricAggregatePolicy": {"durations": ["90s"]}}

    assert to_json(layered(document).strategy.collect_policy()) == {
        "aggregateDurationSeconds": 300,
        "reportIntervalSeconds": 7,
        "nodeAggregatePolicy": {"durations": ["1m30s"]},
        "nodeMemoryCollectPolicy": "usageWithoutPageCache",
    }


def read_colocation(own, ack):
    config, remarks = ClusterConfig().updated(own, ack)
    return config.colocation, [each for each in remarks if each.about is own]


def config_map(text):
    return None if text is None else ConfigMap(data={"colocation-config": text})


@pytest.mark.parametrize(
    ("own", "ack", "values"),
    [
        pytest.param(None, None, (False, 60, 300), id="neither"),
        pytest.param('{"enable": true}', f'{{"{CPU}": 1}}', (True, 60, 300), id="ours wins whole"),
        pytest.param(" \n", '{"enable": true}', (True, 65, 60), id="ACK's, with its defaults"),
        pytest.param('\ufeff{"enable": true}\r\n', None, (True, 60, 300), id="saved on Windows"),
    ],
)
def test_which_config_map_counts(own, ack, values):
    strategy = read_colocation(config_map(own), config_map(ack))[0].for_node(node()).strategy

    assert (
        strategy.enable,
        strategy.cpu_reclaim_threshold_percent,
        strategy.metric_aggregate_duration_seconds,
    ) == values


@pytest.mark.parametrize(
    ("text", "reason", "cause"),
    [
        ('{"enable": true,}', "ColocationCfgUnmarshalFailed", "trailing comma"),
        ('{"enable": "true"}', "ColocationCfgUnmarshalFailed", "$.enable"),
        ('{"degradeTimeMinutes": 0}', "ColocationCfgInvalid", "degradeTimeMinutes is 0, but must be at least 1"),
        ('{"resourceDiffThreshold": 0}', "ColocationCfgInvalid", "resourceDiffThreshold"),
        ('{"metricAggregatePolicy": {"durations": ["5"]}}', "ColocationCfgInvalid", "not a duration"),
    ],
)
def test_a_bad_value_is_refused_without_falling_back(text, reason, cause):
    config, remarks = read_colocation(config_map(text), config_map('{"enable": true}'))

    assert config is None
    assert remarks[0].reason == reason
    assert cause in remarks[0].message


@given(st.dictionaries(st.sampled_from([*DEFAULTS.__struct_encode_fields__, "nodeConfigs"]), json_values, max_size=3))
def test_whatever_is_accepted_gives_every_node_a_usable_strategy(document):
    config, remarks = read_colocation(config_map(json.dumps(document)), None)

    if config is None:
        assert remarks
    else:
        assert config.for_node(node()).strategy.collect_policy().report_interval_seconds >= 1


def test_f18_a_key_that_goes_returns_to_its_defaults_and_a_bad_one_costs_only_itself():
    good = {"colocation-config": '{"enable": true}', "cpu-burst-config": '{"clusterStrategy": {"policy": "auto"}}'}
    before, _ = ClusterConfig().updated(ConfigMap(data=good), None)

    after, remarks = before.updated(ConfigMap(data={"cpu-burst-config": '{"clusterStrategy": {"policy": 1}}'}), None)

    assert not after.colocation.for_node(node()).strategy.enable
    assert after.strategies["cpu-burst-config"].for_node({})["policy"] == "auto"
    assert [(each.reason, "$.clusterStrategy.policy" in each.message) for each in remarks] == [("SettingRefused", True)]


def test_each_setting_knows_where_it_came_from():
    document = {"enable": True, "nodeConfigs": [{"name": "all", "nodeSelector": {}, "degradeTimeMinutes": 5}]}
    own = node(labels={RATIO: "0.5"}, annotations={ANNOTATION: '{"memoryCalculatePolicy": "request"}'})

    result = ColocationConfig.parse(json.dumps(document), "ours", for_ack=True).for_node(own)

    settings = (
        "enable",
        "degradeTimeMinutes",
        "memoryCalculatePolicy",
        CPU,
        "metricAggregateDurationSeconds",
        "extensions",
    )
    assert list(map(result.origin_of, settings)) == [
        *(
            "ours",
            "nodeConfigs[0] (all) of ours",
            f"annotation {ANNOTATION}",
            f"label {RATIO}",
            "ACK's default",
            "the default",
        )
    ]
