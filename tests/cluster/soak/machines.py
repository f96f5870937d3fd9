"""What the real nodes' cgroups and processes show, read straight from their files."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.cluster.actions import IS_V2, OURS
from tests.cluster.migration.observer import uid

NODES = ("node1", "node2")
AGENT = "koordlet"
DAEMONS = ("koord-webhook", "koord-manager", "koord-extender", "koord-descheduler", AGENT, "koordlet-guard")
_PROGRAMS = (*DAEMONS, "kube-scheduler")
_UNLIMITED_BYTES = 2**60


class Limits(NamedTuple):
    """None is no limit."""

    millicores: int | None
    bytes: int | None


class Reading(NamedTuple):
    """Of a pod in the BestEffort tier in which a container runs."""

    at: float
    pod: str
    limits: Limits
    agent_seconds: float | None  # Since its process began. None while it is dead or frozen.
    starved_seconds: float = 0  # Of those, what its main thread, which starts it up, has spent waiting for a CPU.


class Daemon(NamedTuple):
    program: str
    node: str
    pod: str
    pids: tuple[int, ...]  # The first is the container's own.


class Weighing(NamedTuple):
    program: str
    pid: int
    age_seconds: float
    bytes: int
    leads: bool = False


def age_of(pid):
    """In seconds. None unless it is alive and not stopped."""
    with suppress(OSError):
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        if state not in "TZX":
            return time.clock_gettime(time.CLOCK_BOOTTIME) - int(fields[18]) / os.sysconf("SC_CLK_TCK")
    return None


def starvation_of(pid):
    with suppress(OSError):
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[1]) / 1e9
    return 0


def weigh(daemon, leads):
    """Files' pages come and go with the host's cache, so only anonymous ones count."""
    with suppress(OSError, IndexError):
        texts = [Path(f"/proc/{pid}/status").read_text() for pid in daemon.pids]
        size = sum(1024 * int(each.split("RssAnon:")[1].split()[0]) for each in texts)
        if (age := age_of(daemon.pids[0])) is not None:
            yield Weighing(daemon.program, daemon.pids[0], age, size, leads)


class Machine:
    def __init__(self, name):
        self.name, self._agent = name, None
        pid = Path(os.environ["KOORD_SANDBOX"], f"{name}.pid").read_text()
        self._root = Path(f"/proc/{pid}/root")

    def _folder(self, controller, directory):
        return self._root / "sys/fs/cgroup" / ("" if IS_V2 else controller) / "kubepods" / directory

    def _containers(self, directory):
        """The processes of each that has any. The pause container is one."""
        found = []
        with suppress(OSError):
            for each in os.scandir(self._folder("memory", directory)):
                with suppress(OSError):
                    if each.is_dir() and (pids := Path(each, "cgroup.procs").read_text().split()):
                        found.append(tuple(sorted(map(int, pids))))
        return found

    def daemons(self, pods):
        for pod in pods:
            if (pod["metadata"]["namespace"], pod["spec"].get("nodeName")) == (OURS, self.name):
                for pids in self._containers(f"burstable/pod{uid(pod)}"):
                    with suppress(OSError):
                        words = Path(f"/proc/{pids[0]}/cmdline").read_text().split("\0")
                        for program in {each.rpartition("/")[2] for each in words}.intersection(_PROGRAMS):
                            yield Daemon(program, self.name, pod["metadata"]["name"], pids)

    def limits(self, directory):
        """Raises OSError once it has gone."""
        cpu, memory = self._folder("cpu", directory), self._folder("memory", directory)
        if IS_V2:
            (quota, period), size = (cpu / "cpu.max").read_text().split(), (memory / "memory.max").read_text()
        else:
            quota, period = ((cpu / f"cpu.cfs_{each}_us").read_text().strip() for each in ("quota", "period"))
            size = (memory / "memory.limit_in_bytes").read_text()
        millicores = None if quota in ("max", "-1") else 1000 * int(quota) // int(period)
        return Limits(millicores, None if "max" in size or int(size) > _UNLIMITED_BYTES else int(size))

    def is_idle(self):
        return (self._folder("cpu", "besteffort") / "cpu.idle").read_text().strip() == "1"

    def readings(self, pods, clock):
        """The agent's age and the containers are read first, so that a slow reader never overstates a lapse."""
        if self._agent is None or age_of(self._agent) is None:
            self._agent = next((each.pids[0] for each in self.daemons(pods) if each.program == AGENT), None)
        for name in [each.name for each in self._folder("memory", "besteffort").glob("pod*")]:
            directory, age = f"besteffort/{name}", self._agent and age_of(self._agent)
            with suppress(OSError):
                if len(self._containers(directory)) > 1 and (limits := self.limits(directory)) == self.limits(
                    directory
                ):
                    is_up = age is not None and age_of(self._agent) is not None
                    agent = (age, starvation_of(self._agent)) if is_up else (None,)
                    yield Reading(clock(), name.removeprefix("pod"), limits, *agent)
