"""The same tests and the same demo as on this machine, in an emulated one with cgroup v2."""

import compileall
import shlex
import sys

from tests.builders import ROOT
from tests.demo_output import ADMISSION, V2_LIMITS, assert_shows
from tests.guest import machine
from tests.guest.machine import PYTEST
from tests.support import KOORDCTL, koordctl, require


def test_the_agents_cgroup_code():
    command = f"test -e /sys/fs/cgroup/cgroup.controllers && {PYTEST} tests/cgroups"

    code, output = machine.run(command, seconds=1800, disks=1)

    assert code == 0, output


def test_a_cgroup_that_holds_processes_as_in_a_container_is_used_and_put_back():
    script = f"""set -e; cd /sys/fs/cgroup
        echo +cpu +cpuset +io +memory +pids >cgroup.subtree_control
        mkdir box; echo $$ >box/cgroup.procs; cd - >/dev/null
        {PYTEST} tests/cgroups -k 'once and cgroupfs or own_throttles and cgroupfs'
        echo "left: [$(find /sys/fs/cgroup/box -mindepth 1 -type d; cat /sys/fs/cgroup/box/cgroup.subtree_control)]"
        cat /proc/self/cgroup"""

    code, output = machine.run(script, seconds=600, disks=1)

    assert code == 0, output
    assert "left: []\n0::/box\n" in output


def test_the_whole_sandbox_under_systemd():
    require(machine.SYSTEMD.exists(), "systemd")
    koordctl("sandbox", "run", "--nodes=1", "--", "true", timeout=900)  # The emulated machine can fetch nothing.
    # The emulator is short of CPU throughout, and its API server can take many seconds to answer.
    for package in ROOT.glob("*/__init__.py"):
        assert compileall.compile_dir(package.parent, quiet=1)
    lighter = "--set=webhook.replicas=1,manager.replicas=1,scheduler.replicas=1,leaseSeconds=120"
    demo = [
        *KOORDCTL,
        "sandbox",
        "run",
        "--timeout=2400",
        "--nodes=1",
        "--no-vela",  # vela has a timeout of its own, which an emulated machine can exceed.
        lighter,
        "--",
        sys.executable,
        "scripts/demo.py",
        "--patience=900",
    ]
    leftovers = "sleep 5 && echo left: $(find /sys/fs/cgroup -name 'koord-*')"

    code, output = machine.run(f"{shlex.join(demo)} && {leftovers}", seconds=3600, memory="10G", cpus=4, systemd=True)

    assert code == 0, output
    assert_shows(output, ADMISSION, V2_LIMITS)
    assert "left:\n" in output
