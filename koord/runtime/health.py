"""/healthz, /readyz and /metrics."""

import logging
import socket
import socketserver
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from itertools import islice

import prometheus_client

log = logging.getLogger(__name__)

# Returns what is wrong, or None.
Check = Callable[[], str | None]

_TEXT = "text/plain; charset=utf-8"
_METRICS = "text/plain; version=0.0.4; charset=utf-8"


class Health:
    """A failing `live` check gets the process restarted, so none may depend on the API server."""

    def __init__(self) -> None:
        self.live: list[Check] = []
        self.ready: list[Check] = []
        self.on_kubelet_probe: list[Callable[[], None]] = []
        # The paths that serve metrics, each with a test of which names it shows.
        self.metric_paths: dict[str, Callable[[str], bool]] = {"/metrics": lambda _name: True}
        # The paths that serve all of those and then more text, which is too long to hold at once.
        self.metric_streams: dict[str, Callable[[], Iterable[str]]] = {}
        # By the first part of a path: gives JSON for the rest of it, or None if there is no such thing.
        self.pages: dict[str, Callable[[str], str | None]] = {}

    def healthz(self) -> tuple[str, int]:
        return _verdict(self.live)

    def readyz(self) -> tuple[str, int]:
        return _verdict(self.live + self.ready)


def _verdict(checks: list[Check]) -> tuple[str, int]:
    if problems := [problem for check in checks if (problem := check())]:
        return "\n".join(problems) + "\n", HTTPStatus.SERVICE_UNAVAILABLE
    return "ok\n", HTTPStatus.OK


def _page(health: Health, path: str) -> str | None:
    first, _, rest = path.removeprefix("/").partition("/")
    return health.pages[first](rest) if first in health.pages else None


@dataclass(frozen=True)
class _View:
    shows: Callable[[str], bool]

    def collect(self) -> Iterable[prometheus_client.Metric]:
        return (metric for metric in prometheus_client.REGISTRY.collect() if self.shows(metric.name))


def any_address() -> str:
    """The wildcard that covers both IP families, where the kernel has both."""
    return "::" if socket.has_dualstack_ipv6() else "0.0.0.0"


def serve(health: Health, address: tuple[str, int]) -> socketserver.TCPServer:
    """Serves on a background thread. Raises OSError if the address is taken."""
    host = address[0] or any_address()

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            content_type = _TEXT
            if self.headers.get("User-Agent", "").startswith("kube-probe/"):
                for listener in health.on_kubelet_probe:
                    listener()
            match self.path.partition("?")[0]:
                case "/healthz":
                    text, status = health.healthz()
                case "/readyz":
                    text, status = health.readyz()
                case path if path in health.metric_paths:
                    text = prometheus_client.generate_latest(_View(health.metric_paths[path])).decode()
                    status, content_type = HTTPStatus.OK, _METRICS
                case path if path in health.metric_streams:
                    self._stream(health.metric_streams[path]())
                    return
                case path if (page := _page(health, path)) is not None:
                    text, status, content_type = page, HTTPStatus.OK, "application/json"
                case _:
                    text, status = "try /healthz, /readyz or /metrics\n", HTTPStatus.NOT_FOUND
            body = text.encode()
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def _stream(self, more: Iterable[str]) -> None:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", _METRICS)
            self.end_headers()
            self.wfile.write(prometheus_client.generate_latest())
            parts = iter(more)
            while text := "".join(islice(parts, 200)):
                self.wfile.write(text.encode())

        def log_message(self, format: str, *args: object) -> None:  # noqa: A002
            """Probes and scrapes are not news."""

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def server_bind(self) -> None:
            if self.address_family == socket.AF_INET6:
                self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
            super().server_bind()

        def handle_error(self, request: object, client_address: object) -> None:
            if not isinstance(sys.exception(), OSError):  # A prober that hangs up early is not news either.
                log.exception("cannot answer a request")

    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    server = Server((host, address[1]), Handler)
    threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
    return server
