"""test_locality.py runs these inside the machine, where CPUs 0-3 are node 0 and CPUs 4-7 node 1."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest

from koordctl.sandbox import cgroups
from nodeagent.locality import numa
from nodeagent.locality.mover import Mover
from tests.builders import MI
from tests.cgroups.node import Node
from tests.guest import machine
from tests.nearby import Heard, asking, surroundings
from tests.support import eventually

pytestmark = pytest.mark.skipif(not machine.is_this_one(), reason="runs only inside the emulated machine")

# It keeps counting in every page, and compares each with what it must hold. It answers a line with its rounds so far.
WORKER = """
import _random, mmap, os, select, sys
pages, noise = int(sys.argv[1]) // 4096, _random.Random(1).getrandbits(8 * 8192).to_bytes(8192, "big")
held = mmap.mmap(-1, pages * 4096, mmap.MAP_PRIVATE)
def page(number, round): return (number << 32 | round).to_bytes(8, "big") + noise[number % 4096 :][:4088]
for number in range(pages): held.write(page(number, 0))
if sys.argv[2] == "forks" and os.fork() == 0: select.select([], [], [], 600)
if sys.argv[2] != "writes": print(0, flush=True); select.select([], [], [], 600)
for round in range(10**6):
    if round == 0 or (select.select([0], [], [], 0)[0] and os.read(0, 1)): print(round, flush=True)
    for number in range(pages):
        assert held[number * 4096 : number * 4096 + 4096] == page(number, round)
        held[number * 4096 : number * 4096 + 8] = (number << 32 | round + 1).to_bytes(8, "big")
"""


class Scene:
    def __init__(self, node, stack):
        self.node, self.events, self._stack = node, Heard(), stack
        self.now = 0

    def pin(self, directory, cpus):
        self.node.hierarchy.write(self.node.hierarchy.file(directory, "cpuset.cpus"), cpus)

    def hold(self, directory, cpus, size, manner):
        """The kernel gives it memory on the node of those CPUs."""
        self.pin(directory, cpus)
        command = self.node.group(directory).wrap([sys.executable, "-ISc", WORKER, str(size), manner])
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._stack.callback(self.end, process, directory)
        assert process.stdout.readline() == b"0\n"
        time.sleep(2)  # The kernel's figures lag by up to that.
        return process

    def end(self, process, directory):
        for each in self.node.hierarchy.members(directory):
            os.kill(each, signal.SIGKILL)
        process.communicate()
        eventually(lambda: not list(self.node.hierarchy.members(directory)))

    def errand(self):
        snapshot, agent = self.node.tick().plan.snapshot, self.node.agent
        around = surroundings(
            self.events, agent.writer, self.node.state, snapshot=lambda: snapshot, slo=lambda: agent.slo
        )
        return Mover(around, clock=lambda: time.monotonic() + self.now)

    def hear(self, mover, meanwhile=lambda: None):
        """It runs as in the agent, on a thread of its own."""
        stop = threading.Event()
        (thread := threading.Thread(target=mover.run, args=(stop,))).start()
        try:
            deadline = time.monotonic() + 120
            while not self.events.notices and time.monotonic() < deadline:
                meanwhile()
                time.sleep(0.02)
            (notice,) = self.events.take()
        finally:
            stop.set()
            thread.join()
        print(f"\n{notice.reason}: {notice.message}")
        return notice


@pytest.fixture
def scene(tmp_path):
    (root := cgroups.current()).delegate()
    Path("/proc/sys/kernel/numa_balancing").write_text("0")  # Or the kernel might do the work for us.
    node = Node(root, tmp_path, systemd=False)
    with ExitStack() as stack:
        yield Scene(node, stack)
    node.tick(leaving=True, forced=True)
    node.remove_all()


def pages_by_node(process, kind=""):
    """As the process's own page tables have it, which the errand does not read."""
    found = Counter()
    for line in Path(f"/proc/{process.pid}/numa_maps").read_text().splitlines():
        found += {int(node): int(pages) for node, pages in re.findall(r" N(\d+)=(\d+)", line) if kind in line}
    return found


def share(process, node, kind=""):
    found = pages_by_node(process, kind)
    return found[node] / found.total()


def rounds(process):
    process.stdin.write(b"\n")
    return int(process.stdout.readline())


def test_a_live_process_on_the_wrong_node_ends_local_with_its_data_intact(scene):
    _, app, _ = scene.node.service(annotations=asking())
    process = scene.hold(app, "4-5", 192 * MI, "writes")
    scene.pin(app, "0-1")
    rounds(process)
    before, seen = share(process, 0), set()

    notice = scene.hear(scene.errand(), lambda: seen.add(numa.memory_of(scene.node.hierarchy, app).held[0]))

    after, done = share(process, 0), rounds(process)
    print(f"by its page tables, {before:.1%} was local and {after:.1%} is")
    assert before < 0.05
    assert after >= 0.95
    assert (notice.reason, notice.warning) == ("MemoryLocalityCompleted", False)
    assert "from node 1 to node 0" in notice.message
    was, now = map(float, re.search(r"was ([\d.]+)% and is ([\d.]+)%", notice.message).groups())
    assert was < 5
    assert now >= 95
    assert rounds(process) > done  # So it has compared every page since.
    assert any(20 * MI < each < 170 * MI for each in seen)  # So this thread ran in the middle of the one call.
    restarted = scene.errand()
    for _ in range(3):
        scene.now += 3600
        restarted.step(threading.Event())
    assert scene.events.take() == []


def test_a_move_that_would_not_fit_waits_for_room(scene):
    (_, app, _), (_, other, _) = scene.node.service(), scene.node.service(annotations=asking("none"))
    scene.node.agent.configure(resourceQOSStrategy={"lsClass": {"memoryLocality": {"policy": "BestEffort"}}})
    process = scene.hold(app, "0-1", 96 * MI, "sleeps")
    scene.pin(app, "4-5")
    hog = scene.hold(other, "6-7", numa.room(Path("/proc"))[1] - 48 * MI, "sleeps")
    mover, before = scene.errand(), pages_by_node(process, "anon=")

    notice = scene.hear(mover)

    assert notice.reason == "MemoryLocalitySkipped"
    assert re.search(r"from node 0 would not fit in the [\d.]+Mi that node 1 can spare", notice.message)
    assert pages_by_node(process, "anon=") == before
    hog.kill()
    hog.wait()
    scene.now += 600
    assert scene.hear(mover).reason == "MemoryLocalityCompleted"
    assert share(process, 1, "anon=") >= 0.95


def test_pages_that_two_processes_map_stay_even_for_an_agent_with_every_capability(scene):
    _, app, _ = scene.node.service(annotations=asking())
    process = scene.hold(app, "4-5", 48 * MI, "forks")
    scene.pin(app, "0-1")

    notice = scene.hear(scene.errand())

    assert pages_by_node(process, "anon=")[1] * 4096 >= 48 * MI
    assert int(re.search(r"(\d+) remote pages left", notice.message)[1]) * 4096 >= 48 * MI
    assert "shared pages and unmapped page cache stay" in notice.message
