"""Running koordctl while a test reads what it writes, through pipes or on a terminal."""

import os
import pty
import subprocess
import termios
import threading
from contextlib import contextmanager, suppress

from tests.support import KOORDCTL


class Running:
    def __init__(self, process, output):
        self.process, self._read = process, {"out": b"", "err": b""}
        sources = {"out": output, "err": process.stderr.fileno()}
        self._readers = [threading.Thread(target=self._drain, args=each, daemon=True) for each in sources.items()]
        for reader in self._readers:
            reader.start()

    @property
    def out(self):
        return self._read["out"].decode(errors="replace")

    @property
    def err(self):
        return self._read["err"].decode()

    def end(self, signal):
        self.process.send_signal(signal)
        code = self.process.wait(10)
        for reader in self._readers:
            reader.join(10)
        return code

    def _drain(self, name, descriptor):
        with suppress(OSError):  # That is how a terminal tells that its other end has closed.
            while data := os.read(descriptor, 65536):
                self._read[name] += data


@contextmanager
def running(*arguments, size=None):
    """With `size`, as lines and columns, its output is a terminal."""
    ours, its = pty.openpty() if size else os.pipe()
    if size:
        termios.tcsetwinsize(its, size)
    environment = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")} | {"TERM": "xterm"}
    # A shell's background jobs ignore Ctrl-C, and hand that down.
    command = ["env", "--default-signal=INT", *KOORDCTL, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=its, stderr=subprocess.PIPE, env=environment) as it:
        os.close(its)
        try:
            yield Running(it, ours)
        finally:
            it.kill()
            it.wait()
            os.close(ours)
