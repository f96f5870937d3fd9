"""A TCP link to the API server that a test can stall."""

import socket
import threading
from contextlib import suppress


class Link:
    def __init__(self, target):
        self._target, self._listener = target, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.upward = threading.Event()  # While it is clear, requests wait here, even if their sender dies.
        self.upward.set()
        self.held = threading.Event()
        self._silenced, self._connections = set(), []
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        """Every connection so far stays open, but delivers nothing more, as when a proxy has lost track of it."""
        self._silenced |= set(self._connections)

    def hang_up(self):
        for each in list(self._connections):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.upward.set()
        self.hang_up()
        self._listener.shutdown(socket.SHUT_RDWR)
        for each in (self._listener, *self._connections):
            each.close()

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                try:
                    far = socket.create_connection(self._target)
                except OSError:
                    near.close()
                    continue
                self._connections += [near, far]
                for source, sink, is_request in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._pump, args=(source, sink, is_request), daemon=True).start()

    def _pump(self, source, sink, is_request):
        with suppress(OSError):
            while data := source.recv(65536):
                if is_request and not self.upward.is_set():
                    self.held.set()
                    self.upward.wait()
                if source not in self._silenced:
                    sink.sendall(data)
        if is_request:
            threading.Event().wait(1)  # Hanging up would cancel what was just delivered.
        with suppress(OSError):
            if source not in self._silenced:
                sink.shutdown(socket.SHUT_WR)
