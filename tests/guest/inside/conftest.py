"""Tests that format disks and change the whole kernel. They run only inside the emulated machine."""

from pathlib import Path

import pytest

from koordctl.sandbox import cgroups
from nodeagent.facts.host import Host
from tests.cgroups.node import Node
from tests.guest import machine
from tests.support import run

collect_ignore_glob = [] if machine.is_this_one() else ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def _only_inside():
    """pytest collects an ignored file all the same if it is named."""
    if not machine.is_this_one():
        pytest.skip("runs only inside the emulated machine")


@pytest.fixture(scope="session")
def ext4(_only_inside, tmp_path_factory):
    """All of /dev/vda."""
    folder = tmp_path_factory.mktemp("ext4")
    run("mkfs.ext4", "-q", "-b4096", "-N1024", "-Jsize=8", "-Elazy_itable_init=0,nodiscard", "/dev/vda")
    run("mount", "-t", "ext4", "/dev/vda", folder)
    yield folder
    run("umount", folder)


@pytest.fixture
def node(_only_inside, tmp_path):
    """At the machine's own root, as on a real node."""
    (root := cgroups.current()).delegate()
    node = Node(root, tmp_path, systemd=False)
    node.restart_agent(host=Host(Path("/proc"), Path("/sys"), Path("/proc/sys"), shares_pids=True, owns_kernel=True))
    yield node
    node.stop_all()
    node.tick(leaving=True, forced=True)
    node.remove_all()
