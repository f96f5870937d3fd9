from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.facts import disks
from nodeagent.facts.disks import Disk
from nodeagent.facts.host import Host
from tests.builders import container
from tests.snapshots import resident, write_files

SDA, SDB = Disk("8:0", "sda", uses_bfq=True), Disk("8:16", "sdb")
NVME, PATHS = Disk("259:0", "nvme0n1"), Disk("253:3", "dm-3")


def add(sys, path, number, *lower, files=None):
    """A path of two parts is a partition."""
    folder = sys / "devices" / path
    own = {"partition": "1"} if "/" in path else {"queue/scheduler": "[mq-deadline] bfq none"}
    write_files(folder, {"dev": number} | own | {f"slaves/{each}": "" for each in lower} | (files or {}))
    (sys / "class/block").mkdir(parents=True, exist_ok=True)
    (sys / "class/block" / folder.name).symlink_to(folder)


def mapped(name, uuid="LVM-abc"):
    return {"dm/name": name, "dm/uuid": uuid}


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    sys = tmp_path_factory.mktemp("sys")
    add(sys, "sda", "8:0", files={"queue/scheduler": "mq-deadline [bfq] none"})
    plain = {"sda/sda1": "8:1", "sdb": "8:16", "sdb/sdb1": "8:17", "sdc": "8:32", "sdd": "8:48"}
    for path, number in (plain | {"nvme0n1": "259:0", "nvme0n1/nvme0n1p2": "259:2", "cciss!c0d0": "104:0"}).items():
        add(sys, path, number)
    add(sys, "md0", "9:0", "sda1", "sdb1")
    add(sys, "md0/md0p1", "259:5")
    add(sys, "dm-0", "253:0", "nvme0n1p2", files=mapped("my--vg-my--lv"))
    add(sys, "dm-1", "253:1", "md0", files=mapped("my--vg-pool-tpool"))
    add(sys, "dm-2", "253:2", "dm-0", files=mapped("luks-home", "CRYPT-LUKS2-abc"))
    add(sys, "dm-3", "253:3", "sdc", "sdd", files=mapped("mpatha", "mpath-3600"))
    add(sys, "dm-4", "253:4", "dm-3", files=mapped("mpatha1", "part1-mpath-3600"))
    add(sys, "dm-5", "253:5", "dm-5", "gone", files=mapped("circle", ""))
    return disks.read(sys)


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        *((name, [SDB]) for name in ("/dev/sdb", "/dev/sdb1", "sdb1", " /dev/sdb ", "8:17")),
        ("/dev/sda1", [SDA]),
        ("/dev/nvme0n1p2", [NVME]),
        ("/dev/cciss/c0d0", [Disk("104:0", "cciss!c0d0")]),
        *((name, [SDA, SDB]) for name in ("/dev/md0", "/dev/md0p1")),
        *((name, [NVME]) for name in ("/dev/my-vg/my-lv", "/dev/mapper/my--vg-my--lv", "/dev/mapper/luks-home")),
        *((name, [PATHS]) for name in ("/dev/mapper/mpatha", "/dev/mapper/mpatha1")),
    ],
)
def test_a_device_leads_to_its_whole_disks(found, name, whole):
    assert list(found.of_device(name)) == whole


@pytest.mark.parametrize("name", ["", "/dev/sdz", "/dev/../dev/sda", "/dev/my-vg/pool", "/dev/mapper/circle"])
def test_any_other_name_is_refused(found, name):
    with pytest.raises(ValueError, match="this node has no block device"):
        found.of_device(name)


def test_a_volume_group_has_the_disks_of_all_its_volumes(found):
    assert found.groups == {"my-vg": (NVME, SDA, SDB)}


def test_a_machine_without_block_devices_has_no_disks(tmp_path):
    assert disks.read(tmp_path) == disks.Disks()


LVM_NAMES = st.from_regex(r"[a1_][a1_.+-]{0,6}", fullmatch=True)


@given(LVM_NAMES, LVM_NAMES, st.sampled_from(["", "-real"]))
def test_any_names_come_back_out_of_device_mappers_spelling(tmp_path_factory, group, volume, layer):
    sys = tmp_path_factory.mktemp("lvm")
    add(sys, "sdb", "8:16")
    add(sys, "dm-0", "253:0", "sdb", files=mapped(f"{group.replace('-', '--')}-{volume.replace('-', '--')}{layer}"))

    found = disks.read(sys)

    assert (found.groups, found.find(f"/dev/{group}/{volume}")) == ({group: (SDB,)}, () if layer else (SDB,))


def mount(place="/data", number="8:17", kind="ext4", source="/dev/sdb1"):
    return f"40 30 {number} /pods/x {place} rw,relatime shared:1 master:2 - {kind} {source} rw"


def find(folder, found, *mounts, path="/data", name="data", processes="7\n8", shares_pids=True, is_running=True):
    """Process 7 has just ended."""
    pod = resident("db", container("proxy"), container(volumeMounts=[{"name": "data", "mountPath": path}]))
    mountinfo = "\n".join([mount("/", "0:50", "overlay", "overlay"), *mounts])
    write_files(folder, {f"cgroup/{pod.containers['app']}/cgroup.procs": processes, "proc/8/mountinfo": mountinfo})
    host = Host(folder / "proc", folder / "sys", folder / "proc/sys", shares_pids)
    pod = pod if is_running else replace(pod, containers={})
    return disks.find_volume(found, Hierarchy(folder / "cgroup", 2), host, pod, name)


@pytest.mark.parametrize(
    ("path", "mounts", "whole"),
    [
        pytest.param("/data", [mount(), mount("/data/inner", "8:1")], (SDB,), id="a partition"),
        pytest.param("/data", [mount(), mount(number="8:1")], (SDA,), id="the last mount hides the first"),
        pytest.param("/data", [mount(number="9:0", source="/dev/root")], (SDA, SDB), id="an array"),
        pytest.param("/data", [mount("/data", "0:41", "btrfs", "/dev/mapper/luks-home")], (NVME,), id="btrfs"),
        pytest.param("/a - b\\040", [mount(r"/a\040-\040b\134040")], (SDB,), id="escapes"),
        pytest.param("/é\u2028", [mount("/é\u2028")], (SDB,), id="what the kernel does not escape"),
        pytest.param("data/", [mount()], (SDB,), id="a relative path"),
        pytest.param("//srv/../data", [mount()], (SDB,), id="an untidy path"),
        pytest.param("/var/run/db", [mount("/run/db")], (SDB,), id="the usual link"),
        pytest.param("/data", [mount(), "41 30 8:1 / /data"], (SDB,), id="a line cut short"),
    ],
)
def test_a_volume_is_found_by_what_its_container_has_mounted(tmp_path, found, path, mounts, whole):
    assert find(tmp_path, found, *mounts, path=path) == whole


@pytest.mark.parametrize(
    ("case", "answer"),
    [
        ({}, "volume 'data' is on no disk, but on tmpfs"),
        ({"path": "/srv"}, "volume 'data' is not mounted at '/srv', which may be a link"),
        ({"name": "logs"}, "no container mounts a volume 'logs'"),
        ({"shares_pids": False}, "finding a volume's disk needs agent.hostPID"),
        ({"processes": "7"}, ()),
        ({"is_running": False}, ()),
    ],
)
def test_a_volume_without_a_disk_says_why_unless_it_is_too_early(tmp_path, found, case, answer):
    assert find(tmp_path, found, mount("/data", "0:60", "tmpfs", "tmpfs"), **case) == answer
