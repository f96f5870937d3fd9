import json
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from koord.api import names
from koord.api.cgroups import MAX_ITEMS
from nodeagent.facts.asks import Asks, Caps
from tests.builders import QOS, container, pod
from tests.snapshots import CAPS, batch_pod, guaranteed, node_facts, resident, service

KEYS = [
    *(names.OPT_OUT, names.CPU_BURST, names.OLD_CPU_BURST, names.CPU_QOS, names.CORE_SCHED_POLICY),
    *(names.EVICTION_POLICY, names.EVICTION_PRIORITY, names.RESOURCE_STATUS),
    *(names.MEMORY_QOS, names.OLD_MEMORY_QOS, names.DISK_QOS, names.CACHE_QOS),
]
FIELDS = ["policy", "cpuBurstPercent", "cfsQuotaBurstPercent", "enable", "groupIdentity", "cpuset", "reservedCPUs"]
FIELDS += ["minLimitPercent", "blocks", "ioCfg", "writeBPS", "llc", "mb", "schemata", "range", "percent"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["auto", "0-1", "CPUEvict"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*FIELDS, "resources", "cpu"]), inner),
    max_leaves=4,
)
TEXTS = st.text() | VALUES.map(json.dumps)


@given(TEXTS)
@example("[" * 8000)
@example("[" * 400 + "]" * 400)
@example("9" * 5000)
@example('{"cpuBurstPercent": 1e400}')
@example('{"policy": "\\ud800"}')
@example("x" * 8193)
def test_any_text_is_either_read_or_reported_once_and_absent(text):
    for key in KEYS:
        labels = {QOS: "LSR" if key == names.RESOURCE_STATUS else "LS", key: text}
        given = pod(container(requests={"cpu": "2"}), labels=labels, annotations={key: text})

        asks = Asks.of(given, CAPS, is_batch=False)

        if asks.notices:
            assert [key in each.message for each in asks.notices] == [True]
            assert replace(asks, notices=()) == Asks()


@given(TEXTS)
def test_no_text_on_the_node_stops_the_agent(text):
    keys = (names.SYSTEM_CPUS, names.NODE_RESERVATION, names.RAW_ALLOCATABLE, names.CPU_NORMALIZATION_RATIO)

    assert node_facts(annotations=dict.fromkeys(keys, text)).capacity.millicores == 32_000


@pytest.mark.parametrize(
    ("build", "opts_out"), [(service, True), (batch_pod, False), (lambda **fields: resident("plain", **fields), False)]
)
def test_only_a_service_can_opt_out(build, opts_out):
    asks = build(annotations={names.OPT_OUT: "true"}).asks

    assert (asks.opts_out, bool(asks.notices)) == (opts_out, not opts_out)


def test_the_older_burst_annotation_counts_only_alone():
    old = {names.OLD_CPU_BURST: '{"policy": "auto"}'}

    assert service(annotations=old).asks.burst.policy == "auto"
    assert service(annotations=old | {names.CPU_BURST: '{"policy": "none"}'}).asks.burst.policy == "none"


def test_the_older_memory_annotation_counts_only_alone():
    old = {names.OLD_MEMORY_QOS: '{"policy": "auto"}'}

    assert service(annotations=old).asks.memory.policy == "auto"
    assert service(annotations=old | {names.MEMORY_QOS: '{"policy": "none"}'}).asks.memory.policy == "none"


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        (names.MEMORY_QOS, {"policy": "Auto"}, "'Auto' is not one of default, auto, none"),
        (names.MEMORY_QOS, {"minLimitPercent": 101}, "minLimitPercent"),
        (names.MEMORY_QOS, {"wmarkRatio": "95"}, "wmarkRatio"),
        (names.MEMORY_QOS, {"minLimitPrecent": 50}, "did you mean minLimitPercent?"),
        (names.MEMORY_QOS, {"enable": True}, "with policy auto or none"),
        (names.OLD_MEMORY_QOS, [], "expected a JSON object"),
        (names.DISK_QOS, {"blocks": [{"ioCfg": {"writeBPS": -1}}]}, "writeBPS"),
        (names.DISK_QOS, {"blocks": [{"ioCfg": {"ioWeightPercent": 0}}]}, "ioWeightPercent"),
        (names.DISK_QOS, {"blocks": [{}] * (MAX_ITEMS + 1)}, f"over {MAX_ITEMS} blocks"),
        (names.CACHE_QOS, {"llc": {"schemata": {"range": [30, 30]}}}, "to a higher one"),
        (names.CACHE_QOS, {"llc": {"schemataPerCache": [{"cacheID": 1, "percent": 5}]}}, "llc takes a range"),
        (names.CACHE_QOS, {"mb": {"schemata": {"range": [0, 30]}}}, "mb takes a percent"),
    ],
)
def test_a_malformed_annotation_is_absent_and_its_notice_says_why(key, value, cause):
    asks = service(annotations={key: json.dumps(value)}).asks

    (notice,) = asks.notices
    assert notice.message.startswith(f"{key} is ignored")
    assert cause in notice.message
    assert replace(asks, notices=()) == Asks()


@pytest.mark.parametrize(("switch", "count"), [({}, 1), ({"enable": True}, 1), ({"enable": False}, 0)])
def test_a_pods_blocks_count_unless_they_are_switched_off(switch, count):
    text = json.dumps(switch | {"blocks": [{"name": "/dev/sda", "type": "device"}]})

    assert len(service(annotations={names.DISK_QOS: text}).asks.blocks) == count


def test_a_malformed_live_change_is_not_an_absent_one():
    assert service().asks.live is None
    assert service(annotations={names.LIVE_CHANGE: "[]"}).asks.live == "expected a JSON object"


@pytest.mark.parametrize(("qos", "cpus", "pinned"), [("LSE", "0-1", {0, 1}), ("LSE", "0-2", set()), ("LS", "0", set())])
def test_a_pod_holds_only_cpus_that_it_was_charged_for(qos, cpus, pinned):
    assert guaranteed(qos=qos, annotations={names.RESOURCE_STATUS: json.dumps({"cpuset": cpus})}).asks.pinned == pinned


def test_the_administrator_can_forbid_exemptions_from_eviction():
    asks = batch_pod(annotations={names.EVICTION_POLICY: "[]"}, caps=Caps(eviction_exemption=False)).asks

    assert (asks.evictors, len(asks.notices)) == (None, 1)
