"""The side of the sandbox that the user sees: its progress, and the command that runs beside it."""

import ctypes
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from koordctl import terminal
from koordctl.errors import UserError
from koordctl.sandbox import cgroups
from koordctl.sandbox.plan import Failed, Message, Namespaces, Plan, Progress, Ready, line, python_module

_GRACE_SECONDS = 5.0
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class _InterruptedError(Exception):
    def __init__(self, number: int) -> None:
        self.number = number


def run(plan: Plan, command: list[str]) -> int:
    """The command's exit code, or 128 plus the signal that ended it or us."""

    def interrupt(number: int, _frame: object) -> None:
        _ignore_signals()
        raise _InterruptedError(number)

    for number in _SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)
    try:
        with _keeper(plan) as keeper:
            assert keeper.stdout is not None
            pid, ready = _follow(keeper.stdout)
            return _run_command(command, pid, ready)
    except _InterruptedError as interruption:
        return 128 + interruption.number


def _ignore_signals() -> None:
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def _keeper(plan: Plan) -> Iterator["subprocess.Popen[bytes]"]:
    command = python_module("koordctl.sandbox.keeper")
    if plan.real_nodes:
        command = [*_own_scope(), *command]
    keeper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    assert keeper.stdin is not None
    try:
        with suppress(BrokenPipeError):
            keeper.stdin.write(line(plan))
            keeper.stdin.flush()
        yield keeper
    finally:
        _ignore_signals()
        with suppress(BrokenPipeError):
            keeper.stdin.close()
        keeper.wait()


def _own_scope() -> list[str]:
    """On v2, systemd owns the tree, and hands out a subtree on request. Ours goes in the caller's slice."""
    own = cgroups.current()
    if not (own.is_v2 and Path("/run/systemd/system").is_dir() and shutil.which("systemd-run")):
        return []
    parts = own.folders[cgroups.UNIFIED].parts
    first_unit = next((n for n, part in enumerate(parts) if part.endswith((".service", ".scope"))), len(parts))
    slices = [part for part in parts[:first_unit] if part.endswith(".slice")]
    return ["systemd-run", "--quiet", "--scope", "--property=Delegate=yes", *(f"--slice={s}" for s in slices[-1:])]


def _follow(messages: IO[bytes]) -> tuple[int | None, Ready]:
    pid: int | None = None
    with ExitStack() as step:
        for text in messages:
            message: Message = msgspec.json.decode(text, type=Message)
            match message:
                case Progress(title=title):
                    step.close()
                    step.enter_context(terminal.step(title))
                case Namespaces():
                    pid = message.pid
                case Failed(cause=cause):
                    raise UserError(f"the sandbox did not start: {cause}")
                case Ready() as ready:
                    return pid, ready
        raise UserError("the sandbox ended as it started; any cause is printed above")


def _run_command(command: list[str], pid: int | None, ready: Ready) -> int:
    environment = os.environ | ready.environment | {"PATH": f"{ready.bin}:{os.environ.get('PATH', os.defpath)}"}
    for variable in ("NO_PROXY", "no_proxy"):  # No proxy can reach the sandbox.
        environment[variable] = ",".join(filter(None, (environment.get(variable), "127.0.0.1,10.0.0.0/8")))
    command = ["sh", "-c", 'cd "$1" && shift && exec "$@"', "koordctl", str(Path.cwd()), *command]
    if pid is not None:
        _bear_children_in(Path(f"/proc/{pid}/ns/pid_for_children"))
        command = ["nsenter", f"--target={pid}", "--net", "--mount", "--uts", "--ipc", *command]
    child = subprocess.Popen(command, env=environment)
    try:
        code = child.wait()
        return code if code >= 0 else 128 - code
    except _InterruptedError as interruption:
        if interruption.number != signal.SIGINT:  # A terminal sends that one to the command itself.
            child.send_signal(interruption.number)
        deadline = time.monotonic() + _GRACE_SECONDS
        while child.poll() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        child.kill()
        child.wait()
        raise


def _bear_children_in(namespace: Path) -> None:
    """The command is then our own child, and yet whatever it leaves running ends with the sandbox."""
    with namespace.open("rb") as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), 0) != 0:
            raise UserError(f"cannot join the sandbox: {os.strerror(ctypes.get_errno())}")
