"""koordlet-guard, the other half. It clears cpu.idle unless the agent and the kubelet both answer.

It is a process of its own, in a container of its own, and needs neither the API server nor the agent's libraries.
"""

import argparse
import select
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from koord.runtime import logs
from nodeagent.cgroups.hierarchy import Hierarchy
from nodeagent.cgroups.record import RestoreRecord
from nodeagent.idle import flag
from nodeagent.idle.kubelet import KubeletLine

_AFTER_A_LOSS = (0.05, 0.1, 0.25, 0.5, 1.0)  # The agent may yet make a write that it had decided on.
_IDLE_SECONDS = 60.0


def serve(listener: socket.socket, clear: Callable[[str], None]) -> None:
    """It never returns."""
    pauses = list(_AFTER_A_LOSS)
    while True:
        clear("the agent does not answer")
        if select.select([listener], [], [], pauses.pop(0) if pauses else _IDLE_SECONDS)[0]:
            kubelet = KubeletLine()
            with suppress(OSError, ValueError), listener.accept()[0] as agent:
                _attend(agent, kubelet, clear)
            kubelet.close()
            pauses = list(_AFTER_A_LOSS)


def _attend(agent: socket.socket, kubelet: KubeletLine, clear: Callable[[str], None]) -> None:
    """Returns once the agent has gone, or has been silent for too long."""
    while ready := select.select([agent, *kubelet.sockets], [], [], flag.PATIENCE_SECONDS)[0]:
        if ready != [agent]:
            kubelet.close()
            clear("the kubelet hung up")
            continue
        if not (message := agent.recv(256)):
            return
        host, port = message.decode().split()
        if not (answers := kubelet.check((host, int(port)), hung_up=False)):
            clear("the kubelet does not answer")
        agent.send(flag.KUBELET_ANSWERS if answers else flag.KUBELET_SILENT)


def _clear(hierarchy: Hierarchy, state_dir: Path, why: str) -> None:
    flag.clear(hierarchy, RestoreRecord(state_dir).entries, why)


def main() -> None:
    parser = argparse.ArgumentParser(
        "koordlet-guard", description=__doc__.partition("\n")[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--cgroup-root-dir", type=Path, default="/sys/fs/cgroup", help="the node's cgroups")
    parser.add_argument("--state-dir", type=Path, default="/run/koordinator", help="has the restore record")
    parser.add_argument("--guard-dir", type=Path, default="/run/koordlet", help="a folder shared with the agent")
    options = parser.parse_args()
    logs.configure("info")
    clear = partial(_clear, Hierarchy.at(options.cgroup_root_dir), options.state_dir)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    path = options.guard_dir / flag.SOCKET_NAME
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            try:
                path.unlink(missing_ok=True)
                listener.bind(str(path))
            except OSError as error:
                parser.error(f"cannot listen at {path}: {error}")
            listener.listen()
            serve(listener, clear)
    finally:
        clear("the guard is stopping")


if __name__ == "__main__":
    main()
