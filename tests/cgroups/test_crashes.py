"""An agent that is killed between any two writes, and another that finds every feature switched off."""

import os
import signal

import pytest

from nodeagent.cgroups.hierarchy import Hierarchy
from tests.cgroups.node import IDLE, NO_ROOM, any_disk, block, disk_qos, memory_qos

EVERYTHING = {"resourceQOSStrategy": IDLE, "cpuBurstStrategy": {"policy": "auto"}}


def busy_life(node, policy):
    """It switches things on, moves them, and switches them off."""
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM | {"cpuSuppressPolicy": policy}, **EVERYTHING)
    node.tick(2)
    taken = ",".join(map(str, sorted(node.cpus(node.batch_tier))[:1]))
    node.agent.describe_node(annotations={"node.koordinator.sh/reservation": f'{{"reservedCPUs": "{taken}"}}'})
    node.tick()
    node.agent.configure()
    node.tick()


def isolating_life(node, disk):
    for size in (20, 40):
        services = memory_qos(lowLimitPercent=size, throttlingPercent=size)
        batch_work = disk_qos(block(disk, readBPS=size * 2**20, writeIOPS=size))
        node.agent.configure(resourceQOSStrategy={"lsClass": services, "beClass": batch_work})
        node.tick()
    node.agent.configure()
    node.tick()


def is_killed_at(write_number, life, *arguments):
    if (child := os.fork()) == 0:
        write, count = Hierarchy.write, iter(range(1, 10**6))

        def fatal(self, file, text):
            if next(count) == write_number:
                os.kill(os.getpid(), signal.SIGKILL)
            write(self, file, text)

        Hierarchy.write = fatal
        try:
            life(*arguments)
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitpid(child, 0)[1]
    assert status in (0, signal.SIGKILL), "the agent raised an error"
    return status == signal.SIGKILL


@pytest.mark.parametrize("policy", ["cpuset", "cfsQuota"])
def test_d18_every_file_returns_to_its_first_value(node, policy):
    node.service(500)
    pod, app, _ = node.batch_pod()
    first = node.files()
    node.tick()
    limited, kills = node.files(), 0

    while is_killed_at(kills + 1, busy_life, node, policy):
        kills += 1
        assert node.quota(pod) <= 1500 >= node.quota(app), f"a limit was lifted before write {kills}"
        node.restart_agent()
        node.tick(2)
        assert node.files() == limited, f"killed before write {kills}"

    assert kills > (10 if node.is_v2 else 15)  # v2 has fewer files.
    node.restart_agent()
    node.tick(leaving=True, forced=True)
    assert node.files() == first
    assert list(node.state.glob("*.json")) == []


def test_memory_and_disk_settings_return_to_their_first_values(node):
    node.memory_service("100Mi", "200Mi")
    first, kills = node.files(), 0

    while is_killed_at(kills + 1, isolating_life, node, any_disk()):
        kills += 1
        node.restart_agent()
        node.tick()
        assert node.files() == first, f"killed before write {kills}"
        assert list(node.state.glob("*.json")) == []

    assert kills >= (21 if node.is_v2 else 7)  # A soft limit that the kernel drops is tried only once.
    assert node.files() == first


@pytest.mark.parametrize("policy", ["cpuset", "cfsQuota"])
@pytest.mark.parametrize("options", [{"gates": ()}, {"observe_only": True}], ids=["gates closed", "observing"])
def test_d18_an_agent_that_may_not_act_puts_back_all_but_batch_limits(node, policy, options):
    node.service(500)
    node.batch_pod()
    node.tick()
    limited = node.files()
    node.agent.configure(resourceUsedThresholdWithBE=NO_ROOM | {"cpuSuppressPolicy": policy}, **EVERYTHING)
    node.tick(2)
    assert node.files() != limited

    node.restart_agent(**options)
    node.tick(2)

    assert node.files() == limited
