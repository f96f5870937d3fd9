"""Topology and pinning, in an emulated machine with two NUMA nodes and sibling threads."""

import pytest

from tests.guest import machine


@pytest.mark.parametrize("version", [2, 1], ids=["v2", "v1"])
def test_the_topology_is_read_and_each_bind_policy_gives_the_right_cpus(version):
    command = f"{machine.PYTEST} -p no:hypothesispytest tests/guest/pinning_inside.py"

    code, output = machine.run(command, seconds=900, memory="1G", cgroup_version=version, numa=True)

    assert code == 0, output
    assert "3 passed" in output
