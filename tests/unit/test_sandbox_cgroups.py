from pathlib import Path

import pytest

from koordctl.errors import UserError
from koordctl.sandbox.cgroups import own_group

V1 = """\
30 25 0:26 {root} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct
31 25 0:27 {root} /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory
32 25 0:28 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw
"""
MEMBER = "3:cpu,cpuacct:/docker/1\n2:memory:/docker/1\n1:rdma:/\n0::/\n"


@pytest.mark.parametrize(
    ("cgroups", "mounts", "folders"),
    [
        pytest.param(MEMBER, V1.format(root="/"), ["cpu,cpuacct/docker/1", "memory/docker/1"], id="hybrid"),
        pytest.param(MEMBER, V1.format(root="/docker/1"), ["cpu,cpuacct", "memory"], id="in a container"),
        pytest.param(
            "0::/user.slice/a.scope\n", "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 x rw\n", ["user.slice/a.scope"], id="v2"
        ),
    ],
)
def test_the_callers_own_cgroup(cgroups, mounts, folders):
    assert list(own_group(cgroups, mounts).folders.values()) == [Path("/sys/fs/cgroup", each) for each in folders]


def test_no_cgroups_says_what_to_do():
    with pytest.raises(UserError, match="--simulate-nodes"):
        own_group("0::/\n", "1 0 8:1 / / rw - ext4 /dev/sda rw\n")
