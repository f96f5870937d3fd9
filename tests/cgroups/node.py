"""Pods' cgroups below a real cgroup of the test's own, and an agent for them."""

import os
import signal
import subprocess
import time
import uuid
from contextlib import suppress
from pathlib import Path

from benchmarks.tree import Core, Tree
from nodeagent.cgroups import knobs
from nodeagent.cgroups.knobs import Knob
from tests.builders import BE, batch, container, pod_in
from tests.support import eventually, require, run

BUSY = "while :; do :; done"
ALL_CPUS = frozenset(os.sched_getaffinity(0))
# With a ceiling of nothing, the budget is the least that a policy gives.
NO_ROOM = {"enable": True, "cpuSuppressThresholdPercent": 0}
IDLE = {"beClass": {"cpuQOS": {"enable": True, "schedIdle": 1}}}
_FILES = (  # How their names begin.
    *("cpu.shares", "cpu.weight", "cpu.cfs_", "cpu.max", "cpu.idle", "cpu.bvt_warp_ns", "cpuset.cpus"),
    *("memory.limit_in", "memory.memsw.limit_in", "memory.soft_limit_in", "memory.oom.group"),
    *("memory.min", "memory.low", "memory.high", "memory.max"),
    *("memory.wmark_ratio", "memory.wmark_scale", "memory.wmark_min", "memory.pagecache_limit"),
    *("memory.priority", "memory.use_priority_oom"),
    *("blkio.throttle.read_", "blkio.throttle.write_", "blkio.bfq.weight", "blkio.cost."),
    *("io.max", "io.weight", "io.bfq.weight", "io.cost."),
)
_V1_THROTTLES = {"rbps": "read_bps", "wbps": "write_bps", "riops": "read_iops", "wiops": "write_iops"}


class Node(Tree):
    def __init__(self, top, folder, *, systemd):
        super().__init__(top, folder, systemd=systemd)
        self.state, self.is_v2, self.batch_tier = folder, top.is_v2, self.tier("besteffort")
        self.agent, self.now, self._processes = Core(self, folder), 0.0, []

    def batch_pod(self, *containers, **fields):
        containers = containers or [container(limits=batch("1500", "1Gi"))]
        return self.add(_pod(*containers, labels=BE, **fields), "besteffort")

    def service(self, limit=None, **fields):
        limits = {"cpu": f"{limit}m"} if limit else None
        return self.add(_pod(container(requests={"cpu": "10m"}, limits=limits), **fields), "burstable")

    def memory_service(self, request, limit=None, **fields):
        app = container(requests={"memory": request}, limits={"memory": limit} if limit else None)
        return self.add(_pod(app, **fields), "burstable")

    def restart_agent(self, **options):
        slo, self.agent = self.agent.slo, Core(self, self.state, **options)
        self.agent.slo = slo

    def tick(self, times=1, **options):
        """On a clock of its own, on which each is two seconds after the last."""
        for _ in range(times):
            self.now += 2
            done = self.agent.tick(self.now, **options)[1]
        return done

    def live_tick(self, pause=0.5):
        time.sleep(pause)
        return self.agent.tick(time.monotonic())[1]

    def start(self, directory, *command):
        command = self.group(directory).wrap(["timeout", "120", *(command or ("sh", "-c", BUSY))])
        self._processes.append(process := subprocess.Popen(command, start_new_session=True))
        while not list(self.hierarchy.members(directory)):
            assert process.poll() is None
            time.sleep(0.01)
        return process

    def finish(self, directory, *command):
        return run(*self.group(directory).wrap(["env", "LC_ALL=C", *command]))

    def remove_all(self):
        """For a tree whose top stays. A cgroup is busy while a process is still dying in it."""

        def is_gone(top):
            for folder, _, _ in os.walk(top, topdown=False):
                with suppress(OSError):
                    Path(folder).rmdir()
            return not top.exists()

        eventually(lambda: all(map(is_gone, self.group(self.batch_tier.partition("/")[0]).folders.values())))

    def stop(self, process):
        self._processes.remove(process)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop_all(self):
        while self._processes:
            self.stop(self._processes[-1])

    def cpus(self, directory):
        return knobs.effective_cpus(self.hierarchy, directory)

    def quota(self, directory):
        """In millicores. Unlimited is None."""
        return knobs.quota_millicores(self.read(directory, Knob.CPU_LIMIT), knobs.period_of(self.hierarchy, directory))

    def keeps_soft_limits(self):
        first = self.read(self.batch_tier, Knob.SOFT_LIMIT)
        self.write(self.batch_tier, Knob.SOFT_LIMIT, "0")
        found = self.read(self.batch_tier, Knob.SOFT_LIMIT)
        self.write(self.batch_tier, Knob.SOFT_LIMIT, first)
        return found == "0"

    def throttles(self, directory):
        """By disk, under v2's names. It reads the kernel's text without the agent's help."""
        found = {}
        if self.is_v2:
            for disk, *words in map(str.split, self.hierarchy.read(directory, "io.max").splitlines()):
                found[disk] = {name: int(rate) for name, rate in (each.split("=") for each in words) if rate != "max"}
        else:
            for name, file in _V1_THROTTLES.items():
                for row in self.hierarchy.read(directory, f"blkio.throttle.{file}_device").splitlines():
                    found.setdefault(row.split()[0], {})[name] = int(row.split()[1])
        return found

    def files(self, *below):
        """What every file holds that the agent might write."""
        folders = {folder for directory in below or [""] for folder in self.group(directory).folders.values()}
        found = (each for folder in folders for each in folder.rglob("*") if each.name.startswith(_FILES))
        return {each: each.read_text() for each in found if not each.name.endswith(("effective", "usage_in_bytes"))}


def memory_qos(**fields):
    return {"memoryQOS": {"enable": True, **fields}}


def disk_qos(*blocks):
    return {"blkioQOS": {"enable": True, "blocks": list(blocks)}}


def block(name, kind="device", **limits):
    return {"name": name, "type": kind, "ioCfg": limits}


def any_disk():
    """The name of a whole one."""
    found = [
        each.parent.name for each in sorted(Path("/sys/block").glob("*/dev")) if not any(each.parent.glob("slaves/*"))
    ]
    require(found, "a disk")
    return found[0]


def disk_number(name):
    return Path("/sys/block", name, "dev").read_text().strip()


def feature(done, name):
    return next(each for each in done.features if each.name == name)


def _pod(*containers, **fields):
    return pod_in("default", *containers, name=uuid.uuid4().hex[:8], metadata={"uid": str(uuid.uuid4())}, **fields)
