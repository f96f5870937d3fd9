"""The cluster's processes, and waiting for them."""

import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from koord.kube.errors import KubeError
from koordctl.errors import UserError


@dataclass
class _Service:
    command: Sequence[str]
    environment: dict[str, str]
    process: "subprocess.Popen[bytes] | None" = None


class Processes:
    """Each service's log is NAME.log in `logs`, and its process ID is in NAME.pid in `state`."""

    def __init__(self, state: Path, logs: Path, environment: dict[str, str], timeout_seconds: int) -> None:
        self.state, self.environment = state, environment
        self._logs = logs
        self._timeout_seconds = timeout_seconds
        self._deadline = time.monotonic() + timeout_seconds
        self._services: dict[str, _Service] = {}

    def run(self, *command: str | Path, feed: str = "") -> str:
        done = subprocess.run(
            command, input=feed, capture_output=True, text=True, cwd=self.state, env=self.environment, check=False
        )
        if done.returncode != 0:
            words = " ".join(map(str, command))
            raise UserError(f"{_last_line(done.stderr.strip() or done.stdout)} (from: ...{words[-120:]})")
        return done.stdout

    def start(self, name: str, command: Sequence[str], environment: dict[str, str] | None = None) -> int:
        self._services[name] = _Service(command, self.environment | (environment or {}))
        return self._launch(name)

    def wait_for(self, what: str, problem: Callable[[], object]) -> None:
        """Until `problem` returns nothing. A service that exits meanwhile is a failure."""
        while True:
            try:
                if not (why := problem()):
                    return
            except (KubeError, UserError) as error:
                why = error
            for name in self._exited():
                last = _last_line((self._logs / f"{name}.log").read_text(errors="replace"))
                raise UserError(f"{name} exited: {last}; --logs DIR keeps every log")
            if time.monotonic() > self._deadline:
                detail = "" if why is True else f": {why}"
                raise UserError(f"gave up on {what} after {self._timeout_seconds} s{detail}; see --timeout and --logs")
            time.sleep(0.2 if self._timeout_seconds <= 600 else 2)  # A long limit means a slow machine.

    def keep_alive(self) -> None:
        """Restarts what exits, as a node's init system would, so that a test can restart a kubelet."""
        while True:
            time.sleep(1)
            for name in self._exited():
                self._launch(name)

    def _launch(self, name: str) -> int:
        service = self._services[name]
        with (self._logs / f"{name}.log").open("ab" if service.process else "wb") as log:
            service.process = subprocess.Popen(
                service.command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.state,
                env=service.environment,
            )
        (self.state / f"{name}.pid").write_text(str(service.process.pid))
        return service.process.pid

    def _exited(self) -> list[str]:
        return [name for name, each in list(self._services.items()) if each.process and each.process.poll() is not None]


def _last_line(text: str) -> str:
    return (text.strip().splitlines() or ["no message"])[-1][:400]
