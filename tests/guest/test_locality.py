"""Nearby memory access, in an emulated machine with two NUMA nodes."""

import pytest

from tests.guest import machine


@pytest.mark.parametrize("version", [2, 1], ids=["v2", "v1"])
def test_memory_is_moved_to_a_containers_own_node(version):
    command = f"{machine.PYTEST} -s -p no:hypothesispytest tests/guest/locality_inside.py"

    code, output = machine.run(command, seconds=900, memory="1536M", cgroup_version=version, numa=True)

    assert code == 0, output
    assert "3 passed" in output
