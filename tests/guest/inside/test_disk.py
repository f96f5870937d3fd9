"""Throttles, weights and the cost model on /dev/vda and /dev/vdb, and volumes made of them."""

import fcntl
import json
import re
import struct
import time
from pathlib import Path

import pytest

from koord.api import names
from nodeagent.facts import disks
from tests.builders import MI, batch, container
from tests.cgroups.node import block, disk_number, disk_qos, feature
from tests.support import eventually, run

READ_PARTITIONS = 0x125F  # BLKRRPART.
MODEL = {"enableUserModel": True, "modelReadBPS": 10**8, "modelWriteBPS": 2 * 10**8} | {
    f"model{kind}IOPS": rate
    for kind, rate in {"ReadSeq": 1000, "ReadRand": 2000, "WriteSeq": 3000, "WriteRand": 4000}.items()
}


def seconds_of_dd(node, directory, *operands):
    """By its own clock, which leaves out its start and includes its fsync."""
    return float(re.search(r"copied, ([\d.]+) s", node.finish(directory, "dd", *operands).stderr)[1])


def rows(node, directory, name):
    return node.hierarchy.read(directory, name).splitlines()


def assert_settles_and_is_restored(node, first):
    assert node.tick(6).result.failures == {}
    assert [node.tick().result.changes for _ in range(6)] == [[]] * 6
    node.agent.configure()
    assert node.tick().result.stuck == {}
    assert node.files("kubepods") == first
    assert node.tick(leaving=True, forced=True).result.stuck == {}
    assert node.agent.writer.record.entries == {}


@pytest.mark.parametrize(
    ("field", "rate", "operands"),
    [
        pytest.param("writeBPS", 4 * MI, "if=/dev/zero of={} bs=256K count=80 oflag=direct", id="direct writes"),
        pytest.param("writeBPS", 2 * MI, "if=/dev/zero of={} bs=256K count=64 conv=fsync", id="buffered writes"),
        pytest.param("readBPS", 4 * MI, "if=/dev/vda of=/dev/null bs=256K count=80 iflag=direct", id="reads"),
        pytest.param("writeIOPS", 50, "if=/dev/zero of={} bs=4K count=250 oflag=direct", id="write operations"),
    ],
)
def test_a_container_holds_the_rate_of_its_tier(node, ext4, field, rate, operands):
    if "fsync" in operands and not node.is_v2:
        pytest.skip("v1 charges most buffered writes to no cgroup")
    _, job, _ = node.batch_pod()
    node.agent.configure(resourceQOSStrategy={"beClass": disk_qos(block("/dev/vda", **{field: rate}))})
    node.tick()
    (file := ext4 / "written").unlink(missing_ok=True)
    amount = int(re.search(r"count=(\d+)", operands)[1]) * (2**18 if field.endswith("BPS") else 1)

    found = amount / seconds_of_dd(node, job, *operands.format(file).split())

    print(f"\n{field} {rate}, {operands.split()[-1]}: {found:.0f} a second, or {found / rate:.1%}")
    assert found == pytest.approx(rate, rel=0.15)


def test_a_container_holds_the_rate_of_its_pod_until_that_is_lifted(node, ext4):
    asked = {names.DISK_QOS: json.dumps({"blocks": [block("/dev/vda", writeBPS=4 * MI)]})}
    _, app, _ = node.service(annotations=asked)
    operands = ("if=/dev/zero", f"of={ext4}/pod", "bs=256K", "count=80", "oflag=direct")
    node.tick()
    held = 20 / seconds_of_dd(node, app, *operands)

    node.tick(leaving=True)

    free = 20 / seconds_of_dd(node, app, *operands)
    print(f"\na pod's 4 MiB/s: {held:.2f} MiB/s, and then {free:.1f}")
    assert held == pytest.approx(4, rel=0.15)
    assert free > 2 * held


@pytest.fixture(scope="module")
def volume():
    """Volume my-data of group fast-disks, as LVM would name it, on the first partition of vdb."""
    with Path("/dev/vdb").open("r+b", buffering=0) as disk:
        disk.write((bytes(446) + struct.pack("<4xB3xII", 0x8E, 2048, 65536)).ljust(510, b"\0") + b"\x55\xaa")
        fcntl.ioctl(disk, READ_PARTITIONS)
    run("/guest/modprobe", "dm-mod")
    name, table = "fast--disks-my--data", "0 65536 linear /dev/vdb1 0"
    run("dmsetup", "create", name, "--noudevsync", "--uuid", f"LVM-{'a' * 64}", "--table", table)
    run("mkfs.ext4", "-q", "/dev/dm-0")
    yield "/dev/dm-0"
    run("dmsetup", "remove", "--noudevsync", "--retry", name)


def test_a_partition_a_volume_and_its_group_stand_for_the_whole_disk(node, volume):
    found, whole = disks.read(Path("/sys")), disks.Disk(disk_number("vdb"), "vdb")
    paths = ("/dev/vdb", "/dev/vdb1", volume, "/dev/mapper/fast--disks-my--data", "/dev/fast-disks/my-data")
    assert [found.of_device(each) for each in paths] == [(whole,)] * len(paths)
    blocks = block("fast-disks", "volumegroup", readBPS=MI), block("/dev/vdb1", writeIOPS=70)
    node.agent.configure(resourceQOSStrategy={"beClass": disk_qos(*blocks)})

    node.tick()

    assert node.throttles(node.batch_tier) == {whole.number: {"rbps": MI, "wiops": 70}}


def test_a_pods_volume_is_found_by_what_its_container_has_mounted(node, volume, tmp_path):
    (place := tmp_path / "my data").mkdir()
    app = container(limits=batch("1000", "1Gi"), volumeMounts=[{"name": "data", "mountPath": str(place)}])
    asked = {names.DISK_QOS: json.dumps({"blocks": [block("data", "podvolume", writeBPS=MI)]})}
    pod, directory, _ = node.batch_pod(app, annotations=asked)
    node.tick()
    assert node.throttles(pod) == {}
    script = 'mount -t ext4 "$0" "$1" && touch "$2" && exec sleep 100'
    node.start(directory, "unshare", "--mount", "sh", "-c", script, volume, str(place), str(tmp_path / "mounted"))
    eventually((tmp_path / "mounted").exists)

    node.tick(6)

    assert node.throttles(pod) == {disk_number("vdb"): {"wbps": MI}}


@pytest.fixture
def _bfq():
    run("/guest/modprobe", "bfq")
    (queue := Path("/sys/block/vdb/queue")).joinpath("scheduler").write_text("bfq")
    (queue / "iosched/low_latency").write_text("0")  # Or a process that has just started would outweigh all.
    yield
    (queue / "scheduler").write_text("none")


@pytest.mark.usefixtures("_bfq")
def test_batch_work_gets_little_of_a_busy_disk_and_its_share_again_when_the_weight_goes(node):
    readers = node.batch_pod()[1], node.service()[1]
    for each in readers:
        node.start(each, "sh", "-c", "while :; do dd if=/dev/vdb of=/dev/null bs=16K iflag=direct status=none; done")

    def bytes_read(directory):
        texts = (Path(f"/proc/{each}/io").read_text() for each in node.hierarchy.members(directory))
        return sum(int(re.search(r"read_bytes: (\d+)", each)[1]) for each in texts)

    def batch_share():
        before = list(map(bytes_read, readers))
        time.sleep(4)
        ours, theirs = (bytes_read(each) - start for each, start in zip(readers, before, strict=True))
        print(f"\nbatch work reads {ours / (ours + theirs):.1%}")
        return ours / (ours + theirs)

    # A reader that waits for a CPU loses its turn at the disk, so on a busy machine one measurement may be off.
    node.agent.configure(resourceQOSStrategy={"beClass": disk_qos(block("/dev/vdb", ioWeightPercent=5))})
    assert feature(node.tick(), "DiskQoS").mechanism == "bfqWeight"
    eventually(lambda: batch_share() < 0.15)

    node.agent.configure()
    node.tick()
    eventually(lambda: batch_share() > 0.4)


@pytest.mark.usefixtures("_bfq")
def test_a_weight_goes_to_bfq_where_that_schedules_the_disk(node):
    first = node.files("kubepods")
    node.agent.configure(resourceQOSStrategy={"beClass": disk_qos(block("/dev/vdb", ioWeightPercent=40))})

    assert feature(node.tick(), "DiskQoS").mechanism == "bfqWeight"

    name = "io.bfq.weight" if node.is_v2 else "blkio.bfq.weight_device"
    assert rows(node, node.batch_tier, name) == ["default 100", f"{disk_number('vdb')} 40"]
    assert_settles_and_is_restored(node, first)


@pytest.mark.parametrize("earlier", ["", "enable=1 ctrl=user rpct=80.00 rlat=900"], ids=["off", "set by a person"])
def test_a_weight_goes_to_iocost_with_its_targets_and_model(node, earlier):
    if not node.is_v2:
        pytest.skip("v1 has no iocost")
    number, first = disk_number("vdb"), node.files("kubepods")
    # A disk has no rows until they are first written, and then keeps them.
    if earlier:
        node.hierarchy.write("io.cost.qos", f"{number} {earlier}")
    before = rows(node, "", "io.cost.qos"), rows(node, "", "io.cost.model")
    root = block("/dev/vdb", readLatency=2000, writeLatencyPercent=90, **MODEL)
    node.agent.configure(
        resourceQOSStrategy={"cgroupRoot": disk_qos(root), "beClass": disk_qos(block("/dev/vdb", ioWeightPercent=40))}
    )

    assert node.tick().result.failures == {}

    targets = "enable=1 ctrl=user rpct=95.00 rlat=2000 wpct=90.00 wlat=3000"
    model = "rbps=100000000 rseqiops=1000 rrandiops=2000 wbps=200000000 wseqiops=3000 wrandiops=4000"
    assert rows(node, "", "io.cost.qos")[0].startswith(f"{number} {targets} ")
    assert rows(node, "", "io.cost.model") == [f"{number} ctrl=user model=linear {model}"]
    assert rows(node, node.batch_tier, "io.weight") == ["default 100", f"{number} 40"]
    assert_settles_and_is_restored(node, first)
    after = rows(node, "", "io.cost.qos"), rows(node, "", "io.cost.model")
    if earlier:
        assert after == before
    else:
        assert after[0][0].startswith(f"{number} enable=0 ctrl=auto ")
        assert after[1][0].startswith(f"{number} ctrl=auto ")
