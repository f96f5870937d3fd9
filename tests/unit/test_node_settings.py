"""The other keys of the ConfigMap: NodeSLOs and CPU normalization."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.cleanup.plan import plan
from controllers.nodeslo.reconciler import merge_patch, render
from controllers.ratios.reconciler import normalization
from koord.api.core import ConfigMap
from koord.api.meta import convert, to_json
from koord.api.nodemetric import CpuInfo
from koord.api.nodeslo import NodeSLOSpec
from koord.config.cluster import ClusterConfig
from koord.config.host_applications import HostApplicationConfig
from tests.builders import node

PREFIX = "node.koordinator.sh/"
POOL = {"matchLabels": {"pool": "a"}}


def config(**data):
    texts = {f"{key.replace('_', '-')}-config": json.dumps(value) for key, value in data.items()}
    return ClusterConfig().updated(ConfigMap(data=texts), None)[0]


def test_with_no_settings_a_node_gets_the_defaults():
    spec = render(node(), config(), {})

    assert spec["resourceUsedThresholdWithBE"]["enable"] is False
    assert spec["resourceUsedThresholdWithBE"]["cpuSuppressThresholdPercent"] == 65
    assert (spec["cpuBurstStrategy"]["policy"], spec["cpuBurstStrategy"]["cpuBurstPercent"]) == ("none", 1000)
    assert to_json(convert(spec, NodeSLOSpec)) == spec


def test_the_first_node_strategy_is_laid_over_the_clusters_field_by_field():
    qos = {
        "clusterStrategy": {"beClass": {"cpuQOS": {"enable": True, "groupIdentity": -1}}},
        "nodeStrategies": [
            {"nodeSelector": POOL, "BECLASS": {"cpuQOS": {"groupIdentity": 0, "enable": None}}},
            {"nodeSelector": {}, "lsClass": {}},
        ],
    }

    spec = render(node(labels={"pool": "a"}), config(resource_qos=qos), {"extensions": {"theirs": 1}})

    assert spec["resourceQOSStrategy"] == {"beClass": {"cpuQOS": {"enable": True, "groupIdentity": 0}}}
    assert spec["extensions"] == {"theirs": 1}


def test_a_key_that_was_never_good_leaves_what_is_stored():
    stored = {"cpuBurstStrategy": {"policy": "auto"}}

    assert render(node(), config(cpu_burst=[]), stored)["cpuBurstStrategy"] == {"policy": "auto"}


def test_a_nodes_own_bandwidth_wins():
    own = node(annotations={PREFIX + "network-bandwidth": "10G"})

    assert render(own, config(), {})["systemStrategy"] == {"totalNetworkBandwidth": "10G"}


@pytest.mark.parametrize(("labels", "names"), [({}, ["db"]), ({"pool": "a"}, [])])
def test_an_entry_replaces_the_whole_list_of_host_applications(labels, names):
    settings = config(host_application={"applications": [{"name": "db"}], "nodeConfigs": [{"nodeSelector": POOL}]})

    assert [each["name"] for each in render(node(labels=labels), settings, {}).get("hostApplications", [])] == names


@pytest.mark.parametrize(
    ("application", "cause"),
    [
        ({"name": "b", "cgroupPath": {"parentDir": ".."}}, "not a directory below its base"),
        ({"name": "b", "priority": "prod"}, "priority 'prod' is not one of"),
        ({"name": "a"}, "an earlier one has its name"),
        ({}, "it has no name"),
    ],
)
def test_a_bad_host_application_is_refused_by_place(application, cause):
    with pytest.raises(ValueError, match=rf"applications\[1\]: .*{cause}"):
        HostApplicationConfig.parse(json.dumps({"applications": [{"name": "a"}, application]}))


_objects = st.recursive(st.integers(0, 1) | st.just([1]), lambda inner: st.dictionaries(st.sampled_from("ab"), inner))


def merged(old, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    old = old if isinstance(old, dict) else {}
    return {
        key: merged(old.get(key), patch[key]) if key in patch else old[key]
        for key in old | patch
        if patch.get(key, 0) is not None
    }


@given(_objects, _objects)
def test_the_merge_patch_leads_from_one_spec_to_the_other(old, new):
    assert merged({"x": old}, merge_patch({"x": old}, {"x": new})) == {"x": new}


MODELS = {
    "Xeon": {
        "baseRatio": 1.1,
        "hyperThreadEnabledRatio": 1.2,
        "turboEnabledRatio": 1.3,
        "HyperThreadTurboEnabledRatio": 1.4,
    }
}
ON = {"enable": True, "ratioModel": MODELS}
RATIO, INFO = PREFIX + "cpu-normalization-ratio", PREFIX + "cpu-basic-info"


@pytest.mark.parametrize(
    ("settings", "cpu", "labels", "ratio"),
    [
        (ON, {}, {}, "1.10"),
        (ON, {"hyper_thread_enabled": True}, {}, "1.20"),
        (ON, {"turbo_enabled": True}, {}, "1.30"),
        (ON, {"hyper_thread_enabled": True, "turbo_enabled": True}, {}, "1.40"),
        (ON | {"defaultRatio": 2}, {"cpu_model": "other"}, {}, "2.00"),
        (ON | {"nodeConfigs": [{"nodeSelector": POOL, "enable": False}]}, {}, {"pool": "a"}, None),
        (ON, {}, {PREFIX + "cpu-normalization-enabled": "false"}, None),
        (ON | {"enable": False}, {}, {PREFIX + "cpu-normalization-enabled": "true"}, "1.10"),
    ],
)
def test_the_normalization_ratio(settings, cpu, labels, ratio):
    changes, problem = normalization(
        config(cpu_normalization=settings).normalization, node(labels=labels), CpuInfo(**{"cpu_model": "Xeon"} | cpu)
    )

    assert (changes.get(RATIO), problem) == (ratio, "")


def test_an_unknown_cpu_is_named():
    changes, problem = normalization(config(cpu_normalization=ON).normalization, node(), CpuInfo(cpu_model="Epyc"))

    assert (changes[RATIO], "Epyc" in problem) == ("1.00", True)


def test_our_ratio_goes_when_it_is_off_or_cleaned_up_and_one_written_by_hand_stays():
    ours, by_hand, off = (
        node(annotations={RATIO: "2", INFO: "{}"}),
        node(annotations={RATIO: "2"}),
        config().normalization,
    )

    assert [normalization(off, each, CpuInfo())[0] for each in (ours, by_hand)] == [{RATIO: None, INFO: None}, {}]
    assert [set(each.annotations) for each in plan([ours, by_hand], [], [], keep_held=True).nodes] == [{RATIO, INFO}]
