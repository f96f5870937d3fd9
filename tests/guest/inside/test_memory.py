"""What the kernel does with the memory settings when memory runs short."""

import os
import sys
import time

import pytest

from tests.builders import MI, batch, container
from tests.cgroups.node import memory_qos
from tests.support import eventually, run

SERVICE_BYTES = 128 * MI
MACHINE_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


@pytest.fixture
def new_file(ext4, request):
    """It is all holes, which fill the page cache as data does, but spare the emulated disk."""

    def make(size):
        (path := ext4 / os.urandom(4).hex()).touch()
        os.truncate(path, size)
        request.addfinalizer(path.unlink)
        return path

    return make


def read(node, directory, file):
    node.finish(directory, "dd", f"if={file}", "of=/dev/null", "bs=1M")


def used(node, directory, *fields):
    stat = dict(map(str.split, node.hierarchy.read(directory, "memory.stat").splitlines()))
    return sum(int(stat[each]) for each in fields or ("active_file", "inactive_file"))


@pytest.mark.parametrize("field", ["minLimitPercent", "lowLimitPercent", None], ids=["min", "low", "off"])
def test_a_service_keeps_its_page_cache_beside_thrashing_batch_work_only_if_protected(node, new_file, field):
    if not (node.is_v2 or node.keeps_soft_limits()):
        pytest.skip("on v1 it takes a soft limit, which this kernel ignores")
    _, service, _ = node.memory_service("160Mi")
    _, job, _ = node.batch_pod(container(limits=batch("2000", "8Gi")))
    node.agent.configure(resourceQOSStrategy={"lsClass": memory_qos(**{field: 100})} if field else {})
    node.tick()
    read(node, service, new_file(SERVICE_BYTES))
    eventually(lambda: used(node, service) >= SERVICE_BYTES, 10)
    before, large = used(node, service), new_file(MACHINE_BYTES * 3 // 2)

    for _ in range(2):
        read(node, job, large)

    kept = used(node, service) / before
    print(f"\n{field or 'off'}: the service kept {kept:.1%} of {before // MI} MiB of page cache")
    assert kept > 0.9 if field else kept < 0.2


def test_background_reclaim_takes_cold_cache_down_to_the_watermark_and_no_other_memory(node, new_file):
    if not node.is_v2:
        pytest.skip("v1 has no memory.reclaim")
    (_, reader, _), (_, holder, _) = (node.memory_service("10Mi", "200Mi") for _ in range(2))
    node.agent.configure(resourceQOSStrategy={"lsClass": memory_qos(wmarkRatio=50, wmarkScalePermill=100)})
    node.tick()
    read(node, reader, new_file(160 * MI))
    hold = (sys.executable, "-c", f"import sys, time; held = b'x' * {120 * MI}; time.sleep(int(sys.argv[1]))")
    run("timeout", "60", *hold, "0")  # So that its files are in our cache, and not in the holder's.
    node.start(holder, *hold, "100")
    eventually(lambda: used(node, holder, "anon") > 120 * MI and used(node, reader) >= 160 * MI)
    time.sleep(2)  # The kernel's figures lag by up to that.
    reclaimer, held = node.agent.hands.reclaimer, used(node, holder, "anon", "active_file")
    before = int(node.hierarchy.read(reader, "memory.current"))

    reclaimer.reclaim(now=0)

    left = int(node.hierarchy.read(reader, "memory.current"))
    print(f"\n{left / MI:.1f} of {before / MI:.1f} MiB are left at a watermark of 80")
    assert left == pytest.approx(80 * MI, abs=2 * MI)
    assert reclaimer.reclaimed_bytes == pytest.approx(before - left, abs=MI)
    assert used(node, holder, "anon", "active_file") == held
    counted = reclaimer.reclaimed_bytes
    reclaimer.reclaim(now=1)
    assert reclaimer.reclaimed_bytes == counted
