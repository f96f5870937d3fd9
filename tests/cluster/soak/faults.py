"""Does to the sandbox what a fault's name says."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from koord.kube.client import Client
from koord.kube.errors import KubeError
from tests.cluster.actions import restart
from tests.cluster.soak.history import History
from tests.cluster.soak.machines import Machine
from tests.cluster.soak.schedule import FAULTS
from tests.support import eventually, run

LEASES = {
    "koord-manager": "koordinator-manager",
    "kube-scheduler": "koord-scheduler",
    "koord-extender": "koord-extender",
    "koord-descheduler": "koord-descheduler",
}
_LONGEST_RESTART_SECONDS = 320  # The kubelet's, for a container that keeps ending.


def leads(daemon, leases):
    holders = {each["metadata"]["name"]: each["spec"].get("holderIdentity") or "" for each in leases}
    return holders.get(LEASES.get(daemon.program), "").startswith(daemon.pod)


@dataclass
class Saboteur:
    client: Client
    machines: list[Machine]
    pods: History
    leases: History

    def inflict(self, fault):
        """Returns once the cause is gone. Recovering is up to the cluster."""
        verb, *target = fault.split()
        {"kill": self._kill, "hang": self._hang, "restart": self._restart, "cut": self._cut}[verb](
            FAULTS[fault], *target
        )

    def _running(self, program, node):
        def find():
            machines = (each for each in self.machines if node in (None, each.name))
            return [its for each in machines for its in each.daemons(self.pods.now()) if its.program == program]

        return eventually(find, _LONGEST_RESTART_SECONDS)

    def _kill(self, _seconds, program, node=None):
        """The leader, or else every replica."""
        replicas = self._running(program, node)
        _signal([each for each in replicas if leads(each, self.leases.now())] or replicas, signal.SIGKILL)

    def _hang(self, seconds, program, node):
        """The kubelet starts a dead container again at once, so it is frozen first, while pods arrive."""
        replicas = self._running(program, node)
        _signal(replicas, signal.SIGSTOP)
        time.sleep(seconds)
        _signal(replicas, signal.SIGKILL)

    def _restart(self, _seconds, service):
        if service == "etcd":  # A killed one leaves its socket, and the next would not listen there.
            Path(os.environ["KOORD_SANDBOX"], "localhost:2379").unlink(missing_ok=True)
        restart(service)
        eventually(self._is_serving, 120)

    def _is_serving(self):
        with suppress(KubeError):
            return self.client.send("GET", "/readyz") == b"ok"
        return False

    def _cut(self, seconds, node):
        """At the sandbox's end of the link, or the node would lose its routes. Only on-node has the sandbox's ip."""
        link = ("on-node", node, "nsenter", f"--net=/proc/{os.getpid()}/ns/net", "ip", "link", "set", node)
        run(*link, "down")
        try:
            time.sleep(seconds)
        finally:
            run(*link, "up")


def _signal(daemons, number):
    for pid in (its for each in daemons for its in each.pids):
        with suppress(ProcessLookupError):
            os.kill(pid, number)
