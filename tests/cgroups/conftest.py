"""The agent's code on this kernel's real cgroups. tests/guest runs the same tests on cgroup v2."""

import os

import pytest

from koordctl.sandbox import cgroups
from tests.cgroups.node import Node
from tests.support import require


def _node(folder, *, systemd):
    require(os.geteuid() == 0, "root")
    with cgroups.temporary_group() as top:
        node = Node(top, folder, systemd=systemd)
        try:
            yield node
        finally:
            node.stop_all()


@pytest.fixture
def node(tmp_path):
    require(len(os.sched_getaffinity(0)) > 1, "two CPUs")
    yield from _node(tmp_path, systemd=False)


@pytest.fixture(params=["cgroupfs", "systemd"])
def either_driver(request, tmp_path):
    yield from _node(tmp_path, systemd=request.param == "systemd")
