"""A link that carries plain HTTP, and so can stall Bindings alone and tell what was written."""

import re
import threading
from dataclasses import dataclass
from socket import socket

from tests.cluster.faults.link import Link

_WRITE = re.compile(rb"(?:POST|PUT|PATCH|DELETE) /api\S*(?= HTTP/1.1\r\n)")


class Wire(Link):
    def __init__(self, target):
        self.sent, self.stalled = [], []
        self._verdict, self._drops = threading.Event(), False
        self._verdict.set()
        super().__init__(target)

    def writes(self):
        return [found[0].decode() for each in list(self.sent) if (found := _WRITE.match(each))]

    def stall(self):
        """Bindings wait here, even if their sender dies, until `deliver` or `drop`."""
        self._verdict.clear()

    def deliver(self):
        self._verdict.set()

    def drop(self):
        self._drops = True
        self._verdict.set()

    def close(self):
        self.drop()
        super().close()

    def admit(self, data):
        self.sent.append(data)
        if (found := _WRITE.match(data)) and b"/binding" in found[0] and not self._verdict.is_set():
            self.stalled.append(found[0])
            self._verdict.wait()
            if self._drops:
                raise ConnectionAbortedError

    def _pump(self, source, sink, is_request):
        super()._pump(source, _Gate(self, sink) if is_request else sink, is_request)


@dataclass
class _Gate:
    wire: Wire
    sink: socket

    def sendall(self, data):
        self.wire.admit(data)
        self.sink.sendall(data)

    def shutdown(self, how):
        self.sink.shutdown(how)
