"""Which CPUs and zones the extender gives a pod, and why it refuses one."""

import json

import pytest

from koord.api import names
from koord.api.cpuset import parse_cpuset
from scheduler.commit import veto
from tests.builders import container
from tests.placing import NOW, Site, bound_with, cpus_of, pinned, raw_node, raw_topology, waiting

FULL, SPREAD = ({"preferredCPUBindPolicy": each} for each in ("FullPCPUs", "SpreadByPCPUs"))
MUST_FILL, MUST_SPREAD = ({"requiredCPUBindPolicy": each} for each in ("FullPCPUs", "SpreadByPCPUs"))
PACKING = {names.NUMA_STRATEGY: "MostAllocated"}
TOO_FEW, UNALIGNED = "node(s) had too few CPUs to pin", "node(s) could not align the pod on NUMA nodes"
CONFLICT = "node(s) had a policy that contradicts the pod's"
STATIC = {names.KUBELET_CPU_POLICY: {"policy": "static", "reservedCPUs": "0"}}


def site(cpus=None, *, taken="", labels=None, annotations=None, topology=None, **args):
    cpus = cpus or cpus_of()
    found = Site(raw_node(cpu=len(cpus), labels=labels, annotations=annotations), **args)
    found.topologies(raw_topology(cpus=cpus, **topology or {}))
    status = {names.RESOURCE_STATUS: json.dumps({"cpuset": taken})}
    return found.pods(bound_with(pinned("old", len(parse_cpuset(taken))), status)) if taken else found


def given(where, pod):
    objection, annotations = where.commit(pod)
    assert objection is None
    return annotations


def status(where, pod):
    return json.loads(given(where, pod).get(names.RESOURCE_STATUS, "{}"))


def cpuset(where, pod):
    return status(where, pod).get("cpuset", "")


def zones(where, pod):
    return {each["node"]: each.get("resources", {}) for each in status(where, pod).get("numaNodeResources", ())}


def ack(name="ack", limits=(4,), *, burst=False, **rest):
    annotations = {names.ACK_PINNING: "true"} | ({names.ACK_CPU_POLICY: "static-burst"} if burst else {})
    containers = [container(f"c{n}", {"cpu": "100m"}, {"cpu": str(each)}) for n, each in enumerate(limits)]
    return waiting(name, containers=containers, annotations=annotations, **rest)


@pytest.mark.parametrize(
    ("taken", "count", "spec", "labels", "expected"),
    [
        pytest.param("0-2", 4, FULL, None, "12-15", id="whole cores in the emptier zone"),
        pytest.param("0-2", 4, FULL, PACKING, "4-7", id="whole cores in the fuller zone"),
        pytest.param("0-2", 4, SPREAD, None, "12,14,16,18", id="one thread of each core"),
        pytest.param("0-2", 4, SPREAD, PACKING, "3-4,6,8", id="spreading uses a half-free core"),
        pytest.param("", 4, None, None, "0-3", id="whole cores by default"),
        pytest.param("", 3, FULL, None, "0-2", id="an odd count splits one core"),
        pytest.param("", 8, SPREAD, None, "0-4,6,8,10", id="second threads before a second zone"),
        pytest.param("", 8, MUST_SPREAD, None, "0,2,4,6,8,10,12,14", id="a second zone if spreading is required"),
        pytest.param("0-1", 16, FULL, None, "2-5,12-23", id="a whole socket, and the rest from the other"),
        pytest.param("0,2,4,6,8,10,12-23", 2, FULL, None, "1,3", id="half cores if they are only preferred whole"),
    ],
)
def test_each_bind_policy_gives_its_cpus(taken, count, spec, labels, expected):
    assert cpuset(site(taken=taken, labels=labels), pinned(cpus=count, spec=spec)) == expected


def test_siblings_are_found_by_core_and_not_by_number():
    assert cpuset(site(cpus_of(adjacent=False)), pinned(cpus=4)) == "0-1,12-13"


def test_an_odd_request_over_three_sockets_gets_no_cpu_too_many():
    assert len(parse_cpuset(cpuset(site(cpus_of(sockets=4, cores=2)), pinned(cpus=7)))) == 7


def test_the_arguments_set_the_default_policy_and_strategy():
    args = {"defaultCPUBindPolicy": "SpreadByPCPUs", "numaScoringStrategy": {"type": "MostAllocated"}}

    annotations = given(site(taken="0-2", numa=args), pinned())

    assert json.loads(annotations[names.RESOURCE_STATUS]) == {"cpuset": "3-4,6,8"}
    assert json.loads(annotations[names.RESOURCE_SPEC]) == SPREAD


@pytest.mark.parametrize(
    ("policy", "second"), [("None", "1,3"), ("PCPULevel", "4,6"), ("NUMANodeLevel", "12,14")], ids=str
)
def test_pods_with_one_exclusive_policy_keep_apart(policy, second):
    where, spec = site(labels=PACKING), SPREAD | {"preferredCPUExclusivePolicy": policy}

    assert [cpuset(where, pinned(name, 2, spec=spec)) for name in "ab"] == ["0,2", second]


def test_an_exclusive_policy_gives_way_when_there_is_no_other_place():
    where, spec = site(cpus_of(sockets=1)), FULL | {"preferredCPUExclusivePolicy": "NUMANodeLevel"}

    assert [cpuset(where, pinned(name, 2, spec=spec)) for name in "ab"] == ["0-1", "2-3"]


@pytest.mark.parametrize(
    "pod",
    [
        pytest.param(waiting(requests=4), id="no class"),
        pytest.param(pinned(qos="LS"), id="LS"),
        pytest.param(pinned(labels={names.PRIORITY_CLASS: "koord-mid"}), id="not prod"),
        pytest.param(pinned(spec={"preferredCPUBindPolicy": "ConstrainedBurst"}), id="ConstrainedBurst"),
    ],
)
def test_other_pods_are_not_pinned(pod):
    assert given(site(), pod) == {}


@pytest.mark.parametrize(
    ("where", "pod", "reason", "words"),
    [
        pytest.param({}, pinned(cpus="1500m"), "invalid", "whole CPUs in all, not 1500m", id="a fraction"),
        pytest.param({}, pinned(spec=MUST_FILL | SPREAD), "invalid", "contradicts", id="two bind policies"),
        pytest.param({}, pinned(spec={"requiredCPUBindPolicy": "Full"}), "invalid", "'Full'", id="no such policy"),
        pytest.param({}, pinned(spec="{"), "invalid", "resource-spec is malformed", id="not JSON"),
        pytest.param({}, ack(limits=["1.5"]), "invalid", "whole CPUs, not 1500m", id="a fraction in ACK's spelling"),
        pytest.param(
            {},
            pinned(numa="Restricted", annotations={names.ACK_NUMA_SPEC: {"numaTopologyPolicy": "BestEffort"}}),
            "invalid",
            "contradicts",
            id="two NUMA policies",
        ),
        pytest.param({}, pinned(cpus=3, spec=MUST_FILL), "whole cores", "cores of 2 threads", id="half a core"),
        pytest.param({}, pinned(cpus=13, spec=MUST_SPREAD), TOO_FEW, "13 CPUs, and 12 can", id="too few cores"),
        pytest.param(
            {"taken": "0,2,4,6,8,10,12,14,16,18,20"}, pinned(spec=MUST_FILL), TOO_FEW, "and 2 can", id="no whole cores"
        ),
        pytest.param(
            {"labels": {names.CPU_BIND_POLICY: "FullPCPUsOnly"}},
            pinned(spec=MUST_SPREAD),
            CONFLICT,
            "binds by FullPCPUs",
            id="the node's bind policy",
        ),
        pytest.param(
            {"labels": {names.CPU_BIND_POLICY: "SpreadByPCPUs"}},
            waiting(requests="500m"),
            "whole CPUs",
            "requests 500m",
            id="a fraction on a node that pins all",
        ),
        pytest.param(
            {"topology": {"policy": "SingleNUMANodePodLevel"}},
            pinned(numa="Restricted"),
            CONFLICT,
            "is SingleNUMANode",
            id="the kubelet's NUMA policy",
        ),
        pytest.param({}, pinned(cpus=13, numa="SingleNUMANode"), UNALIGNED, "zone 0 has 12 of cpu", id="one zone"),
        pytest.param(
            {"topology": {"annotations": {names.POD_CPU_ALLOCS: "[{"}}},
            pinned(),
            "no CPU topology",
            "pod-cpu-allocs is malformed",
            id="what the kubelet pinned is unknown",
        ),
    ],
)
def test_a_pod_is_refused_with_the_reason(where, pod, reason, words):
    objection = site(**where).trial(pod).objection

    assert reason in objection.reason
    assert words in objection.detail
    assert not any(each.isdigit() for each in objection.reason)


def test_a_node_with_no_report_takes_only_pods_that_need_none():
    where = Site(raw_node())

    assert where.reason(pinned()) == where.reason(ack()) == "node(s) had no CPU topology"
    assert given(where, pinned(qos=None, numa="BestEffort")) == {}


def test_a_node_with_no_numa_data_is_one_zone():
    cpus = [{"id": each, "core": each, "socket": 0, "node": -1} for each in range(4)]

    found = status(site(cpus), pinned(cpus=3, numa="SingleNUMANode"))

    assert found == {"cpuset": "0-2", "numaNodeResources": [{"node": 0, "resources": {"cpu": "3"}}]}


def test_a_node_with_a_bind_policy_pins_every_pod_its_own_way():
    where = site(labels={names.CPU_BIND_POLICY: "SpreadByPCPUs"})

    annotations = given(where, pinned("preferring", 2, spec=FULL))

    assert json.loads(annotations[names.RESOURCE_STATUS]) == {"cpuset": "0,2"}
    assert json.loads(annotations[names.RESOURCE_SPEC]) == FULL
    assert cpuset(where, waiting(requests=2)) == "12,14"
    assert given(where, waiting("memory-only", {"memory": "1Gi"})) == {}


def test_an_unknown_policy_label_is_reported_and_ignored():
    where = site(labels={names.CPU_BIND_POLICY: "Full"})

    assert "is none of None, FullPCPUsOnly" in where.ledger.books["node1"].room.remarks[0]
    assert where.reason(waiting(requests="500m")) == ""


def test_cpus_that_are_set_aside_or_the_kubelets_are_never_given():
    by_kubelet = {names.POD_CPU_ALLOCS: [{"cpuset": "1-2", "managedByKubelet": True}, {"cpuset": "6"}]}
    aside = {names.NODE_RESERVATION: {"reservedCPUs": "3"}, names.SYSTEM_CPUS: {"cpuset": "4"}}
    where = site(cpus_of(1, 1, 8, 1), annotations=aside, topology={"annotations": STATIC | by_kubelet})

    assert where.reason(pinned(cpus=4)) == TOO_FEW
    assert cpuset(where, pinned(cpus=3)) == "5-7"


def test_a_pod_that_the_kubelet_will_pin_is_left_to_it():
    where, amounts = site(topology={"annotations": STATIC}), {"cpu": "2", "memory": "1Gi"}

    assert where.reason(pinned(cpus=amounts, limits=amounts, spec=MUST_SPREAD)) == CONFLICT
    assert given(where, pinned(cpus=amounts, limits=amounts)) == {}


def test_a_kubelet_that_wants_whole_cores_binds_only_pinned_pods_to_that():
    policy = {names.KUBELET_CPU_POLICY: {"policy": "static", "options": {"full-pcpus-only": "true"}}}
    where = site(topology={"annotations": policy})

    assert "whole cores" in where.reason(pinned(cpus=3))
    assert where.reason(waiting(requests="500m")) == ""


def test_a_single_zone_must_have_the_memory_too():
    where = site(labels=PACKING)
    first = zones(where, pinned("a", {"cpu": "2", "memory": "40Gi"}, numa="SingleNUMANode"))
    second = zones(where, pinned("b", {"cpu": "2", "memory": "40Gi"}, numa="SingleNUMANode"))

    assert (first, second) == tuple({zone: {"cpu": "2", "memory": "40Gi"}} for zone in (0, 1))
    assert where.reason(pinned("c", {"cpu": "2", "memory": "15Gi"}, numa="SingleNUMANode")) == UNALIGNED


@pytest.mark.parametrize(
    ("taken", "spec", "expected"),
    [
        pytest.param("", FULL, (7, 7), id="evenly"),
        pytest.param("", MUST_FILL, (6, 8), id="in whole cores"),
        pytest.param("12-20", FULL, (11, 3), id="the first zone makes up for the last"),
    ],
)
def test_a_restricted_pod_is_split_over_the_fewest_zones(taken, spec, expected):
    found = zones(site(taken=taken), pinned(cpus=14, spec=spec, numa="Restricted"))

    assert tuple(int(each["cpu"]) for each in found.values()) == expected


def test_of_many_zones_the_fewest_are_taken_too():
    assert len(zones(site(cpus_of(2, 8, 2)), pinned(cpus=18, numa="Restricted"))) == 5


@pytest.mark.parametrize(("exclusive", "reason"), [("", UNALIGNED), ("Preferred", "")])
def test_pods_in_one_zone_keep_off_the_zones_of_those_that_span(exclusive, reason):
    where = site()
    given(where, pinned("wide", 14, numa="Restricted"))

    pod = pinned(cpus=2, numa={"numaTopologyPolicy": "SingleNUMANode", "singleNUMANodeExclusive": exclusive})
    assert where.reason(pod) == reason


def test_best_effort_goes_unaligned_where_the_others_are_refused():
    where = site()
    given(where, pinned("narrow", 2, numa="SingleNUMANode"))

    assert where.reason(pinned(cpus=14, numa="Restricted")) == UNALIGNED
    assert status(where, pinned(cpus=14, numa="BestEffort")).keys() == {"cpuset"}


def test_a_zone_keeps_enough_cpus_for_the_unpinned_pods_in_it():
    where = site(cpus_of(sockets=1), labels={names.NUMA_POLICY: "SingleNUMANode"})
    assert status(where, waiting(requests="8500m")) == {
        "numaNodeResources": [{"node": 0, "resources": {"cpu": "8500m"}}]
    }
    where.nodes(raw_node(cpu=100))

    assert where.reason(pinned(cpus=4)) == TOO_FEW
    assert cpuset(where, pinned(cpus=3)) == "0-2"


def test_a_policy_of_the_node_draws_no_ordinary_pod_to_it():
    assert site(labels={names.NUMA_POLICY: "BestEffort"}).trial(waiting()).score == site().trial(waiting()).score


@pytest.mark.parametrize(("strategy", "score"), [("LeastAllocated", 75), ("MostAllocated", 25)])
def test_a_node_is_scored_by_its_share_that_would_be_requested(strategy, score):
    scoring = {"scoringStrategy": {"type": strategy, "resources": [{"name": "cpu", "weight": 1}]}}

    assert site(taken="0-1", numa=scoring).trial(pinned(cpus=4)).score == score


def test_a_pinned_cpu_costs_the_whole_amplification():
    where = site(cpus_of(1, 1, 4)).nodes(raw_node(cpu=16, annotations={names.RAW_ALLOCATABLE: {"cpu": "8"}}))
    given(where, pinned(cpus=6))

    assert where.reason(waiting(requests=4)) == where.reason(pinned("more", 2)) == ""
    assert where.reason(waiting(requests=5)) == where.reason(pinned("more", 3)) == "Insufficient amplified cpu"


def test_acks_spelling_pins_each_container_to_its_limit():
    annotations = given(site(), ack(limits=[2, "500m", 1]))

    assert json.loads(annotations[names.RESOURCE_STATUS]) == {"cpuset": "0-1,12"}
    assert json.loads(annotations[names.ACK_CPUSET]) == {
        "c0": {"0": {"elems": {"0": {}, "1": {}}}},
        "c2": {"1": {"elems": {"12": {}}}},
    }


def test_acks_pods_share_the_least_used_cpus_but_none_that_is_a_pods_own():
    where = site(cpus_of(1, 1, 4), taken="0-1")

    assert [cpuset(where, ack(name)) for name in "abc"] == ["2-5", "2-3,6-7", "4-7"]
    assert where.reason(pinned(cpus=1)) == where.reason(ack(limits=[7])) == TOO_FEW


@pytest.mark.parametrize(
    ("cache", "limit", "expected"),
    [
        pytest.param(4, 4, ["0-7", "16-23"], id="a whole cache"),
        pytest.param(4, 9, ["0-15", "16-31"], id="two caches"),
        pytest.param(8, 3, ["0-3", "16-19"], id="whole cores where a zone has one cache"),
        pytest.param(0, 3, ["0-3", "16-19"], id="whole cores with no cache data"),
    ],
)
def test_static_burst_rounds_up(cache, limit, expected):
    where = site(cpus_of(cores=8, cache=cache))

    assert [cpuset(where, ack(name, [limit], burst=True)) for name in "ab"] == expected


def test_acks_required_spelling_gives_cpus_of_its_own_in_both_annotations():
    asks = {names.ACK_PINNING: "required", names.ACK_NUMA_SPEC: {"numaTopologyPolicy": "SingleNUMANode"}}
    where = site(cpus_of(1, 1, 1))

    annotations = given(where, pinned(cpus=2, qos=None, annotations=asks))

    assert json.loads(annotations[names.ACK_CPUSET]) == {"app": {"0": {"elems": {"0": {}, "1": {}}}}}
    assert where.nodes(raw_node()).reason(ack(limits=[1])) == TOO_FEW


def test_a_pod_that_acks_own_scheduler_placed_keeps_its_cpus():
    old = bound_with(ack("old"), {names.ACK_CPUSET: '{"c0":{"0":{"elems":{"0":{},"1":{}}}}}'})

    assert cpuset(site(labels=PACKING).pods(old), pinned(cpus=2)) == "2-3"


def test_a_copied_allocation_counts_for_nothing_and_is_blanked():
    copied = {names.RESOURCE_STATUS: {"cpuset": "0"}, names.GPU_MINORS: "0", names.ACK_CPUSET: "someone else's"}
    where = site().pods(pod := waiting(annotations=copied))

    assert given(where, pod) == {names.RESOURCE_STATUS: "{}", names.GPU_MINORS: ""}
    assert cpuset(where, pinned(cpus=2)) == "0-1"


@pytest.mark.parametrize("text", ['{"cpuset": "0-23"}', '{"cpuset": "a"}', "[", '{"numaNodeResources": [{}]}'])
def test_a_forged_or_malformed_allocation_blocks_no_one(text):
    where = site().pods(bound_with(pinned("old", 1), {names.RESOURCE_STATUS: text}))

    assert cpuset(where, pinned(cpus=2)) == "0-1"


def test_no_pod_is_preempted_unless_that_frees_the_cpus():
    where = site(cpus_of(1, 1, 2), taken="0,2").pods(bound_with(waiting("other", 2), {}))
    pod = where.tenant(pinned(cpus=2, spec=MUST_FILL))

    assert veto(where.judge, pod, "node1", {"other"}, now=NOW)
    assert not veto(where.judge, pod, "node1", {"old"}, now=NOW)


@pytest.mark.parametrize(
    ("taken", "shared", "spec", "expected"), [("", 8, SPREAD, "0,2,4,6"), ("0,2,4", 5, FULL, "6-9")]
)
def test_a_preference_holds_beside_an_aligned_pod_that_shares_cpus(taken, shared, spec, expected):
    where = site(cpus_of(sockets=1), taken=taken)
    given(where, pinned("sharing", shared, qos=None, numa="SingleNUMANode"))

    assert cpuset(where, pinned(cpus=4, spec=spec)) == expected


def test_a_small_pod_is_not_spread_only_to_be_among_pods_that_span_zones():
    where = site()
    given(where, pinned("wide", 14, numa="Restricted"))

    assert where.reason(pinned(cpus=2, numa="Restricted")) == UNALIGNED
    assert status(where, pinned(cpus=2, numa="BestEffort")) == {"cpuset": "8-9"}


def test_a_policy_that_a_node_forces_is_written_as_a_preference():
    annotations = given(site(labels={names.CPU_BIND_POLICY: "SpreadByPCPUs"}), pinned(cpus=2))

    assert json.loads(annotations[names.RESOURCE_SPEC]) == SPREAD


@pytest.mark.parametrize(
    ("policies", "more", "expected"),
    [
        ([], {}, CONFLICT),
        (["SingleNUMANodePodLevel"], {}, ""),
        (["SingleNUMANodePodLevel"], {names.RDMA: "1"}, CONFLICT),
    ],
)
def test_a_static_kubelet_gets_an_aligned_pod_only_if_it_can_align_it(policies, more, expected):
    where = Site(raw_node(cpu=24, more=more))
    where.topologies(raw_topology(annotations=STATIC) | {"topologyPolicies": policies})
    amounts = {"cpu": "4", "memory": "1Gi"} | more

    assert where.reason(pinned("p", amounts, limits=amounts, qos=None, numa="SingleNUMANode")) == expected


def test_a_refusal_names_the_overhead_that_makes_a_fraction():
    objection, _ = site().commit(pinned(cpus=4, overhead={"cpu": "250m"}))

    assert objection.detail.endswith("not 4250m, of which 250m is its RuntimeClass's overhead")
