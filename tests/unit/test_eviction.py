from dataclasses import replace

import pytest

from koord.api import names
from koord.api.meta import convert
from koord.api.nodeslo import NodeSLO
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.facts.residents import Inventory
from nodeagent.facts.sampler import Host, Sampler, Sources
from nodeagent.facts.snapshot import Moment
from nodeagent.gates import ON_BY_DEFAULT, Gate
from nodeagent.strategies import eviction, victims
from tests.builders import BATCH_CPU, BATCH_MEMORY, GI, MID_CPU, batch, container, node
from tests.snapshots import (
    BE_TIER,
    CAPS,
    NOW,
    batch_pod,
    node_facts,
    resident,
    service,
    snapshot,
    thresholds,
    use,
    write_files,
)

OPTED_IN = {names.EVICTION_ENABLED: "true"}
SATISFACTION = {"cpuEvictBESatisfactionLowerPercent": 35, "cpuEvictBESatisfactionUpperPercent": 60}


def memory_at(gibibytes, sizes, *, capacity=100, gates=ON_BY_DEFAULT, **settings):
    """`sizes` has each pod's use in GiB, or None if it has no sample."""
    figures = use(0, int(gibibytes * GI), pods={each: (0, size * GI) for each, size in sizes.items() if size})
    return snapshot(
        *sizes, slo=thresholds(**settings), facts=node_facts(memory=capacity * GI), gates=gates, use=figures
    )


def starved(*moments, pods=None, facts=None, **settings):
    """A moment is the tier's use, request and limit. They are a second apart, and the last is now."""
    pods = pods or {batch_pod(cpu=36_000): 8700}
    recent = tuple(Moment(NOW - age, 0, 0, *each) for age, each in enumerate(reversed(moments)))[::-1]
    figures = use(pods={each: (millicores, 0) for each, millicores in pods.items()})
    return snapshot(*pods, slo=thresholds(**SATISFACTION | settings), facts=facts, use=figures, recent=recent)


def demands(given):
    return [demand for _, its in eviction.decide(given) for demand in its]


def feature(given, gate):
    return next(each for each, _ in eviction.decide(given) if each.name == gate)


def evicted(given, leaving=()):
    leaving, taken = {each.uid for each in leaving}, []

    def evict(victim):
        leaving.add(victim.uid)
        taken.append(victim.pod.name)
        return True

    for demand in demands(given):
        victims.meet(demand, leaving, evict)
    return taken


def test_memory_pressure_takes_the_largest_of_the_lowest_priority_until_enough_is_free():
    sizes = {batch_pod("a", priority=5000): 2, batch_pod("b", priority=5000): 5, batch_pod("c", priority=5500): 9}

    given = memory_at(50, sizes, capacity=64)

    assert [each.amount for each in demands(given)] == [6_871_947_673]
    assert evicted(given) == ["b", "a"]


@pytest.mark.parametrize(
    ("used", "settings", "release"),
    [(69.9, {}, []), (70, {}, [2]), (80, {"memoryEvictLowerPercent": 60}, [20]), (99, {"enable": False}, [])],
)
def test_how_much_memory_must_go(used, settings, release):
    assert [each.amount / GI for each in demands(memory_at(used, {}, **settings))] == release


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param({"priority": 3000}, {"priority": 5000}, id="the lower priority"),
        pytest.param(
            {"priority": 5999, "annotations": {names.EVICTION_PRIORITY: "-1"}}, {}, id="the lower eviction priority"
        ),
        pytest.param({"labels": {"spark-role": "executor"}}, {"labels": {"spark-role": "driver"}}, id="an executor"),
        pytest.param(
            {"priority": 5999, "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}, {}, id="one that is ending"
        ),
    ],
)
def test_who_goes_before_a_larger_pod(first, second):
    assert evicted(memory_at(70, {batch_pod("second", **second): 9, batch_pod("first", **first): 2})) == ["first"]


@pytest.mark.parametrize("order", ["abcd", "dcba", "cadb"])
def test_ties_go_by_name_and_pods_with_no_sample_last(order):
    assert evicted(memory_at(99, {batch_pod(name): 1 if name < "c" else None for name in order})) == [*"badc"]


@pytest.mark.parametrize(
    ("pod", "goes"),
    [
        pytest.param(service(), False, id="a service"),
        pytest.param(resident("plain"), False, id="BestEffort with no label"),
        pytest.param(batch_pod(priority=2_000_000_000), False, id="a critical pod"),
        pytest.param(
            replace(batch_pod(annotations={names.STATIC_POD_UID: "f" * 32}), directory=f"{BE_TIER}/pod{'f' * 32}"),
            False,
            id="a static pod",
        ),
        pytest.param(batch_pod(annotations={names.STATIC_POD_UID: "f" * 32}), True, id="one that only claims to be"),
        pytest.param(batch_pod(annotations={names.OPT_OUT: "true"}), True, id="one that tries to opt out"),
        pytest.param(batch_pod(annotations={names.EVICTION_POLICY: '["BECPUEvict"]'}), False, id="another evictor's"),
        pytest.param(batch_pod(annotations={names.EVICTION_POLICY: '["BEMemoryEvict"]'}), True, id="this evictor's"),
        pytest.param(batch_pod(annotations={names.EVICTION_POLICY: "[oops"}), True, id="a malformed policy"),
    ],
)
def test_who_may_be_evicted_for_memory(pod, goes):
    assert bool(evicted(memory_at(99, {pod: 5}))) == goes


def test_a_finished_pod_is_no_candidate_even_while_its_cgroup_is_there(tmp_path):
    pods = [batch_pod(phase.lower(), status={"phase": phase}) for phase in ("Running", "Succeeded", "Failed")]
    given = memory_at(99, dict.fromkeys(pods, 1))

    found = Inventory(Hierarchy(tmp_path, 2), CAPS, RestoreRecord(tmp_path)).residents(
        [each.pod for each in pods], given.layout, given.node
    )

    assert evicted(replace(given, residents=found)) == ["running"]


def test_a_pod_that_is_already_leaving_counts_as_released():
    gone = batch_pod("gone")
    sizes = {gone: 2, batch_pod("other"): 5}

    assert evicted(memory_at(70, sizes), [gone]) == []
    assert evicted(memory_at(71, sizes), [gone]) == ["other"]


def test_starved_pods_lose_requests_starting_with_the_one_that_uses_most_of_its_own():
    pods = {batch_pod("a", 20_000): 4000, batch_pod("b", 12_000): 3000, batch_pod("c", 4000): 1700}

    given = starved((8700, 36_000, 9000), pods=pods)

    assert [each.amount for each in demands(given)] == [12_600]
    assert evicted(given) == ["c", "b"]


@pytest.mark.parametrize(
    ("moments", "window", "release", "why"),
    [
        pytest.param([(3500, 10_000, 3500)], 1, [2500], "at or under", id="at the lower bound"),
        pytest.param([(3501, 10_000, 3501)], 1, [], "over the lower bound", id="over it"),
        pytest.param([(1800, 10_000, 2000)], 1, [4000], "must go", id="at the usage threshold"),
        pytest.param([(1799, 10_000, 2000)], 1, [], "use only 1799m", id="under it"),
        pytest.param([(0, 10_000, 999)], 1, [5001], "must go", id="which is waived under one core"),
        pytest.param([(0, 0, 2000)], 1, [], "no batch CPU", id="with no requests"),
        pytest.param([(2000, 10_000, 2000)] * 10, 30, [4000], "must go", id="with a third of the window"),
        pytest.param([(2000, 10_000, 2000)] * 9, 30, [], "a third", id="with less"),
        pytest.param([(0, 0, 0)] * 9 + [(2000, 10_000, 2000)], 30, [], "a third", id="or just switched on"),
        pytest.param([(2000, 10_000, 2000), (0, 0, 0)], 2, [], "just now", id="with no latest sample"),
        pytest.param([(6000, 10_000, 6000), (2000, 10_000, 2000)], 2, [], "40%", id="starved only just now"),
        pytest.param([(2000, 10_000, 2000), (4000, 10_000, 4000)], 2, [], "40%", id="starved no longer"),
        pytest.param([(4000, 10_000, 4000), (2000, 10_000, 2000)], 2, [3000], "3000m", id="the smaller release"),
    ],
)
def test_when_batch_pods_count_as_starved(moments, window, release, why):
    given = starved(*moments, cpuEvictTimeWindowSeconds=window)

    assert [each.amount for each in demands(given)] == release
    assert why in feature(given, Gate.BE_CPU_EVICT).message


@pytest.mark.parametrize(("offered", "release"), [("3000", [3000]), ("0", [5999]), ("4000", [])])
def test_starvation_can_go_by_what_the_node_offers(offered, release):
    facts = node_facts(allocatable={BATCH_CPU: offered})

    given = starved((8000, 10_000, 8000), facts=facts, cpuEvictPolicy="evictByAllocatable")

    assert [each.amount for each in demands(given)] == release


def test_the_real_limit_is_read_from_workload_containers_and_not_the_pause_container(tmp_path):
    job = batch_pod(cpu=8000)
    cpusets = {BE_TIER: "0-15", f"{job.directory}/{'0' * 64}": "0-15", job.containers["app"]: "0-1"}
    write_files(tmp_path, {f"{each}/cpuset.cpus.effective": cpus for each, cpus in cpusets.items()})
    write_files(tmp_path, {"cgroup.controllers": "", f"{BE_TIER}/cpu.max": "max 100000"})
    write_files(tmp_path, {"stat": "cpu 0 0 0 0 0 0 0", "meminfo": "MemTotal: 9 kB\nMemFree: 9 kB\nMemAvailable: 9 kB"})
    spec = thresholds(cpuEvictBESatisfactionLowerPercent=60, cpuEvictBESatisfactionUpperPercent=80)
    slo, local = convert({"metadata": {"name": "node1"}, "spec": spec}, NodeSLO), node({"cpu": "16", "memory": "1Gi"})
    sources = Sources(lambda: local, lambda: [job.pod], lambda: slo, lambda: None)
    host = Host(tmp_path, tmp_path, tmp_path, shares_pids=False)
    sampler = Sampler(sources, Finder(Hierarchy.at(tmp_path)), RestoreRecord(tmp_path), host, ON_BY_DEFAULT, CAPS)

    for second in range(3):
        write_files(tmp_path, {f"{BE_TIER}/cpu.stat": f"usage_usec {second * 2_000_000}"})
        given = sampler.tick(now=NOW + second).snapshot

    assert "request 8000m and may have 2000m, or 25%" in feature(given, Gate.BE_CPU_EVICT).message
    assert evicted(given) == ["job"]


def test_by_default_nothing_is_evicted_when_batch_capacity_falls_to_zero():
    web, job = service(), batch_pod(cpu=2000, labels=OPTED_IN)
    facts = node_facts(16, allocatable={BATCH_CPU: "0", BATCH_MEMORY: "0"})
    figures = use(12_000, 8 * GI, pods={web: (9000, GI), job: (2000, GI)})

    given = snapshot(web, job, slo=thresholds(), facts=facts, gates=Gate, use=figures, recent=(Moment(NOW, 12_000),))

    assert demands(given) == []


def test_memory_evict_counts_bytes_and_takes_only_pods_that_opted_in():
    sizes = {service(name, labels=OPTED_IN, priority=7000): size for name, size in (("a", 3), ("b", 2), ("c", 1))}
    sizes |= {service("unlabelled"): 9, service("higher", labels=OPTED_IN, priority=7001): 9}
    sizes |= {service("unsampled", labels=OPTED_IN): None}
    settings = {"gates": [Gate.MEMORY_EVICT], "evictEnabledPriorityThreshold": 7000}

    assert evicted(memory_at(73, sizes, **settings)) == ["a", "b"]
    assert evicted(memory_at(99, sizes, **settings)) == ["a", "b", "c"]


def test_the_priority_label_orders_pods_of_one_priority():
    labels = {"a": "10", "b": "9", "c": "-1", "d": "junk"}
    sizes = {service(name, labels=OPTED_IN | {names.SUB_PRIORITY: label}): 1 for name, label in labels.items()}

    assert evicted(memory_at(99, sizes, gates=[Gate.MEMORY_EVICT], evictEnabledPriorityThreshold=0)) == [*"cdba"]


@pytest.mark.parametrize(("earlier", "taken"), [(5999, []), (6000, ["a"]), (7000, ["a", "b"])])
def test_cpu_evict_goes_by_the_nodes_mean(earlier, taken):
    pods = {service(name, labels=OPTED_IN): (used, 0) for name, used in (("a", 500), ("b", 400), ("c", 300))}
    slo = thresholds(cpuEvictThresholdPercent=80, evictEnabledPriorityThreshold=0, cpuEvictTimeWindowSeconds=2)
    recent = (Moment(NOW - 1, earlier), Moment(NOW, 10_000))

    given = snapshot(*pods, slo=slo, cpus=10, gates=[Gate.CPU_EVICT], use=use(10_000, pods=pods), recent=recent)

    assert evicted(given) == taken


@pytest.mark.parametrize(
    ("resource", "name", "unit"), [("cpu", BATCH_CPU, 1000), ("cpu", MID_CPU, 1000), ("memory", BATCH_MEMORY, GI)]
)
@pytest.mark.parametrize(("offered", "taken"), [(10, []), (9, ["a"]), (4, ["a", "b"]), (0, ["a", "b", "c"])])
def test_requests_over_110_percent_of_what_is_lent_are_cut_to_100(resource, name, unit, offered, taken):
    def requesting(pod, amount, priority=5000):
        amounts = {name: str(amount * unit)}
        return resident(pod, container(requests=amounts, limits=amounts), labels=OPTED_IN, priority=priority)

    pods = [requesting("a", 6), requesting("b", 3), requesting("c", 2), requesting("higher", 50, 5001)]
    settings = {f"{resource}AllocatableEvictThresholdPercent": 110, f"{resource}AllocatableEvictLowerPercent": 100}
    slo = thresholds(allocatableEvictPriorityThreshold=5000, **settings)
    facts, figures = node_facts(allocatable={name: str(offered * unit)}), use(pods=dict.fromkeys(pods, (0, 0)))

    assert evicted(snapshot(*pods, slo=slo, facts=facts, gates=Gate, use=figures)) == taken


def test_a_sidecars_request_is_freed_with_its_pod():
    sidecar = container("sidecar", requests=batch("500"), sidecar=True)
    pod = resident("job", container(requests=batch("1000")), qos="BE", initContainers=[sidecar])

    assert demands(starved((0, 1500, 100), pods={pod: 0}))[0].frees == {pod: 1500}


@pytest.fixture
def under_every_pressure():
    pods = {batch_pod(name, 32_000, labels=OPTED_IN): (size, size * GI) for name, size in (("a", 30), ("b", 20))}
    slo = thresholds(
        **SATISFACTION,
        **{f"{each}EvictThresholdPercent": 90 for each in ("cpu", "cpuAllocatable", "memoryAllocatable")},
        evictEnabledPriorityThreshold=0,
        allocatableEvictPriorityThreshold=0,
    )
    recent = (Moment(NOW, 32_000, 0, 2000, 64_000, 2000),)
    return snapshot(*pods, slo=slo, gates=Gate, use=use(32_000, 60 * GI, pods=pods), recent=recent)


def test_the_evictors_act_in_the_order_be_then_allocatable_then_use(under_every_pressure):
    assert [each.evictor for each in demands(under_every_pressure)] == [
        *("BEMemoryEvict", "BECPUEvict", "MemoryAllocatableEvict", "CPUAllocatableEvict", "MemoryEvict", "CPUEvict")
    ]


def test_no_evictor_acts_on_stale_figures(under_every_pressure):
    assert demands(replace(under_every_pressure, use=None)) == []


def test_evictors_credit_each_others_victims():
    sizes = {batch_pod(): 3, service(labels=OPTED_IN): 9}

    assert evicted(memory_at(71, sizes, gates=Gate, evictEnabledPriorityThreshold=0)) == ["job"]
    assert evicted(memory_at(72, sizes, gates=Gate, evictEnabledPriorityThreshold=0)) == ["job", "web"]


@pytest.mark.parametrize(
    ("gate", "settings", "problem"),
    [
        (Gate.BE_CPU_EVICT, dict(zip(SATISFACTION, (61, 90), strict=True)), "from 1 to 60"),
        (Gate.BE_CPU_EVICT, dict(zip(SATISFACTION, (60, 100), strict=True)), "at most 99"),
        (Gate.BE_CPU_EVICT, {"cpuEvictBESatisfactionLowerPercent": 60}, "60 and unset"),
        (Gate.BE_CPU_EVICT, SATISFACTION | {"cpuEvictPolicy": "other"}, "no cpuEvictPolicy"),
        (Gate.BE_MEMORY_EVICT, {"memoryEvictLowerPercent": 70}, "not below the threshold"),
        (Gate.CPU_EVICT, {"cpuEvictThresholdPercent": 80}, "evictEnabledPriorityThreshold is not set"),
        (Gate.CPU_ALLOCATABLE_EVICT, {"cpuAllocatableEvictThresholdPercent": 110}, "PriorityThreshold is not set"),
    ],
)
def test_a_setting_that_disables_an_evictor_is_reported(gate, settings, problem):
    found = feature(memory_at(1, {}, gates=Gate, **settings), gate)

    assert found.mechanism == "off"
    assert problem in found.problem


def test_a_closed_gate_is_a_problem_only_for_an_evictor_that_was_asked_for():
    def problems(**settings):
        return [each.problem for each, _ in eviction.decide(memory_at(1, {}, **settings)) if each.problem]

    assert problems() == []
    assert problems(cpuEvictThresholdPercent=80) == ["the gate CPUEvict is off"]
