"""Memory QoS, disk QoS and system-config at work, in an emulated machine with disks and little memory."""

import pytest

from tests.guest import machine


@pytest.mark.parametrize("version", [2, 1], ids=["v2", "v1"])
def test_memory_disks_and_the_kernels_settings(version):
    command = f"{machine.PYTEST} -s tests/guest/inside"

    code, output = machine.run(command, seconds=1200, memory="640M", cgroup_version=version, disks=2)

    assert code == 0, output
