import sys
import time
from pathlib import Path

import pytest

from koord.kube.events import Notice
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.knobs import Knob
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.control.telling import PATIENCE_SECONDS, Teller
from nodeagent.usage import counters
from tests.builders import GI, MI, batch, container
from tests.support import eventually

TWO = (container("app", limits=batch("1500", "3Gi")), container("side", limits=batch("250", "512Mi")))


class Heard:
    def __init__(self):
        self.notices: list[Notice] = []

    def report(self, _about, _topic, notices):
        self.notices = list(notices)


def limits(node, directory):
    """Weight, quota and memory limit. Unlimited is None."""
    words = (node.read(directory, knob).split()[0] for knob in (Knob.CPU_REQUEST, Knob.CPU_LIMIT, Knob.MEMORY_LIMIT))
    return tuple(None if word in ("max", "-1") or int(word) > 2**62 else int(word) for word in words)


def test_limits_land_on_the_pod_and_its_containers_once(either_driver):
    node = either_driver
    pod, app, side, _ = node.batch_pod(*TWO)

    first, second = node.tick(), node.tick()

    assert limits(node, app) == (59 if node.is_v2 else 1536, 150_000, 3 * GI)
    assert limits(node, side) == (10 if node.is_v2 else 256, 25_000, 512 * MI)
    assert limits(node, pod) == (69 if node.is_v2 else 1792, 175_000, 3_758_096_384)
    assert (len(first.result.changes), second.result.changes) == (9, [])


def test_quotas_go_down_and_up_again_in_an_order_that_the_kernel_accepts(either_driver):
    node = either_driver
    pod, app, *_ = node.batch_pod(*TWO)
    for ratio, quotas in (("1", (1750, 1500)), ("5", (350, 300)), ("1", (1750, 1500))):
        node.agent.describe_node(annotations={"node.koordinator.sh/cpu-normalization-ratio": ratio})
        node.tick()

        assert (node.quota(pod), node.quota(app)) == quotas


@pytest.mark.parametrize(
    ("given", "quota", "memory"),
    [
        pytest.param(batch("1", "100000001"), 1000, 99_999_744, id="the least quota, and whole pages"),
        pytest.param(batch("1E", "1Ei"), 2**44 - 1, 2**60, id="the most that the kernel takes"),
        pytest.param({}, None, None, id="no limit means unlimited"),
    ],
)
def test_odd_amounts_are_written_once_too(node, given, quota, memory):
    _, app, _ = node.batch_pod(container("app", batch("1"), given))

    node.tick()

    assert limits(node, app)[1:] == (quota, memory)
    assert node.tick().result.changes == []


def test_the_period_is_kept(node):
    _, app, _ = node.batch_pod()
    name, text = ("cpu.max", "max 50000") if node.is_v2 else ("cpu.cfs_period_us", "50000")
    node.hierarchy.write(node.hierarchy.file(app, name), text)

    node.tick()

    assert limits(node, app)[1] == 75_000
    assert node.hierarchy.read(app, name).endswith("50000")


def test_d12_an_outside_write_is_undone_within_two_seconds(node):
    pod, *_ = node.batch_pod()
    node.tick(5)
    node.write(pod, Knob.CPU_LIMIT, "900000")

    node.tick()

    assert node.quota(pod) == 1500


def test_the_limits_of_a_running_pod_outlast_a_removal_and_a_closed_gate_but_not_force(either_driver):
    node = either_driver
    pod, *_ = node.batch_pod(*TWO)
    before = node.files()
    node.tick()

    node.tick(leaving=True)
    node.restart_agent(gates=())
    node.tick()
    assert node.quota(pod) == 1750

    node.tick(leaving=True, forced=True)
    assert (node.files(), list(node.state.glob("*.json"))) == (before, [])


@pytest.mark.parametrize("mode", ["dry_run", "observe_only"])
def test_a_dry_run_plans_the_same_writes_and_makes_none(node, mode):
    node.batch_pod(*TWO)
    before = node.files()
    node.restart_agent(**{mode: True})

    planned = node.tick().result.withheld

    assert (node.files(), RestoreRecord(node.state).entries) == (before, {})
    node.restart_agent()
    assert node.tick().result.changes == planned


def test_nothing_is_written_unrecorded_and_a_lasting_failure_is_reported(node):
    node.batch_pod()
    before, node.state = node.files(), node.state / "absent"
    node.restart_agent()
    teller = Teller("node1", heard := Heard())

    teller.tell(node.tick(), {}, now=0)
    assert heard.notices == []
    teller.tell(node.tick(), {}, now=PATIENCE_SECONDS)

    assert node.files() == before
    assert "cannot keep the restore record" in heard.notices[0].message


def test_a_cgroup_that_vanishes_or_refuses_costs_only_its_own_pod(node):
    gone, stubborn, fine = (node.batch_pod()[0] for _ in range(3))
    node.write(stubborn, Knob.CPU_LIMIT, "400000")
    node.write(stubborn, Knob.CPU_BURST, "400000")  # No quota may then be below it.
    snapshot = node.agent.sampler.tick(now=0).snapshot
    node.remove(gone)

    result = node.agent.controller.act(snapshot, now=0).result

    assert [(wish.directory, wish.knob) for wish in result.failures] == [(stubborn, Knob.CPU_LIMIT)]
    assert (node.quota(fine), limits(node, stubborn)[2]) == (1500, GI)


def test_use_is_read_from_the_pods_cgroup_and_the_quota_bites(node):
    pod, app, _ = node.batch_pod(container("app", limits=batch("200", "1Gi")))
    node.tick()
    node.start(app, sys.executable, "-S", "-c", "held = b'x' * (48 << 20)\nwhile True: pass")

    eventually(lambda: 48 * MI <= counters.read_cgroup(node.hierarchy, pod).memory_bytes < 96 * MI)
    started, before = time.monotonic(), counters.read_cgroup(node.hierarchy, pod)
    time.sleep(1.5)
    after, whole = counters.read_cgroup(node.hierarchy, pod), counters.read_node(node.hierarchy, Path("/proc"))
    cores = (after.cpu_nanoseconds - before.cpu_nanoseconds) / 1e9 / (time.monotonic() - started)

    assert 0 < cores < 0.3
    assert node.hierarchy.is_container
    assert after.cpu_nanoseconds <= whole.cpu_nanoseconds < after.cpu_nanoseconds + 10**9


def test_a_whole_machine_is_measured_from_proc():
    hierarchy = Hierarchy.at(Path("/sys/fs/cgroup"))
    if hierarchy.is_container:
        pytest.skip("this is a container, which is measured by its cgroup, as above")

    first = counters.read_node(hierarchy, Path("/proc"))

    kib = {line.split()[0]: int(line.split()[1]) for line in Path("/proc/meminfo").read_text().splitlines()}
    wanted = [(kib["MemTotal:"] - kib[spare]) * 1024 for spare in ("MemAvailable:", "MemFree:")]
    assert [first.memory_bytes, first.memory_with_cache_bytes] == pytest.approx(wanted, rel=0.1)
    assert eventually(lambda: counters.read_node(hierarchy, Path("/proc")).cpu_nanoseconds > first.cpu_nanoseconds)


def test_a_container_whose_native_limit_is_above_its_batch_one_can_still_start(node):
    pod, app, _ = node.batch_pod(container("app", limits=batch("500") | {"cpu": "2000m"}))
    node.tick()

    node.write(app, Knob.CPU_LIMIT, "200000")  # As the runtime does for each new container.
    node.tick()

    assert (node.quota(pod), node.quota(app)) == (500 if node.is_v2 else 2000, 500)
