import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from koord.api import names
from koord.api.cpuset import format_cpuset, parse_cpuset
from koord.api.nodeslo import CgroupPath, HostApplication
from nodeagent.cgroups.knobs import Knob
from nodeagent.facts import topology
from nodeagent.facts.kernel import Support
from nodeagent.facts.topology import Cpu
from nodeagent.strategies import cpu_choice, suppress
from nodeagent.strategies.adaptive import Allowance
from nodeagent.strategies.suppress import OFF
from tests.snapshots import (
    BE_TIER,
    STOCK,
    batch_pod,
    guaranteed,
    machine,
    node_facts,
    resident,
    service,
    snapshot,
    thresholds,
    use,
    write_files,
)

WEB, JOB = service(), batch_pod()


def example(**settings):
    """32 CPUs of which 500m are reserved. The system uses 1200m."""
    figures = use(16_500, pods={WEB: (9300, 0), JOB: (6000, 0)})
    return snapshot(WEB, JOB, slo=thresholds(**settings), facts=node_facts(allocatable={"cpu": "31500m"}), use=figures)


def leaving(millicores, *others, cpus=32, policy="cpuset", **fields):
    """A node whose budget is that much."""
    used = cpus * 1000 - millicores
    slo = thresholds(cpuSuppressThresholdPercent=100, cpuSuppressPolicy=policy)
    return snapshot(WEB, JOB, *others, slo=slo, cpus=cpus, use=use(used, pods={WEB: (used, 0)}), **fields)


def holding(cpus=None, quota=None):
    return replace(OFF, cpus=cpus and parse_cpuset(cpus), quota_millicores=quota)


def pinned(qos, cpus):
    annotations = {names.RESOURCE_STATUS: json.dumps({"cpuset": cpus})}
    return guaranteed(qos.lower(), str(len(parse_cpuset(cpus))), qos=qos, annotations=annotations)


def budget_of(given):
    return suppress.budget(given, given.use).millicores


def test_the_budget_is_the_ceiling_less_services_and_the_system():
    found = suppress.decide(example(), OFF).budget

    assert found[:3] == (20_800 - 9300 - 1200, 10_500, 6000)
    assert "leaves 10300m" in found.message


@pytest.mark.parametrize(("percent", "millicores"), [(32, 10_300), (33, 10_560)])
def test_the_minimum_only_raises_the_budget(percent, millicores):
    assert budget_of(example(cpuSuppressMinPercent=percent)) == millicores


@pytest.mark.parametrize(
    ("allocatable", "reservation", "counted"),
    [("31", "0", 1200), ("30", "0", 2000), ("30", "3", 3000), ("28", "3", 4000)],
)
def test_the_system_counts_for_at_least_what_is_reserved(allocatable, reservation, counted):
    annotations = {names.NODE_RESERVATION: json.dumps({"resources": {"cpu": reservation}})}
    facts = node_facts(allocatable={"cpu": allocatable}, annotations=annotations)

    assert budget_of(replace(example(), node=facts)) == 20_800 - 9300 - counted


def test_an_ordinary_best_effort_pod_is_batch_work_and_an_unknown_pod_is_not():
    plain, unknown = resident("plain"), resident("unknown")

    given = snapshot(plain, slo=thresholds(), use=use(3000, pods={plain: (1000, 0), unknown: (2000, 0)}))

    assert budget_of(given) == 20_800 - 2000


@pytest.mark.parametrize(
    ("qos", "base", "charged"),
    [("BE", "KubepodsBesteffort", 0), ("BE", "CgroupRoot", 1000), ("LS", "KubepodsBesteffort", 1000)],
)
def test_a_host_application_is_batch_work_only_inside_the_tier(qos, base, charged):
    application = HostApplication(name="a", qos=qos, cgroup_path=CgroupPath(base=base, relative_path="a"))

    assert budget_of(snapshot(slo=thresholds(), use=use(1000, applications=[(application, 1000)]))) == 20_800 - charged


def test_a_be_pod_with_native_requests_is_charged_as_a_service_and_told_so():
    stray = service("stray", qos="BE")

    decided = suppress.decide(snapshot(stray, JOB, slo=thresholds(), use=use(4000, pods={stray: (4000, 0)})), OFF)

    assert decided.budget.millicores == 20_800 - 4000
    assert [each.reason for each in suppress.notices(stray, decided)] == ["BatchPodNotBestEffort"]
    assert suppress.notices(JOB, decided) == suppress.notices(stray, OFF) == []


def test_the_set_grows_by_a_tenth_of_the_cpus_in_whole_cores_from_each_zone():
    first = suppress.decide(example(), holding("0-3"))

    assert format_cpuset(first.cpus) == "0-1,8-9,16-17,24-25"
    assert len(suppress.decide(example(), first).cpus) == 11


def test_the_set_shrinks_at_once():
    assert len(suppress.decide(example(), holding("0-30")).cpus) == 11


@pytest.mark.parametrize(
    ("cpus", "budget", "count"),
    [
        pytest.param(2, 0, 1, id="one of two"),
        pytest.param(3, 0, 1, id="one of three"),
        pytest.param(4, 0, 2, id="two of four"),
        pytest.param(32, -5000, 2, id="two when services are over the ceiling"),
        pytest.param(32, 3000, 3, id="a whole number"),
        pytest.param(32, 3001, 4, id="rounded up"),
        pytest.param(2, 2000, 1, id="never both of two"),
        pytest.param(32, 32_000, 31, id="never all"),
    ],
)
def test_how_many_cpus_batch_work_gets_beside_a_service(cpus, budget, count):
    assert len(suppress.decide(leaving(budget, cpus=cpus), OFF).cpus) == count


@pytest.mark.parametrize(("applications", "count"), [([], 4), ([{"name": "nginx", "qos": "LS"}], 3)])
def test_batch_work_may_have_every_cpu_only_while_no_service_runs(applications, count):
    slo = thresholds(cpuSuppressThresholdPercent=100) | {"hostApplications": applications}

    assert len(suppress.decide(snapshot(JOB, slo=slo, cpus=4, use=use()), OFF).cpus) == count


def test_a_node_with_one_cpu_is_told_to_use_a_quota():
    assert "use cfsQuota" in suppress.decide(leaving(500, cpus=1), OFF).feature.problem


@pytest.mark.parametrize(
    ("pods", "annotations", "cpus"),
    [
        pytest.param([pinned("LSE", "0-2")], {}, "3-4,6-7", id="an LSE pod's"),
        pytest.param([replace(guaranteed(), pinned_by_kubelet=frozenset({6, 7}))], {}, "0-2,4-5", id="the kubelet's"),
        pytest.param([], {names.NODE_RESERVATION: '{"reservedCPUs": "0-1"}'}, "2-7", id="reserved ones"),
        pytest.param([], {names.SYSTEM_CPUS: '{"cpuset": "4-7"}'}, "0-3", id="the system's"),
        pytest.param(
            [pinned("LSE", "0-1")],
            {names.SYSTEM_CPUS: '{"cpuset": "4-7", "cpusetExclusive": false}'},
            "2-4,6-7",
            id="but not those that the system shares",
        ),
    ],
)
def test_cpus_that_belong_to_others_are_left_out(pods, annotations, cpus):
    """Services that are not pinned cannot use the pinned CPUs either, so one of the rest is kept for them."""
    given = leaving(8000, *pods, cpus=8, facts=node_facts(8, annotations=annotations))

    assert format_cpuset(suppress.decide(given, OFF).cpus) == cpus


def test_the_cpus_of_lsr_pods_bear_their_share():
    cpus = suppress.decide(leaving(8000, pinned("LSR", "0-3,16-19")), OFF).cpus

    assert (len(cpus), format_cpuset(cpus & parse_cpuset("0-3,16-19"))) == (8, "0,16")


def test_with_no_eligible_cpu_the_old_set_stays_and_that_is_reported():
    decided = suppress.decide(leaving(2000, pinned("LSE", "0-3"), cpus=4), holding("0-1"))

    assert decided.cpus == {0, 1}
    assert "none can be chosen" in decided.feature.problem


def test_the_quota_rises_by_a_tenth_of_the_node_each_round():
    first = suppress.decide(example(cpuSuppressPolicy="cfsQuota"), holding(quota=4000))
    second = suppress.decide(example(cpuSuppressPolicy="cfsQuota"), first)

    assert (first.quota_millicores, second.quota_millicores) == (7200, 10_300)
    assert [wish[:3] for wish in suppress.wishes(example(), second, [])] == [(BE_TIER, Knob.CPU_LIMIT, 10_300)]


@pytest.mark.parametrize(
    ("current", "budget", "quota"),
    [
        pytest.param(4000, 4319, 4000, id="stays within 1% of the node"),
        pytest.param(4000, 4320, 4320, id="moves at 1%"),
        pytest.param(20_000, 1000, 1000, id="falls at once"),
        pytest.param(100, -500, 20, id="always reaches the floor"),
        pytest.param(None, 100, 100, id="a small first target is written"),
        pytest.param(None, 30_000, 30_000, id="and so is a large one"),
    ],
)
def test_the_quota(current, budget, quota):
    assert suppress.decide(leaving(budget, policy="cfsQuota"), holding(quota=current)).quota_millicores == quota


@pytest.mark.parametrize("policy", ["cpuset", "cfsQuota", "adaptive"])
@pytest.mark.parametrize("before", [OFF, holding("0-3"), holding(quota=4000)])
def test_stale_figures_change_nothing(policy, before):
    decided = suppress.decide(replace(example(cpuSuppressPolicy=policy), use=None), before, Allowance(30))

    assert (decided.cpus, decided.quota_millicores) == (before.cpus, before.quota_millicores)
    assert "no fresh measurements" in decided.feature.message


def test_a_change_of_policy_lets_go_of_the_other_file():
    assert suppress.decide(example(), holding(quota=4000)).quota_millicores is None
    assert suppress.decide(example(cpuSuppressPolicy="cfsQuota"), holding("0-3")).cpus is None


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (example(enable=False), ""),
        (leaving(4000, gates=()), "the gate BECPUSuppress is off"),
        (leaving(4000, policy="other"), "there is no cpuSuppressPolicy 'other'"),
        (leaving(4000, supports=()), "the BestEffort tier has no cpuset controller"),
    ],
)
def test_switched_off_or_impossible_it_wishes_nothing(given, problem):
    decided = suppress.decide(given, holding("0-3", 4000))

    assert (decided.feature.mechanism, decided.feature.problem) == ("off", problem)
    assert not list(suppress.wishes(given, decided, ["leaf"]))


@pytest.mark.parametrize(
    ("version", "allocatable", "directory", "deep"),
    [(1, "31", "leaf", True), (1, "32", BE_TIER, True), (2, "31", BE_TIER, False)],
)
def test_only_leaves_are_narrowed_where_a_narrow_tier_could_block_a_start(version, allocatable, directory, deep):
    given = leaving(8000, version=version, facts=node_facts(allocatable={"cpu": allocatable}))

    (wish,) = suppress.wishes(given, suppress.decide(given, holding("0-1")), ["leaf"])

    assert (wish.directory, wish.deep) == (directory, deep)
    assert len(wish.amount) == 2 + 4  # Growth counts from the last set, even where the tier has every CPU.


@pytest.mark.parametrize(
    ("allowance", "count", "quota"),
    [(Allowance(32), 32, None), (Allowance(2), 2, None), (Allowance(2, is_capped=True), 2, 1500)],
)
def test_the_adaptive_policy_goes_by_its_allowance(allowance, count, quota):
    decided = suppress.decide(leaving(1500, policy="adaptive"), OFF, allowance)

    assert (len(decided.cpus), decided.quota_millicores) == (count, quota)


def test_cpuset_stands_in_where_waiting_cannot_be_measured():
    feature = suppress.decide(leaving(4000, policy="adaptive", supports=STOCK - {Support.PRESSURE}), OFF).feature

    assert feature.mechanism == "cpuset"
    assert "stands in" in feature.problem


@pytest.mark.parametrize(("count", "cpus"), [(1, "0"), (2, "0,4"), (3, "0,2,4"), (4, "0,2,4,6"), (5, "0-2,4,6")])
def test_an_odd_cpu_comes_from_the_zone_whose_turn_it_is(count, cpus):
    assert format_cpuset(cpu_choice.choose(count, machine(8), frozenset())) == cpus


@given(
    places=st.lists(st.tuples(st.integers(0, 2), st.integers(0, 1), st.integers(0, 5)), max_size=40),
    held=st.frozensets(st.integers(0, 40)),
    count=st.integers(0, 45),
)
def test_the_choice_is_exactly_that_many_of_the_eligible_whatever_their_order(places, held, count):
    eligible = [Cpu(*place, number) for number, place in enumerate(places)]

    chosen = cpu_choice.choose(count, eligible, held)

    assert len(chosen) == min(count, len(eligible))
    assert chosen <= set(range(len(eligible)))
    assert chosen == cpu_choice.choose(count, eligible[::-1], held)


@given(st.frozensets(st.integers(0, 20) | st.integers(0, 8191)))
def test_a_set_of_cpus_survives_being_written(cpus):
    assert parse_cpuset(format_cpuset(cpus)) == cpus


def test_the_topology_is_read_as_far_as_the_machine_tells_it(tmp_path):
    files = {"topology/physical_package_id": 1, "topology/thread_siblings_list": "2,6", "node3/cpulist": "2,6"}
    write_files(tmp_path / "devices/system/cpu/cpu6", files)
    write_files(tmp_path / "devices/system/cpu/cpu1", {"topology/physical_package_id": -1})

    assert topology.read(tmp_path, [6, 1, 0]) == (Cpu(0, 0, 0, 0), Cpu(0, 0, 1, 1), Cpu(3, 1, 2, 6))
