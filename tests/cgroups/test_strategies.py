import copy
import gc
import json
import threading
import time
from pathlib import Path
from types import FunctionType, MethodType, ModuleType

import pytest

from nodeagent.cgroups import knobs
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.watcher import Watcher
from nodeagent.control.account import account_for
from nodeagent.facts.kernel import Support
from nodeagent.gates import Gate
from nodeagent.idle import flag
from nodeagent.strategies import eviction
from tests.builders import batch, container
from tests.cgroups.node import ALL_CPUS, IDLE, NO_ROOM
from tests.support import eventually

FEWEST = 1 if len(ALL_CPUS) < 4 else 2
AUTO = {"policy": "auto", "sharePoolThresholdPercent": 100}


def test_cpuset_narrows_the_tier_and_a_later_pod_gets_its_cpus_back_too(node):
    node.service()
    first = node.batch_pod()
    node.start(first[1], "sleep", "100")
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM)

    node.tick(2)
    later = node.batch_pod()
    assert [len(node.cpus(each)) for each in (node.batch_tier, *first, *later)] == [FEWEST] * 7

    node.agent.configure()
    node.tick()
    assert [node.cpus(each) for each in (node.batch_tier, *first, *later)] == [ALL_CPUS] * 7


def test_the_set_moves_to_other_cpus_when_its_own_are_reserved(node):
    node.service()
    _, app, _ = node.batch_pod()
    node.start(app, "sleep", "100")
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM)
    node.tick(2)
    taken = node.cpus(app)

    reserved = json.dumps({"reservedCPUs": ",".join(map(str, taken))})
    node.agent.describe_node(annotations={"node.koordinator.sh/reservation": reserved})

    assert node.tick().result.failures == {}
    assert node.cpus(app).isdisjoint(taken)


def test_d5_beside_a_pinning_kubelet_a_container_that_asks_for_every_cpu_starts_and_is_then_narrowed(node):
    node.service()
    node.batch_pod()
    node.agent.describe_node(reserved_millicores=100)
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM)
    node.tick(2)

    _, app, _ = node.batch_pod()
    node.write(app, Knob.CPUS, ",".join(map(str, ALL_CPUS)))
    node.tick()
    assert len(node.cpus(app)) == FEWEST

    node.agent.configure()
    node.tick()
    assert node.cpus(app) == ALL_CPUS


def test_d5_starvation_is_judged_by_the_cpus_that_containers_really_have(node):
    node.service()
    _, app, _ = node.batch_pod(container(limits=batch(FEWEST * 4000)))
    bounds = {"cpuEvictBESatisfactionLowerPercent": 60, "cpuEvictBESatisfactionUpperPercent": 80}
    node.agent.describe_node(reserved_millicores=100)
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM | bounds | {"cpuEvictBEUsageThresholdPercent": 0})

    found = {feature.name: demands for feature, demands in eviction.decide(node.tick(3).plan.snapshot)}

    (demand,) = found[Gate.BE_CPU_EVICT]
    assert "or 25%" in demand.why
    assert [each.containers for each in demand.candidates] == [{"app": app}]


def test_d7_cfs_quota_holds_the_tier_and_lifts_no_pods_limit(node):
    pod, app, _ = node.batch_pod()
    small, *_ = node.batch_pod(container(limits=batch("10")))
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM | {"cpuSuppressPolicy": "cfsQuota"})

    assert node.tick(2).result.failures == {}
    assert [node.quota(each) for each in (node.batch_tier, app, small)] == [20, 1500 if node.is_v2 else 20, 10]

    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM)
    assert node.tick().result.failures == {}
    assert [node.quota(each) for each in (node.batch_tier, pod, app, small)] == [None, 1500, 1500, 10]


@pytest.mark.parametrize("policy", ["cpuset", "cfsQuota", "adaptive"])
def test_a_restart_releases_nothing(node, policy):
    node.service()
    node.batch_pod()
    node.agent.configure(
        resourceUsedThresholdWithBE=NO_ROOM | {"cpuSuppressPolicy": policy.replace("adaptive", "cpuset")}
    )
    node.tick(2)
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM | {"cpuSuppressPolicy": policy})
    node.tick()

    node.restart_agent()

    assert [node.tick().result.changes for _ in range(3)] == [[]] * 3
    assert len(node.cpus(node.batch_tier)) == FEWEST or node.quota(node.batch_tier) == 20


def test_adaptive_takes_cpus_from_batch_work_once_a_service_waits_and_then_gives_them_back(node):
    _, service, _ = node.service()
    _, app, _ = node.batch_pod()
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM | {"cpuSuppressPolicy": "adaptive"})
    node.live_tick(0)
    node.live_tick()
    assert (node.cpus(app), node.quota(app), knobs.period_of(node.hierarchy, app)) == (ALL_CPUS, 1500, 10**6)
    pacing = threading.Thread(target=node.agent.pacer.run, args=[stop := threading.Event()])
    pacing.start()
    try:
        for _ in range(2 * len(ALL_CPUS)):
            node.start(service)
        eventually(lambda: node.live_tick() and node.quota(node.batch_tier))
        assert (len(node.cpus(app)), node.quota(node.batch_tier)) == (FEWEST, 20)

        node.stop_all()
        eventually(lambda: node.live_tick() and (node.cpus(app), node.quota(node.batch_tier)) == (ALL_CPUS, None), 120)
    finally:
        stop.set()
        pacing.join()

    node.agent.configure()
    node.live_tick(0)
    assert (node.quota(app), knobs.period_of(node.hierarchy, app)) == (1500, 100_000)


def test_d2_the_idle_flag_is_set_only_under_guard_and_the_tiers_weight_comes_back_with_it(node):
    node.service()
    before, node.agent.unguarded = node.files(), "the guard does not answer"
    node.agent.configure(resourceQOSStrategy=IDLE)
    assert "the guard does not answer" in node.tick().plan.ranking.feature.problem
    assert node.files() == before

    node.agent.unguarded = None
    node.tick()
    assert node.read(node.batch_tier, Knob.IDLE) == "1"
    with pytest.raises(OSError, match="Invalid argument"):  # As the kubelet would find.
        node.write(node.batch_tier, Knob.CPU_REQUEST, "2")

    node.agent.unguarded = "the kubelet does not answer"
    node.tick()
    assert node.files() == before


def test_d1_a_throttled_service_is_scaled_up_and_down_with_its_burst_within_its_quota(node):
    pod, app, _ = node.service(100)
    before = node.files()
    node.agent.configure(cpuBurstStrategy=AUTO | {"cfsQuotaBurstPercent": 150})
    node.live_tick(0)
    assert [node.read(each, Knob.CPU_BURST) for each in (pod, app)] == ["10000", "10000"]

    node.start(app)
    eventually(lambda: not node.live_tick().result.failures and node.quota(app) == 150)
    assert (node.quota(pod), node.read(app, Knob.CPU_BURST)) == (150, "15000")

    node.agent.configure(cpuBurstStrategy=AUTO | {"cfsQuotaBurstPercent": 150, "sharePoolThresholdPercent": 0})
    done = node.live_tick()
    assert (done.result.failures, node.quota(app), node.read(app, Knob.CPU_BURST)) == ({}, 120, "12000")
    account = account_for(done.plan.snapshot.residents[0].uid, done, node.agent.writer)
    assert {(each.target, each.strategy, each.wanted == each.applied) for each in account.values} == {
        ("the pod", "CPUBurst", True),
        ("container app", "CPUBurst", True),
    }

    node.agent.configure()
    node.live_tick(0)
    assert node.files() == before


def test_d4_a_quota_that_the_kubelet_left_off_is_not_imposed(node):
    pod, app, _ = node.service(100)
    for each in (app, pod):
        node.write(each, Knob.CPU_LIMIT, "max" if node.is_v2 else "-1")
    node.agent.configure(cpuBurstStrategy=AUTO)

    assert [node.tick().result.changes for _ in range(3)] == [[]] * 3


@pytest.mark.parametrize(
    ("spec", "annotations"),
    [
        pytest.param({}, {}, id="nothing is switched on"),
        pytest.param({"cpuBurstStrategy": AUTO}, {"koordinator.sh/agent-opt-out": "true"}, id="it has opted out"),
    ],
)
def test_d4_a_services_cgroup_is_never_written(node, spec, annotations):
    pod, app, _ = node.service(1000, annotations=annotations)
    node.agent.configure(**spec)
    assert node.tick().result.changes == []
    for each in (pod, app):
        node.write(each, Knob.CPU_LIMIT, "400000")

    assert [node.tick().result.changes for _ in range(10)] == [[]] * 10
    assert node.quota(app) == 4000


def test_the_probe_finds_what_this_kernel_has(node):
    kernel = node.tick().plan.snapshot.kernel

    assert {Support.CPUSET, Support.QUOTA, Support.BURST, Support.IDLE, Support.SCHEDSTAT} <= kernel.supports
    assert (Support.PRESSURE in kernel.supports, kernel.version) == (node.is_v2, 1 + node.is_v2)


def test_memory_eviction_goes_by_what_the_cgroups_hold(node):
    (_, small, _), (_, large, _) = node.batch_pod(), node.batch_pod()
    for directory, mebibytes in ((small, 8), (large, 32)):
        node.start(directory, "sh", "-c", f"head -c {mebibytes}M /dev/zero | tail -c {mebibytes}M | sleep 100")
    node.agent.configure(resourceUsedThresholdWithBE={"enable": True, "memoryEvictThresholdPercent": 50})
    node.agent.describe_node(memory="64Mi")

    def first_victim():
        time.sleep(0.2)
        demands = next(eviction.decide(node.tick().plan.snapshot))[1]
        return demands and demands[0].candidates[0].containers == {"app": large}

    assert eventually(first_victim)


def test_a_scaled_quota_that_is_raised_by_hand_becomes_the_base(node):
    pod, app, _ = node.service(100)
    node.agent.configure(cpuBurstStrategy=AUTO | {"policy": "cfsQuotaBurstOnly"})
    node.start(app)
    eventually(lambda: node.live_tick() and node.quota(app) > 100)
    node.stop_all()
    node.live_tick()

    for each in (pod, app):
        node.write(each, Knob.CPU_LIMIT, "400000")

    assert [node.live_tick(1) and (node.quota(pod), node.quota(app)) for _ in range(3)] == [(4000, 4000)] * 3


def texts_held_by(agent):
    """Every string that the agent's parts can reach through data."""
    seen, waiting = {}, [agent.sampler, agent.controller]
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type | FunctionType | MethodType | ModuleType):
            seen[id(each)] = each
            waiting += [*gc.get_referents(each), *(each if isinstance(each, dict) else ())]
    return " ".join(each for each in seen.values() if isinstance(each, str))


def test_d21_nothing_is_kept_of_a_pod_that_has_gone(node):
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM, cpuBurstStrategy=AUTO)
    node.service()
    gone = [node.batch_pod()[0], node.service(100)[0]]
    node.tick(3)
    assert all(each in texts_held_by(node.agent) for each in gone)

    for each in gone:
        node.remove(each)
    node.tick(11)  # An open file is closed within 20 s.
    node.agent.writer.forget_vanished()

    assert not any(each in texts_held_by(node.agent) for each in gone)


def test_d2_an_idle_flag_that_another_agent_left_is_guarded_too(node):
    node.write(node.batch_tier, Knob.IDLE, "1")
    node.agent.configure(resourceQOSStrategy=IDLE)
    node.tick()

    flag.clear(node.hierarchy, RestoreRecord(node.state).entries, "the kubelet hung up")

    assert [node.read(node.batch_tier, each) for each in (Knob.IDLE, Knob.CPU_REQUEST)] == [
        "0",
        "1" if node.is_v2 else "2",
    ]


@pytest.mark.parametrize(("is_granted", "millicores"), [(True, 150), (False, 100)], ids=["granted", "deferred"])
def test_a_resize_to_just_the_scaled_quota_holds_only_if_the_kubelet_grants_it(node, is_granted, millicores):
    def report(running, **status):
        raw = copy.deepcopy(node.pods[pod])
        raw["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "150m"
        raw["status"]["containerStatuses"][0]["resources"] = {"limits": {"cpu": running}}
        node.pods[pod] = raw | {"status": raw["status"] | status}
        node.live_tick(0.1)

    pod, app, _ = node.service(100)
    node.agent.configure(cpuBurstStrategy=AUTO | {"cfsQuotaBurstPercent": 150})
    node.start(app)
    eventually(lambda: node.live_tick() and node.quota(app) == 150)
    node.stop_all()

    report("100m")
    report("150m") if is_granted else report("100m", conditions=[{"type": "PodResizePending", "status": "True"}])
    node.agent.configure()
    node.live_tick(0.1)

    assert (node.quota(pod), node.quota(app)) == (millicores, millicores)


def test_the_watcher_lets_go_of_cgroups_that_have_gone(node):
    def watches():
        return sum(
            each.read_text().count("inotify wd:") for each in Path("/proc/self/fdinfo").iterdir() if each.exists()
        )

    watcher, before = Watcher(node.hierarchy), watches()
    for _ in range(5):
        watcher.watch([node.batch_tier, pod := node.batch_pod()[0]])
        node.remove(pod)
    watcher.watch([node.batch_tier])

    assert watches() == before + 1
