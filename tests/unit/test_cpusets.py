import json
from dataclasses import replace
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from koord.api import names
from koord.api.cpuset import format_cpuset, mask_of
from koord.api.pinned import Pinned
from koord.config.live import NewLimits
from nodeagent.cgroups.knobs import UNLIMITED, Knob
from nodeagent.facts.asks import Caps
from nodeagent.facts.kubelet import Kubelet
from nodeagent.facts.overrides import Override
from nodeagent.facts.residents import Resident
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.strategies import cpusets, suppress
from nodeagent.strategies.cpusets import Reach
from tests.builders import container
from tests.snapshots import (
    CAPS,
    batch_pod,
    guaranteed,
    node_facts,
    plan_of,
    resident,
    service,
    snapshot,
    thresholds,
    use,
)


def status(cpus="", zone=None, resource="cpu"):
    zones = [] if zone is None else [{"node": zone, "resources": {resource: "1"}}]
    return {names.RESOURCE_STATUS: json.dumps({"cpuset": cpus, "numaNodeResources": zones})}


def pinned(name, qos, cpus, **fields):
    return guaranteed(name, str(mask_of(cpus).bit_count()), qos=qos, annotations=status(cpus), **fields)


def ack(cpus):
    written = Pinned(mask_of(cpus), (), (("app", mask_of(cpus)),)).annotations({})
    parts = (container(limits={"cpu": "2"}), container("proxy"))
    return resident("ack", *parts, annotations=written | {names.ACK_PINNING: "true"})


def facts(**annotations):
    keys = {"reserved": names.NODE_RESERVATION, "system": names.SYSTEM_CPUS}
    return node_facts(12, annotations={keys[name]: json.dumps(value) for name, value in annotations.items()})


def decide(*pods, caps=CAPS, is_suppressing=False, **fields):
    """On 12 CPUs, of which 0-2 and 6-8 are NUMA node 0."""
    return cpusets.decide(snapshot(*pods, cpus=12, **fields), caps, is_suppressing=is_suppressing)


def cpus_of(placement, pod):
    return format_cpuset(place.cpus) if (place := placement.places.get(pod)) else None


def told(placement, pod):
    return " ".join(each.message for each in placement.notices.get(pod, ()))


def lifted(placement, pod):
    found = cpusets.wishes(pod, placement.places[pod], [], 2)
    return {each.directory for each in found if (each.knob, each.amount) == (Knob.CPU_LIMIT, UNLIMITED)}


LSR, LSE = pinned("lsr", "LSR", "2-3"), pinned("lse", "LSE", "4-5")
STATIC = {"kubelet": Kubelet("static")}


@pytest.mark.parametrize(
    ("pod", "fields", "cpus"),
    [
        pytest.param(pinned("db", "LSR", "8-9"), {}, "8-9", id="pinned"),
        pytest.param(service(qos="LS"), {}, "0-1,6-11", id="LS"),
        pytest.param(resident("plain", qos="LS"), {}, "0-1,6-11", id="LS, though BestEffort"),
        pytest.param(service(), {}, "0-1,6-11", id="unlabelled"),
        pytest.param(service(), STATIC, None, id="unlabelled, under the static policy"),
        pytest.param(service(qos="LS"), STATIC, "0-1,6-11", id="LS, under the static policy"),
        pytest.param(batch_pod(), {}, "0-3,6-11", id="batch work keeps LSR CPUs"),
        pytest.param(batch_pod(), {"is_suppressing": True}, None, id="or is left to suppression"),
        pytest.param(service(annotations=status(zone=1)), {}, "9-11", id="on a NUMA node"),
        pytest.param(batch_pod(annotations=status(zone=1, resource=names.BATCH.cpu)), {}, "0-3,6-11", id="not batch"),
        pytest.param(
            batch_pod(annotations=status(zone=1, resource=names.BATCH.cpu)),
            {"gates": {*ON_BY_DEFAULT, Gate.BATCH_ZONES}},
            "3,9-11",
            id="but for its gate",
        ),
        pytest.param(service(qos="SYSTEM"), {"facts": facts(system={"cpuset": "11"})}, "11", id="SYSTEM"),
        pytest.param(
            service(qos="SYSTEM"),
            {"facts": facts(system={"cpuset": "4-7", "cpusetExclusive": False})},
            "6-7",
            id="SYSTEM, off pinned CPUs",
        ),
        pytest.param(service(qos="SYSTEM"), {}, "0-1,6-11", id="SYSTEM, with no set of its own"),
        pytest.param(service(), {"facts": facts(system={"cpuset": "11"})}, "0-1,6-10", id="off the system's CPUs"),
        pytest.param(
            service(),
            {"facts": facts(system={"cpuset": "11", "cpusetExclusive": False})},
            "0-1,6-11",
            id="unless shared",
        ),
        pytest.param(batch_pod(), {"facts": facts(reserved={"reservedCPUs": "0"})}, "1-3,6-11", id="off reserved ones"),
        pytest.param(service(annotations={names.OPT_OUT: "true"}), {}, None, id="opted out"),
        pytest.param(replace(guaranteed(qos="LS"), pinned_by_kubelet=frozenset({8, 9})), {}, None, id="the kubelet's"),
        pytest.param(service(), {"gates": ()}, None, id="with the gate off"),
    ],
)
def test_beside_an_lsr_and_an_lse_pod(pod, fields, cpus):
    assert cpus_of(decide(LSR, LSE, pod, **fields), pod) == cpus


def test_nothing_is_written_unless_we_pin_a_pod_or_the_node_reserves_cpus():
    by_kubelet = replace(guaranteed(), pinned_by_kubelet=frozenset({8, 9}))

    placement = decide(service(qos="LS"), batch_pod(), by_kubelet)

    assert (placement.places, placement.feature.mechanism) == ({}, "off")
    assert list(decide(service(qos="LS"), by_kubelet, bound := ack("0-1")).places) == [bound]


def test_an_exclusive_pod_loses_its_quota_unless_the_administrator_or_a_live_change_sets_one():
    changed = {LSR.uid: Override({"app": NewLimits(millicores=500)})}

    assert lifted(decide(LSR), LSR) == {LSR.directory, LSR.containers["app"]}
    assert not lifted(decide(LSR, caps=Caps(keeps_pinned_quota=True)), LSR)
    assert not lifted(decide(LSR, overrides=changed), LSR)


def test_a_container_that_a_live_change_binds_is_left_to_it():
    web = service()

    placement = decide(LSE, web, overrides={web.uid: Override({"app": NewLimits(cpus="0")})})

    found = cpusets.wishes(web, placement.places[web], [web.containers["app"], "pause"], 2)
    assert [each.directory for each in found] == ["pause"]


def test_acks_spelling_binds_one_container_within_the_shared_pool_and_keeps_its_quota():
    pod, web = ack("5-7"), service()

    placement = decide(LSE, pod, web)

    found = cpusets.wishes(pod, placement.places[pod], pod.containers.values(), 2)
    assert [format_cpuset(each.amount) for each in found] == ["6-7", "0-3,6-11"]
    assert cpus_of(placement, web) == "0-3,6-11"
    assert "container app does not get CPU 5" in told(placement, pod)


RESIZED = {"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "1"}}}]}


@pytest.mark.parametrize(
    ("pod", "why"),
    [
        pytest.param(guaranteed(cpu="100m", qos="LSR", annotations=status("0")), "more CPUs", id="a fraction"),
        pytest.param(pinned("db", "LSR", "0-7", status=RESIZED), "more CPUs", id="a resize that was not granted"),
        pytest.param(pinned("db", "LS", "1"), "only LSE and LSR", id="another class"),
        pytest.param(pinned("db", "LSR", "1,40"), "no CPU 40", id="a CPU that does not exist"),
        pytest.param(pinned("db", "LSR", "10-11"), "CPU 11 is reserved", id="a reserved CPU"),
    ],
)
def test_a_forged_annotation_is_reported_pins_nothing_and_lifts_no_limit(pod, why):
    plan = plan_of(snapshot(pod, cpus=12, facts=facts(reserved={"reservedCPUs": "11"})))

    assert [(each.knob, format_cpuset(each.amount)) for each in plan.wishes] == [(Knob.CPUS, "0-10")]
    assert [why in each.message for each in plan.notices(pod)] == [True]


def test_any_pod_may_be_pinned_on_a_node_with_a_bind_policy_or_in_acks_required_spelling():
    plain, required = pinned("db", "LS", "1"), guaranteed(annotations=status("0-1") | {names.ACK_PINNING: "required"})

    assert Resident.of(plain.pod, "pod", {}, Fraction(1), CAPS, pins_every_pod=True).asks.pinned == {1}
    assert required.asks.pinned == {0, 1}


def test_an_overlap_is_told_to_both_pods_and_on_the_node():
    other = pinned("other", "LSR", "3")

    placement = decide(LSR, other)

    assert told(placement, LSR) == told(placement, other) == "another pod is pinned to CPU 3 too"
    assert placement.feature.problem == "CPU 3 is pinned to more than one pod"


def test_an_empty_pool_gives_way_to_the_next_wider_one():
    placement = decide(pinned("a", "LSE", "0-7"), pinned("b", "LSR", "8-11"), web := service())

    assert cpus_of(placement, web) == "8-11"
    assert "no CPU is left for the shared pool" in placement.feature.problem


@pytest.mark.parametrize(
    ("version", "policy", "reaches"),
    [
        (2, "", [Reach.POD, Reach.POD, Reach.NAMED]),
        (1, "", [Reach.CHILDREN, Reach.CHILDREN, Reach.NAMED]),
        (1, "static", [Reach.CHILDREN] * 3),
        (1, "none", [Reach.POD] * 3),
    ],
)
def test_where_the_kubelet_may_pin_no_start_is_blocked_and_none_of_its_containers_is_touched(version, policy, reaches):
    pods, reserving = (LSE, service(qos="LS"), guaranteed(qos="LS")), node_facts(12, allocatable={"cpu": "11"})

    placement = decide(*pods, version=version, facts=reserving, kubelet=Kubelet(policy))

    assert [placement.places[each].reach for each in pods] == reaches


def test_suppressed_work_leaves_an_lse_pods_cpus_even_without_measurements():
    before = replace(suppress.OFF, cpus=frozenset({3, 4, 5}))

    assert suppress.decide(snapshot(LSE, slo=thresholds(), cpus=12), before).cpus == {3}


@settings(max_examples=40, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(["LSE", "LSR"]), st.sets(st.integers(0, 13), min_size=1))), st.booleans())
def test_no_set_is_empty_no_file_has_two_wishes_and_no_one_else_runs_on_an_lse_cpu(asked, suppresses):
    holders = [pinned(f"p{n}", qos, format_cpuset(frozenset(cpus))) for n, (qos, cpus) in enumerate(asked)]
    slo = thresholds() if suppresses else None

    plan = plan_of(snapshot(*holders, service(), batch_pod(), cpus=12, slo=slo, use=use()))

    pools, sets = plan.pins.placement.pools, [each for each in plan.wishes if each.knob is Knob.CPUS]
    assert len({each.place for each in plan.wishes}) == len(plan.wishes)
    assert all(each.amount and max(each.amount) < 12 for each in sets)
    own = {each.directory for each in pools.exclusive}
    assert not pools.batch or all(each.amount <= pools.batch for each in sets if each.directory not in own)


def test_acks_annotation_names_cpus_one_by_one():
    given = {names.ACK_PINNING: "true", names.ACK_CPUSET: '{"app": {"0": {"elems": {"0-8191": {}}}}}'}

    asks = resident("ack", container(limits={"cpu": "2"}), annotations=given).asks

    assert asks.bound == ()
    assert asks.notices[0].message.endswith("'0-8191' is not one CPU")


def test_suppression_chooses_from_the_batch_pool():
    strict = Kubelet("static", {}, {"strict-cpu-reservation": "true"}, frozenset({0, 6}))
    given = snapshot(LSE, pinned("refused", "LSE", "7-9,40"), batch_pod(), cpus=12, kubelet=strict)

    assert format_cpuset({each.id for each in suppress.eligible(given)}) == "1-3,7-11"
