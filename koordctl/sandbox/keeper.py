"""Makes what the cluster needs on the host, and removes it once the lifeline closes or the cluster dies.

It runs in a session of its own, so that it outlives a Ctrl-C, or a crash of koordctl.
"""

import os
import select
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

from msgspec import structs

from koordctl.errors import UserError
from koordctl.sandbox import cgroups
from koordctl.sandbox.plan import Failed, Namespaces, Plan, line, python_module, receive_plan, send

# A private mount covers it, so the cluster's files never touch the host and vanish with its last process.
_PRIVATE_STATE = "/dev/shm/sandbox"
_UNSHARE = ["unshare", "--net", "--mount", "--pid", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc"]
# As process 1, the shell reaps orphans. When it exits, the kernel ends every process in the sandbox.
_INIT = ["sh", "-c", '"$@"; exit', "init"]


def _supervise(command: list[str], plan: Plan) -> None:
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as cluster:
        assert cluster.stdin is not None
        try:
            if plan.real_nodes:
                send(Namespaces(pid=cluster.pid))
            with suppress(BrokenPipeError):
                cluster.stdin.write(line(plan))
                cluster.stdin.flush()
            # WNOWAIT leaves it unreaped, so that its ID cannot pass to another process before the kill below.
            while not os.waitid(os.P_PID, cluster.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                if select.select([sys.stdin], [], [], 0.2)[0]:
                    cluster.stdin.close()
                    _wait_briefly(cluster.pid)
                    break
        finally:
            with suppress(ProcessLookupError):
                os.killpg(cluster.pid, signal.SIGKILL)


def _wait_briefly(pid: int) -> None:
    for _ in range(100):
        if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return
        select.select([], [], [], 0.05)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(1))
    plan, cluster = receive_plan(), python_module("koordctl.sandbox.cluster")
    try:
        if not plan.real_nodes:
            with tempfile.TemporaryDirectory(prefix=cgroups.PREFIX, ignore_cleanup_errors=True) as state:
                _supervise(cluster, structs.replace(plan, state=state))
            return
        with cgroups.temporary_group() as group:
            folders = {controllers: str(folder) for controllers, folder in group.folders.items()}
            command = group.child("control-plane").wrap([*_UNSHARE, *_INIT, *cluster])
            _supervise(command, structs.replace(plan, state=_PRIVATE_STATE, cgroup=folders))
    except UserError as error:
        send(Failed(cause=str(error)))
    except OSError as error:
        send(
            Failed(cause=f"cannot set up the host: {error}; real nodes need writable cgroups, or pass --simulate-nodes")
        )


if __name__ == "__main__":
    main()
