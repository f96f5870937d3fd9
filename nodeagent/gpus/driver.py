"""Runs the process that asks NVML, and never waits for it."""

import os
import subprocess
import sys
from dataclasses import dataclass, field

import msgspec

from nodeagent.gpus.reading import Reading

_LONGEST_PAUSE = 30  # These three count intervals.
_SILENCE = 6
_PATIENCE = 12


@dataclass
class Driver:
    interval_seconds: float
    reading: Reading | None = None  # The last good one.
    fault: str = ""  # Why no newer one comes.
    xids: dict[str, int] = field(default_factory=dict)  # The caller takes them out once they are stored.
    _process: subprocess.Popen[bytes] | None = None
    _is_killed: bool = False
    _unread: bytes = b""
    _heard_at: float = 0.0
    _failing_since: float | None = None
    _start_at: float = -float("inf")
    _failures: int = 0

    def poll(self, now: float) -> None:
        if process := self._process:
            has_ended = process.poll() is not None
            self._read(process, now)
            if has_ended:
                if not self._is_killed:
                    self._fail(f"the process that asks NVML ended with status {process.returncode}", now)
                assert process.stdout
                process.stdout.close()
                self._process = None
            elif now - self._heard_at > _SILENCE * self.interval_seconds and not (self._is_killed and self.fault):
                self._fail("NVIDIA's driver does not answer. Look for NVRM in the kernel's log", now)
        # One that is stuck in the kernel outlives the signal, and gets no company.
        if self._process is None and now >= self._start_at:
            self._start(now)

    def is_down(self, now: float) -> bool:
        """Whether it has failed for longer than a restart of the driver takes."""
        return self._failing_since is not None and now - self._failing_since > _PATIENCE * self.interval_seconds

    def stop(self) -> None:
        """Another `poll` starts it afresh."""
        if process := self._process:
            self._is_killed = True
            process.kill()

    def _start(self, now: float) -> None:
        self._heard_at, self._unread, self._is_killed = now, b"", False
        command = [sys.executable, "-P", "-m", "nodeagent.gpus.nvml", str(self.interval_seconds)]
        try:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, bufsize=0)
        except OSError as error:
            self._fail(f"cannot start the process that asks NVML: {error}", now)
        else:
            assert self._process.stdout
            os.set_blocking(self._process.stdout.fileno(), False)

    def _read(self, process: subprocess.Popen[bytes], now: float) -> None:
        assert process.stdout
        *lines, self._unread = (self._unread + (process.stdout.read() or b"")).split(b"\n")
        for line in lines:
            try:
                reading = msgspec.json.decode(line, type=Reading)
            except ValueError as error:
                reading = Reading(fault=f"the process that asks NVML is not understood: {error}")
            self.xids = reading.xids | self.xids  # The first is the cause of the rest.
            if reading.fault:
                self._fail(reading.fault, now)
            elif not self._is_killed:
                self.reading, self.fault, self._heard_at = reading, "", now
                self._failing_since, self._failures = None, 0

    def _fail(self, fault: str, now: float) -> None:
        self.stop()
        self.fault, self._start_at = fault, now + min(2**self._failures, _LONGEST_PAUSE) * self.interval_seconds
        self._failures += 1
        self._failing_since = now if self._failing_since is None else self._failing_since
