"""Real cgroups and threads, against a tree that stands in for resctrl."""

import json
import sys
from pathlib import Path

import pytest

from nodeagent.control.account import account_for
from nodeagent.control.partitions import FILE_NAME, RECHECK_SECONDS
from nodeagent.gates import ON_BY_DEFAULT, Gate
from tests.cgroups.node import ALL_CPUS
from tests.resctrl_tree import AMD, INTEL, ResctrlTree, asking, classes
from tests.support import eventually

THREADED = "import threading, time\nfor _ in range(3): threading.Thread(target=time.sleep, args=(100,)).start()"
BOTH = classes(be=(0, 30, 45), ls=(25, 100))


def mount(node, chip=INTEL):
    tree = ResctrlTree(node.state / "machine", chip, is_alive=lambda thread: Path(f"/proc/{thread}").exists())
    restart(node, tree)
    return tree


def restart(node, tree, **modes):
    node.restart_agent(host=tree.host, resctrl=tree, gates=ON_BY_DEFAULT | {Gate.POD_CACHE}, **modes)


def sleep_in(node, directory, *, threaded=False):
    """Gives the threads, with that of the command's time limit."""

    def threads():
        return set(node.hierarchy.members(directory, threads=True))

    node.start(directory, *((sys.executable, "-c", THREADED) if threaded else ("sleep", "100")))
    eventually(lambda: len(threads()) == (5 if threaded else 2))
    return threads()


def cache_feature(done):
    return next(each for each in done.features if each.name == "CacheQoS")


@pytest.mark.parametrize(("chip", "mask", "bandwidth"), [(INTEL, 0xF, 50), (AMD, 0x1F, 72)], ids=["Intel", "AMD"])
def test_every_thread_of_a_pod_or_a_host_application_joins_its_class(node, chip, mask, bandwidth):
    tree, (_, app, pause), (_, web, _) = mount(node, chip), node.batch_pod(), node.service()
    node.make("host-best-effort/yarn/worker", leaf=True)
    batch = sleep_in(node, app, threaded=True) | sleep_in(node, pause) | sleep_in(node, "host-best-effort/yarn/worker")
    serving = sleep_in(node, web)
    node.agent.configure(**BOTH, hostApplications=[{"name": "yarn", "qos": "BE"}])

    feature = cache_feature(node.tick())

    assert (tree.threads("BE"), tree.threads("LS")) == (batch, serving)
    assert [tree.schemata("BE")[each][1] for each in ("L3", "MB")] == [mask, bandwidth]
    assert (feature.mechanism, feature.problem) == ("bandwidth+l3", "")


@pytest.mark.parametrize("ending", ["switched off", "removed", "observing"])
def test_a_restart_keeps_the_groups_and_each_ending_leaves_no_trace(node, ending):
    tree, (_, app, _) = mount(node), node.batch_pod()
    tree.add_group("BE", "L3:0=3f\n")
    before, threads = tree.contents(), sleep_in(node, app)
    node.agent.configure(**BOTH)
    node.tick()

    restart(node, tree)
    tree.steps.clear()
    node.tick(6)
    assert (tree.steps, tree.threads("BE"), tree.groups()) == ([], threads, ["BE", "LS"])

    restart(node, tree, observe_only=ending == "observing")
    if ending == "switched off":
        node.agent.configure()
    node.tick(leaving=ending == "removed")
    assert (tree.contents(), (node.state / FILE_NAME).exists()) == (before, False)


@pytest.mark.parametrize("mode", ["dry_run", "observe_only"])
def test_an_agent_that_does_not_act_plans_the_groups_and_makes_none(node, mode):
    tree = mount(node)
    sleep_in(node, node.batch_pod()[1])
    node.agent.configure(**BOTH)
    restart(node, tree, **{mode: True})

    assert list(node.tick().plan.isolation.cache.groups) == ["BE", "LS"]
    assert (tree.steps, (node.state / FILE_NAME).exists()) == ([], False)


def test_a_pods_group_comes_and_goes_with_it_and_is_explained(node):
    tree, (pod, app, _) = mount(node), node.service(annotations=asking([0, 50], 20))
    uid, threads = node.pods[pod]["metadata"]["uid"], sleep_in(node, app)

    remarks = account_for(uid, node.tick(), node.agent.writer).remarks
    assert tree.threads(f"koordlet-{uid}") == threads
    assert f"it is in the resctrl group koordlet-{uid}: L3:0=3f;1=3f MB:0=20;1=20" in remarks

    del node.pods[pod]
    node.tick()
    assert (tree.groups(), (node.state / FILE_NAME).exists()) == ([], False)


def test_a_later_mount_is_noticed_and_so_is_a_later_process(node):
    tree, (_, app, pause) = mount(node), node.batch_pod()
    tree.unmount()
    threads = sleep_in(node, pause)
    node.agent.configure(**BOTH)
    assert "it is not mounted" in cache_feature(node.tick()).problem

    tree.mount()
    assert (cache_feature(node.tick(5)).problem, tree.threads("BE")) == ("", threads)

    threads |= sleep_in(node, app)
    node.tick(int(RECHECK_SECONDS) // 2)
    assert tree.threads("BE") == threads


def test_what_the_kernel_refuses_is_the_features_problem(node):
    mount(node).add_group("gold", "L3:0=c00;1=c00\n", exclusive=True)
    node.agent.configure(**BOTH)

    assert cache_feature(node.tick()).problem == "group LS: Overlaps with exclusive group"


def test_an_ls_host_application_leaves_the_reserved_cpu_and_gets_it_back(node):
    worker, reserved = "host-latency-sensitive/proxy/worker", min(ALL_CPUS)
    node.make(worker, leaf=True)
    sleep_in(node, worker)
    node.agent.configure(hostApplications=[{"name": "proxy", "qos": "LS"}])
    reservation = json.dumps({"reservedCPUs": str(reserved)})
    node.agent.describe_node(annotations={"node.koordinator.sh/reservation": reservation})

    assert node.tick().result.failures == {}
    assert node.cpus(worker) == ALL_CPUS - {reserved}

    node.restart_agent()
    node.agent.configure()
    node.tick()
    assert (node.cpus(worker), node.agent.writer.record.entries) == (ALL_CPUS, {})
