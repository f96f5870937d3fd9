"""The agent's cgroup code on this kernel's real cgroups. tests/guest runs the same tests on cgroup v2."""

import os
import subprocess
import sys
import time
from fractions import Fraction
from pathlib import Path

import pytest
from nodeagent.limits.enforcer import PATIENCE_SECONDS, Enforcer

from koordctl.sandbox import cgroups
from nodeagent.cgroups.discovery import Finder
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.cgroups.writer import Writer
from nodeagent.usage import counters
from tests.builders import GI, MI, batch, container, pod
from tests.support import eventually, require

UID = "0a1b2c3d-0000-4000-8000-123456789abc"
IDS = {"app": "a" * 64, "side": "b" * 64}
STATUS = {"containerStatuses": [{"name": name, "containerID": f"containerd://{id_}"} for name, id_ in IDS.items()]}
LAYOUTS = {
    "cgroupfs": (f"kubepods/besteffort/pod{UID}", "{}"),
    "systemd": (
        f"kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{UID.replace('-', '_')}.slice",
        "cri-containerd-{}.scope",
    ),
}
POD = pod(
    container("app", limits=batch("1500", "3Gi")),
    container("side", limits=batch("250", "512Mi")),
    uid=UID,
    status=STATUS,
)


class Node:
    """One pod's cgroups below a real cgroup of the test's own, and an agent for them."""

    def __init__(self, top, folder, driver):
        self.pod, pattern = LAYOUTS[driver]
        self.app, self.side = (f"{self.pod}/{pattern.format(id_)}" for id_ in IDS.values())
        group = top
        for name in self.pod.split("/"):
            group = group.child(name)
            group.delegate()
        self.app_group, _ = (group.child(Path(each).name) for each in (self.app, self.side))
        root = top.folders.get(cgroups.UNIFIED, folder / "root")
        if not top.is_v2:  # The test's cgroup is at another path in each hierarchy.
            root.mkdir()
            for controllers, path in top.folders.items():
                for controller in controllers.split(","):
                    (root / controller).symlink_to(path)
        self.hierarchy, self.state = Hierarchy.at(root), folder
        self.enforcer = Enforcer(Writer(self.hierarchy, RestoreRecord(folder)))

    def enforce(self, subject=POD, *, ratio=Fraction(1), now=0):
        return self.enforcer.enforce([subject], Finder(self.hierarchy).layout(now=0), ratio, now=now)

    def read(self, directory):
        """Weight, quota and memory limit. Unlimited is None."""
        v2 = self.hierarchy.version == 2
        names = (
            ("cpu.weight", "cpu.max", "memory.max")
            if v2
            else ("cpu.shares", "cpu.cfs_quota_us", "memory.limit_in_bytes")
        )
        words = (self.hierarchy.read(directory, name).split()[0] for name in names)
        return tuple(None if word in ("max", "-1") or int(word) > 2**62 else int(word) for word in words)

    def weight(self, shares, weight):
        return weight if self.hierarchy.version == 2 else shares


@pytest.fixture(params=LAYOUTS)
def node(request, tmp_path):
    require(os.geteuid() == 0, "root")
    with cgroups.temporary_group() as top:
        yield Node(top, tmp_path, request.param)


def test_limits_land_on_the_pod_and_its_containers_once(node):
    first, second = node.enforce(), node.enforce()

    assert node.read(node.app) == (node.weight(1536, 59), 150_000, 3 * GI)
    assert node.read(node.side) == (node.weight(256, 10), 25_000, 512 * MI)
    assert node.read(node.pod) == (node.weight(1792, 69), 175_000, 3_758_096_384)
    assert (len(first.changes), second.changes) == (9, [])


def test_quotas_go_down_and_up_again_in_an_order_that_the_kernel_accepts(node):
    for ratio, quotas in ((1, (175_000, 150_000)), (5, (35_000, 30_000)), (1, (175_000, 150_000))):
        node.enforce(ratio=Fraction(ratio))

        assert (node.read(node.pod)[1], node.read(node.app)[1]) == quotas


@pytest.mark.parametrize(
    ("limits", "quota", "memory"),
    [
        pytest.param(batch("1", "100000001"), 1000, 99_999_744, id="the least quota, and whole pages"),
        pytest.param(batch("1E", "1Ei"), 2**44 - 1, 2**60, id="the most that the kernel takes"),
        pytest.param({}, None, None, id="no limit means unlimited"),
    ],
)
def test_odd_amounts_are_written_once_too(node, limits, quota, memory):
    subject = pod(container("app", batch("1"), limits), uid=UID, status=STATUS)

    node.enforce(subject)

    assert node.read(node.app)[1:] == (quota, memory)
    assert node.enforce(subject).changes == []


def test_the_period_is_kept(node):
    name, text = ("cpu.max", "max 50000") if node.hierarchy.version == 2 else ("cpu.cfs_period_us", "50000")
    node.hierarchy.write(node.hierarchy.file(node.app, name), text)

    node.enforce()

    assert node.read(node.app)[1] == 75_000
    assert node.hierarchy.read(node.app, name).endswith("50000")


def test_the_record_holds_what_puts_everything_back(node):
    before = [node.read(each) for each in (node.pod, node.app, node.side)]
    node.enforce()

    for file, entry in RestoreRecord(node.state).entries.items():
        node.hierarchy.write(file, entry.original)

    assert [node.read(each) for each in (node.pod, node.app, node.side)] == before


def test_a_dry_run_plans_the_same_writes_and_makes_none(node):
    real, before = node.enforcer, node.read(node.pod)
    node.enforcer = Enforcer(Writer(node.hierarchy, RestoreRecord(node.state), dry_run=True))

    planned = node.enforce().changes

    assert (node.read(node.pod), RestoreRecord(node.state).entries) == (before, {})
    node.enforcer = real
    assert node.enforce().changes == planned


def test_nothing_is_written_unrecorded_and_a_lasting_failure_is_reported(node):
    before = node.read(node.pod)
    node.enforcer = Enforcer(Writer(node.hierarchy, RestoreRecord(node.state / "absent")))

    young, lasting = node.enforce(now=0), node.enforce(now=PATIENCE_SECONDS)

    assert node.read(node.pod) == before
    assert young.notices == [(POD, [])]
    assert "cannot keep the restore record" in lasting.notices[0][1][0].message


def test_use_is_read_from_the_pods_cgroup_and_the_quota_bites(node):
    node.enforce(pod(container("app", limits=batch("200", "1Gi")), uid=UID, status=STATUS))
    script = "import time; held = b'x' * (48 << 20); end = time.time() + 120\nwhile time.time() < end: pass"
    with subprocess.Popen(node.app_group.wrap([sys.executable, "-S", "-c", script])) as hog:
        try:
            eventually(lambda: 48 * MI <= counters.read_cgroup(node.hierarchy, node.pod).memory_bytes < 96 * MI)
            started, before = time.monotonic(), counters.read_cgroup(node.hierarchy, node.pod)
            time.sleep(1.5)
            after, whole = (
                counters.read_cgroup(node.hierarchy, node.pod),
                counters.read_node(node.hierarchy, Path("/proc")),
            )
            cores = (after.cpu_nanoseconds - before.cpu_nanoseconds) / 1e9 / (time.monotonic() - started)
        finally:
            hog.kill()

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
