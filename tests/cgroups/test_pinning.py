import json
from dataclasses import replace

import pytest

from benchmarks.tree import THIS_MACHINE
from koord.api import names
from koord.api.cpuset import format_cpuset
from nodeagent.cgroups.knobs import Knob
from nodeagent.gates import ON_BY_DEFAULT, Gate
from tests.builders import QOS
from tests.cgroups.node import ALL_CPUS, NO_ROOM
from tests.cgroups.pinned import allowed, guaranteed

FIRST, LAST = min(ALL_CPUS), max(ALL_CPUS)
POOL = ALL_CPUS - {LAST}


def lse(node, cpu=LAST):
    return guaranteed(node, 1, "LSE", {names.RESOURCE_STATUS: json.dumps({"cpuset": str(cpu)})})


def running(node, cgroups):
    node.start(cgroups[1], "sleep", "100")
    return cgroups[1]


def clean(done):
    assert (done.result.failures, done.result.stuck) == ({}, {})
    return done


@pytest.mark.parametrize("reserved", [0, 100], ids=["pods", "containers"])
def test_others_leave_an_lse_pods_cpu_follow_it_when_it_moves_and_regain_it(node, reserved):
    node.agent.describe_node(reserved_millicores=reserved)
    others = [running(node, node.service()), running(node, node.batch_pod())]
    node.tick()
    pod, app, _ = lse(node)

    clean(node.tick())
    assert [node.cpus(app), *(allowed(node, each) for each in others)] == [{LAST}, POOL, POOL]
    assert (node.quota(pod), node.quota(app)) == (None, None)

    node.remove(pod)
    pod, _, _ = lse(node, FIRST)
    clean(node.tick())
    assert [allowed(node, each) for each in others] == [ALL_CPUS - {FIRST}] * 2

    node.remove(pod)
    clean(node.tick())
    assert [allowed(node, each) for each in others] == [ALL_CPUS] * 2
    assert {each.owner for each in node.agent.writer.record.entries.values()} == {Gate.BATCH_RESOURCE}


@pytest.mark.parametrize("how", ["gate", "leaving", "observing"])
def test_a_restart_changes_nothing_and_switching_off_puts_everything_back(node, how):
    pod, _, _ = lse(node)
    node.service()
    before = node.files()
    node.tick()
    node.make(f"{pod}/{'a' * 64}", leaf=True)  # On v1 it copies our set.
    node.restart_agent()
    assert not node.tick().result.changes

    node.restart_agent(
        gates=ON_BY_DEFAULT - {Gate.CPUSET} if how == "gate" else ON_BY_DEFAULT, observe_only=how[0] == "o"
    )
    clean(node.tick(leaving=how == "leaving"))

    assert {file: text for file, text in node.files().items() if file in before} == before
    assert (node.cpus(f"{pod}/{'a' * 64}"), node.agent.writer.record.entries) == (ALL_CPUS, {})


def test_a_dry_run_writes_nothing(node):
    lse(node)
    before = node.files()
    node.restart_agent(dry_run=True)

    assert {each.wish.knob for each in node.tick().result.withheld} == {Knob.CPUS, Knob.CPU_LIMIT}
    assert node.files() == before


def test_batch_work_passes_from_the_pool_to_suppression_and_back_and_ends_with_every_cpu(node):
    job = running(node, node.batch_pod())
    pod, _, _ = lse(node, FIRST)
    node.tick()

    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM)
    chosen = clean(node.tick(3)).plan.suppression.cpus
    assert allowed(node, job) == chosen <= ALL_CPUS - {FIRST}
    node.agent.configure()
    clean(node.tick())
    assert allowed(node, job) == ALL_CPUS - {FIRST}
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM)
    node.tick(2)
    node.remove(pod)
    node.agent.configure()
    clean(node.tick())
    assert allowed(node, job) == ALL_CPUS


def test_where_the_kubelet_may_pin_a_container_can_start_with_every_cpu_and_is_then_narrowed(node):
    node.agent.describe_node(reserved_millicores=100)
    lse(node)
    pod, _, _ = node.service(labels={QOS: "LS"})
    node.tick()

    node.make(new := f"{pod}/{'a' * 64}", leaf=True)
    node.write(new, Knob.CPUS, format_cpuset(ALL_CPUS))

    clean(node.tick())
    assert node.cpus(new) == POOL


def test_on_v1_a_pod_is_not_narrowed_under_a_cgroup_that_is_being_made_nor_loses_its_quota_before(node):
    if node.is_v2:
        pytest.skip("v2 has no empty cpusets")
    pod, app, pause = lse(node)
    node.write(pause, Knob.CPUS, "")

    node.tick()
    assert (node.quota(pod), node.quota(app)) == (1000, 1000)
    node.write(pause, Knob.CPUS, format_cpuset(ALL_CPUS))  # As the runtime would, having read its parent's.

    node.tick()
    assert (node.cpus(pause), node.quota(pod)) == ({LAST}, None)


@pytest.mark.parametrize("has_folder", [False, True], ids=["inferred", "from its folder"])
def test_what_the_kubelet_pinned_is_left_alone(node, tmp_path, has_folder):
    pod, app, _ = guaranteed(node, 1, "LS")
    node.write(app, Knob.CPUS, str(LAST))
    state = {"policyName": "static", "entries": {node.pods[pod]["metadata"]["uid"]: {"app": str(LAST)}}}
    (tmp_path / "cpu_manager_state").write_text(json.dumps(state))
    node.restart_agent(host=replace(THIS_MACHINE, kubelet_dir=tmp_path if has_folder else None))
    node.agent.describe_node(
        reserved_millicores=100, annotations={names.NODE_RESERVATION: f'{{"reservedCPUs": "{FIRST}"}}'}
    )
    before = node.files(pod)

    done = clean(node.tick())

    assert (node.files(pod), done.plan.pins.placement.pools.by_kubelet) == (before, {LAST})


def test_a_pod_that_an_earlier_agent_pinned_is_taken_over(node):
    other = running(node, node.service())
    _, app, _ = lse(node)
    node.write(app, Knob.CPUS, str(LAST))

    pools = clean(node.tick()).plan.pins.placement.pools

    assert (pools.pinned, pools.by_kubelet, allowed(node, other)) == ({LAST}, set(), POOL)


def test_a_pod_that_we_pinned_is_not_taken_for_the_kubelets_when_its_status_changes(node):
    pod, app, _ = lse(node)
    node.tick()

    node.pods[pod] = dict(node.pods[pod])
    done = node.tick()

    assert (done.plan.snapshot.kubelet_pins, node.cpus(app)) == (False, {LAST})
