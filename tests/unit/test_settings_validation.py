import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.config.checks import CHECKED_KEYS
from tests.admitting import Cluster, ask, refusal, serve
from tests.builders import node
from tests.strategies import json_values

COLOCATION, THRESHOLD, QOS, BURST, SYSTEM = CHECKED_KEYS
A, B = {"matchLabels": {"a": "1"}}, {"matchLabels": {"b": "1"}}


def config_map(data, name="slo-controller-config"):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in data.items()}
    return {"metadata": {"name": name}, "data": texts}


def write(data, *flags, old=None, nodes=(), name="slo-controller-config", namespace="ours", **request):
    client = serve(Cluster(nodes=nodes), *flags)
    return ask(
        client, "/validate-configmap", config_map(data, name), old and config_map(old), namespace=namespace, **request
    )


def entries(*selectors, **fields):
    return {"nodeConfigs": [{"nodeSelector": each, **fields} for each in selectors]}


def cluster(**fields):
    return {"clusterStrategy": fields}


def within(*values, operator="In"):
    return {"matchExpressions": [{"key": "a", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        *((key, "{", "truncated") for key in CHECKED_KEYS),
        (COLOCATION, '{"degradeTimeMinutes": 1e400}', "$.degradeTimeMinutes"),
        (COLOCATION, {"enable": "yes"}, "$.enable"),
        (COLOCATION, {"degradeTimeMinutes": 0}, "degradeTimeMinutes is 0"),
        (COLOCATION, {"resourceDiffThreshold": 1.5}, "resourceDiffThreshold is 1.5, but must be at most 1"),
        (COLOCATION, {"midStaticCPUReservedPercent": 101}, "must be at most 100"),
        (COLOCATION, entries(A, cpuReclaimThresholdPercent=-1), "nodeConfigs[0]: cpuReclaimThresholdPercent is -1"),
        (COLOCATION, entries(None), "nodeConfigs[0] needs a nodeSelector"),
        (COLOCATION, entries({}), "nodeConfigs[0] needs a nodeSelector"),
        (COLOCATION, entries(within()), "operator In on a needs values"),
        (COLOCATION, entries(A, A), "a node labelled a=1 would match both nodeConfigs[0] and nodeConfigs[1]"),
        (COLOCATION, entries(within("0", "1"), within("1", "2")), "a=1 would match both"),
        (COLOCATION, entries(A, within("2", operator="NotIn")), "a=1 would match both"),
        (COLOCATION, entries(*({"matchLabels": {"a": str(n)}} for n in range(1001))), "at most 1000"),
        (
            THRESHOLD,
            cluster(cpuSuppressThresholdPercent=101),
            "<= 100 - at `$.clusterStrategy.cpuSuppressThresholdPercent`",
        ),
        (THRESHOLD, cluster(MEMORYEVICTLOWERPERCENT=70, memoryEvictThresholdPercent=70), "must be below"),
        (THRESHOLD, {"nodeStrategies": [{"nodeSelector": A, "enable": 1}]}, "`$.nodeStrategies[0].enable`"),
        (QOS, cluster(beClass={"cpuQOS": {"groupIdentity": 3}}), "clusterStrategy.beClass.cpuQOS.groupIdentity"),
        (QOS, cluster(lsClass={"resctrlQOS": {"catRangeStartPercent": 9, "catRangeEndPercent": 9}}), "must be below"),
        (QOS, cluster(lsClass={"memoryLocality": {"migrateIntervalMinutes": -1}}), "memoryLocality.migrateInterval"),
        (BURST, cluster(cfsQuotaBurstPercent=99), ">= 100"),
        (BURST, {"nodeStrategies": [{"policy": "auto"}]}, "nodeStrategies[0] needs a nodeSelector"),
        (SYSTEM, cluster(watermarkScaleFactor=401), "<= 400"),
        (SYSTEM, cluster(totalNetworkBandwidth="fast"), "'fast' is not a quantity"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_value_is_refused_by_key_and_field(key, value, cause):
    response = write({key: value})

    assert response["status"]["code"] == 400
    assert refusal(response).startswith(f"{key}: ")
    assert cause in refusal(response)


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        ({COLOCATION: {"enabel": True}}, "unknown field enabel is ignored; did you mean enable?"),
        ({COLOCATION: {"cpuCalculatePolicy": "request"}}, "acts as usage"),
        ({BURST: cluster(policy="Auto")}, "clusterStrategy.policy 'Auto' is not one of"),
        ({SYSTEM: cluster(totalNetworkBandwidth="10G")}, "system-config: totalNetworkBandwidth has no effect"),
        ({QOS: cluster(lsClass={"networkQOS": {"enable": True}})}, "networkQOS has no effect"),
        ({QOS: cluster(policies={"netQOSPolicy": "tc"})}, "netQOSPolicy has no effect"),
        ({QOS: cluster(lsClass={"blkioQOS": {"enable": True}})}, "lsClass.blkioQOS has no effect"),
        (
            {QOS: {"nodeStrategies": [{"name": "a", "nodeSelector": A, "lsrClass": {"blkioQOS": {"enable": True}}}]}},
            "lsrClass.blkioQOS has no effect",
        ),
        ({QOS: cluster(cgroupRoot={"memoryQOS": {"enable": True}})}, "cgroupRoot takes only blkioQOS"),
        ({QOS: cluster(cgroupRoot={"memoryLocality": {"policy": "bestEffort"}})}, "cgroupRoot takes only blkioQOS"),
        ({QOS: cluster(lsClass={"memoryLocality": {"policy": "auto"}})}, "'auto' is not one of none, bestEffort"),
        ({"colocation_config": {}}, "did you mean colocation-config?"),
        ({"resource-amplification-config": "{"}, "truncated"),
    ],
)
def test_what_is_let_through_with_a_warning(data, warning):
    response = write(data)

    assert response["allowed"]
    assert any(warning in each for each in response["warnings"])


def test_what_the_agent_acts_on_gets_no_warning():
    data = {
        THRESHOLD: cluster(enable=True, cpuSuppressPolicy="adaptive"),
        QOS: cluster(policies={"cpuPolicy": "coreSched"}, lsClass={"cpuQOS": {"enable": True}}),
        BURST: cluster(policy="auto"),
    }

    assert write(data) == {"uid": "42", "allowed": True}


def test_isolation_that_the_agent_acts_on_gets_no_warning():
    on = {"enable": True}
    qos = cluster(
        lsClass={"memoryQOS": on, "resctrlQOS": on, "blkioQOS": {"enable": False}},
        beClass={"blkioQOS": on},
        cgroupRoot={"blkioQOS": on},
    )
    system = cluster(minFreeKbytesFactor=100, totalNetworkBandwidth="0")

    assert write({QOS: qos, SYSTEM: system}) == {"uid": "42", "allowed": True}


def test_a_good_value_gets_no_word():
    assert write({COLOCATION: {"enable": True, **entries(A, B)}, "README": "x", BURST: " "}) == {
        "uid": "42",
        "allowed": True,
    }


@pytest.mark.parametrize(
    ("options", "allowed"),
    [
        ({"name": "ack-slo-config", "namespace": "kube-system"}, False),
        ({"name": "ack-slo-config"}, True),
        ({"namespace": "default"}, True),
        ({"old": {COLOCATION: "{"}}, True),
        ({"operation": "DELETE"}, True),
    ],
    ids=str,
)
def test_only_a_change_to_one_of_the_two_config_maps_is_checked(options, allowed):
    assert write({COLOCATION: "{"}, **options)["allowed"] == allowed


@pytest.mark.parametrize("names", [{}, {"name": "same"}])
def test_names_are_demanded_only_by_the_flag(names):
    data = {COLOCATION: entries(A, B, **names)}

    assert write(data)["allowed"]
    assert "needs a name of its own" in refusal(write(data, "--node-strategy-name-need-check=true"))


def test_a_node_that_matches_two_entries():
    data = {COLOCATION: entries(A, B)}

    assert "node node1 matches both" in refusal(write(data, nodes=[node(labels={"a": "1", "b": "1"})]))
    assert "could not be checked" in write(data, nodes=None)["warnings"][0]


@pytest.mark.parametrize(
    ("old", "data", "allowed"),
    [
        pytest.param({"a": "1"}, {COLOCATION: entries(A, B)}, False, id="it comes to match two"),
        pytest.param({"a": "1", "b": "1"}, {COLOCATION: entries(A, B)}, True, id="its labels stay"),
        pytest.param(None, {COLOCATION: entries(A, B)}, True, id="it joins"),
        pytest.param({"a": "1"}, {COLOCATION: "{"}, True, id="the settings are malformed"),
        pytest.param({"a": "1"}, None, True, id="they cannot be read"),
    ],
)
def test_relabelling_a_node(old, data, allowed):
    client = serve(Cluster(data=data and config_map(data)["data"]), "--feature-gates=NodeValidatingWebhook=true")

    response = ask(
        client, "/validate-node", {"metadata": {"labels": {"a": "1", "b": "1"}}}, old and {"metadata": {"labels": old}}
    )

    assert response["allowed"] == allowed


_fields = st.sampled_from(
    ["clusterStrategy", "nodeStrategies", "nodeConfigs", "nodeSelector", "matchLabels", "beClass"]
)
_documents = st.recursive(json_values, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_fields, inner))


@given(st.sampled_from(CHECKED_KEYS), _documents)
def test_any_json_gets_a_verdict(key, document):
    response = write({key: json.dumps(document)})

    assert response["allowed"] or refusal(response).startswith(key)
