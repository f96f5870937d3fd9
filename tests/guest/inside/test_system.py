"""system-config, on a kernel that is the agent's to change."""

from pathlib import Path

import pytest

from nodeagent.gates import Gate
from tests.cgroups.node import feature
from tests.support import run

FILES = ("/proc/sys/vm/min_free_kbytes", "/proc/sys/vm/watermark_scale_factor", "/sys/kernel/debug/sched/features")


@pytest.fixture(autouse=True)
def _debugfs():
    run("mount", "-t", "debugfs", "debugfs", "/sys/kernel/debug")
    yield
    run("umount", "--lazy", "/sys/kernel/debug")


def settings():
    return [Path(each).read_text().split() for each in FILES]


def test_the_kernels_settings_are_written_once_and_another_agent_restores_them(node):
    first = settings()
    assert {"NO_HRTICK", "WAKEUP_PREEMPTION"} <= set(first[2])
    node.agent.describe_node(memory="1000Mi")
    features = {"HRTICK": True, "WAKEUP_PREEMPTION": False}
    node.agent.configure(
        systemStrategy={"minFreeKbytesFactor": 200, "watermarkScaleFactor": 150, "schedFeatures": features}
    )

    assert node.tick().result.failures == {}

    least, scale, words = settings()
    assert (least, scale, set(words) - set(first[2])) == (["20480"], ["150"], {"HRTICK", "NO_WAKEUP_PREEMPTION"})
    assert [node.tick().result.changes for _ in range(8)] == [[]] * 8
    node.agent.configure()
    node.restart_agent(host=node.agent.host)
    node.tick()
    assert settings() == first
    assert node.agent.writer.record.entries == {}


def test_what_this_kernel_lacks_is_reported_and_stops_nothing_else(node):
    asked = {"watermarkScaleFactor": 150, "memcgReapBackGround": 1, "schedFeatures": {"ID_BOOK_CPU": True}}
    node.agent.configure(systemStrategy=asked)

    done = node.tick()

    assert settings()[1] == ["150"]
    assert feature(done, Gate.SYSTEM).problem == "memcgReapBackGround takes a vendor kernel"
    assert list(done.result.failures.values()) == ["features: this kernel has no such feature"]
