"""The agent's half: it allows cpu.idle only while the kubelet and the guard both answer."""

import selectors
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

from nodeagent.idle import flag
from nodeagent.idle.kubelet import KubeletLine
from nodeagent.strategies.cpu_qos import GUARDS_STARTING

_SETTLE_SECONDS = 3.0


class Sentinel:
    def __init__(
        self,
        folder: Path,
        kubelet: Callable[[], tuple[str, int] | None],
        clear: Callable[[str], None],
        on_change: Callable[[], None],
    ) -> None:
        self._path, self._address, self._clear, self._on_change = folder / flag.SOCKET_NAME, kubelet, clear, on_change
        self._wanted = threading.Event()
        self._why: str | None = GUARDS_STARTING
        self._probed_at = 0.0
        self._kubelet = KubeletLine()
        self._guard: socket.socket | None = None

    def unguarded(self, wanted: bool) -> str | None:
        """Why cpu.idle would not be safe. Nothing is connected to until it is wanted."""
        self._wanted.set() if wanted else self._wanted.clear()
        return self._why

    def probed(self) -> None:
        """A kubelet answers before it has set up its cgroups, but it probes a pod only afterwards."""
        self._probed_at = time.monotonic()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            if self._wanted.wait(1):
                try:
                    while self._wanted.is_set() and not stop.is_set():
                        self._conclude(self._beat())
                finally:
                    self._conclude(GUARDS_STARTING if not self._wanted.is_set() else "the agent is stopping")
                    self._hang_up()
                    self._kubelet.close()

    def _conclude(self, why: str | None) -> None:
        before, self._why = self._why, why
        if why is not None:
            self._clear(why)
        if why != before:
            self._on_change()

    def _beat(self) -> str | None:
        with selectors.PollSelector() as selector:  # select() takes no descriptor above 1023.
            for each in (*self._kubelet.sockets, *filter(None, [self._guard])):
                selector.register(each, selectors.EVENT_READ)
            ended = [key.fileobj for key, _ in selector.select(flag.BEAT_SECONDS)]
        if (address := self._address()) is None:
            return "the kubelet's address is not known"
        if self._guard in ended:
            self._hang_up()
            return "the guard does not answer"
        if not self._kubelet.check(address, hung_up=bool(ended)):
            self._hang_up()
            return f"the kubelet does not answer at {address[0]}, port {address[1]}"
        if (answer := self._ask_guard(address)) != flag.KUBELET_ANSWERS:
            return "the guard cannot reach the kubelet" if answer else "the guard does not answer"
        since = self._kubelet.since or time.monotonic()
        return None if self._probed_at > since and time.monotonic() > since + _SETTLE_SECONDS else GUARDS_STARTING

    def _ask_guard(self, address: tuple[str, int]) -> bytes:
        try:
            if self._guard is None:
                self._guard = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
                self._guard.settimeout(flag.PATIENCE_SECONDS)
                self._guard.connect(str(self._path))
            self._guard.send(f"{address[0]} {address[1]}".encode())
            answer = self._guard.recv(1)
        except OSError:
            answer = b""
        if not answer:
            self._hang_up()
        return answer

    def _hang_up(self) -> None:
        if self._guard:
            self._guard.close()
        self._guard = None
