"""HTTP for one client on loopback. Each connection has its own thread, so that a bind that waits holds up nothing."""

import logging
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus

from scheduler import metrics

log = logging.getLogger(__name__)

MAX_BODY_BYTES = 32 * 2**20
_MAX_LINE, _MAX_HEADERS = 8192, 64
LEAD_SECONDS = 4.0  # The scheduler gives up after five.
Routes = Mapping[str, Callable[[bytes], bytes]]


class Server(socketserver.ThreadingTCPServer):
    """It listens from the start, and answers from `open` until `close`."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024

    def __init__(self, address: tuple[str, int], *, lead_seconds: float = LEAD_SECONDS) -> None:
        """A request waits that long for `open`. Raises OSError if the address is taken."""
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, _Connection)
        self._routes: Routes = {}
        self._lead_seconds = lead_seconds
        self._is_closed, self._active, self._changed = False, 0, threading.Condition()
        threading.Thread(target=self.serve_forever, name="extender", daemon=True).start()

    def open(self, routes: Routes) -> None:
        with self._changed:
            self._routes = routes
            self._changed.notify_all()

    def close(self, seconds: float) -> bool:
        """For good. Returns whether every request ended in time."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            return self._changed.wait_for(lambda: not self._active, seconds)

    def answer(self, verb: str, body: bytes) -> tuple[HTTPStatus, bytes]:
        with self._changed:
            if not self._changed.wait_for(lambda: self._routes or self._is_closed, self._lead_seconds):
                return HTTPStatus.SERVICE_UNAVAILABLE, b"this extender does not lead yet"
            if self._is_closed:
                return HTTPStatus.SERVICE_UNAVAILABLE, b"this extender is stopping"
            if verb not in self._routes:
                return HTTPStatus.NOT_FOUND, f"the verbs are {', '.join(self._routes)}".encode()
            self._active += 1
        started = time.monotonic()
        try:
            return HTTPStatus.OK, self._routes[verb](body)
        except (ValueError, RecursionError) as error:
            log.warning("cannot read a request", extra={"verb": verb, "error": error})
            return HTTPStatus.BAD_REQUEST, str(error).encode(errors="replace")
        except Exception:
            log.exception("cannot answer a request", extra={"verb": verb})
            return HTTPStatus.INTERNAL_SERVER_ERROR, b"see the extender's log"
        finally:
            metrics.REQUESTS.labels(verb).observe(time.monotonic() - started)
            with self._changed:
                self._active -= 1
                if self._is_closed:
                    self._changed.notify_all()

    def handle_error(self, request: object, client_address: object) -> None:
        if not isinstance(sys.exception(), OSError):
            log.exception("cannot answer a request")


class _Connection(socketserver.StreamRequestHandler):
    """The standard library's handler, or Flask, would take longer over the headers than the verbs over the pod."""

    server: Server
    disable_nagle_algorithm = True

    def handle(self) -> None:
        while first := self.rfile.readline(_MAX_LINE).split():
            if len(first) != 3 or first[0] != b"POST" or (size := self._body_size()) is None:
                self._send(HTTPStatus.BAD_REQUEST, b"send a POST with a Content-Length of at most 32 MiB")
                return
            if len(body := self.rfile.read(size)) < size:
                return
            self._send(*self.server.answer(first[1].decode(errors="replace").strip("/"), body))

    def _body_size(self) -> int | None:
        size = None
        for _ in range(_MAX_HEADERS):
            name, colon, value = self.rfile.readline(_MAX_LINE).partition(b":")
            if not colon:
                return size if name.isspace() else None
            if not value.endswith(b"\n"):
                return None
            if name.lower() == b"content-length":
                is_number = len(value) < 20 and value.strip().isdigit()
                if size is not None or not is_number or (size := int(value)) > MAX_BODY_BYTES:
                    return None
        return None

    def _send(self, status: HTTPStatus, body: bytes) -> None:
        kind = b"application/json" if status is HTTPStatus.OK else b"text/plain"
        head = b"HTTP/1.1 %d %b\r\nContent-Type: %b\r\nContent-Length: %d\r\n\r\n"
        self.connection.sendall(head % (status, status.phrase.encode(), kind, len(body)) + body)
